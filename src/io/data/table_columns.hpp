// Decides which columns of a table to read, and in which order.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/data/table_cells.hpp"
#include "neurtran/table_options.hpp"

namespace neurtran::io::table {

/// The names that the caller expects the header to have.
std::vector<std::string> expected_names(std::string_view choice, const TableOptions& options);

/// `names` is empty, or has one for each of the `width` columns. `choice` is as in "t,q" or "2-9". If it is empty, the
/// columns are those that `options` expects, or else all but an index.
std::vector<std::size_t> choose_columns(const Cells& names, std::size_t width, std::string_view choice,
                                        const TableOptions& options);

}  // namespace neurtran::io::table
