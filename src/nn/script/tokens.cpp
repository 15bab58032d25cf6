#include "nn/script/tokens.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.hpp"
#include "nn/script/syntax.hpp"

namespace neurtran::script {
namespace {

constexpr std::int64_t max_tokens = 2'000'000;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_word(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return is_digit(letter) || letter == '_' || byte >= 0x80 || ((byte | 0x20U) >= 'a' && (byte | 0x20U) <= 'z');
}

}  // namespace

Token Tokens::take() {
  const Token taken = next_;
  advance();
  return taken;
}

void Tokens::start_line() {
  for (;; ++line_) {
    indentation_ = std::min(rest_.find_first_not_of(" \t\r"), rest_.size());
    rest_.remove_prefix(indentation_);
    if (rest_.empty()) indentation_ = 0;
    if (!rest_.starts_with('\n') && !rest_.starts_with('#')) return;
    rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size() - 1) + 1);
  }
}

std::size_t Tokens::length_of_next(Token::Kind kind) const {
  std::size_t length = 1;
  if (kind == Token::symbol) {
    const std::string_view two = rest_.substr(0, 2);
    return two == "**" || two == "//" || two == "->" || two == "==" || two == "!=" || two == "<=" || two == ">=" ? 2
                                                                                                                 : 1;
  }
  if (kind == Token::text) {
    for (; length < rest_.size() && rest_[length] != rest_[0] && rest_[length] != '\n'; ++length)
      length += rest_[length] == '\\' ? 1U : 0U;
    if (length >= rest_.size() || rest_[length] == '\n') invalid("a text in line ", line_, " has no end");
    return length + 1;
  }
  for (; length < rest_.size(); ++length) {
    const char letter = rest_[length];
    const bool is_sign = (letter == '+' || letter == '-') && rest_[length - 1] == 'e';
    if (!is_in_word(letter) && (kind == Token::word || (letter != '.' && !is_sign))) break;
  }
  return length;
}

void Tokens::advance() {
  if (++count_ > max_tokens) unsupported("a program can have at most ", max_tokens, " tokens");
  if (next_.kind == Token::newline) start_line();
  if (indentation_ != levels_.back()) {
    const bool is_deeper = indentation_ > levels_.back();
    if (is_deeper && next_.kind == Token::dedent) invalid("the indentation of line ", line_, " matches no earlier one");
    is_deeper ? levels_.push_back(indentation_) : levels_.pop_back();
    next_ = {is_deeper ? Token::indent : Token::dedent, {}, line_};
    return;
  }
  const bool starts_line = next_.kind >= Token::newline;
  std::string_view comment;
  for (;; ++line_) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r"), rest_.size()));
    if (rest_.starts_with('#')) {
      comment = rest_.substr(0, rest_.find('\n'));
      rest_.remove_prefix(comment.size());
    }
    if (brackets_ == 0 || !rest_.starts_with('\n')) break;
    rest_.remove_prefix(1);
  }
  if (rest_.empty() || rest_[0] == '\n') {
    next_ = {starts_line ? Token::end : Token::newline, comment.substr(std::min<std::size_t>(2, comment.size())),
             line_++};
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
    return;
  }
  const char first = rest_[0];
  const Token::Kind kind = is_digit(first)                 ? Token::number
                           : is_in_word(first)             ? Token::word
                           : first == '"' || first == '\'' ? Token::text
                                                           : Token::symbol;
  if (first == '(' || first == '[' || first == '{') ++brackets_;
  if ((first == ')' || first == ']' || first == '}') && brackets_ > 0) --brackets_;
  next_ = {kind, rest_.substr(0, length_of_next(kind)), line_};
  rest_.remove_prefix(next_.words.size());
}

// PyTorch writes C's escapes, with three octal digits for any byte that has no letter.
std::string unquoted(std::string_view literal) {
  constexpr std::string_view letters = "abtnvfr";
  std::string text;
  for (std::size_t i = 1; i + 1 < literal.size(); ++i) {
    if (literal[i] != '\\') {
      text += literal[i];
    } else if (unsigned byte = 0; is_digit(literal[++i])) {
      const std::string_view digits = literal.substr(i, 3);
      const char* const end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 8).ptr;
      i += static_cast<std::size_t>(std::max<std::ptrdiff_t>(end - digits.data(), 1) - 1);
      text += static_cast<char>(byte);
    } else {
      const std::size_t place = letters.find(literal[i]);
      text += place == std::string_view::npos ? literal[i] : static_cast<char>('\a' + place);
    }
  }
  return text;
}

std::string text_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte >= ' ' && byte <= '~' && letter != '"' && letter != '\\') {
      literal += letter;
      continue;
    }
    literal += '\\';
    for (const unsigned shift : {6U, 3U, 0U}) literal += static_cast<char>('0' + (unsigned{byte} >> shift & 7U));
  }
  return literal + '"';
}

}  // namespace neurtran::script
