#include "base/attributes.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <type_traits>

#include "base/messages.hpp"

namespace neurtran {
namespace {

constexpr std::string_view blanks = " \t\r\n";

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

/// Collects the numbers of an attribute in a `List`.
template <class List>
class Numbers {
  using Number = List::value_type;

 public:
  explicit Numbers(std::string_view name) : name_(name) {}

  void add(std::int64_t value) { push(static_cast<Number>(value)); }

  void add(double value) {
    if (!std::isfinite(value)) invalid("the attribute ", name_, " must be finite, but is ", value);
    if (std::is_integral_v<Number> && (value != std::trunc(value) || std::abs(value) >= 0x1p63)) {
      invalid("the attribute ", name_, " takes whole numbers, but holds ", value);
    }
    push(static_cast<Number>(value));
  }

  template <class T>
  void add(const std::vector<T>& values) {
    for (const T value : values) add(value);
  }

  /// Numbers with blanks or one comma between them, in one pair of brackets or none.
  void add(const std::string& whole) {
    std::string_view text = trim(whole);
    for (const std::string_view pair : {"[]", "()", "{}"}) {
      if (text.starts_with(pair[0]) && text.ends_with(pair[1])) {
        text = trim(text.substr(1, text.size() - 2));
        break;
      }
    }
    while (!text.empty()) {
      const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n,"));
      if (!add_word<std::int64_t>(word) && !add_word<double>(word)) {
        invalid("the attribute ", name_, " takes numbers, as in '3 3' or '[3, 3]', but is ", Quoted{whole});
      }
      text = trim(text.substr(word.size()));
      if (text.starts_with(',')) text = trim(text.substr(1));
    }
  }

  [[nodiscard]] const auto& list() const { return list_; }

  [[nodiscard]] Number single() const {
    if (list_.size() != 1) invalid("the attribute ", name_, " takes one number, but has ", list_.size());
    return list_[0];
  }

 private:
  template <class T>
  bool add_word(std::string_view word) {
    if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
    T value{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || end != word.data() + word.size()) return false;
    add(value);
    return true;
  }

  void push(Number value) {
    if (list_.size() == list_.max_size()) {
      invalid("the attribute ", name_, " has more than ", list_.size(), " numbers");
    }
    list_.push_back(value);
  }

  std::string_view name_;
  List list_;
};

template <class List>
std::optional<Numbers<List>> read_numbers(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return std::nullopt;
  Numbers<List> numbers(name);
  std::visit([&](const auto& value) { numbers.add(value); }, found->second);
  return numbers;
}

Attribute converted(const Attributes& attributes, const AttributeRule& rule) {
  const std::string_view name = rule.name;
  switch (rule.kind) {
    case AttributeRule::integer: return required(read_integer(attributes, name), name);
    case AttributeRule::flag: return std::int64_t{required(read_flag(attributes, name), name) ? 1 : 0};
    case AttributeRule::real: return required(read_real(attributes, name), name);
    case AttributeRule::text: return std::string(required(read_text(attributes, name), name));
    case AttributeRule::reals: return required(read_real_list(attributes, name), name);
    case AttributeRule::integers: break;
  }
  return required(read_integer_list(attributes, name), name);
}

}  // namespace

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::any_of(
      words, [&](std::string_view word) { return std::ranges::equal(trim(text), word, {}, lower, lower); });
}

std::optional<IntegerList> read_integers(const Attributes& attributes, std::string_view name) {
  const auto numbers = read_numbers<IntegerList>(attributes, name);
  return numbers ? std::optional(numbers->list()) : std::nullopt;
}

std::optional<std::int64_t> read_integer(const Attributes& attributes, std::string_view name) {
  const auto numbers = read_numbers<IntegerList>(attributes, name);
  return numbers ? std::optional(numbers->single()) : std::nullopt;
}

std::optional<double> read_real(const Attributes& attributes, std::string_view name) {
  const auto numbers = read_numbers<ShortList<double>>(attributes, name);
  return numbers ? std::optional(numbers->single()) : std::nullopt;
}

std::optional<std::vector<std::int64_t>> read_integer_list(const Attributes& attributes, std::string_view name) {
  const auto numbers = read_numbers<std::vector<std::int64_t>>(attributes, name);
  return numbers ? std::optional(numbers->list()) : std::nullopt;
}

std::optional<std::vector<double>> read_real_list(const Attributes& attributes, std::string_view name) {
  const auto numbers = read_numbers<std::vector<double>>(attributes, name);
  return numbers ? std::optional(numbers->list()) : std::nullopt;
}

std::optional<bool> read_flag(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return std::nullopt;
  if (const auto* text = std::get_if<std::string>(&found->second)) {
    if (is_one_of(*text, {"true", ".true."})) return true;
    if (is_one_of(*text, {"false", ".false."})) return false;
  }
  const std::int64_t value = required(read_integer(attributes, name), name);
  if (value != 0 && value != 1) invalid("the attribute ", name, " must be 0 or 1, but is ", value);
  return value == 1;
}

std::optional<std::string_view> read_text(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return std::nullopt;
  const auto* text = std::get_if<std::string>(&found->second);
  if (text == nullptr) invalid("the attribute ", name, " takes one text, but holds something else");
  return *text;
}

std::optional<ShortList<std::string_view>> read_words(const Attributes& attributes, std::string_view name) {
  const auto text = read_text(attributes, name);
  return text ? std::optional(words_in(*text, name)) : std::nullopt;
}

ShortList<std::string_view> words_in(std::string_view text, std::string_view name) {
  constexpr std::string_view separators = " \t\r\n,";
  ShortList<std::string_view> words;
  for (std::size_t at = text.find_first_not_of(separators); at != std::string_view::npos;
       at = text.find_first_not_of(separators, at + words.back().size())) {
    if (words.size() == max_rank) invalid("the attribute ", name, " has more than ", max_rank, " words");
    words.push_back(text.substr(at, text.find_first_of(separators, at) - at));
  }
  return words;
}

void add_once(Attributes& attributes, std::string_view name, const Attribute& value) {
  const auto [entry, is_new] = attributes.emplace(trim(name), value);
  if (!is_new && entry->second != value)
    invalid("the attribute ", Quoted{trim(name)}, " is given twice, with different values");
}

void require_known(const Attributes& attributes, std::span<const AttributeRule> rules, std::string_view owner) {
  for (const auto& entry : attributes) {
    if (std::ranges::count(rules, entry.first, &AttributeRule::name) > 0) continue;
    invalid("the attribute ", Quoted{entry.first}, " is unknown to ", owner, ", which can have ",
            rules.empty() ? "none" : names_in(rules));
  }
}

Attributes normalize(const Attributes& attributes, std::span<const AttributeRule> rules, const Text& owner) {
  require_known(attributes, rules, owner.str());
  Attributes known;
  for (const auto& entry : attributes)
    known.emplace(entry.first, converted(attributes, *std::ranges::find(rules, entry.first, &AttributeRule::name)));
  return known;
}

Attributes without_notes(Attributes attributes, std::span<const AttributeRule> rules, const Text& owner) {
  std::erase_if(attributes, [&](const auto& entry) {
    if (std::ranges::count(rules, entry.first, &AttributeRule::name) > 0) return false;
    warn(owner, ": the attribute ", Quoted{entry.first}, " is not neurtran's, and will not be saved again");
    return true;
  });
  return attributes;
}

}  // namespace neurtran
