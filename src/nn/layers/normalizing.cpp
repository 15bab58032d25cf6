// The normalisations that look at one sample at a time.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "nn/build/layer_context.hpp"
#include "ops/pooling.hpp"

namespace neurtran::layers {
namespace {

enum AffineOperand : std::uint8_t { affine_scale = 1, affine_bias = 2 };

/// The scale or the bias. A new layer declares it with this `shape`; without `affine` it is a plain 1 or 0.
Value affine_operand(LayerContext& context, bool affine, AffineOperand slot, const Shape& shape) {
  if (affine) return context.weight(slot, shape, slot == affine_scale ? Start::constant(1) : Start::bias());
  if (context.inputs[slot]) invalid("without affine it has no use for weights");
  return ops::broadcast(context.number(slot == affine_scale ? 1 : 0), 0, shape);
}

Value inverse_deviation(Value variance, double epsilon) { return 1.0 / ops::apply(Function::sqrt, variance + epsilon); }

/// Sums over the cells come first, and those over a group second, so that the layout does not matter. Without a
/// `group_count`, each channel is a group.
Value normalized_in_groups(LayerContext& context, Value field, std::optional<std::int64_t> group_count, double epsilon,
                           bool affine) {
  const std::size_t axis = context.channels_of_input();
  const Value input = ops::move_axis(field, axis, 1);
  const Shape cells = axes_of(input.shape(), 2);
  const Size channels = input.shape()[1].size();
  const Size groups = group_count ? *group_count : channels;
  const Extent members = group_count > 0 ? floor_divide(channels, groups) : 1;
  if (group_count.value_or(1) < 1 || !may_be_equal(members.size() * groups, channels))
    invalid(text_of(channels), " channels cannot form ", text_of(groups), " groups");
  const auto for_each_member = [&](Value by_group, const Shape& shape) {
    return ops::reshape(ops::broadcast(by_group, by_group.rank(), members == 1 ? Shape{} : Shape{members}), shape);
  };
  const auto mean = [&](Value values) {
    const Value sums = sum_of_axes(values, 2, input.rank());
    const Value by_group =
        members == 1 ? sums : sum_of_axes(ops::reshape(sums, {input.shape()[0], groups, members}), 2, 3);
    return for_each_member(divided_by(by_group, members * product(cells)), sums.shape());
  };
  const auto per_channel = [&](AffineOperand slot) {  // In opset 18 there is a number for each group.
    const Value given = context.inputs[slot];
    const bool is_by_group = given && members != 1 && given.shape() == Shape{groups};
    return ops::reshape(
        is_by_group ? for_each_member(given, {channels}) : affine_operand(context, affine, slot, {channels}),
        {channels});
  };
  const auto define = [&](const Values& given) {
    const Value x = given[0];
    const Value centered = x - ops::broadcast(mean(x), 2, cells);
    const Value gain = inverse_deviation(mean(centered * centered), epsilon) * given[affine_scale];
    return Values{centered * ops::broadcast(gain, 2, cells) + along(given[affine_bias], x, 1)};
  };
  Layer node{group_count ? "GroupNormalization" : "InstanceNormalization", {{"epsilon", epsilon}}};
  if (group_count) node.set("num_groups", *group_count);
  return ops::move_axis(
      context.as_onnx_node(node, {input, per_channel(affine_scale), per_channel(affine_bias)}, define)[0], 1, axis);
}

/// PyTorch exports a group normalisation as an instance normalisation between two reshapes, which would tie it to one
/// layout. This gives the field before the first reshape, if the layer has that form.
Value field_behind_groups(LayerContext& context) {
  const Value x = context.inputs[0];
  const Extent groups = x.shape()[1];
  if (made_by<ops::Reshape>(x) == nullptr || context.purpose() == Purpose::exporting ||
      context.channels_of_input() != 1 || !product(x.shape(), 1).is_fixed() || product(x.shape()).is_empty())
    return {};
  for (const AffineOperand slot : {affine_scale, affine_bias}) {
    if (!context.inputs[slot] || context.inputs[slot].shape() != Shape{groups}) return {};
  }
  const Shape field = x.operand().shape();
  const bool has_groups = field.size() >= 3 && field[0] == x.shape()[0] && product(field, 1).is_fixed() &&
                          field[1].factor % groups.factor == 0;
  return has_groups ? x.operand() : Value();
}

/// A normalisation over the axes from `axis` on. It subtracts their mean only if it `centers`.
struct FeatureNorm {
  [[nodiscard]] Value mean(Value values) const {
    return divided_by(sum_of_axes(values, axis, values.rank()), product(features));
  }
  [[nodiscard]] Value centered(Value x) const { return centers ? x - ops::broadcast(mean(x), axis, features) : x; }
  [[nodiscard]] Value inverse(Value x) const { return inverse_deviation(mean(centered(x) * centered(x)), epsilon); }

