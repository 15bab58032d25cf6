// Random tables in every dialect of the manual are read back exactly, or refused.
#include "io/data/table.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <random>

#include "base/error.hpp"

namespace neurtran {
namespace {

/// A table, with the numbers that its writer meant.
struct WrittenTable {
  std::string text;
  std::string choice;
  std::vector<double> values;
  std::vector<std::string> names;
  std::int64_t gap_line = 0;     ///< This line is the first that lacks a chosen value.
  TableOptions answers;          ///< They say what the writer meant.
  bool could_be_either = false;  ///< A reader may ask for the answers.
};

class TableWriter {
 public:
  explicit TableWriter(unsigned seed) : random_(seed), separator_(pick({',', ';', '\t', ' '})) {
    has_decimal_commas_ = (separator_ == ';' || separator_ == '\t') && one_in(3);
    quotes_all_ = one_in(6);
    is_fortran_ = !has_decimal_commas_ && !quotes_all_ && one_in(4);
    line_end_ = pick({"\n", "\r\n", "\r"});
    padding_ = separator_ != '\t' && one_in(3) ? " " : "";
    ends_in_separator_ = separator_ != ' ' && one_in(6);
    for (std::size_t count = 1 + below(4); count > 0; --count) kinds_.push_back(one_in(4) ? integer : real);
    for (std::size_t count = one_in(2) ? 0 : 1 + below(2); count > 0; --count)
      kinds_.insert(kinds_.begin() + static_cast<std::ptrdiff_t>(below(kinds_.size() + 1)), pick({text, date, sparse}));
    if (kinds_.size() == 1) has_decimal_commas_ = false;
    header_ = pick({none, words, words, words, commented, levels, indexed});
    if (header_ == indexed && separator_ == ' ') header_ = words;
    if (header_ == indexed) kinds_.insert(kinds_.begin(), index);
  }

  WrittenTable write() {
    if (one_in(5)) table_.text = "\xef\xbb\xbf";
    write_header();
    choose();
    rows_ = 2 + below(6);
    const std::size_t gap_row = one_in(4) ? below(rows_ - 1) : rows_;
    for (std::size_t row = 0; row < rows_; ++row) {
      write_row(row, row == gap_row);
      if (one_in(8)) add_line(pick({"", "  ", "# a remark, and more", "! checked", "% done"}));
    }
    if (separator_ != ' ' && kinds_.size() > 1 && one_in(5)) add_line(std::string(kinds_.size() - 1, separator_));
    if (one_in(4)) table_.text.resize(table_.text.size() - line_end_.size());
    table_.answers.separator = separator_;
    table_.answers.by_place = true;
    return table_;
  }

 private:
  enum Kind : std::uint8_t { real, integer, text, date, sparse, index };
  enum HeaderStyle : std::uint8_t { none, words, commented, levels, indexed };

  std::size_t below(std::size_t count) { return random_() % count; }
  bool one_in(std::size_t count) { return below(count) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  void add_line(const std::string& line) {
    table_.text += line + line_end_;
    lines_ += 1 + std::ranges::count(line, '\n');
  }

  [[nodiscard]] std::string quoted(const std::string& cell) const {
    const bool needs_quotes = cell.find_first_of(std::string{separator_, '"', '\n'}) != std::string::npos ||
                              (separator_ == ' ' && (cell.empty() || cell[0] == '#')) ||
                              (cell.empty() && kinds_.size() == 1);
    if (!needs_quotes && !quotes_all_) return cell;
    std::string doubled = "\"";
    for (const char letter : cell) doubled.append(letter == '"' ? 2 : 1, letter);
    return doubled + '"';
  }

  /// Fortran leaves out the blank before a minus sign, and counts equal neighbours.
  [[nodiscard]] std::string joined(const std::vector<std::string>& cells, bool is_row) const {
    std::string line;
    const auto is_real = [&](std::size_t i) {
      return is_row && is_fortran_ && kinds_[i] == real && cells[i].size() > 4;
    };
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const bool repeats = i + 1 < cells.size() && is_real(i) && is_real(i + 1) && cells[i] == cells[i + 1];
      const bool touches = separator_ == ' ' && i > 0 && is_real(i - 1) && is_real(i) && cells[i][0] == '-' &&
                           !repeats && (i < 2 || cells[i - 1] != cells[i - 2]);
      if (i > 0 && !touches) line += separator_ + padding_;
      line += repeats ? "2*" + cells[i++] : quoted(cells[i]);
    }
    return ends_in_separator_ ? line + separator_ : line;
  }

