// Element-wise arithmetic, comparisons, logic and casts.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "nn/build/layer_context.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/repeats.hpp"

namespace neurtran::layers {
namespace {

using ops::apply;

/// Lets each operand that is a constant, written out for the declared batch, serve the samples of the others.
void free_the_constants(LayerContext& context) {
  const Shape shape =
      std::ranges::max(without_zeros(context.inputs), {}, [](Value x) { return has_rows(x.shape()); }).shape();
  for (Value& x : context.inputs) {
    if (!x || context.declared_samples().value_or(1) == 1) continue;
    const Shape aligned = x.rank() < shape.size() ? axes_of(shape, shape.size() - x.rank())
                                                  : join(Shape(x.rank() - shape.size(), 1), shape);
    x = spread_over_batch(context, x, with_samples_of(context, x.shape(), aligned));
  }
}

/// The second operand. This may change the first in `context.inputs`. Before opset 7, `axis` says with which axis of
/// the first its own first one lines up.
Value second_operand(LayerContext& context, std::optional<std::int64_t> axis = std::nullopt) {
  if (!axis) free_the_constants(context);
  const Value a = context.inputs[0];
  const Value b = context.need(1);
  if (a.rank() < b.rank() && context.varies(0) && !context.varies(1)) context.channels += b.rank() - a.rank();
  if (!axis) return b;
  const std::size_t end = axis_of(a, *axis) + b.rank();
  if (end > a.rank())
    invalid("the shape ", b.shape(), " does not fit into ", a.shape(), " from the axis ", *axis, " on");
  return with_unit_axes(b, b.rank(), a.rank() - end);
}

/// Applies `function` to all the operands in turn.
Value combined(LayerContext& context, Function function, bool per_sample) {
  per_sample ? context.merge_layouts() : free_the_constants(context);
  const std::size_t rank = std::ranges::max(context.inputs, {}, &Value::rank).rank();
  Value y;
  for (Value x : context.inputs) {
    if (per_sample) x = lined_up(x, context.layout, rank);
    y = y ? apply(function, y, x) : x;
  }
  return y;
}

Value cast_to(LayerContext& context, ElementKind element_kind, DataType real_type, bool through_float32) {
  const Value x = context.inputs[0];
  const ElementKind before = std::exchange(context.element_kind, element_kind);
  if (element_kind == ElementKind::reals)
    return ops::cast(through_float32 ? ops::cast(x, DataType::float32) : x, real_type);
  if (element_kind == ElementKind::truths) return before == element_kind ? x : truth_of(x);
  const Value whole = ops::cast(x, DataType::int64);
  return element_kind == ElementKind::int32 && before != element_kind ? wrapped_to_int32(whole) : whole;
}

}  // namespace

Value Unary::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  switch (op) {
    case Operator::abs: return apply(Function::abs, x);
    case Operator::neg: return -x;
    case Operator::not_: return 1 - x;
    case Operator::sign: break;
  }
  return apply(Function::sign, x);
}

Value RealFunction::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const auto as_node = [&](Value (*function)(Value)) {
    return context.as_onnx_node({std::string(kind->name)}, {x},
                                [&](const Values& given) { return Values{function(given[0])}; })[0];
  };
  switch (op) {
    case Operator::acos: return as_node(acos_of);
    case Operator::acosh: return as_node(acosh_of);
    case Operator::asin: return as_node(asin_of);
    case Operator::asinh: return as_node(asinh_of);
    case Operator::atan: return as_node(atan_of);
    case Operator::atanh: return as_node(atanh_of);
    case Operator::ceil: return -apply(Function::floor, -x);
    case Operator::cos: return apply(Function::cos, x);
    case Operator::cosh: return cosh_of(x);
    case Operator::erf: return apply(Function::erf, x);
    case Operator::exp: return apply(Function::exp, x);
    case Operator::floor: return apply(Function::floor, x);
    case Operator::log: return apply(Function::log, x);
    case Operator::reciprocal: return 1.0 / x;
    case Operator::round: return apply(Function::round, x);
    case Operator::sin: return apply(Function::sin, x);
    case Operator::sinh: return sinh_of(x);
    case Operator::sqrt: return apply(Function::sqrt, x);
    case Operator::tan: break;
  }
  return tan_of(x);
}

