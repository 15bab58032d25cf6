#include "io/data/table_records.hpp"

#include <algorithm>

namespace neurtran::io::table {
namespace {

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

std::size_t end_of_line(std::string_view text, std::size_t at) {
  while (at < text.size() && text[at] != '\n' && text[at] != '\r') ++at;
  return at;
}

/// Cuts one record into cells.
class Splitter {
 public:
  Splitter(std::string_view text, char separator, bool drops_comment)
      : text_(text),
        end_(end_of_line(text, 0)),
        last_cell_(text.substr(0, end_).rfind(separator) + 1),
        separator_(separator),
        drops_comment_(drops_comment) {}

  std::size_t split(Cells& cells) {
    cells.clear();
    for (std::size_t at = after_padding(0);; at = after_padding(at + 1)) {
      if (separator_ == blanks && (at >= end_ || (!cells.empty() && may_open_comment(at)))) return end_;
      const std::size_t closing = closing_quote(at);
      const bool is_quoted = closing != not_found;
      if (is_quoted && closing > end_) {
        end_ = end_of_line(text_, closing);
        last_cell_ = text_.substr(0, end_).rfind(separator_) + 1;
      }
      const std::size_t start = at;
      const auto cell = [&] {
        return trimmed(is_quoted ? text_.substr(start + 1, closing - start - 1) : text_.substr(start, at - start));
      };
      if (is_quoted) at = closing + 1;
      while (at < end_ && !separates(text_[at]) && !(may_open_comment(at) && is_comment(cell(), at))) ++at;
      is_quoted ? cells.push_back(cell()) : append_cell(cell(), separator_ == blanks, cells);
      if (at == end_ || !separates(text_[at])) return end_;
    }
  }

 private:
  [[nodiscard]] bool separates(char letter) const {
    return separator_ == blanks ? is_blank(letter) : letter == separator_;
  }

  [[nodiscard]] std::size_t after_padding(std::size_t at) const {
    while (at < text_.size() && is_blank(text_[at]) && (separator_ != '\t' || text_[at] != '\t')) ++at;
    return at;
  }

  /// A quote counts only at the start of a cell, and only if its partner ends that cell. Two in a row stand for one.
  [[nodiscard]] std::size_t closing_quote(std::size_t at) const {
    if (at >= end_ || text_[at] != '"') return not_found;
    const std::string_view reach = separator_ == blanks ? text_.substr(0, end_) : text_;
    std::size_t closing = reach.find('"', at + 1);
    while (closing != not_found && reach.substr(closing).starts_with("\"\"")) closing = reach.find('"', closing + 2);
    if (closing == not_found) return not_found;
    const std::size_t next = separator_ == blanks ? closing + 1 : after_padding(closing + 1);
    const bool ends_cell = next == text_.size() || text_[next] == '\n' || text_[next] == '\r' || separates(text_[next]);
    return ends_cell || may_open_comment(next) ? closing : not_found;
  }

  [[nodiscard]] bool may_open_comment(std::size_t at) const {
    return (text_[at] == '#' || text_[at] == '!') && drops_comment_ && at > 0 && is_blank(text_[at - 1]) &&
           starts_with_comment_sign(text_.substr(at));
  }

  /// Text such as "Plot #3" holds the sign too. So a comment either follows a number, or has a blank after its sign
  /// and hides no cell.
  [[nodiscard]] bool is_comment(std::string_view before, std::size_t at) const {
    const bool follows_number = number_in(before.substr(before.find('*') + 1)).has_value();
    return follows_number || ((at + 1 == end_ || is_blank(text_[at + 1])) && at >= last_cell_);
  }

  std::string_view text_;
  std::size_t end_;
  std::size_t last_cell_;  ///< No separator lies behind this position.
  char separator_;
  bool drops_comment_;
};

}  // namespace

std::size_t Record::filled() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

bool Record::exceeds(std::size_t width) const {
  if (filled() <= width) return false;
  const bool has_comment =
      width > 0 && (cells[width - 1].find(" # ") != not_found || cells[width - 1].find(" ! ") != not_found);
  return !has_comment && !starts_with_comment_sign(cells[width]);
}

std::size_t split(std::string_view text, char separator, bool drops_comment, Cells& cells) {
  return Splitter(text, separator, drops_comment).split(cells);
}

bool RecordReader::next(Record& record) {
  while (!rest_.empty()) {
    record.line = ++lines_;
    const std::string_view line = rest_.substr(0, end_of_line(rest_, 0));
    // Behind a tab that separates, the sign starts the second cell, and not the line.
    const bool starts_with_gap = separator_ == '\t' && line.starts_with('\t') && trimmed(line).find('\t') != not_found;
    record.has_comment_sign = !starts_with_gap && starts_with_comment_sign(trimmed(line));
    record.text = rest_.substr(0, split(record.has_comment_sign ? line : rest_, separator_, true, record.cells));
    record.spans_lines = record.text.size() > line.size();
    for (std::size_t at = line.size(); at < record.text.size(); ++at)
      lines_ += rest_[at] == '\n' || (rest_[at] == '\r' && rest_[at + 1] != '\n') ? 1 : 0;
    rest_.remove_prefix(record.text.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
    if (!trimmed(line).empty() || record.cells.size() > 1) return true;
  }
  return false;
}

}  // namespace neurtran::io::table
