#include "io/data/table.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "io/data/table_columns.hpp"
#include "io/data/table_header.hpp"
#include "io/files.hpp"

namespace neurtran::io {
namespace table {
namespace {

void require_text(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) bad_file("it is UTF-16; save it as UTF-8");
  if (text.starts_with("PK\x03\x04"))
    bad_file("it is a zip archive, such as .npz or .xlsx; save one array as .npy or .csv");
  if (text.starts_with("\x1f\x8b")) bad_file("it is compressed with gzip; unpack it first");
  if (text.find('\0') != not_found) bad_file("it is neither text, nor a .npy, HDF5 or NetCDF-4 file");
}

/// Checks that a point or a comma means the same in all the numbers, and that the table shows what it means.
class DecimalMarks {
 public:
  DecimalMarks(const Survey& survey, std::size_t width) : columns_(width), has_semicolons_(survey.separator == ';') {
    for (const Record& record : survey.records) {
      for (std::size_t column = 0; column < record.cells.size(); ++column) {
        const auto number = survey.is_numeric(column) ? number_in(record.cells[column]) : std::nullopt;
        if (number && !number->may_group) is_decimal_[number->mark] = true;
      }
    }
  }

  void note(const CellNumber& number, std::string_view cell, std::size_t column, std::int64_t line) {
    Column& seen = columns_[column];
    seen.has_wholes = seen.has_wholes || number.is_whole;
    if (number.mark == CellNumber::none) return;
    if (number.may_group) {
      if (seen.line == 0) seen.line = line;
      seen.has_last_zero = seen.has_last_zero || cell.ends_with('0');
    } else {
      is_decimal_[number.mark] = seen.has_decimals = true;
    }
    if (mark_ != CellNumber::none && mark_ != number.mark) {
      bad_file("line ", line, ": with ", Quoted{cell},
               ", the numbers have both points and commas; write them all with a decimal point");
    }
    mark_ = number.mark;
  }

  void require_clear() const {
    for (const Column& column : columns_) {
      if (column.line == 0 || column.has_decimals || !could_group(column)) continue;
      bad_file("line ", column.line, mark_ == CellNumber::comma ? ": a comma" : ": a point",
               " could mark decimals or thousands; write all the numbers with a decimal point, and no other marks");
    }
  }

 private:
  struct Column {
    std::int64_t line = 0;  ///< This is the first with a number such as 1,234.
    bool has_decimals = false;
    bool has_wholes = false;
    bool has_last_zero = false;
  };

  /// For a column whose marks all have three digits behind them.
  [[nodiscard]] bool could_group(const Column& column) const {
    // A program that writes 3 for 3.000 does not write 1.200 for 1.2.
    const bool looks_grouped = column.has_wholes && column.has_last_zero;
    if (mark_ == CellNumber::point) return is_decimal_[CellNumber::comma] || (has_semicolons_ && looks_grouped);
    if (looks_grouped || is_decimal_[CellNumber::point]) return true;
    return !is_decimal_[CellNumber::comma] && (!has_semicolons_ || column.has_wholes);
  }

  std::vector<Column> columns_;
  CellNumber::Mark mark_ = CellNumber::none;  ///< The numbers that are read have this one.
  std::array<bool, 3> is_decimal_{};          ///< For each mark, some number has it where it cannot set off thousands.
  bool has_semicolons_;
};

/// Reads every row below the header, or fails with its line.
class RowReader {
 public:
  RowReader(std::string_view text, std::string_view choice, const TableOptions& options)
      : text_(text),
        has_comments_(options.has_comments),
        survey_(survey_table(text, options, !choice.empty())),
        header_(find_header(survey_, expected_names(choice, options), options.has_header)),
        width_(header_.names.empty() ? choice.empty() ? survey_.used : survey_.width : header_.names.size()),
        columns_(choose_columns(header_.names, width_, choice, options)),
        marks_(survey_, width_) {
    fewest_cells_ = std::ranges::max(columns_) + 1;
    for (std::size_t column = fewest_cells_; column < survey_.used; ++column) {
      if (survey_.is_numeric(column) || survey_.separator == blanks) fewest_cells_ = column + 1;
    }
  }

  NamedArray read() {
    RecordReader reader(text_, survey_.separator);
    Record empty_row;
    Record last_row;
    for (Record record; reader.next(record);) {
      if (record.line <= header_.last_line || is_comment(record)) continue;
      if (record.filled() == 0) {
        if (empty_row.line == 0) empty_row = record;
        continue;
      }
      // Empty rows are no rows only at the end.
      if (empty_row.line != 0) add(empty_row);
      add(record);
      std::swap(last_row, record);
    }
    if (values_.empty()) bad_file("it has no line of numbers below its header");
    require_no_total(last_row);
    marks_.require_clear();
    const std::array extents{std::ssize(values_) / std::ssize(columns_), std::ssize(columns_)};
    NamedArray table{Array::from({values_.data(), extents}, DataType::float64), {}};
    for (std::size_t i = 0; i < columns_.size() && !header_.names.empty(); ++i)
      table.columns.emplace_back(header_.names[columns_[i]]);
    return table;
  }

