// Cuts the text of a table into lines and cells, in one dialect.
#pragma once

#include <cstdint>
#include <string_view>

#include "io/data/table_cells.hpp"

namespace neurtran::io::table {

/// As a separator, it stands for any run of blanks and tabs.
constexpr char blanks = ' ';

/// A line, or several if a cell in quotes holds line ends.
struct Record {
  /// The number of cells, without the empty ones at the end.
  [[nodiscard]] std::size_t filled() const;

  /// Whether it has more than `width` cells, apart from empty ones and from the pieces of a comment at its end.
  [[nodiscard]] bool exceeds(std::size_t width) const;

  /// The cell in this column, which is empty if the record ends before it.
  [[nodiscard]] std::string_view cell(std::size_t column) const { return column < cells.size() ? cells[column] : ""; }

  std::int64_t line = 0;
  std::string_view text;
  Cells cells;                    ///< They have no quotes and no blanks around them.
  bool has_comment_sign = false;  ///< It starts with one, so it is a comment, or a row with an id such as #3.
  bool spans_lines = false;
};

/// Fills `cells` from the record at the start of `text`, and gives the length of that. With `drops_comment`, a comment
/// behind the cells is left out.
std::size_t split(std::string_view text, char separator, bool drops_comment, Cells& cells);

/// Gives the records of a text in their order, and passes over blank lines.
class RecordReader {
 public:
  RecordReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool next(Record& record);

 private:
  std::string_view rest_;
  char separator_;
  std::int64_t lines_ = 0;
};

}  // namespace neurtran::io::table
