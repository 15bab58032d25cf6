// Tells the titles, the header and the units of a table from its rows.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "io/data/table_survey.hpp"

namespace neurtran::io::table {

struct Header {
  std::int64_t last_line = 0;  ///< The rows are the records that start after this line.
  Cells names;                 ///< There is one for each column, or none at all. That of an index is empty.
};

/// `known` holds names that the caller expects. A line that has them all is the header, whatever it looks like. Fails
/// if a line could be a header or a row, and `is_header` does not say which.
Header find_header(const Survey& survey, std::span<const std::string> known, std::optional<bool> is_header);

/// Whether a line that starts with a comment sign could also be a row.
bool resembles_row(const Survey& survey, const Record& record);

}  // namespace neurtran::io::table
