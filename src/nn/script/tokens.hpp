#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace neurtran::script {

struct Token {
  enum Kind : std::uint8_t { word, number, text, symbol, newline, indent, dedent, end };

  Kind kind = end;
  std::string_view words;  ///< As the source spells it. For a newline, it is the comment before that.
  std::size_t line = 0;
};

/// Splits a source into tokens, one at a time. Within brackets, lines do not end.
class Tokens {
 public:
  explicit Tokens(std::string_view source) : rest_(source) { advance(); }

  [[nodiscard]] const Token& next() const { return next_; }
  Token take();

  /// Counts the line after the current one as the first.
  void restart_lines() { line_ = next_.kind == Token::newline ? 1 : 0; }

 private:
  void advance();

  /// At the start of a line, skips those without code, and measures the indentation.
  void start_line();
  [[nodiscard]] std::size_t length_of_next(Token::Kind kind) const;

  std::string_view rest_;
  Token next_{Token::newline};
  std::size_t line_ = 1;
  std::size_t brackets_ = 0;
  std::size_t indentation_ = 0;
  std::vector<std::size_t> levels_{0};
  std::int64_t count_ = 0;
};

/// The text that a literal in quotes stands for.
std::string unquoted(std::string_view literal);

}  // namespace neurtran::script
