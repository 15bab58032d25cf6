// In a network of real numbers, quantised values are real numbers that are whole.
#include "base/data_type.hpp"
#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

/// The result holds reals, also where the input holds int32.
Value as_real(LayerContext& context, Value x) {
  if (!is_whole(std::exchange(context.element_kind, ElementKind::reals))) return x;
  return ops::cast(x, is_real(context.network_type()) ? context.network_type() : DataType::float32);
}

Value scale_for(const LayerContext& context, Value x) {
  const double value = required(read_real(context.attributes(), "scale"), "scale");
  if (value <= 0) invalid("scale must be positive, but is ", value);
  return ops::constant(x.builder(), x.type(), value);
}

double zero_point(const LayerContext& context) { return static_cast<double>(context.integer("zero_point", 0)); }

Value build_quantize(LayerContext& context) {
  const DataType type = parse_type(read_text(context.attributes(), "dtype").value_or("uint8"));
  if (!is_quantized(type)) unsupported("it can give uint8 or int8, but not ", type);
  const Value x = as_real(context, context.inputs[0]);
  const auto code = [&](std::int64_t value) {
    return ops::constant(x.builder(), x.type(), static_cast<double>(value));
  };
  const Value whole = ops::apply(Function::round, x / scale_for(context, x)) + zero_point(context);
  return ops::apply(Function::minimum, ops::apply(Function::maximum, whole, code(range_of(type).begin)),
                    code(range_of(type).end - 1));
}

Value build_dequantize(LayerContext& context) {
  const Value x = as_real(context, context.inputs[0] - zero_point(context));
  return x * scale_for(context, x);
}

}  // namespace

LayerKinds quantizing_kinds() {
  const Rules rules{{"scale", AttributeRule::real}, {"zero_point", AttributeRule::integer}};
  return {{"DequantizeLinear", build_dequantize, {"x"}, rules},
          {"QuantizeLinear", build_quantize, {"x"}, rules + Rules{{"dtype", AttributeRule::text}}}};
}

}  // namespace neurtran