  /// The operands are the input, the scale and perhaps the bias.
  Values operator()(const Values& given) const {
    const Value x = given[0];
    const Value y =
        centered(x) * ops::broadcast(inverse(x), axis, features) * ops::broadcast_to(given[affine_scale], x.shape());
    return {given.size() > affine_bias ? y + ops::broadcast_to(given[affine_bias], x.shape()) : y};
  }

  std::size_t axis;
  Shape features;
  double epsilon;
  bool centers;
};

Value normalized_features(LayerContext& context, std::int64_t first_axis, double epsilon, bool affine, bool centers) {
  const Value x = context.inputs[0];
  const std::size_t axis = axis_of(x, first_axis);
  const FeatureNorm norm{axis, axes_of(x.shape(), axis), epsilon, centers};
  const bool is_given = static_cast<bool>(context.inputs[affine_scale]);  // Then the bias may be left out.
  if (!is_given && has_rows(norm.features)) invalid("it cannot work across the samples of the shape ", x.shape());
  const auto operand = [&](AffineOperand slot) {
    return is_given ? context.inputs[slot] : affine_operand(context, affine, slot, norm.features);
  };
  const Values operands = without_zeros({x, operand(affine_scale), centers ? operand(affine_bias) : Value()});
  if (centers) {
    for (const Value statistic : {norm.mean(x), norm.inverse(x)})
      context.later_results.emplace_back(with_unit_axes(statistic, axis, norm.features.size()), ElementKind::reals);
  }
  const Layer node{centers ? "LayerNormalization" : "RMSNormalization",
                   {{"axis", static_cast<std::int64_t>(axis)}, {"epsilon", epsilon}}};
  const bool is_plain = !has_symbol(norm.features) && std::ranges::all_of(part_of(operands, 1), [&](Value one) {
    return one.shape() == norm.features;
  });
  if (is_plain && context.purpose() != Purpose::exporting)
    return ops::composite(node, operands, norm, join(axes_of(x.shape(), 0, axis), {2}))[0];
  // ONNX has `RMSNormalization` only since opset 23.
  return (is_plain && centers ? context.as_onnx_node(node, operands, norm) : norm(operands))[0];
}

}  // namespace

Value InstanceNormalization::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  if (x.rank() < 3) invalid("it needs an input with samples, channels and spatial axes, but got the shape ", x.shape());
  if (const Value field = field_behind_groups(context))
    return ops::reshape(normalized_in_groups(context, field, x.shape()[1].fixed(), epsilon, affine), x.shape());
  return normalized_in_groups(context, x, std::nullopt, epsilon, affine);
}

Value GroupNormalization::build(LayerContext& context) const {
  return normalized_in_groups(context, context.inputs[0], num_groups, epsilon, affine);
}

Value LayerNormalization::build(LayerContext& context) const {
  return normalized_features(context, axis, epsilon, affine, true);
}

Value RMSNormalization::build(LayerContext& context) const {
  return normalized_features(context, axis, epsilon, true, false);
}

Value LRN::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t axis = context.channels_of_input();
  const WindowAxis window{.kernel = size, .before = (size - 1) / 2, .after = size / 2};
  const Value squares = ops::pool(x * x, {PoolMode::sum, false, place({{window}}, x.shape(), axis)}, axis);
  return x / ops::apply(Function::power, (alpha / static_cast<double>(size)) * squares + bias, context.number(beta));
}

}  // namespace neurtran::layers
