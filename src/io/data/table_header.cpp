#include "io/data/table_header.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/attributes.hpp"
#include "io/files.hpp"

namespace neurtran::io::table {
namespace {

enum class Role : std::uint8_t { heading, row, either };

/// A line such as "--- --- ---".
bool is_rule(const Record& record) {
  const bool has_strokes = record.text.find("--") != not_found || record.text.find("==") != not_found;
  return has_strokes && record.text.find_first_not_of(" \t-=+|") == not_found;
}

/// A name that starts with digits, such as 850hPa or 2t.
bool is_numbered_name(std::string_view cell) {
  return kind_of(cell) == CellKind::numeral && cell.find_first_of(".,") == not_found && cell[0] >= '0' &&
         cell[0] <= '9';
}

/// The CF conventions write the unit of a ratio as 1, 1e-3 or 1e-6.
bool is_numeric_unit(std::string_view cell) { return is_one_of(cell, {"1", "1e-3", "0.001", "1e-6", "1e-9"}); }

bool is_unit(std::string_view cell) {
  if (cell.find_first_of("([/%^") != not_found || cell.starts_with("\u00b0") || cell.starts_with("deg")) return true;
  return is_one_of(
      cell.substr(0, cell.find_first_of(" *.-0123456789")),
      {"K",   "C",   "m",   "km",  "cm",   "mm",     "s",       "h",     "d",    "kg",    "g",      "mol", "Pa",
       "hPa", "kPa", "mb",  "bar", "dbar", "W",      "J",       "N",     "V",    "A",     "T",      "eV",  "keV",
       "Hz",  "rad", "ppm", "ppb", "psu",  "kelvin", "percent", "count", "days", "hours", "seconds"});
}

bool has_names(const Cells& cells, std::span<const std::string> names) {
  const auto has = [&](const std::string& name) {
    return std::ranges::any_of(cells, [&](std::string_view cell) { return is_one_of(cell, {name}); });
  };
  return !names.empty() && std::ranges::all_of(names, has);
}

/// Whether the first column of the rows goes up by one from `first`, as an index does.
bool counts_rows(const Survey& survey, std::size_t index, std::int64_t first) {
  return std::ranges::all_of(std::span(survey.records).subspan(index + 1), [&](const Record& record) {
    return record.filled() == 0 || record.cells[0] == std::to_string(first++);
  });
}

/// Compares a record that has the cells of a row with the rows below it.
class Comparison {
 public:
  Comparison(const Survey& survey, std::size_t index)
      : survey_(survey),
        index_(index),
        record_(survey.records[index]),
        own_(survey.in_numeric_columns(record_)),
        below_(survey.columns_below(index)) {
    for (std::size_t column = 0; column < survey.width; ++column) {
      const std::string_view cell = record_.cell(column);
      const Census& below = below_[column];
      if (const std::optional<CellNumber> number = number_in(cell); number && below.numbers > 0)
        numbers_.emplace_back(column, number->value);
      if (below.numbers + below.texts() == 0) continue;
      has_odd_word_ = has_odd_word_ || (kind_of(cell) == CellKind::word && below.words == 0);
      has_odd_gap_ = has_odd_gap_ || (cell.empty() && below.empty == 0);
    }
  }

  [[nodiscard]] Role role(bool follows_header) const {
    if (own_.numbers == 0) return role_of_text(follows_header);
    if (numbers_.empty()) return Role::row;
    return follows_header ? role_below_header() : role_at_top();
  }

 private:
  [[nodiscard]] bool each_number(const auto& holds) const {
    return std::ranges::all_of(numbers_, [&](const auto& entry) { return holds(entry.first, entry.second); });
  }

  [[nodiscard]] bool are_whole() const { return own_.wholes == own_.numbers; }

  [[nodiscard]] bool stand_above_reals() const {
    return each_number([&](std::size_t column, double /*value*/) { return below_[column].has_only_reals(); });
  }

