// Finds the dialect of a table, and what its columns hold, from the start of its text.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "io/data/table_records.hpp"
#include "neurtran/table_options.hpp"

namespace neurtran::io::table {

/// Counts what some cells hold.
struct Census {
  void add(std::string_view cell);

  [[nodiscard]] std::int64_t texts() const { return numerals + words; }

  /// Whether there are numbers, and none of them is written as an integer.
  [[nodiscard]] bool has_only_reals() const { return numbers > 0 && wholes == 0; }

  std::int64_t empty = 0;
  std::int64_t missing = 0;
  std::int64_t numbers = 0;
  std::int64_t numerals = 0;
  std::int64_t words = 0;
  std::int64_t wholes = 0;     ///< Those of the numbers that are written as integers.
  double smallest = HUGE_VAL;  ///< With `largest`, it bounds the magnitudes of the numbers.
  double largest = 0;
};

Census census_of(const Cells& cells);

/// The start of a table, as one separator cuts it.
struct Survey {
  /// With `trusts_signs`, a line that starts with a comment sign is a comment; otherwise only if it has no number.
  Survey(std::string_view text, char separator, bool trusts_signs);

  /// Whether a record has the cells of a row. Empty cells at the end, which some programs write, do not count.
  [[nodiscard]] bool fits(const Record& record) const { return !record.exceeds(width) && record.cells.size() >= used; }

  /// Counts the cells of a record that lie in the columns of numbers.
  [[nodiscard]] Census in_numeric_columns(const Record& record) const;

  /// Counts each column of the rows that follow `records[index]`.
  [[nodiscard]] std::vector<Census> columns_below(std::size_t index) const;

  [[nodiscard]] bool is_numeric(std::size_t column) const {
    return column < width && columns[column].numbers > 0 && columns[column].numbers >= columns[column].texts();
  }

  [[nodiscard]] bool is_text(std::size_t column) const {
    return column < width && !is_numeric(column) && columns[column].texts() > 0;
  }
  [[nodiscard]] bool has_text_column() const;

  char separator;
  bool trusts_signs;
  std::vector<Record> records;  ///< These are no comments.
  std::vector<Record> comments;
  std::size_t width = 0;        ///< The usual number of cells in a record with numbers.
  std::size_t used = 0;         ///< The columns from here on are empty.
  std::vector<Census> columns;  ///< They count the records that fit and have a number.
};

/// Chooses the one separator of the file. Fails if no line has a number, or if two separators could be meant.
Survey survey_table(std::string_view text, const TableOptions& options, bool chooses_columns);

}  // namespace neurtran::io::table
