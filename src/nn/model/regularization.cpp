#include "nn/model/regularization.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

/// The factors `l1` and `l2`, which are zero if the attribute is left out.
std::array<double, 2> penalty_factors(const std::optional<std::vector<double>>& given, std::string_view name) {
  const std::vector<double> factors = given.value_or(std::vector<double>(2));
  if (factors.size() != 2 || !std::isfinite(factors[0]) || !std::isfinite(factors[1]))
    invalid(name, " must be two finite numbers, l1 and l2");
  return {factors[0], factors[1]};
}

std::optional<NormConstraint> norm_constraint(const Attributes& attributes, const Weight& weight) {
  const std::string prefix = weight.name + "_norm_";
  const auto limits = read_real_list(attributes, prefix + "limits");
  if (!limits) return std::nullopt;
  if (limits->size() != 3 || !std::isfinite((*limits)[0]) || !((*limits)[0] <= (*limits)[1]) ||
      !std::isfinite((*limits)[2]))
    invalid(prefix, "limits must be the least norm, the greatest, and a rate");
  NormConstraint norm{weight.extents, {}, (*limits)[0], (*limits)[1], (*limits)[2]};
  if (const auto shape = read_integers(attributes, prefix + "shape")) {
    if (shape->size() > max_rank || std::ranges::any_of(*shape, [](std::int64_t extent) { return extent < 1; }) ||
        checked_product({shape->data(), shape->size()}) != checked_product(span_of(weight.extents)))
      invalid(prefix, "shape must have as many elements as the weight, whose shape is ", weight.extents);
    norm.shape.assign(shape->begin(), shape->end());
  }
  for (const std::int64_t axis : required(read_integers(attributes, prefix + "axes"), prefix + "axes")) {
    if (axis < 0 || axis >= std::ssize(norm.shape)) invalid(prefix, "axes must be axes of the shape ", norm.shape);
    norm.axes.push_back(static_cast<std::size_t>(axis));
  }
  return norm;
}

void refuse_layers_with(const Architecture& architecture, std::optional<std::string_view> TypedLayer::* option,
                        std::string_view what) {
  for (std::size_t index = 0; index < architecture.layers.size(); ++index) {
    const TypedLayer& layer = architecture.layer(index);
    const std::optional<std::string_view> cause = layer.*option;
    if (!cause || layer.frozen) continue;
    const bool has_weights = std::ranges::binary_search(architecture.weights, layer.holder, {}, &Weight::layer);
    unsupported("this network can predict, but ", what, ": layer ", Quoted{architecture.name_of_layer(index)}, " has ",
                *cause, ", which is not supported; ", has_weights ? "freeze that layer, or " : "",
                "save the model without it");
  }
}

}  // namespace

Regularization::Regularization(const Architecture& architecture, const Weight& weight) {
  const Attributes& attributes = architecture.layers[weight.layer].attributes;
  const auto read = [&] {
    const std::array<double, 2> factors =
        penalty_factors(read_real_list(attributes, weight.name + "_penalty"), weight.name + "_penalty");
    l1 = factors[0];
    l2 = factors[1];
    is_non_negative = read_flag(attributes, weight.name + "_non_negative").value_or(false);
    norm = norm_constraint(attributes, weight);
    trained_count = read_integer(attributes, weight.name + "_trained_count");
    if (trained_count && (*trained_count < 1 || *trained_count >= checked_product(span_of(weight.extents))))
      invalid(weight.name, "_trained_count must be positive, and less than the size of the weight");
  };
  in_context(read, "layer ", Quoted{architecture.name_of_layer(weight.layer)});
}

std::vector<AttributeRule> regularization_rules(const LayerKind& kind) {
  using enum AttributeRule::Kind;
  constexpr std::array<AttributeRule, 6> for_each_weight{{{"_penalty", reals},
                                                          {"_non_negative", flag},
                                                          {"_norm_limits", reals},
                                                          {"_norm_axes", integers},
                                                          {"_norm_shape", integers},
                                                          {"_trained_count", integer}}};
  static std::set<std::string> names;  // A rule only refers to its name.
  std::vector<AttributeRule> rules;
  for (const Slot& slot : kind.slots) {
    if (slot.role != Slot::weight && kind.name != "Constant") continue;
    for (const AttributeRule& rule : for_each_weight)
      rules.push_back({*names.insert(std::string(slot.name).append(rule.name)).first, rule.kind});
  }
  return rules;
}

bool has_activity_penalty(const Architecture& architecture) {
  return std::ranges::any_of(
      architecture.typed, [](const std::unique_ptr<TypedLayer>& layer) { return layer->activity_penalty.has_value(); });
}

Value activity_penalty(const TypedLayer& layer, Value y) {
  const auto [l1, l2] = penalty_factors(layer.activity_penalty, "activity_penalty");
  const auto total = [](Value terms) { return ops::cast(ops::sum(terms, 0, terms.rank()), DataType::float64); };
  Value penalty = ops::constant(y.builder(), DataType::float64, 0);
  if (l1 != 0) penalty = penalty + l1 * total(ops::apply(Function::abs, y));
  if (l2 != 0) penalty = penalty + l2 * total(y * y);
  return penalty;
}

void require_known_penalties(const Architecture& architecture) {
  refuse_layers_with(architecture, &TypedLayer::unsupported_penalty, "its loss is unknown");
}

void require_trainable(const Architecture& architecture) {
  refuse_layers_with(architecture, &TypedLayer::unsupported_penalty, "cannot train");
  refuse_layers_with(architecture, &TypedLayer::unsupported_in_training, "cannot train");
}

}  // namespace neurtran