  [[nodiscard]] bool count_from(double first) const {
    return are_whole() && each_number([&](std::size_t /*column*/, double value) { return value == first++; });
  }

  [[nodiscard]] bool are_monotonic() const {
    const auto lacks = [&](auto order) {
      return std::ranges::adjacent_find(numbers_, order, &Number::second) == numbers_.end();
    };
    return lacks(std::less_equal()) || lacks(std::greater_equal());
  }

  /// Levels and years are at least 10, and seldom of the size of the values below them.
  [[nodiscard]] bool is_far(std::size_t column, double value, double factor) const {
    return value >= 10 && (value > factor * below_[column].largest || factor * value < below_[column].smallest);
  }

  [[nodiscard]] bool are_all_far(double factor) const {
    return each_number([&](std::size_t column, double value) { return is_far(column, value, factor); });
  }

  /// Whether a column of text has a cell here that is like those below: a date above dates, or one that comes again.
  [[nodiscard]] bool has_label_of_row() const {
    for (std::size_t column = 0; column < survey_.width; ++column) {
      const std::string_view cell = record_.cell(column);
      if (!survey_.is_text(column) || cell.empty()) continue;
      if (kind_of(cell) == CellKind::numeral && below_[column].words == 0 && !is_numbered_name(cell)) return true;
      const auto repeats = [&](const Record& row) {
        return row.cell(column) == cell && survey_.in_numeric_columns(row).numbers > 0;
      };
      if (std::ranges::any_of(std::span(survey_.records).subspan(index_ + 1), repeats)) return true;
    }
    return false;
  }

  /// A row of units has none for a column of names.
  [[nodiscard]] bool has_name_above_names() const {
    for (std::size_t column = 0; column < survey_.width; ++column) {
      const std::string_view cell = record_.cell(column);
      const bool is_name = kind_of(cell) == CellKind::word && cell[0] != '(' && cell[0] != '[';
      if (is_name && survey_.is_text(column) && below_[column].words > 0) return true;
    }
    return false;
  }

  /// Below a header, one word such as "trace" may as well stand for values.
  [[nodiscard]] bool has_units() const {
    std::string_view first;
    for (std::size_t column = 0; column < survey_.width; ++column) {
      const std::string_view cell = record_.cell(column);
      if (!survey_.is_numeric(column) || kind_of(cell) != CellKind::word) continue;
      if (first.empty()) first = cell;
      if (is_unit(cell) || cell != first) return true;
    }
    return false;
  }

  [[nodiscard]] Role role_of_text(bool follows_header) const {
    if (own_.texts() == 0)
      return follows_header && std::ranges::count(record_.cells, "-") > 0 ? Role::either : Role::row;
    if (has_label_of_row() || (follows_header && has_name_above_names())) return Role::either;
    if (own_.words > 0) return !follows_header || has_units() ? Role::heading : Role::either;
    const auto names = std::ranges::count_if(record_.cells, is_numbered_name);
    return !follows_header && names == own_.numerals && (names > 1 || has_odd_word_) ? Role::heading : Role::either;
  }

  [[nodiscard]] Role role_below_header() const {
    const bool are_units =
        each_number([&](std::size_t column, double /*value*/) { return is_numeric_unit(record_.cells[column]); });
    if (are_units && own_.words > 1 && stand_above_reals() && !has_label_of_row()) return Role::heading;
    if (are_units && (has_odd_word_ || has_odd_gap_)) return Role::either;
    if (are_units && are_whole() && stand_above_reals() && !has_label_of_row()) return Role::either;
    return has_odd_word_ && are_whole() && own_.numbers > 1 && are_monotonic() ? Role::either : Role::row;
  }

