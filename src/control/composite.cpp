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
#include "ops/shaping.hpp"
#include "transform/differentiate.hpp"

namespace neurtran::ops {

namespace {

std::vector<bool> presence_of(const Values& values) {
  std::vector<bool> marks;
  for (const Value value : values) marks.push_back(static_cast<bool>(value));
  return marks;
}

Values chosen(Values values, const std::vector<bool>& marks) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = marks[i] ? values[i] : Value();
  return without_zeros(values);
}

Graph derivative_of(const Graph& definition, Composite::Pass pass, const std::vector<bool>& is_varied) {
  Builder builder;
  const Values operands = builder.inputs_like(definition);
  const Values results = builder.include(definition, operands);
  const Values varied = chosen(operands, is_varied);
  const auto like = [&](Values values) {
    for (Value& value : values) value = builder.input(value.tensor_type());
    return values;
  };
  const bool is_tangent = pass == Composite::Pass::tangent;
  const Values seeds = like(is_tangent ? varied : Values{results[0]});
  return builder.finish(joined(joined(operands, like(results)), seeds),
                        (is_tangent ? linearize : pull_back)({results[0]}, varied, seeds));
}

}  // namespace

Composite::Composite(Layer node, std::vector<bool> given, Graph definition, bool with_notes)
    : meaning(std::move(node)),
      is_given(std::move(given)),
      has_notes_(with_notes),
      definition_(std::move(definition)),
      signature_(Text::of(signature_of(meaning), neurtran::signature_of(definition_))) {}

Composite::Composite(const std::shared_ptr<const Composite>& of, Pass derivative, std::vector<bool> by)
    : meaning(of->meaning),
      is_given(of->is_given),
      pass(derivative),
      is_varied(std::move(by)),
      origin_(of),
      definition_(derivative_of(of->definition_, pass, is_varied)),
      signature_(Text::of(signature_of(meaning), neurtran::signature_of(definition_))) {}

Text Composite::description() const {
  return Text::of(meaning.op_type, pass == Pass::value ? "" : pass == Pass::tangent ? " tangent" : " adjoint");
}

std::vector<TensorType> Composite::output_types(const Values& /*inputs*/) const {
  std::vector<TensorType> types;
  for (const ValueId output : definition_.outputs) types.push_back(definition_.types[output]);
  return types;
}

Values Composite::linearize_all(const Values& inputs, const Values& outputs, const Values& tangents) const {
  if (has_notes_) {
    const auto tangent = std::make_shared<Composite>(std::static_pointer_cast<const Composite>(shared_from_this()),
                                                     Pass::tangent, presence_of(tangents));
    return {inputs[0].builder().apply(tangent, joined(joined(inputs, outputs), without_zeros(tangents)))[0], Value()};
  }
  const LinearBody linear(definition_, tangents);
  const Values found = inputs[0].builder().include(
      linear.builder.finish(joined(linear.arguments, without_zeros(linear.seeds)), without_zeros(linear.tangents)),
      joined(inputs, without_zeros(tangents)));
  return spread_over(linear.tangents, found);
}

Values Composite::transpose_all(const Values& inputs, const std::vector<bool>& is_linear,
                                const Values& cotangents) const {
  if (pass != Pass::tangent) fail(Status::internal_error, description(), " is not linear");
  const std::size_t first_tangent = is_varied.size() + 2;
  std::vector<bool> is_wanted = is_varied;
  for (std::size_t i = 0, slot = first_tangent; i < is_wanted.size(); ++i)
    is_wanted[i] = is_varied[i] && is_linear[slot++];
  const Values found = inputs[0].builder().apply(std::make_shared<Composite>(origin_, Pass::adjoint, is_wanted),
                                                 joined(part_of(inputs, 0, first_tangent), cotangents));
  Values pulled(inputs.size());
  for (std::size_t i = first_tangent, next = 0; i < pulled.size(); ++i)
    pulled[i] = is_linear[i] ? found[next++] : Value();
  return pulled;
}

Values composite(Layer meaning, const Values& operands, const Definition& define, const std::optional<Shape>& notes) {
  Builder& builder = operands[0].builder();
  Values parameters;
  for (const Value operand : operands) parameters.push_back(operand ? builder.input(operand.tensor_type()) : Value());
  Values results = define(parameters);
  if (notes) results.push_back(broadcast(constant(builder, results[0].type(), 0), 0, *notes));
  return builder.apply(
      std::make_shared<Composite>(std::move(meaning), presence_of(operands),
                                  builder.finish(without_zeros(parameters), results), notes.has_value()),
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