Value Add::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  if (!context.inputs[1] && x.rank() > 0) context.weight(1, {x.shape().back()});
  const Value b = second_operand(context, axis);
  return context.inputs[0] + b;
}

Value Binary::build(LayerContext& context) const {
  const Value b = second_operand(context, axis);
  const Value a = context.inputs[0];
  switch (op) {
    case Operator::and_: return apply(Function::minimum, a, b);
    case Operator::div: return a / b;
    case Operator::or_: return apply(Function::maximum, a, b);
    case Operator::sub: return a - b;
    case Operator::xor_: break;
  }
  return 1 - apply(Function::equal, a, b);
}

Value Comparison::build(LayerContext& context) const {
  Value b = second_operand(context, axis);
  Value a = context.inputs[0];
  context.element_kind = ElementKind::truths;
  if (op == Operator::greater || op == Operator::greater_or_equal) std::swap(a, b);
  return apply(op == Operator::equal                             ? Function::equal
               : op == Operator::less || op == Operator::greater ? Function::less
                                                                 : Function::less_equal,
               a, b);
}

Value Mul::build(LayerContext& context) const {
  if (!per_sample && context.inputs.size() > 2) invalid("it cannot take ", context.inputs.size(), " inputs");
  static_cast<void>(context.need(1));
  if (per_sample) return combined(context, Function::multiply, true);
  const Value b = second_operand(context, axis);
  return context.inputs[0] * b;
}

// Without `fmod`, the result has the sign of the divisor.
Value Mod::build(LayerContext& context) const {
  const Value divisor = second_operand(context);
  const Value rest = apply(Function::remainder, context.inputs[0], divisor);
  if (fmod) return rest;
  return ops::select(apply(Function::less, rest * apply(Function::sign, divisor), context.number(0)), rest + divisor,
                     rest);
}

Value Pow::build(LayerContext& context) const {
  const Value exponents = second_operand(context, axis);
  const Value x = context.inputs[0];
  const bool is_known = context.is_constant(1) && product(exponents.shape()) == 1 && exponents.rank() <= x.rank();
  return raised(x, exponents, is_known ? std::optional(context.sizes(1)[0].number()) : std::nullopt);
}

Value Variadic::build(LayerContext& context) const {
  const Value y = combined(context,
                           op == Operator::max   ? Function::maximum
                           : op == Operator::min ? Function::minimum
                                                 : Function::add,
                           per_sample);
  return op == Operator::mean ? y / static_cast<double>(context.inputs.size()) : y;
}

Value Clip::build(LayerContext& context) const {
  const Value y =
      context.inputs[1] ? apply(Function::maximum, context.inputs[0], context.inputs[1]) : context.inputs[0];
  return context.inputs[2] ? apply(Function::minimum, y, context.inputs[2]) : y;
}

Value Shrink::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const Value is_below = apply(Function::less, x, context.number(-lambd));
  const Value is_above = apply(Function::less, context.number(lambd), x);
  return ops::select(is_below, x + bias, apply(Function::gate, x - bias, is_above));
}

Value Where::build(LayerContext& context) const {
  free_the_constants(context);
  return ops::select(context.inputs[0], context.need(1), context.need(2));
}

Value IsNaN::build(LayerContext& context) const {
  context.element_kind = ElementKind::truths;
  return 1 - apply(Function::equal, context.inputs[0], context.inputs[0]);
}

Value IsInf::build(LayerContext& context) const {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto is = [&](bool is_wanted, double value) {
    return (is_wanted ? 1 : 0) * apply(Function::equal, context.inputs[0], context.number(value));
  };
  context.element_kind = ElementKind::truths;
  return is(detect_positive, infinity) + is(detect_negative, -infinity);
}

Value Cast::build(LayerContext& context) const {
  return cast_to(context, element_kind_for(to, "to"), to == onnx_float64 ? DataType::float64 : context.network_type(),
                 through_float32);
}

Value CastLike::build(LayerContext& context) const {
  return cast_to(context, context.element_kind_of(1), context.need(1).type(), through_float32);
}

}  // namespace neurtran::layers