  [[nodiscard]] Role role_at_top() const {
    if (own_.words > own_.numbers && are_whole() && !has_label_of_row()) return Role::heading;
    if (has_odd_word_ || (own_.numerals > 0 && std::ranges::any_of(record_.cells, is_numbered_name)))
      return Role::either;
    if (!are_whole()) return Role::row;
    if (!are_monotonic()) return stand_above_reals() && are_all_far(2) ? Role::either : Role::row;
    // pandas leaves the name of its index empty, and numbers other columns that have no name from 0.
    if (record_.cells[0].empty() && has_odd_gap_ && own_.empty <= 1) {
      const bool is_index = counts_rows(survey_, index_, 0) || (count_from(0) && numbers_.size() > 1);
      return is_index && (count_from(0) || stand_above_reals()) ? Role::heading : Role::either;
    }
    if (own_.empty + own_.missing > 0 || has_label_of_row()) return Role::row;
    return could_be_names() ? Role::either : Role::row;
  }

  /// For integers that rise or fall from left to right.
  [[nodiscard]] bool could_be_names() const {
    const auto is_above_integers = [&](std::size_t column, double /*value*/) { return below_[column].wholes > 0; };
    if (count_from(0) && !each_number(is_above_integers)) return true;
    const bool has_text = survey_.has_text_column();
    if (!stand_above_reals()) return has_text && numbers_.size() > 1 && are_all_far(10);
    const bool has_enough_reals = below_[numbers_[0].first].numbers > 2;
    if (has_text || (numbers_.size() > 1 && (own_.largest >= 10 || (has_enough_reals && count_from(1))))) return true;
    return !each_number([&](std::size_t column, double value) { return !is_far(column, value, 2); });
  }

  using Number = std::pair<std::size_t, double>;

