// In a network of real numbers, quantised values are real numbers that are whole.
#include "base/data_type.hpp"
#include "nn/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

Value number(const LayerContext& context, double value) {
  return ops::constant(context.inputs[0].builder(), context.inputs[0].type(), value);
}

Value scale(const LayerContext& context) {
  const double value = required(read_real(context.attributes(), "scale"), "scale");
  if (value <= 0) invalid("scale must be positive, but is ", value);
  return number(context, value);
}

Value zero_point(const LayerContext& context) {
  return number(context, static_cast<double>(read_integer(context.attributes(), "zero_point").value_or(0)));
}

}  // namespace

Value build_quantize(LayerContext& context) {
  const DataType type = parse_type(read_text(context.attributes(), "dtype").value_or("uint8"));
  if (!is_quantized(type)) unsupported("it can give uint8 or int8, but not ", type);
  const Value least = number(context, static_cast<double>(range_of(type).begin));
  const Value most = number(context, static_cast<double>(range_of(type).end - 1));
  const Value whole = ops::apply(Function::round, context.inputs[0] / scale(context)) + zero_point(context);
  return most - ops::apply(Function::relu, most - (ops::apply(Function::relu, whole - least) + least));
}

Value build_dequantize(LayerContext& context) { return (context.inputs[0] - zero_point(context)) * scale(context); }

}  // namespace neurtran
