#include "ops/softmax.hpp"

#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran::ops {

Text Softmax::signature() const { return Text::of(logarithm ? "log softmax " : "softmax ", axis); }

std::vector<TensorType> Softmax::output_types(const Values& inputs) const {
  static_cast<void>(inputs[0].shape()[axis].size());
  return {inputs[0].tensor_type()};
}

Value Softmax::linearize(const Values& /*inputs*/, const Values& outputs, std::size_t /*which*/, Value tangent) const {
  const Value probabilities = logarithm ? apply(Function::exp, outputs[0]) : outputs[0];
  const Value mean = broadcast(sum(probabilities * tangent, axis, axis + 1), axis, {tangent.shape()[axis]});
  return logarithm ? tangent - mean : probabilities * (tangent - mean);
}

}  // namespace neurtran::ops
