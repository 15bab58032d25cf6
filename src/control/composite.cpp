#include "control/composite.hpp"

#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "control/linear_body.hpp"
#include "graph/printing.hpp"

namespace neurtran::ops {

Composite::Composite(Layer node, std::vector<bool> given, Graph definition)
    : meaning(std::move(node)),
      is_given(std::move(given)),
      definition_(std::move(definition)),
      signature_(Text::of(signature_of(meaning), neurtran::signature_of(definition_))) {}

std::vector<TensorType> Composite::output_types(const Values& /*inputs*/) const {
  std::vector<TensorType> types;
  for (const ValueId output : definition_.outputs) types.push_back(definition_.types[output]);
  return types;
}

Values Composite::linearize_all(const Values& inputs, const Values& /*outputs*/, const Values& tangents) const {
  const LinearBody linear(definition_, tangents);
  const Values found = inputs[0].builder().include(
      linear.builder.finish(joined(linear.arguments, without_zeros(linear.seeds)), without_zeros(linear.tangents)),
      joined(inputs, without_zeros(tangents)));
  return spread_over(linear.tangents, found);
}

Values Composite::transpose_all(const Values& /*inputs*/, const std::vector<bool>& /*is_linear*/,
                                const Values& /*cotangents*/) const {
  fail(Status::internal_error, "the tangent of ", meaning.op_type, " holds no composite, so none is transposed");
}

Values composite(Layer meaning, const Values& operands, const Definition& define) {
  Builder& builder = operands[0].builder();
  Values parameters;
  std::vector<bool> is_given;
  for (const Value operand : operands) {
    parameters.push_back(operand ? builder.input(operand.tensor_type()) : Value());
    is_given.push_back(static_cast<bool>(operand));
  }
  Graph definition = builder.finish(without_zeros(parameters), define(parameters));
  return builder.apply(std::make_shared<Composite>(std::move(meaning), std::move(is_given), std::move(definition)),
                       without_zeros(operands));
}

Text signature_of(const Layer& node) {
  Text text = Text::of(node.op_type);
  const auto write = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      text << value;
    } else if constexpr (std::is_arithmetic_v<T>) {
      text << std::bit_cast<std::int64_t>(value);
    } else {
      for (const auto number : value) text << std::bit_cast<std::int64_t>(number) << ",";
    }
  };
  for (const auto& [name, value] : node.attributes) {
    text << " " << name << "=";
    std::visit(write, value);
  }
  return text;
}

}  // namespace neurtran::ops
