// Element-wise arithmetic, comparisons, logic and casts.
#include <algorithm>
#include <cmath>
#include <limits>

#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;
using ops::apply;

/// The second operand. Before opset 7, `axis` says with which axis of the first its own first one lines up.
Value second(LayerContext& context) {
  const Value a = context.inputs[0];
  const Value b = context.need(1);
  const auto axis = read_integer(context.attributes(), "axis");
  if (a.rank() < b.rank() && context.varies(0) && !context.varies(1)) context.channels += b.rank() - a.rank();
  if (!axis) return b;
  const std::size_t end = axis_of(a, *axis) + b.rank();
  if (end > a.rank())
    invalid("the shape ", b.shape(), " does not fit into ", a.shape(), " from the axis ", *axis, " on");
  return ops::reshape(b, join(b.shape(), Shape(a.rank() - end, 1)));
}

Value modulo_int32(Value x) { return x - 0x1p32 * apply(Function::floor, 0x1p-32 * (x + 0x1p31)); }

/// Whether the result is an int32 that may overflow. Arithmetic on shapes does not, and must stay in proportion.
bool may_overflow(const LayerContext& context) {
  return context.element_kind == ElementKind::int32 &&
         (context.varies(0) || (context.inputs.size() > 1 && context.varies(1)));
}

Value wrapped(const LayerContext& context, Value y) { return may_overflow(context) ? modulo_int32(y) : y; }

template <Function function>
Value build_binary(LayerContext& context) {
  return apply(function, context.inputs[0], second(context));
}

Value build_add(LayerContext& context) {
  const Value x = context.inputs[0];
  if (!context.inputs[1] && x.rank() > 0) context.weight(1, {x.shape().back().fixed()});
  return wrapped(context, build_binary<Function::add>(context));
}

Value build_divide(LayerContext& context) {
  const Value y = build_binary<Function::divide>(context);
  return is_whole(context.element_kind) ? truncated(y) : y;
}

/// Without `fmod`, the result has the sign of the divisor.
Value build_mod(LayerContext& context) {
  const Value divisor = second(context);
  const Value rest = apply(Function::remainder, context.inputs[0], divisor);
  if (context.flag("fmod")) return rest;
  return ops::select(apply(Function::less, rest * apply(Function::sign, divisor), context.number(0)), rest + divisor,
                     rest);
}

Value build_power(LayerContext& context) {
  constexpr double most_multiplied = 4;
  const Value x = context.inputs[0];
  const Value exponents = second(context);
  if (!context.varies(1) && product(exponents.shape()) == 1 && exponents.rank() <= x.rank()) {
    const double exponent = context.numbers(1)[0];
    if (exponent == 0.5 && !is_whole(context.element_kind)) return apply(Function::sqrt, x);
    if (exponent >= 1 && exponent <= most_multiplied && exponent == std::trunc(exponent)) {
      Value y = x;
      for (int factors = 1; factors < static_cast<int>(exponent); ++factors) y = y * x;
      return y;
    }
  }
  const Value y = apply(Function::general_power, x, exponents);
  return is_whole(context.element_kind) ? truncated(y) : y;
}

template <Function function>
Value build_variadic(LayerContext& context) {
  const std::size_t rank = std::ranges::max(context.inputs, {}, &Value::rank).rank();
  Value y;
  for (Value x : context.inputs) {
    if (context.flag("per_sample")) {
      const auto at = static_cast<std::size_t>(missing_axes(context.layout, x.rank(), rank).begin);
      x = ops::reshape(x, join(join(axes_of(x.shape(), 0, at), Shape(rank - x.rank(), 1)), axes_of(x.shape(), at)));
    }
    y = y ? apply(function, y, x) : x;
  }
  return y;
}

Value build_multiply(LayerContext& context) {
  const bool is_onnx = !context.flag("per_sample");
  if (is_onnx && context.inputs.size() > 2) invalid("it cannot take ", context.inputs.size(), " inputs");
  static_cast<void>(context.need(1));
  if (is_onnx && may_overflow(context)) {  // In two parts, since float64 does not hold the whole product.
    const Value b = second(context);
    const Value high = apply(Function::floor, 0x1p-16 * context.inputs[0]);
    return modulo_int32(0x1p16 * modulo_int32(high * b) + (context.inputs[0] - 0x1p16 * high) * b);
  }
  return is_onnx ? build_binary<Function::multiply>(context) : build_variadic<Function::multiply>(context);
}

Value build_mean(LayerContext& context) {
  return build_variadic<Function::add>(context) / static_cast<double>(context.inputs.size());
}

template <Function function, bool swapped = false>
Value build_comparison(LayerContext& context) {
  const Value b = second(context);
  context.element_kind = ElementKind::truths;
  return swapped ? apply(function, b, context.inputs[0]) : apply(function, context.inputs[0], b);
}

Value build_is_nan(LayerContext& context) {
  context.element_kind = ElementKind::truths;
  return 1 - apply(Function::equal, context.inputs[0], context.inputs[0]);
}

Value build_is_inf(LayerContext& context) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto is = [&](std::string_view wanted, double value) {
    return (context.flag(wanted, true) ? 1 : 0) * apply(Function::equal, context.inputs[0], context.number(value));
  };
  context.element_kind = ElementKind::truths;
  return is("detect_positive", infinity) + is("detect_negative", -infinity);
}

Value build_clip(LayerContext& context) {
  Value y = context.inputs[0];
  if (context.inputs[1]) y = apply(Function::maximum, y, context.inputs[1]);
  return context.inputs[2] ? apply(Function::minimum, y, context.inputs[2]) : y;
}

