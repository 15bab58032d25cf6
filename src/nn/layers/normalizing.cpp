// The normalisations that look at one sample at a time.
#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;

/// ONNX keeps its default as a float32.
double epsilon(const LayerContext& context) {
  const double value = context.real("epsilon", 1e-5F);
  if (value < 0) invalid("epsilon cannot be negative, but is ", value);
  return value;
}

enum AffineOperand : std::uint8_t { scale = 1, bias = 2 };

/// The scale or the bias. A new layer declares it with these `extents`; without `affine` it is a plain 1 or 0.
Value affine_operand(LayerContext& context, AffineOperand slot, const Shape& extents) {
  if (context.flag("affine", true))
    return context.weight(slot, fixed_extents(extents), slot == scale ? Start::constant(1) : Start::bias());
  if (context.inputs[slot]) invalid("without affine it has no use for weights");
  return ops::broadcast(context.number(slot == scale ? 1 : 0), 0, extents);
}

Value inverse_deviation(const LayerContext& context, Value variance) {
  return 1.0 / ops::apply(Function::sqrt, variance + epsilon(context));
}

/// Sums over the cells come first, and those over a group second, so that the layout does not matter.
Value normalized_in_groups(LayerContext& context, std::optional<std::int64_t> group_count) {
  const std::size_t axis = channels_of(context);
  const Value x = ops::move_axis(context.inputs[0], axis, 1);
  const Shape cells = axes_of(x.shape(), 2);
  const std::int64_t channels = x.shape()[1].fixed();
  const std::int64_t groups = group_count.value_or(channels);
  if (groups < 1 || channels % groups != 0) invalid(channels, " channels cannot form ", groups, " groups");
  const std::int64_t members = channels / groups;
  const auto for_each_member = [&](Value by_group, const Shape& shape) {
    return ops::reshape(ops::broadcast(by_group, by_group.rank(), members == 1 ? Shape{} : Shape{members}), shape);
  };
  const auto mean = [&](Value values) {
    const Value sums = sum_of_axes(values, 2, x.rank());
    const Value by_group = members == 1 ? sums : sum_of_axes(ops::reshape(sums, {x.shape()[0], groups, members}), 2, 3);
    return for_each_member(by_group / static_cast<double>(members * product(cells).fixed()), sums.shape());
  };
  const auto per_channel = [&](AffineOperand slot) {  // In opset 18 there is a number for each group.
    const Value given = context.inputs[slot];
    const bool is_by_group = given && members > 1 && given.shape() == Shape{groups};
    return is_by_group ? for_each_member(given, {channels}) : affine_operand(context, slot, {channels});
  };
  const Value centered = x - ops::broadcast(mean(x), 2, cells);
  const Value gain = inverse_deviation(context, mean(centered * centered)) * per_channel(scale);
  return ops::move_axis(centered * ops::broadcast(gain, 2, cells) + along(per_channel(bias), x, 1), 1, axis);
}

Value build_instance_normalization(LayerContext& context) {
  if (const Value x = context.inputs[0]; x.rank() < 3)
    invalid("it needs an input with samples, channels and spatial axes, but got the shape ", x.shape());
  return normalized_in_groups(context, std::nullopt);
}

Value build_group_normalization(LayerContext& context) {
  return normalized_in_groups(context, required(read_integer(context.attributes(), "num_groups"), "num_groups"));
}

template <bool centers>
Value build_layer_normalization(LayerContext& context) {
  const Value x = context.inputs[0];
  const std::size_t axis = axis_of(x, context.integer("axis", -1));
  const Shape features = axes_of(x.shape(), axis);
  if (!context.inputs[scale] && !product(features).is_fixed())
    invalid("it cannot work across the samples of the shape ", x.shape());
  const auto mean = [&](Value values) {
    return sum_of_axes(values, axis, x.rank()) / static_cast<double>(product(features).fixed());
  };
  const Value centered = centers ? x - ops::broadcast(mean(x), axis, features) : x;
  const Value inverse = inverse_deviation(context, mean(centered * centered));
  const bool is_given = static_cast<bool>(context.inputs[scale]);  // Then the bias may be left out.
  const auto spread = [&](AffineOperand slot) {
    return ops::broadcast_to(is_given ? context.inputs[slot] : affine_operand(context, slot, features), x.shape());
  };
  const Value y = centered * ops::broadcast(inverse, axis, features) * spread(scale);
  if constexpr (centers) {
    const Shape kept = join(inverse.shape(), Shape(features.size(), 1));
    context.later_results = {{ops::reshape(mean(x), kept), ElementKind::reals},
                             {ops::reshape(inverse, kept), ElementKind::reals}};
    if (!is_given || context.inputs[bias]) return y + spread(bias);
  }
  return y;
}

Value build_lrn(LayerContext& context) {
  const Value x = context.inputs[0];
  const std::size_t axis = channels_of(context);
  const std::int64_t size = required(read_integer(context.attributes(), "size"), "size");
  if (size < 1 || size > max_window_reach) invalid("size must be from 1 to ", max_window_reach, ", but is ", size);
  const WindowAxis window{.kernel = size, .before = (size - 1) / 2, .after = size / 2};
  const Value squares = ops::pool(x * x, {PoolMode::sum, false, place({{window}}, x.shape(), axis)}, axis);
  const Value base = (context.real("alpha", 1e-4F) / static_cast<double>(size)) * squares + context.real("bias", 1);
  return x / ops::apply(Function::power, base, context.number(context.real("beta", 0.75)));
}

}  // namespace

LayerKinds normalizing_kinds() {
  const auto weight = [](const char* name) { return Slot(name, Slot::weight); };
  const auto number = [](const char* name) { return AttributeRule{name, real, in_onnx}; };
  const AttributeRule axis{"axis", integer, in_onnx};
  const AttributeRule affine{"affine", flag};
  const AttributeRule stash_type{"stash_type", integer, in_onnx};
  return {
      {"GroupNormalization",
       build_group_normalization,
       {"X", weight("scale"), weight("bias")},
       {number("epsilon"), {"num_groups", integer, in_onnx}, stash_type, affine}},
      {"InstanceNormalization",
       build_instance_normalization,
       {"input", weight("scale"), weight("B")},
       {number("epsilon"), affine}},
      {"LayerNormalization",
       build_layer_normalization<true>,
       {"X", weight("Scale"), weight("B")},
       {number("epsilon"), axis, stash_type, affine}},
      {"LRN", build_lrn, {"X"}, {number("alpha"), number("beta"), number("bias"), {"size", integer, in_onnx}}},
      {"RMSNormalization",
       build_layer_normalization<false>,
       {"X", weight("scale")},
       {number("epsilon"), axis, stash_type}},
  };
}

}  // namespace neurtran
