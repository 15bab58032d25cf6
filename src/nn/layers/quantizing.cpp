// In a network of real numbers, quantised values are real numbers that are whole.
#include <utility>

#include "nn/build/layer_context.hpp"

namespace neurtran::layers {
namespace {

/// The result holds reals, also where the input holds int32.
Value as_real(LayerContext& context, Value x) {
  if (!is_whole(std::exchange(context.element_kind, ElementKind::reals))) return x;
  return ops::cast(x, is_real(context.network_type()) ? context.network_type() : DataType::float32);
}

}  // namespace

Value QuantizeLinear::build(LayerContext& context) const {
  const Range codes = range_of(dtype == Dtype::uint8 ? DataType::uint8 : DataType::int8);
  const Value whole =
      ops::apply(Function::round, as_real(context, context.inputs[0]) / scale) + static_cast<double>(zero_point);
  return clamped(whole, static_cast<double>(codes.begin), static_cast<double>(codes.end - 1));
}

Value DequantizeLinear::build(LayerContext& context) const {
  return as_real(context, context.inputs[0] - static_cast<double>(zero_point)) * scale;
}

}  // namespace neurtran::layers