  const Survey& survey_;
  std::size_t index_;
  const Record& record_;
  Census own_;
  std::vector<Census> below_;
  std::vector<Number> numbers_;  ///< The columns and values of its numbers that stand above numbers.
  bool has_odd_word_ = false;    ///< A word stands above a column that has none.
  bool has_odd_gap_ = false;
};

/// For a record with more or fewer cells than a row.
Role role_of_misfit(const Survey& survey, const Record& record, bool follows_header) {
  const Census all = census_of(record.cells);
  const bool is_aligned = survey.separator == blanks;
  if (all.words == 0) return all.numerals > 0 && all.numbers == 0 && !follows_header ? Role::either : Role::row;
  if (follows_header) {
    // Between blanks, a unit such as "m s-1" takes two cells, and no unit takes none.
    if (!is_aligned || all.numbers > 0) return Role::row;
    return survey.has_text_column() || std::ranges::none_of(record.cells, is_unit) ? Role::either : Role::heading;
  }
  if (all.numbers == 0) return all.missing > 0 && survey.has_text_column() ? Role::either : Role::heading;
  const bool is_title =
      is_aligned && !survey.has_text_column() && all.words > 1 && kind_of(record.cells[0]) == CellKind::word;
  return is_title ? Role::heading : Role::either;
}

Role role_of(const Survey& survey, std::size_t index, bool follows_header) {
  const Record& record = survey.records[index];
  if (is_rule(record) && (survey.separator == blanks || record.cells.size() == 1)) return Role::heading;
  return survey.fits(record) ? Comparison(survey, index).role(follows_header)
                             : role_of_misfit(survey, record, follows_header);
}

/// Leaves the names of "t (K) w [m s-1]".
void drop_units(Cells& names) {
  Cells kept;
  for (bool is_open = false; const std::string_view name : names) {
    is_open = is_open || name.starts_with('(') || name.starts_with('[');
    if (!is_open) kept.push_back(name);
    is_open = is_open && !name.ends_with(')') && !name.ends_with(']');
  }
  names = kept;
}

/// The names that a line gives to the columns, or none. A header that was written by hand may have another separator
/// than the rows, as with NumPy's `savetxt`.
Cells names_on(const Survey& survey, std::string_view line, bool is_comment) {
  const bool may_have_blanks = is_comment || survey.separator == '\t';
  for (const char separator : {survey.separator, ',', ';', '\t', may_have_blanks ? blanks : ','}) {
    for (const bool drops_comment : {true, false}) {
      Record names;
      split(line, separator, drops_comment, names.cells);
      names.cells.resize(names.filled());
      if (separator == blanks && survey.width > 1 && names.cells.size() > survey.width) drop_units(names.cells);
      const std::size_t count = names.cells.size();
      // Rows may end before the last columns of text.
      const bool may_be_longer = separator == survey.separator && separator != blanks && !is_comment;
      if (count >= survey.used && (count <= survey.width || may_be_longer)) return names.cells;
    }
  }
  return {};
}

/// R writes no name above the names of the rows, nor does pandas where it aligns the columns.
Cells names_beside_index(const Survey& survey, std::size_t index) {
  Cells names = survey.records[index].cells;
  if (names.size() + 1 != survey.used) return {};
  if (!counts_rows(survey, index, 0) && !counts_rows(survey, index, 1) && !survey.is_text(0)) return {};
  names.insert(names.begin(), "");
  return names;
}

Cells names_of(const Survey& survey, std::size_t index) {
  if (is_rule(survey.records[index])) return {};
  const Cells names = names_on(survey, survey.records[index].text, false);
  const bool is_next_to_rows = index + 1 < survey.records.size() &&
                               survey.records[index + 1].line == survey.records[index].line + 1 &&
                               survey.in_numeric_columns(survey.records[index + 1]).numbers > 0;
  return names.empty() && is_next_to_rows ? names_beside_index(survey, index) : names;
}

/// The first record that could be nothing but numbers where the table has them.
std::size_t first_plain_row(const Survey& survey) {
  const auto is_plain = [&](const Record& record, bool may_have_words) {
    const Census census = survey.fits(record) ? survey.in_numeric_columns(record) : Census{};
    return census.numbers > 0 && (may_have_words || census.words == 0);
  };
  auto row = std::ranges::find_if(survey.records, [&](const Record& record) { return is_plain(record, false); });
  if (row == survey.records.end())
    row = std::ranges::find_if(survey.records, [&](const Record& record) { return is_plain(record, true); });
  return static_cast<std::size_t>(row - survey.records.begin());
}

/// The first of the lines that name the columns, or 0. Whatever stands above that is a title.
std::size_t start_of_header(const Survey& survey) {
  const auto is_header = [&](std::size_t index) {
    const Record& record = survey.records[index];
    const Census all = census_of(record.cells);
    return all.numbers == 0 && all.words > 0 && !names_of(survey, index).empty() &&
           role_of(survey, index, false) == Role::heading;
  };
  constexpr std::size_t max_lines_below_header = 8;
  const std::size_t end = first_plain_row(survey);
  // Between separators, a line that names all the columns is a title only if it stands apart.
  for (std::size_t index = 0; index + 1 < end && survey.separator != blanks; ++index) {
    if (survey.records[index + 1].line == survey.records[index].line + 1 && is_header(index)) return index;
  }
  for (std::size_t index = end; index-- > end - std::min(end, max_lines_below_header);) {
    if (!is_header(index)) continue;
    while (index > 0 && end - index < max_lines_below_header &&
           survey.records[index - 1].line + 1 == survey.records[index].line && is_header(index - 1))
      --index;
    return index;
  }
  return 0;
}

/// The names in comments above `line`, from the last comment upwards.
void add_commented_names(const Survey& survey, std::int64_t line, std::vector<Cells>& candidates) {
  for (std::size_t i = survey.comments.size(); i-- > 0;) {
    if (survey.comments[i].line > line) continue;
    const std::string_view text = trimmed(survey.comments[i].text).substr(1);
    const Cells names =
        text.find(": ") == not_found && text.find('=') == not_found ? names_on(survey, text, true) : Cells{};
    const Census all = census_of(names);
    // A row that was commented out gives no names.
    candidates.push_back(all.numbers == all.wholes ? names : Cells{});
  }
}

/// Refuses a line just above the rows that names more or fewer columns than they have. Decimal commas in a table of
/// commas cause that, and so do names with blanks in a table of blanks.
void require_no_header(const Survey& survey, std::size_t index, std::span<const std::string> known) {
  const Record& above = survey.records[index];
  const std::int64_t line = survey.records[index + 1].line;
  if (has_names(above.cells, known) || (survey.separator != blanks && above.filled() > 1 && above.line + 1 == line)) {
    bad_file("line ", line, ": it has ", survey.used, " values, but the line above names ", above.filled(),
             " columns; if that is a title, add --no-header FILE");
  }
}

Cells best_names(const std::vector<Cells>& candidates, std::size_t uncommented, std::span<const std::string> known) {
  for (const Cells& names : candidates) {
    if (has_names(names, known)) return names;
  }
  // A line that groups the columns has gaps.
  for (const Cells& names : std::span(candidates).first(uncommented)) {
    if (census_of(names).empty <= (names[0].empty() ? 1 : 0)) return names;
  }
  return candidates.empty() ? Cells{} : candidates[0];
}

}  // namespace

Header find_header(const Survey& survey, std::span<const std::string> known, std::optional<bool> is_header) {
  Header header;
  std::vector<Cells> candidates;
  std::size_t index = start_of_header(survey);
  for (; index < survey.records.size(); ++index) {
    const Record& record = survey.records[index];
    const Cells names = names_of(survey, index);
    Role role = role_of(survey, index, !candidates.empty());
    if (role == Role::either && has_names(names, known)) role = Role::heading;
    if (role == Role::row && candidates.empty() && !names.empty() && is_header == true) role = Role::either;
    if (role == Role::either) {
      if (!is_header) {
        bad_file("line ", record.line, ": ", Quoted{record.text}, " could be data, or ",
                 candidates.empty() ? "a header" : "part of the header", "; add --header FILE or --no-header FILE");
      }
      role = std::exchange(is_header, false) == true ? Role::heading : Role::row;
    }
    if (role == Role::row) break;
    header.last_line = record.line;
    if (!names.empty()) candidates.push_back(names);
  }
  if (index > 0 && index < survey.records.size() && candidates.empty() && !is_header)
    require_no_header(survey, index - 1, known);
  const std::size_t uncommented = candidates.size();
  add_commented_names(survey, index < survey.records.size() ? survey.records[index].line : 0, candidates);
  header.names = best_names(candidates, uncommented, known);
  if (!header.names.empty() && header.names[0] == "Unnamed: 0") header.names[0] = "";
  return header;
}

bool resembles_row(const Survey& survey, const Record& record) {
  if (record.cells.size() < 2 || survey.used < 2) return false;
  const std::string_view id = trimmed(record.text).substr(1);
  const bool is_attached = !id.empty() && id[0] != ' ' && id[0] != '\t';
  const Census rest = census_of({record.cells.begin() + 1, record.cells.end()});
  if (!survey.is_numeric(0) && is_attached && survey.separator != blanks) return rest.numbers > 0 || rest.words == 0;
  if (!survey.fits(record) || (survey.separator == blanks && !is_attached)) return false;
  if (survey.is_numeric(0)) {
    // Among ids that are integers, #3 could be another one.
    const std::optional<CellNumber> number = number_in(record.cells[0].substr(record.cells[0].empty() ? 0 : 1));
    if (!is_attached || survey.columns[0].has_only_reals() || (number && !number->is_whole)) return false;
    if (kind_of(id) == CellKind::word && record.line < survey.records[0].line) return false;  // It has the names.
  }
  const Census values = survey.in_numeric_columns(record);
  return values.texts() == (survey.is_numeric(0) ? 1 : 0) && (is_attached || values.numbers + values.missing > 0);
}

}  // namespace neurtran::io::table
