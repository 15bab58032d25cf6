#include "ops/elementwise.hpp"

#include <limits>
#include <numbers>

#include "base/data_type.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

Value number_like(Value x, double number) { return ops::constant(x.builder(), x.type(), number); }

}  // namespace

Value operator+(Value a, double b) { return b == 0 ? a : a + number_like(a, b); }
Value operator*(double a, Value b) { return a == 1 ? b : number_like(b, a) * b; }
Value operator-(double a, Value b) { return number_like(b, a) - b; }
Value operator/(double a, Value b) { return number_like(b, a) / b; }
Value operator/(Value a, double b) { return b == 1 ? a : a / number_like(a, b); }

namespace ops {

Text Elementwise::signature() const { return Text::of(name_of(function)); }

std::vector<TensorType> Elementwise::output_types(const Values& inputs) const {
  if (inputs.front().tensor_type() != inputs.back().tensor_type()) {
    invalid("cannot combine ", inputs.front().type(), " of shape ", inputs.front().shape(), " with ",
            inputs.back().type(), " of shape ", inputs.back().shape());
  }
  return {inputs[0].tensor_type()};
}

// The rules use the output where they can: an input that no rule needs can be fused away.
Value Elementwise::linearize(const Values& inputs, const Values& outputs, std::size_t which, Value tangent) const {
  const Value x = inputs[0];
  const Value y = outputs[0];
  const auto is_zero = [](Value value) { return apply(Function::equal, value, number_like(value, 0)); };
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
    case Function::general_power: {
      // The comparisons keep 0 * infinity out of the derivatives of x^0 and of 0^b.
      if (which == 1) return tangent * (y * apply(Function::log, x + is_zero(x)));
      return tangent * (inputs[1] * apply(function, x, inputs[1] - 1 + is_zero(x) * is_zero(inputs[1])));
    }
    case Function::remainder: return which == 0 ? tangent : tangent * apply(Function::round, (y - x) / inputs[1]);
    case Function::atan2: {
      // The unit keeps the squares from overflow and underflow. The slope at the origin is 0.
      const double most =
          x.type() == DataType::float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
      const Value size = apply(Function::maximum, apply(Function::abs, x), apply(Function::abs, inputs[1]));
      const Value unit = apply(Function::detach, apply(Function::minimum, size, number_like(x, most)) + is_zero(size));
      const Value height = x / unit;
      const Value width = inputs[1] / unit;
      return tangent * ((which == 0 ? width : -height) / (height * height + width * width + is_zero(size)) / unit);
    }
    case Function::minimum:
    case Function::maximum: {
      const Value first_wins = apply(Function::equal, x, y);
      return apply(Function::gate, tangent, which == 0 ? first_wins : 1 - first_wins);
    }
    case Function::keep:
    case Function::gate: return which == 0 ? apply(function, tangent, inputs[1]) : Value();
    case Function::less:
    case Function::less_equal:
    case Function::equal:
    case Function::detach:
    case Function::sign:
    case Function::floor:
    case Function::round: return {};
    case Function::negate: return -tangent;
    case Function::abs: return tangent * apply(Function::sign, x);
    case Function::sqrt: return tangent / (y + y);
    case Function::exp: return tangent * y;
    case Function::expm1: return tangent * apply(Function::exp, x);
    case Function::log: return tangent / x;
    case Function::log1p: return tangent / (x + 1);
    case Function::erf: return tangent * (2 * std::numbers::inv_sqrtpi * apply(Function::exp, -(x * x)));
    case Function::sin: return tangent * apply(Function::cos, x);
    case Function::cos: return tangent * -apply(Function::sin, x);
    case Function::softplus: return tangent * apply(Function::sigmoid, x);
    case Function::relu: return apply(Function::gate, tangent, y);
    case Function::tanh: return tangent * (1 - y * y);
    case Function::sigmoid: return tangent * (y * (1 - y));
  }
  return {};
}

Value Elementwise::transpose(const Values& inputs, std::size_t which, Value cotangent) const {
  const bool is_linear =
      function == Function::add || function == Function::subtract || function == Function::multiply ||
      function == Function::negate ||
      (which == 0 && (function == Function::divide || function == Function::gate || function == Function::keep));
  // A linear element-wise map is diagonal, and so its own transpose.
  return is_linear ? linearize(inputs, {Value()}, which, cotangent) : Primitive::transpose(inputs, which, cotangent);
}

Text FusedElementwise::signature() const {
  Text text = Text::of("fused ", shape);
  for (const AxisSet& lacking : program.inputs) text << " " << lacking.to_ulong();
  for (const ElementProgram::Instruction& step : program.instructions) {
    text << " " << name_of(step.function) << ":" << step.first << "," << step.second;
  }
  return text;
}

Text FusedElementwise::description() const {
  Text text = Text::of("fused");
  for (const ElementProgram::Instruction& step : program.instructions) text << " " << name_of(step.function);
  return text;
}

std::vector<TensorType> FusedElementwise::output_types(const Values& inputs) const {
  return {{computed_type(inputs[0].type()), shape}};
}

Value apply(Function function, Value x) {
  return make_node<Elementwise>({is_index(x.type()) && !takes_integers(function) ? cast(x, DataType::float64) : x},
                                function);
}

Value apply(Function function, Value a, Value b) {
  const Shape shape = common_shape(a.shape(), b.shape());
  return make_node<Elementwise>({broadcast_to(a, shape), broadcast_to(b, shape)}, function);
}

Value select(Value condition, Value a, Value b) {
  condition = cast(condition, a.type());
  return apply(Function::keep, a, condition) + apply(Function::keep, b, 1 - condition);
}

}  // namespace ops
}  // namespace neurtran
