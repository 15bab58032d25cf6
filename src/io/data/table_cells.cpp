#include "io/data/table_cells.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/attributes.hpp"

namespace neurtran::io::table {
namespace {

constexpr std::string_view digits = "0123456789";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_sign(char letter) { return letter == '+' || letter == '-'; }

bool starts_with_spreadsheet_error(std::string_view text) {
  constexpr std::array errors{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};
  return std::ranges::any_of(errors, [&](const char* error) { return text.starts_with(error); });
}

/// Fortran leaves the letter out of an exponent of three digits, as in 0.1-100. `at` is the position of its sign.
bool is_bare_exponent(std::string_view text, std::size_t at) {
  const std::size_t point = text.substr(0, at).find_last_not_of(digits);
  if (point == not_found || text[point] != '.' || point + 1 == at) return false;
  if (point > 1 && is_digit(text[point - 1]) && is_digit(text[point - 2])) return false;
  const std::size_t end = std::min(text.size(), text.find_first_not_of(digits, at + 1));
  return end == at + 4 && (end == text.size() || is_sign(text[end]));
}

/// Splits numbers that touch with no sign between them. One format wrote them all, so each is as long behind its
/// point as the last, and each but the first fills its field.
bool append_unsigned_run(std::string_view run, Cells& cells) {
  constexpr std::size_t narrowest_field = 5;
  const std::size_t tail = run.size() - run.rfind('.');
  for (std::size_t before = 0; !run.empty();) {
    const std::size_t point = run.find('.');
    if (point == not_found || point + tail > run.size()) return false;
    const std::string_view number = run.substr(0, point + tail);
    if (!number_in(number) || (before > 0 && number.size() < std::max(before, narrowest_field))) return false;
    cells.push_back(number);
    before = number.size();
    run.remove_prefix(before);
  }
  return true;
}

/// Gives false, and may leave some cells behind, unless all of `text` is numbers.
bool append_touching(std::string_view text, Cells& cells) {
  std::size_t start = 0;
  for (std::size_t at = 1; at <= text.size(); ++at) {
    const bool follows_number = is_digit(text[at - 1]) || text[at - 1] == '.';
    if (at < text.size() && (!is_sign(text[at]) || !follows_number || is_bare_exponent(text, at))) continue;
    const std::string_view run = text.substr(start, at - start);
    if (const std::optional<CellNumber> number = number_in(run)) {
      // A date or a range such as 100-200 is no row of integers.
      const bool may_be_text = start > 0 && (run[1] == '0' || (text[0] != '-' && text.find('.') > start));
      if (number->is_whole && may_be_text) return false;
      cells.push_back(run);
    } else if (!append_unsigned_run(run, cells)) {
      return false;
    }
    start = at;
  }
  return true;
}

bool append_repeated(std::string_view cell, Cells& cells) {
  const std::size_t star = cell.find('*');
  if (star == not_found) return false;
  std::size_t count = 0;
  const std::string_view value = cell.substr(star + 1);
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it gets the end.
  if (std::from_chars(cell.data(), cell.data() + star, count).ptr != cell.data() + star || count == 0) return false;
  if (count > max_repeated_cells || cells.size() + count > max_repeated_cells) return false;
  if (!value.empty() && !number_in(value)) return false;
  cells.insert(cells.end(), count, value);
  return true;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

std::optional<CellNumber> number_in(std::string_view cell) {
  std::array<char, 512> text;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  if (cell.empty() || cell.size() >= text.size() || cell.ends_with(',')) return std::nullopt;
  const std::size_t first = cell[0] == '-' ? 1 : 0;
  CellNumber number{.is_whole = true};
  std::size_t size = 0;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    char letter = cell[i];
    if (i >= first && !is_digit(letter)) {
      if (letter == '.' || letter == ',') {
        number.mark = letter == '.' ? CellNumber::point : CellNumber::comma;
        number.may_group = i > first && i <= first + 3 && cell[first] != '0' && cell.size() == i + 4 &&
                           cell.find_first_not_of(digits, i + 1) == not_found;
        letter = '.';
      }
      if (is_sign(letter) && i + 4 == cell.size() && is_bare_exponent(cell, i)) text[size++] = 'e';
      if (letter == 'd' || letter == 'D' || letter == 'q' || letter == 'Q') letter = 'e';
      number.is_whole = false;
    }
    text[size++] = letter;
  }
  const auto [stop, error] = std::from_chars(text.data(), text.data() + size, number.value);
  return error == std::errc() && stop == text.data() + size ? std::optional(number) : std::nullopt;
}

CellKind kind_of(std::string_view cell) {
  if (cell.empty()) return CellKind::empty;
  if (number_in(cell)) return CellKind::number;
  if (cell.find_first_not_of("-.?*") == not_found || starts_with_spreadsheet_error(cell) ||
      is_one_of(cell, {"na", "n/a", "n.a.", "<na>", "nat", "null", "none", "nil", "missing", "n.d.", "no data"}))
    return CellKind::missing;
  // Signs, brackets and the like may stand before the digits. The last two are a typographic minus and the euro.
  const std::size_t start = cell.find_first_not_of("+-.,<>=~($ \u2212\u20ac");
  if (start == not_found) return CellKind::word;
  const std::string_view letter = cell.substr(start, 3);
  const bool is_full_width_digit = letter >= "\uff10" && letter <= "\uff19";
  return is_digit(cell[start]) || is_full_width_digit ? CellKind::numeral : CellKind::word;
}

bool starts_with_comment_sign(std::string_view text) {
  return !text.empty() && (text[0] == '#' || text[0] == '!' || text[0] == '%') && !starts_with_spreadsheet_error(text);
}

void append_cell(std::string_view cell, bool splits_numbers, Cells& cells) {
  if (append_repeated(cell, cells)) return;
  if (splits_numbers && !cell.empty() && !number_in(cell)) {
    const std::size_t count = cells.size();
    if (append_touching(cell, cells)) return;
    cells.resize(count);
  }
  cells.push_back(cell);
}

}  // namespace neurtran::io::table