  void write_header() {
    if (one_in(4)) add_line("# Exported: 3 January");
    table_.answers.has_header = header_ == levels;
    table_.could_be_either = header_ == levels;
    if (header_ == none) return;
    if (header_ == words && one_in(4)) {
      add_line(pick({"Results of run 5", "Report", "Stations, by name; final"}));
      add_line("");
    }
    std::array<std::string, 8> all{"t", "q", "air temperature", "T (K)", "u;v", "2t", "rain, total", "site"};
    std::shuffle(all.begin(), all.end(), random_);
    if (all[0] == "2t" || all[1] == "2t") std::swap(*std::ranges::find(all, "2t"), all[7]);
    for (std::size_t i = 0; i < kinds_.size(); ++i) {
      const bool is_level = header_ == levels && kinds_[i] == real;
      names_.push_back(kinds_[i] == index ? "" : is_level ? std::to_string(850 - 100 * i) : all.at(i));
      if (names_.back() == "2t" && header_ != commented &&
          std::ranges::count(kinds_, real) + std::ranges::count(kinds_, integer) == 1)
        table_.could_be_either = *(table_.answers.has_header = true);
    }
    if (header_ == levels && std::ranges::count(kinds_, real) == 0) table_.answers.has_header = false;
    add_line((header_ == commented ? "# " : "") + joined(names_, false));
    if (header_ != words || table_.could_be_either || !one_in(3)) return;
    std::vector<std::string> units;
    for (const Kind kind : kinds_) {
      units.emplace_back(kind == real ? pick({"K", "m/s", "1"}) : kind == integer ? "count" : "");
      if (units.back() == "1") table_.could_be_either = *(table_.answers.has_header = true);
    }
    add_line(joined(units, false));
  }

  void choose() {
    for (std::size_t i = 0; i < kinds_.size(); ++i) {
      if (kinds_[i] == real || kinds_[i] == integer) chosen_.push_back(i);
    }
    if (chosen_.size() + (header_ == indexed ? 1 : 0) < kinds_.size() || one_in(2)) {
      std::shuffle(chosen_.begin(), chosen_.end(), random_);
      chosen_.resize(1 + below(chosen_.size()));
      const bool by_name = !names_.empty() && one_in(2);
      for (const std::size_t column : chosen_) {
        table_.choice += table_.choice.empty() ? "" : ",";
        table_.choice += by_name ? '"' + names_[column] + '"' : std::to_string(column + 1);
      }
    }
    for (std::size_t i = 0; i < chosen_.size() && !names_.empty(); ++i) table_.names.push_back(names_[chosen_[i]]);
  }

  /// An odd number of sixteenths, which four decimals give exactly.
  std::string real_cell(double& value) {
    if (!is_fortran_ || last_real_ == 0 || !one_in(3)) last_real_ = (2 * static_cast<double>(below(800)) - 799) / 16;
    value = last_real_;
    std::array<char, 32> digits{};
    const bool has_exponent = is_fortran_ || one_in(5);
    const auto format = has_exponent ? std::chars_format::scientific : std::chars_format::fixed;
    std::string cell(digits.data(),
                     std::to_chars(digits.begin(), digits.end(), value, format, has_exponent ? 6 : 4).ptr);
    if (has_decimal_commas_) std::ranges::replace(cell, '.', ',');
    if (is_fortran_) std::ranges::replace(cell, 'e', separator_ == ' ' ? 'E' : 'D');
    return cell;
  }

