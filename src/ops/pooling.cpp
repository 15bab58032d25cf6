#include "ops/pooling.hpp"

namespace neurtran::ops {

Text Pool::signature() const {
  return Text::of("pool ", static_cast<int>(rule.mode), " pass ", static_cast<int>(pass), " at ", first_axis, " ",
                  rule.placement, rule.count_padding ? " counting padding" : "");
}

std::vector<TensorType> Pool::output_types(const Values& inputs) const {
  const bool backward = pass == PoolPass::backward;
  Shape shape = inputs[0].shape();
  std::size_t axis = first_axis;
  for (const PlacedAxis& placed : rule.placement) {
    if (axis >= shape.size() || shape[axis] != (backward ? placed.output : placed.input)) {
      invalid("a pooling with ", rule.placement, " cannot take the shape ", inputs[0].shape());
    }
    shape[axis++] = backward ? placed.input : placed.output;
  }
  static_cast<void>(product(shape, axis).fixed());
  if (rule.mode == PoolMode::max && pass == PoolPass::forward)
    return {{inputs[0].type(), shape}, {rule.place_type(), shape}};
  return {{inputs[0].type(), shape}};
}

Value Pool::linearize(const Values& inputs, const Values& outputs, std::size_t which, Value tangent) const {
  if (outputs.size() == 1) return Operator::linearize(inputs, outputs, which, tangent);
  return make_node<Pool>({tangent, outputs[1]}, rule, first_axis, PoolPass::pick);
}

Value Pool::transpose(const Values& inputs, std::size_t which, Value cotangent) const {
  const PoolPass onward = rule.mode == PoolMode::max ? PoolPass::pick : PoolPass::forward;
  if (pass != onward && pass != PoolPass::backward) return Operator::transpose(inputs, which, cotangent);
  Values operands = inputs;
  operands[0] = cotangent;
  return make_node<Pool>(operands, rule, first_axis, pass == onward ? PoolPass::backward : onward);
}

}  // namespace neurtran::ops
