// Text tables, as people and programs save them. docs/program.md describes them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/array.hpp"
#include "neurtran/table_options.hpp"

namespace neurtran::io {

/// Values, with the names of their columns if the file has any.
struct NamedArray {
  Array values;
  std::vector<std::string> columns;
};

/// Gives float64, with a row for each sample. `choice` is empty, or has names and ranges with commas between.
NamedArray read_table(std::string_view text, std::string_view choice, const TableOptions& options);

/// Writes a line for each entry of the first axis.
std::string table_image(const Array& array, char separator);

/// Whether `text` holds nothing but numbers and this separator, as `table_image` writes them.
bool is_table_image(std::string_view text, char separator);

}  // namespace neurtran::io
