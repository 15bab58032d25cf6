#include "ops/elementwise.hpp"

#include "ops/shaping.hpp"

namespace neurtran {

Value operator*(double a, Value b) { return a == 1 ? b : ops::constant(b.builder(), b.type(), a) * b; }
Value operator-(double a, Value b) { return ops::constant(b.builder(), b.type(), a) - b; }

namespace ops {

Text Elementwise::signature() const { return Text::of("elementwise ", static_cast<int>(function)); }

std::vector<TensorType> Elementwise::output_types(const Values& inputs) const {
  if (inputs.front().tensor_type() != inputs.back().tensor_type()) {
    invalid("cannot combine ", inputs.front().type(), " of shape ", inputs.front().shape(), " with ",
            inputs.back().type(), " of shape ", inputs.back().shape());
  }
  return {inputs[0].tensor_type()};
}

// The rules use the output where they can: an input that no rule needs can be fused away.
Value Elementwise::linearize(const Values& inputs, const Values& outputs, std::size_t which, Value tangent) const {
  const Value y = outputs[0];
  switch (function) {
    case Function::add: return tangent;
    case Function::subtract: return which == 0 ? tangent : -tangent;
    case Function::multiply: return tangent * inputs[1 - which];
    case Function::divide: return which == 0 ? tangent / inputs[1] : tangent * -(y / inputs[1]);
    case Function::power:
    case Function::odd_power: {
      if (which == 1) return {};
      const Function other = function == Function::power ? Function::odd_power : Function::power;
      return tangent * (inputs[1] * apply(other, inputs[0], -(1 - inputs[1])));
    }
    case Function::gate: return which == 0 ? apply(Function::gate, tangent, inputs[1]) : Value();
    case Function::negate: return -tangent;
    case Function::round: return {};
    case Function::sqrt: return tangent / (y + y);
    case Function::exp: return tangent * y;
    case Function::relu: return apply(Function::gate, tangent, y);
    case Function::tanh: return tangent * (1 - y * y);
    case Function::sigmoid: return tangent * (y * (1 - y));
  }
  return {};
}

Value Elementwise::transpose(const Values& inputs, std::size_t which, Value cotangent) const {
  const bool is_linear = function == Function::add || function == Function::subtract ||
                         function == Function::multiply || function == Function::negate ||
                         (which == 0 && (function == Function::divide || function == Function::gate));
  // A linear element-wise map is diagonal, and so its own transpose.
  return is_linear ? linearize(inputs, {Value()}, which, cotangent) : Operator::transpose(inputs, which, cotangent);
}

Text FusedElementwise::signature() const {
  Text text = Text::of("fused ", shape);
  for (const ElementProgram::Instruction& step : program.instructions) {
    text << " " << static_cast<int>(step.function) << ":" << step.first << "," << step.second;
  }
  return text;
}

std::vector<TensorType> FusedElementwise::output_types(const Values& inputs) const {
  return {{inputs[0].type(), shape}};
}

Value apply(Function function, Value x) { return make_node<Elementwise>({x}, function); }

Value apply(Function function, Value a, Value b) {
  const Shape shape = common_shape(a.shape(), b.shape());
  return make_node<Elementwise>({broadcast_to(a, shape), broadcast_to(b, shape)}, function);
}

}  // namespace ops
}  // namespace neurtran