 private:
  [[noreturn]] static void refuse(const Record& record, const auto&... parts) {
    bad_file("line ", record.line, ": ", parts...);
  }

  [[nodiscard]] bool is_comment(const Record& record) const {
    if (!record.has_comment_sign) return false;
    if (!survey_.trusts_signs) {
      const Census all = census_of(record.cells);
      return record.cells[0].size() == 1 || (all.numbers == 0 && !resembles_row(survey_, record));
    }
    if (has_comments_ || !resembles_row(survey_, record)) return true;
    refuse(record, Quoted{record.text}, " could be a comment or a row; add --comments FILE or --no-comments FILE");
  }

  void add(const Record& record) {
    const std::size_t count = record.filled();
    const bool is_long = record.exceeds(width_);
    // A row may end early only in columns of text. Otherwise a cell could be missing anywhere.
    if (is_long || (record.cells.size() < fewest_cells_ && count > 0))
      refuse(record, "it has ", is_long ? count : record.cells.size(), " values, but the table has ", width_,
             " columns");
    if (record.spans_lines) require_no_hidden_row(record);
    if (values_.size() > text_.size() + 64 * max_repeated_cells)
      unsupported("line ", record.line, ": its repeat counts stand for more than ", 64 * max_repeated_cells, " values");
    for (const std::size_t column : columns_) {
      const std::string_view cell = record.cell(column);
      const std::optional<CellNumber> number = number_in(cell);
      if (!number) {
        refuse(record, "column ", column + 1,
               header_.names.empty() ? Text() : Text::of(" (", Quoted{header_.names[column]}, ")"),
               cell.empty() ? Text::of(" is empty") : Text::of(" holds ", Quoted{cell}, ", which is no number"),
               survey_.is_text(column) ? "; choose columns as in FILE:2-9" : "");
      }
      marks_.note(*number, cell, column, record.line);
      values_.push_back(number->value);
    }
  }

  /// Two stray quotes, such as ditto marks, make one cell of the rows between them.
  void require_no_hidden_row(const Record& record) const {
    std::string text(record.text);
    std::erase(text, '"');
    RecordReader lines(text, survey_.separator);
    int rows = 0;
    for (Record line; lines.next(line);)
      rows += survey_.fits(line) && survey_.in_numeric_columns(line).numbers > 0 ? 1 : 0;
    if (rows > 1)
      refuse(record, "a quote that is closed only on a later line would hide a row; remove it, or double it");
  }

  void require_no_total(const Record& last) const {
    const std::string_view label = last.cells[0];
    if (!is_one_of(label, {"total", "totals", "total:", "grand total", "sum", "mean", "average"})) return;
    const auto is_earlier_row = [&](const Record& row) {
      return row.line > header_.last_line && row.line < last.line && row.cells[0] == label;
    };
    if (std::ranges::none_of(survey_.records, is_earlier_row))
      refuse(last, Quoted{label}, " could sum up the rows above; delete that line, or rename it if it is a sample");
  }

  std::string_view text_;
  std::optional<bool> has_comments_;
  Survey survey_;
  Header header_;
  std::size_t width_;
  std::vector<std::size_t> columns_;
  DecimalMarks marks_;
  std::size_t fewest_cells_ = 0;
  std::vector<double> values_;
};

}  // namespace
}  // namespace table

NamedArray read_table(std::string_view text, std::string_view choice, const TableOptions& options) {
  table::require_text(text);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return table::RowReader(text, choice, options).read();
}

std::string table_image(const Array& array, char separator) {
  const std::int64_t size = array.view().size();
  const std::int64_t width = array.extents().empty() || size == 0 ? 1 : size / array.extents()[0];
  std::string text;
  const auto write = [&]<class T>(T /*zero*/) {
    std::array<char, 32> digits{};
    for (std::int64_t i = 0; i < size; ++i) {
      const T value = static_cast<const T*>(array.data())[i];
      const std::string_view number(digits.data(),
                                    std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
      text += number;
      // A first row of integers above reals could be a header.
      if (std::is_floating_point_v<T> && number.find_first_not_of("-0123456789") == table::not_found) text += ".0";
      text += (i + 1) % width == 0 ? '\n' : separator;
    }
  };
  is_real(array.view().type()) ? with_real_type(array.view().type(), write) : write(std::int64_t{0});
  return text;
}

bool is_table_image(std::string_view text, char separator) {
  const std::array<char, 2> ends{separator, '\n'};
  while (!text.empty()) {
    const std::size_t end = text.find_first_of(std::string_view(ends.data(), ends.size()));
    if (end == table::not_found || !table::number_in(text.substr(0, end))) return false;
    text.remove_prefix(end + 1);
  }
  return true;
}

}  // namespace neurtran::io
