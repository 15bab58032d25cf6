#include "io/weights/name_map.hpp"

#include <algorithm>
#include <cstddef>

#include "base/error.hpp"

namespace neurtran::io::weights {
namespace {

constexpr std::ptrdiff_t max_stars = 3;

/// The texts for which the pattern's stars stand in `name`, each as short as it can be. They are added to `parts`.
bool fits_pattern(std::string_view pattern, std::string_view name, std::vector<std::string_view>& parts) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  for (std::size_t end = star; end <= name.size(); ++end) {
    parts.push_back(name.substr(star, end - star));
    if (fits_pattern(pattern.substr(star + 1), name.substr(end), parts)) return true;
    parts.pop_back();
  }
  return false;
}

/// Takes names from a text. A name in quotes may hold anything, with its own kind of quote doubled, as in Fortran.
class NameScanner {
 public:
  explicit NameScanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool has_more() {
    skip(separators);
    return !rest_.empty();
  }

  /// Python and JSON have a colon in place of the equals sign.
  [[nodiscard]] bool take_equals() {
    skip(blanks);
    const bool is_there = rest_.starts_with('=') || rest_.starts_with(':');
    if (is_there) rest_.remove_prefix(1);
    skip(blanks);
    return is_there;
  }

  std::string take_name() {
    std::string name = rest_.starts_with('"') || rest_.starts_with('\'') ? take_quoted() : take_bare();
    if (std::ranges::count(name, '*') > max_stars)
      unsupported("a name can have at most ", max_stars, " stars, but ", Quoted{name}, " has more");
    return name;
  }

 private:
  static constexpr std::string_view blanks = " \t";
  static constexpr std::string_view separators = " \t\r\n,;{}";

  void skip(std::string_view letters) { rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(letters))); }

  std::string take_bare() {
    const std::string_view name = rest_.substr(0, std::min(rest_.find_first_of(separators), rest_.find('=')));
    rest_.remove_prefix(name.size());
    return std::string(name);
  }

  std::string take_quoted() {
    const char quote = rest_[0];
    std::string name;
    while (true) {
      const std::size_t end = rest_.find(quote, 1);
      if (end == std::string_view::npos) invalid("the quote in front of ", Quoted{rest_.substr(1)}, " is not closed");
      name += rest_.substr(1, end - 1);
      rest_.remove_prefix(end + 1);
      if (!rest_.starts_with(quote)) return name;
      name += quote;
    }
  }

  std::string_view rest_;
};

}  // namespace

std::vector<std::string> NameRule::applied_to(std::string_view name) const {
  std::vector<std::string> results;
  for (std::size_t end = name.size(); end != std::string_view::npos && end > 0;
       end = name.find_last_of("./", end - 1)) {
    std::vector<std::string_view> parts;
    if (!fits_pattern(ours, name.substr(0, end), parts)) continue;
    std::string& result = results.emplace_back();
    auto part = parts.begin();
    for (const char& letter : theirs) result += letter == '*' ? *part++ : std::string_view(&letter, 1);
    result += name.substr(end);
  }
  return results;
}

std::vector<NameRule> parse_rules(std::string_view text) {
  constexpr std::string_view call = "transpose(";
  std::vector<NameRule> rules;
  for (NameScanner scanner(text); scanner.has_more();) {
    NameRule rule{scanner.take_name(), {}};
    if (scanner.take_equals()) rule.theirs = scanner.take_name();
    rule.transposes = rule.theirs.starts_with(call) && rule.theirs.ends_with(')');
    if (rule.transposes) rule.theirs = rule.theirs.substr(call.size(), rule.theirs.size() - call.size() - 1);
    if (rule.ours.empty() || rule.theirs.empty())
      invalid("it takes pairs such as fc1.weight=w1, but ", Quoted{rule.ours + rule.theirs}, " has no partner");
    if (std::ranges::count(rule.theirs, '*') > std::ranges::count(rule.ours, '*'))
      invalid(Quoted{rule.theirs}, " has more stars than ", Quoted{rule.ours});
    if (std::ranges::count(rules, rule.ours, &NameRule::ours) > 0) invalid(Quoted{rule.ours}, " is given twice");
    rules.push_back(std::move(rule));
  }
  std::ranges::stable_partition(rules, [](const NameRule& rule) { return rule.ours.find('*') == std::string::npos; });
  return rules;
}

std::vector<std::string> parse_patterns(std::string_view text) {
  std::vector<std::string> patterns;
  for (NameScanner scanner(text); scanner.has_more();) {
    if (patterns.emplace_back(scanner.take_name()).empty()) invalid("it takes names, but is ", Quoted{text});
  }
  return patterns;
}

bool covers(std::string_view pattern, std::string_view name) {
  return !NameRule{std::string(pattern), {}}.applied_to(name).empty();
}

}  // namespace neurtran::io::weights
