#include "io/data/table_survey.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "io/files.hpp"

namespace neurtran::io::table {
namespace {

/// A survey ends after so many records with numbers, or after so many cells if it has a few such records.
constexpr std::size_t max_surveyed_rows = 500;
constexpr std::size_t max_surveyed_cells = 100'000;
constexpr std::size_t min_surveyed_rows = 8;

/// A wrong separator may give no number at all, and must not take the whole file to show that.
constexpr std::size_t max_surveyed_records = 5000;

bool has_number(const Record& record) {
  return std::ranges::any_of(record.cells, [](std::string_view cell) { return number_in(cell).has_value(); });
}

/// Whether a record has a name for each column but an index. No name holds a tab.
bool could_name_columns(const Survey& survey, const Record& record) {
  if (record.filled() < survey.used || record.filled() > survey.width) return false;
  const Cells names(record.cells.begin(), record.cells.begin() + static_cast<std::ptrdiff_t>(record.filled()));
  const Census all = census_of(names);
  const auto has_tab = [](std::string_view name) { return name.find('\t') != not_found; };
  return all.words > 0 && all.empty <= 1 && (all.numbers == 0 || survey.in_numeric_columns(record).words > 0) &&
         std::ranges::none_of(names, has_tab);
}

/// What speaks for a separator.
struct Evidence {
  explicit Evidence(const Survey& from) : survey(&from) {
    const Record* header = nullptr;
    bool is_pure = true;
    for (const Record& record : from.records) {
      const Census all = census_of(record.cells);
      if (rows == 0 && could_name_columns(from, record)) header = &record;
      if (all.numbers == 0 || header == &record || (rows == 0 && !from.fits(record) && all.words > 0)) continue;
      is_regular = is_regular && from.fits(record);
      is_pure = is_pure && all.texts() == 0;
      ++rows;
      for (const std::string_view cell : record.cells) {
        const bool is_number = number_in(cell).has_value();
        digits += is_number ? cell.size() : 0;
        has_comma_in_text = has_comma_in_text || (!is_number && cell.find(',') != not_found);
      }
    }
    has_header = header != nullptr;
    has_only_numbers = is_pure && is_regular;
  }

  [[nodiscard]] bool is_delimited() const { return survey->separator != blanks; }

  /// Blanks also lie within the cells of other tables, so they come last unless they alone give nothing but numbers.
  [[nodiscard]] auto rank() const {
    return std::tuple(is_delimited() && has_header, has_only_numbers, is_delimited(), digits);
  }

