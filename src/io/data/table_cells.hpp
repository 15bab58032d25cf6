// What the cells of a text table hold.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace neurtran::io::table {

using Cells = std::vector<std::string_view>;

constexpr std::size_t not_found = std::string_view::npos;

/// A repeat count can make a short text stand for any number of cells, so there is a limit.
constexpr std::size_t max_repeated_cells = std::size_t{1} << 20U;

std::string_view trimmed(std::string_view text);

struct CellNumber {
  enum Mark : std::uint8_t { none, point, comma };

  double value = 0;
  Mark mark = none;
  bool may_group = false;  ///< The mark could also set off thousands, as in 1,234.
  bool is_whole = false;   ///< It is written as an integer.
};

/// Reads a number as C, Fortran or a spreadsheet writes it, perhaps with a decimal comma.
std::optional<CellNumber> number_in(std::string_view cell);

enum class CellKind : std::uint8_t {
  empty,
  missing,  ///< A sign for "no value", such as NA.
  number,
  numeral,  ///< It starts like a number but is none, such as 2.O, 850hPa or a date.
  word
};

CellKind kind_of(std::string_view cell);

/// Whether the text starts with `#`, `!` or `%`, and not with a spreadsheet's error such as #N/A.
bool starts_with_comment_sign(std::string_view text);

/// Appends a cell that has no quotes. Fortran's `3*1.5` gives three cells. With `splits_numbers`, so does
/// `1.5-2.5-3.5`, which a Fortran format writes when the numbers fill their fields.
void append_cell(std::string_view cell, bool splits_numbers, Cells& cells);

}  // namespace neurtran::io::table
