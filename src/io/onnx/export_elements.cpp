// The members of `GraphWriter` for element-wise functions.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <optional>

#include "io/onnx/graph_writer.hpp"
#include "io/onnx/proto.hpp"
#include "ops/elementwise.hpp"

namespace neurtran::io::onnx {
namespace {

constexpr DataType bool_stand_in = DataType::uint8;

/// The node for a function that ONNX has as it is, or else null.
const char* node_for(Function function) {
  switch (function) {
    case Function::add: return "Add";
    case Function::subtract: return "Sub";
    case Function::multiply: return "Mul";
    case Function::divide: return "Div";
    case Function::general_power: return "Pow";
    case Function::minimum: return "Min";
    case Function::maximum: return "Max";
    case Function::less: return "Less";
    case Function::less_equal: return "LessOrEqual";
    case Function::equal: return "Equal";
    case Function::negate: return "Neg";
    case Function::abs: return "Abs";
    case Function::sign: return "Sign";
    case Function::floor: return "Floor";
    case Function::round: return "Round";
    case Function::sqrt: return "Sqrt";
    case Function::exp: return "Exp";
    case Function::log: return "Log";
    case Function::erf: return "Erf";
    case Function::sin: return "Sin";
    case Function::cos: return "Cos";
    case Function::softplus: return "Softplus";
    case Function::relu: return "Relu";
    case Function::tanh: return "Tanh";
    case Function::sigmoid: return "Sigmoid";
    default: return nullptr;
  }
}

/// The number that all of `x` holds, if it is known.
std::optional<double> repeated_number(Value x) {
  const auto* const scalar = made_by<ops::Constant>(ops::repetition_of(x).source);
  return scalar == nullptr ? std::nullopt : std::optional(scalar->value);
}

}  // namespace

Value GraphWriter::broadcast_call(const Layer& node, Values operands, DataType type) {
  const Shape shape = operands[0].shape();
  const auto is_repeated = [](Value x) { return made_by<ops::Broadcast>(x) != nullptr; };
  const auto whole = std::ranges::find_if_not(operands, is_repeated);
  const ops::AxisOrder order = whole == operands.end() ? unchanged_order(shape.size()) : term_of(*whole).order;
  AxisSet lacking = AxisSet().set();
  for (const Value operand : operands) lacking &= ops::repetition_of(operand).added;
  Names names;
  for (Value operand : operands) {
    const auto [source, added] = ops::repetition_of(operand);
    if (added.any() && (lacking.none() || !names.empty())) {  // ONNX repeats it by itself.
      Shape kept = shape;
      for (std::size_t axis = 0; axis < kept.size(); ++axis) kept[axis] = added[axis] ? 1 : kept[axis];
      const bool lines_up =
          source.rank() == 0 || (std::ranges::is_sorted(order) && (added >> (shape.size() - source.rank())).none());
      operand = lines_up ? source : reshaped(source, kept);
    }
    names.push_back(operand.rank() == shape.size() ? name_of(operand, ops::inverse(order)) : name_of(operand));
  }
  return with_term({writer_.apply(node, names), order}, {type, shape});
}

Value GraphWriter::condition(Value x) {
  if (const Value truths = term_of(x).truths) return truths;
  const auto [source, added] = ops::repetition_of(x);
  const Value is_zero = broadcast_call({"Equal"}, {source, ops::zeros_like(source)}, bool_stand_in);
  return ops::repeated({broadcast_call({"Not"}, {is_zero}, bool_stand_in), added}, x.shape());
}

Value GraphWriter::numbers_for(Value truths, DataType type) {
  const Value numbers = broadcast_call({"Cast", {{"to", element_type(type)}}}, {truths}, type);
  terms_.at(numbers.id()).truths = truths;
  return numbers;
}

Value GraphWriter::elementwise(Function function, Value a, Value b) {
  using ops::apply;
  const DataType type = a.type();
  const auto number = [&](double value) { return ops::broadcast(ops::constant(builder_, type, value), 0, a.shape()); };
  const auto where = [&](Value truths, Value yes, Value no) {
    return broadcast_call({"Where"}, {truths, yes, no}, type);
  };
  switch (function) {
    case Function::add:
      if (const auto [bias, added] = ops::repetition_of(b);
          made_by<ops::Convolution>(a) != nullptr && bias.rank() == 1 && !added[b.rank() - 1]) {
        if (const Value y = convolution(a, bias)) return y;
      }
      break;
    case Function::subtract:
      if (const Value truths = term_of(b).truths; truths && repeated_number(a) == 1)
        return numbers_for(broadcast_call({"Not"}, {truths}, bool_stand_in), type);
      break;
    case Function::less:
    case Function::less_equal:
    case Function::equal: return numbers_for(broadcast_call({node_for(function)}, {a, b}, bool_stand_in), type);
    case Function::power: {
      const Value y = apply(Function::general_power, apply(Function::abs, a), b);
      return repeated_number(b) >= 0 ? y : where(condition(apply(Function::equal, a, number(0)) * b), number(0), y);
    }
    case Function::odd_power: return apply(Function::power, a, b) * apply(Function::sign, a);
    case Function::remainder: return broadcast_call({"Mod", {{"fmod", std::int64_t{1}}}}, {a, b}, type);
    case Function::atan2: {
      const Value height = apply(Function::abs, a);
      const Value width = apply(Function::abs, b);
      const Value is_steep = condition(apply(Function::less, width, height));
      const Value slope = where(condition(apply(Function::equal, height, width)), apply(Function::sign, width),
                                where(is_steep, width, height) / where(is_steep, height, width));
      const auto is_negative = [&](Value x) {
        return condition(apply(Function::less, x + 1 / x, number(0)));
      };  // -0 too.
      Value angle = broadcast_call({"Atan"}, {slope}, type);
      angle = where(is_steep, std::numbers::pi / 2 - angle, angle);
      angle = where(is_negative(b), std::numbers::pi - angle, angle);
      return where(is_negative(a), -angle, angle);
    }
    case Function::detach: return a;
    case Function::keep: return where(condition(b), a, number(-0.0));
    case Function::gate:
      return term_of(b).truths ? where(condition(b), a, number(0))
                               : where(condition(apply(Function::less_equal, b, number(0))), number(0), a);
    case Function::expm1: return apply(Function::tanh, 0.5 * a) * (apply(Function::exp, a) + 1);
    case Function::log1p: return where(condition(a + 1 - 1), apply(Function::log, a + 1) * (a / (a + 1 - 1)), a);
    default: break;
  }
  if (is_index(type) && function == Function::relu) return apply(Function::maximum, a, number(0));
  if (is_index(type) && (function == Function::floor || function == Function::round)) return a;
  return broadcast_call({node_for(function)}, arity(function) == 1 ? Values{a} : Values{a, b}, type);
}

}  // namespace neurtran::io::onnx
