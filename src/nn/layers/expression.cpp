// Formulas and derivatives.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "nn/build/layer_context.hpp"
#include "nn/formula/formula.hpp"

namespace neurtran::layers {

Value Expression::build(LayerContext& context) const {
  const Formula parsed(formula);
  context.merge_layouts();
  const auto first = context.inputs.begin();
  const Values operands(first, std::find(first, first + Formula::max_operands, Value()));
  if (operands.size() < parsed.operand_count())
    invalid("its formula takes ", parsed.operand_count(), " inputs, but it has ", operands.size());
  const Value widest = std::ranges::max(operands, {}, &Value::rank);
  for (std::size_t slot = Formula::max_operands; const auto [start, is_per_channel] : parsed.parameters())
    context.weight(slot++,
                   {is_per_channel ? widest.shape()[axis_of(widest, static_cast<std::int64_t>(context.channels))] : 1},
                   {.value = start});
  context.element_kind = ElementKind::reals;
  return parsed.evaluate(context.inputs, context.layout, context.channels);
}

Value Derivative::build(LayerContext& context) const {
  return derivative_of(context.inputs[0], context.need(1), axis, channel);
}

Value Gradient::build(LayerContext& context) const { return gradient_of(context.inputs[0], context.need(1)); }

}  // namespace neurtran::layers
