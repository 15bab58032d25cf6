#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "base/shape.hpp"
#include "neurtran/description.hpp"

namespace neurtran {

/// Whether `text` is one of the `words`, ignoring case and the blanks around it.
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words);

using IntegerList = ShortList<std::int64_t, 2 * max_rank>;

// Each reader gives nothing for an absent attribute, converts from any form that means the same value, and
// fails with the attribute's name otherwise. None allocates unless it fails.
std::optional<IntegerList> read_integers(const Attributes& attributes, std::string_view name);
std::optional<std::int64_t> read_integer(const Attributes& attributes, std::string_view name);
std::optional<bool> read_flag(const Attributes& attributes, std::string_view name);
std::optional<double> read_real(const Attributes& attributes, std::string_view name);
std::optional<std::string_view> read_text(const Attributes& attributes, std::string_view name);

/// These two take lists of any length, and so allocate.
std::optional<std::vector<std::int64_t>> read_integer_list(const Attributes& attributes, std::string_view name);
std::optional<std::vector<double>> read_real_list(const Attributes& attributes, std::string_view name);

/// A text's words, with blanks or commas between them.
std::optional<ShortList<std::string_view>> read_words(const Attributes& attributes, std::string_view name);

ShortList<std::string_view> words_in(std::string_view text, std::string_view name);

/// Ignores the blanks around `name`. Fails if it is there already, with another value.
void add_once(Attributes& attributes, std::string_view name, const Attribute& value);

/// The value of an attribute that must be there.
template <class T>
T required(const std::optional<T>& value, std::string_view name) {
  if (!value) invalid("the attribute ", name, " is missing");
  return *value;
}

/// An attribute that a layer or an optimiser knows.
struct AttributeRule {
  enum Kind : std::uint8_t { integer, integers, flag, real, reals, text };

  std::string_view name;
  Kind kind;
  bool in_onnx = false;  ///< ONNX defines it too, so a node of an ONNX file may set it.
};

/// Fails if an attribute has no rule, and lists those that `owner` takes.
void require_known(const Attributes& attributes, std::span<const AttributeRule> rules, std::string_view owner);

/// The attributes, each converted to its kind. All must have a rule.
Attributes normalize(const Attributes& attributes, std::span<const AttributeRule> rules, const Text& owner);

/// Only the attributes that have a rule. Each of the others, a user's note in a file, draws a warning about `owner`.
Attributes without_notes(Attributes attributes, std::span<const AttributeRule> rules, const Text& owner);

}  // namespace neurtran