  const Survey* survey;
  std::size_t rows = 0;    ///< The records that hold a number.
  std::size_t digits = 0;  ///< The characters that belong to numbers.
  bool has_header = false;
  bool is_regular = true;  ///< The rows are equally long.
  bool has_only_numbers = false;
  bool has_comma_in_text = false;
};

[[noreturn]] void refuse_separator(const Survey& survey, char other) {
  bad_file("line ", std::ranges::find_if(survey.records, has_number)->line,
           other == ',' ? ": the commas could separate cells or mark decimals; add --separator comma"
                        : ": the blanks could separate cells or lie within them; add --separator tab",
           ", or --separator blank");
}

/// `found` ends with the evidence for blanks, if they give any number.
const Survey& best_of(std::vector<Evidence> found, bool chooses_columns) {
  const std::size_t most = std::ranges::max(found, {}, &Evidence::rows).rows;
  // A title or some text may hold a separator too, but not most of the lines with numbers.
  std::erase_if(found, [&](const Evidence& one) {
    return most > 0 && 2 * (one.rows + (one.has_header && one.is_delimited() ? 1 : 0)) <= most;
  });
  const Evidence& best = *std::ranges::max_element(found, {}, &Evidence::rank);
  const Evidence& aligned = found.back();
  if (aligned.is_delimited()) return *best.survey;
  const bool has_decimal_commas = aligned.is_regular && !aligned.has_comma_in_text;
  if (best.survey->separator == ',' && !best.has_header && has_decimal_commas) {
    if (aligned.has_header && !best.has_only_numbers) return *aligned.survey;
    if (aligned.has_header || !best.has_only_numbers) refuse_separator(*best.survey, ',');
  }
  // With all the columns, only one reading gives numbers. A choice of some could succeed in both.
  if (&best == &aligned && chooses_columns && !aligned.has_header) {
    for (const Evidence& other : found) {
      const char separator = other.survey->separator;
      if (separator == ',' || (separator == '\t' && other.is_regular)) refuse_separator(*best.survey, separator);
    }
  }
  return *best.survey;
}

/// Excel's first line "sep=;" states the separator.
std::optional<char> stated_separator(std::string_view text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  return line.size() == 5 && line.starts_with("sep=") ? std::optional(line[4]) : std::nullopt;
}

}  // namespace

void Census::add(std::string_view cell) {
  switch (kind_of(cell)) {
    case CellKind::empty: ++empty; return;
    case CellKind::missing: ++missing; return;
    case CellKind::numeral: ++numerals; return;
    case CellKind::word: ++words; return;
    case CellKind::number: break;
  }
  const CellNumber number = number_in(cell).value_or(CellNumber{});
  ++numbers;
  wholes += number.is_whole ? 1 : 0;
  if (std::isnan(number.value)) return;
  smallest = std::min(smallest, std::abs(number.value));
  largest = std::max(largest, std::abs(number.value));
}

Census census_of(const Cells& cells) {
  Census census;
  for (const std::string_view cell : cells) census.add(cell);
  return census;
}

Survey::Survey(std::string_view text, char with_separator, bool trusts)
    : separator(with_separator), trusts_signs(trusts) {
  std::map<std::size_t, std::int64_t> numbers_by_width;
  std::size_t rows = 0;
  std::size_t cells = 0;
  RecordReader reader(text, separator);
  for (Record record; rows < max_surveyed_rows && records.size() < max_surveyed_records && reader.next(record);) {
    const Census census = census_of(record.cells);
    const bool is_comment =
        record.has_comment_sign && (trusts_signs || census.numbers == 0 || record.cells[0].size() == 1);
    (is_comment ? comments : records).push_back(record);
    cells += record.cells.size();
    if (!is_comment && census.numbers > 0) {
      ++rows;
      // A title may hold more numbers than a row, but only among more words.
      numbers_by_width[record.cells.size()] += census.words > census.numbers ? 1 : 1 + census.numbers;
      if (numbers_by_width[record.cells.size()] > numbers_by_width[width]) width = record.cells.size();
    }
    if (cells > (rows < min_surveyed_rows ? min_surveyed_rows * max_repeated_cells : max_surveyed_cells)) break;
  }
  columns.resize(width);
  for (const Record& record : records) {
    if (record.cells.size() != width || !has_number(record)) continue;
    used = std::max(used, record.filled());
    for (std::size_t column = 0; column < width; ++column) columns[column].add(record.cells[column]);
  }
}

Census Survey::in_numeric_columns(const Record& record) const {
  Census census;
  for (std::size_t column = 0; column < width; ++column) {
    if (is_numeric(column)) census.add(record.cell(column));
  }
  return census;
}

std::vector<Census> Survey::columns_below(std::size_t index) const {
  std::vector<Census> below(width);
  for (const Record& record : std::span(records).subspan(index + 1)) {
    if (!fits(record) || !has_number(record)) continue;
    for (std::size_t column = 0; column < width; ++column) below[column].add(record.cell(column));
  }
  return below;
}

bool Survey::has_text_column() const {
  for (std::size_t column = 0; column < width; ++column) {
    if (is_text(column)) return true;
  }
  return false;
}

Survey survey_table(std::string_view text, const TableOptions& options, bool chooses_columns) {
  const std::optional<char> given = options.separator ? options.separator : stated_separator(text);
  const std::string separators = given ? std::string{*given} : std::string{'\t', ';', ',', blanks};
  // If all the lines with numbers start with a comment sign, that belongs to their ids.
  for (const bool trusts_signs : {options.has_comments.value_or(true), options.has_comments.value_or(false)}) {
    std::vector<Survey> surveys;
    for (const char separator : separators) {
      if (!given && separator != blanks && text.find(separator) == not_found) continue;
      Survey survey(text, separator, trusts_signs);
      // The cells of a repeat count share their text, and show no separator.
      const auto shows_it = [&](const Record& record) {
        return has_number(record) &&
               (given || separator == blanks || record.cells[0].data() != record.cells.back().data());
      };
      if (std::ranges::any_of(survey.records, shows_it)) surveys.push_back(std::move(survey));
    }
    if (!surveys.empty()) return best_of(std::vector<Evidence>(surveys.begin(), surveys.end()), chooses_columns);
  }
  bad_file("it has no line of numbers");
}

}  // namespace neurtran::io::table