Value cast_to(LayerContext& context, ElementKind element_kind, DataType real_type) {
  const Value x = context.inputs[0];
  const ElementKind before = std::exchange(context.element_kind, element_kind);
  if (element_kind == ElementKind::reals)
    return ops::cast(context.flag("through_float32") ? ops::cast(x, DataType::float32) : x, real_type);
  if (element_kind == ElementKind::truths) return before == element_kind ? x : truth_of(x);
  return before == ElementKind::reals ? truncated(x) : before == ElementKind::int64 ? wrapped(context, x) : x;
}

Value build_cast(LayerContext& context) {
  const bool is_wide = required(read_integer(context.attributes(), "to"), "to") == onnx_float64;
  return cast_to(context, read_element_kind(context.attributes(), "to"),
                 is_wide ? DataType::float64 : context.network_type());
}

Value build_cast_like(LayerContext& context) {
  return cast_to(context, context.element_kind_of(1), context.need(1).type());
}

// The hyperbolic functions go by those of half the argument. These overflow later than the result does, and neither
// they nor their derivatives cancel near 0.

Value half_sinh(Value x) { return 0.5 * (apply(Function::expm1, 0.5 * x) - apply(Function::expm1, -0.5 * x)); }

Value build_cosh(LayerContext& context) {
  const Value half = half_sinh(context.inputs[0]);
  return (2 * half) * half + 1;
}

Value build_sinh(LayerContext& context) {
  const Value x = context.inputs[0];
  return half_sinh(x) * (apply(Function::exp, 0.5 * x) + apply(Function::exp, -0.5 * x));
}

}  // namespace

Range missing_axes(Layout layout, std::size_t rank, std::size_t full_rank) {
  const auto first = static_cast<std::int64_t>(std::min<std::size_t>(rank, layout == Layout::channels_first ? 2 : 1));
  return {first, first + static_cast<std::int64_t>(full_rank - rank)};
}

LayerKinds arithmetic_kinds() {
  const std::vector<Slot> one{"X"};
  const std::vector<Slot> two{"A", "B"};
  const Rules aligned{{"axis", integer, in_onnx}};
  const Rules per_sample{{"per_sample", flag}};
  const AttributeRule through_float32{"through_float32", flag};
  constexpr unsigned any_number = LayerKind::variadic;
  using Context = LayerContext&;
  return {
      {"Abs", build_function<Function::abs>, one},
      {"Add", build_add, {"A", {"B", Slot::weight}}, aligned},
      {"And", build_binary<Function::minimum>, two, aligned},
      {"Cast", build_cast, one, {{"to", integer, in_onnx}, through_float32}, LayerKind::moves},
      {"CastLike", build_cast_like, {"input", {"target_type", Slot::setting}}, {through_float32}},
      {"Ceil", [](Context c) { return -apply(Function::floor, -c.inputs[0]); }, one},
      {"Clip", build_clip, {"input", "min", "max"}, {{"min", real, in_onnx}, {"max", real, in_onnx}}},
      {"Cos", build_function<Function::cos>, one},
      {"Cosh", build_cosh, one},
      {"Div", build_divide, two, aligned},
      {"Equal", build_comparison<Function::equal>, two, aligned},
      {"Erf", build_function<Function::erf>, one},
      {"Exp", build_function<Function::exp>, one},
      {"Floor", build_function<Function::floor>, one},
      {"Greater", build_comparison<Function::less, true>, two, aligned},
      {"GreaterOrEqual", build_comparison<Function::less_equal, true>, two},
      {"IsInf", build_is_inf, one, {{"detect_positive", flag, in_onnx}, {"detect_negative", flag, in_onnx}}},
      {"IsNaN", build_is_nan, one},
      {"Less", build_comparison<Function::less>, two, aligned},
      {"LessOrEqual", build_comparison<Function::less_equal>, two},
      {"Log", build_function<Function::log>, one},
      {"Max", build_variadic<Function::maximum>, one, {}, any_number},
      {"Mean", build_mean, one, {}, any_number},
      {"Min", build_variadic<Function::minimum>, one, {}, any_number},
      {"Mod", build_mod, two, {{"fmod", flag, in_onnx}}},
      {"Mul", build_multiply, two, aligned + per_sample, any_number},
      {"Neg", build_function<Function::negate>, one},
      {"Not", [](Context c) { return 1 - c.inputs[0]; }, one},
      {"Or", build_binary<Function::maximum>, two, aligned},
      {"Pow", build_power, {"X", "Y"}, aligned},
      {"Reciprocal", [](Context c) { return 1.0 / c.inputs[0]; }, one},
      {"Round", build_function<Function::round>, one},
      {"Sign", build_function<Function::sign>, one},
      {"Sin", build_function<Function::sin>, one},
      {"Sinh", build_sinh, one},
      {"Sqrt", build_function<Function::sqrt>, one},
      {"Sub", [](Context c) { return wrapped(c, build_binary<Function::subtract>(c)); }, two, aligned},
      {"Sum", build_variadic<Function::add>, one, per_sample, any_number},
      {"Tan", [](Context c) { return apply(Function::sin, c.inputs[0]) / apply(Function::cos, c.inputs[0]); }, one},
      {"Where", [](Context c) { return ops::select(c.inputs[0], c.need(1), c.need(2)); }, {"condition", "X", "Y"}},
      {"Xor", [](Context c) { return 1 - build_binary<Function::equal>(c); }, two, aligned},
  };
}

}  // namespace neurtran
