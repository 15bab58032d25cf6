#include "nn/layers/typed_layer.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace neurtran {
namespace {

template <class Number>
void require_bounds(const OptionRule& rule, std::optional<Number> given) {
  if (!given) return;
  const auto value = static_cast<double>(*given);
  if (value >= rule.least.value_or(value) && value <= rule.most.value_or(value) &&
      (!rule.above || value > *rule.above) && (!rule.below || value < *rule.below))
    return;
  const auto bound = [](std::optional<double> number) { return static_cast<Number>(number.value_or(0)); };
  const Text demand =
      rule.most    ? Text::of(" must be from ", bound(rule.least), " to ", bound(rule.most))
      : rule.below ? Text::of(" must be at least ", bound(rule.least), " and below ", bound(rule.below))
      : rule.above ? (rule.above == 0 ? Text::of(" must be positive") : Text::of(" must be above ", bound(rule.above)))
      : rule.least == 0 ? Text::of(" cannot be negative")
                        : Text::of(" must be at least ", bound(rule.least));
  invalid(rule.name, demand, ", but is ", *given);
}

}  // namespace

bool OptionVisitor::is_reading(const OptionRule& rule, AttributeRule::Kind kind) {
  if (rules_ != nullptr) rules_->push_back({rule.name, kind, rule.in_onnx});
  return rules_ == nullptr;
}

void OptionVisitor::read(const OptionRule& rule, std::optional<std::int64_t>& option) {
  if (is_reading(rule, AttributeRule::integer)) require_bounds(rule, option = read_integer(*attributes_, rule.name));
}

void OptionVisitor::read(const OptionRule& rule, std::optional<double>& option) {
  if (is_reading(rule, AttributeRule::real)) require_bounds(rule, option = read_real(*attributes_, rule.name));
}

void OptionVisitor::read(const OptionRule& rule, std::optional<bool>& option) {
  if (is_reading(rule, AttributeRule::flag)) option = read_flag(*attributes_, rule.name);
}

void OptionVisitor::read(const OptionRule& rule, std::optional<std::string_view>& option) {
  if (is_reading(rule, AttributeRule::text)) option = read_text(*attributes_, rule.name);
}

void OptionVisitor::read(const OptionRule& rule, std::optional<IntegerList>& option) {
  if (is_reading(rule, AttributeRule::integers)) option = read_integers(*attributes_, rule.name);
}

void OptionVisitor::read(const OptionRule& rule, std::optional<std::vector<std::int64_t>>& option) {
  if (is_reading(rule, AttributeRule::integers)) option = read_integer_list(*attributes_, rule.name);
}

void OptionVisitor::read(const OptionRule& rule, std::optional<std::vector<double>>& option) {
  if (is_reading(rule, AttributeRule::reals)) option = read_real_list(*attributes_, rule.name);
}

std::size_t OptionVisitor::place_among(std::initializer_list<std::string_view> words, std::string_view word,
                                       std::string_view name) {
  const auto* const found = std::ranges::find_if(words, [&](std::string_view one) { return is_one_of(word, {one}); });
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  std::string list;
  for (const std::string_view one : words) list.append(list.empty() ? "" : ", ").append(one);
  unsupported(name, " must be one of ", list, ", but is ", Quoted{word});
}

Value TypedLayer::build(LayerContext& /*context*/) const {
  fail(Status::internal_error, "this kind of layer has no builder");
}

void parse(const Attributes& attributes, TypedLayer& layer) {
  OptionVisitor reader(attributes);
  layer.describe_shared(reader);
  layer.describe(reader);
}

}  // namespace neurtran