  std::string text_cell(std::size_t column, bool is_last_row) {
    std::string cell = pick({"Oslo", "Oslo; Blindern", "Rome, Ciampino", "New York", "Plot #3", "Plot # 4", "NA", "",
                             "say \"when\"", "two\nlines", "Station 12", "#7", "a\tb", "12 Main St"});
    // A line that could be a comment has no quotes that go on in the next.
    if (table_.answers.has_comments && cell == "two\nlines") return "Bern";
    if (separator_ == ' ' && cell.find_first_of("\n\t") != std::string::npos) return "Bern";
    if (cell == "#7" && column == 0 && quoted(cell) == cell) {
      if (is_last_row) return "Bern";
      table_.could_be_either = true;
      table_.answers.has_comments = false;
    }
    return cell;
  }

  void write_row(std::size_t row, bool has_gap) {
    std::vector<std::string> cells;
    std::vector<double> values(kinds_.size());
    for (std::size_t i = 0; i < kinds_.size(); ++i) {
      values[i] = static_cast<double>(2 + below(8));
      switch (kinds_[i]) {
        case real: cells.push_back(real_cell(values[i])); break;
        case integer: cells.push_back(std::to_string(static_cast<int>(values[i]))); break;
        case text: cells.push_back(text_cell(i, row + 1 == rows_)); break;
        case date: cells.push_back("2020-01-0" + std::to_string(row + 1) + (quotes_all_ ? " 12:00" : "")); break;
        case sparse: cells.emplace_back(pick({"", "NA", "7"})); break;
        case index: cells.push_back(std::to_string(row)); break;
      }
    }
    if (has_gap) {
      const std::string gap = pick({"", "NA", "n/a", "#N/A"});
      cells[chosen_[below(chosen_.size())]] = gap;
      if (one_in(2)) std::ranges::fill(cells, gap);
      table_.gap_line = lines_ + 1;
    }
    // Without a header, nothing shows whether a word or a gap above other cells is a name.
    if (header_ == none || header_ == commented) {
      const auto is_open = [](Kind kind) { return kind == text || kind == sparse; };
      table_.could_be_either = table_.could_be_either || std::ranges::any_of(kinds_, is_open);
    }
    for (const std::size_t column : chosen_) table_.values.push_back(values[column]);
    const bool may_have_remark = !has_gap && kinds_.back() == real && !ends_in_separator_;
    add_line(joined(cells, true) + (may_have_remark && one_in(10) ? " # checked, twice" : ""));
  }

  std::mt19937 random_;
  char separator_;
  bool has_decimal_commas_;
  bool quotes_all_;
  bool is_fortran_;
  bool ends_in_separator_;
  std::string line_end_;
  std::string padding_;
  HeaderStyle header_;
  std::vector<Kind> kinds_;
  std::vector<std::string> names_;
  std::vector<std::size_t> chosen_;
  std::size_t rows_ = 0;
  std::int64_t lines_ = 0;
  double last_real_ = 0;
  WrittenTable table_;
};

/// Gives the message of the error, or nothing if the table is read as it was meant.
std::string refusal_of_table(const WrittenTable& table, const TableOptions& options) {
  try {
    const io::NamedArray found = io::read_table(table.text, table.choice, options);
    const auto* const values = static_cast<const double*>(found.values.data());
    EXPECT_EQ(table.gap_line, 0) << "a row with a gap was dropped";
    EXPECT_EQ(std::vector(values, values + found.values.view().size()), table.values);
    if (!table.names.empty()) {
      EXPECT_EQ(found.columns, table.names);
    }
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Table, IsReadExactlyOrRefusedByItsLine) {
  constexpr unsigned count = 3000;
  unsigned questions = 0;
  for (unsigned seed = 0; seed < count && !HasFailure(); ++seed) {
    const WrittenTable table = TableWriter(seed).write();
    SCOPED_TRACE("seed " + std::to_string(seed) + ", columns '" + table.choice + "':\n" + table.text);
    std::string message = refusal_of_table(table, {});
    if (message.find("; add --") != std::string::npos) {
      EXPECT_TRUE(table.could_be_either || table.gap_line != 0) << message;
      message = refusal_of_table(table, table.answers);
      ++questions;
    }
    const std::string place = table.gap_line == 0 ? "" : "line " + std::to_string(table.gap_line) + ": ";
    EXPECT_EQ(message.substr(0, place.empty() ? std::string::npos : place.size()), place) << message;
  }
  EXPECT_LT(questions, count / 5);
}

}  // namespace
}  // namespace neurtran
