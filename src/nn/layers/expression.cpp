// Formulas, and the derivatives within them.
#include <algorithm>

#include "nn/formula/formula.hpp"
#include "nn/layers/layer_kind.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "transform/differentiate.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;

Value build_expression(LayerContext& context) {
  const Formula formula(required(read_text(context.attributes(), "formula"), "formula"));
  const auto is_given = [](Value input) { return static_cast<bool>(input); };
  const Values operands(
      context.inputs.begin(),
      std::find_if_not(context.inputs.begin(), context.inputs.begin() + Formula::max_operands, is_given));
  if (operands.size() < formula.operand_count())
    invalid("its formula takes ", formula.operand_count(), " inputs, but it has ", operands.size());
  const Value widest = std::ranges::max(operands, {}, &Value::rank);
  for (std::size_t slot = Formula::max_operands; const auto [start, is_per_channel] : formula.parameters()) {
    const std::int64_t count =
        is_per_channel ? widest.shape()[axis_of(widest, static_cast<std::int64_t>(context.channels))].fixed() : 1;
    context.weight(slot++, {count}, {.value = start});
  }
  std::vector<Shape> shapes;
  for (const Value input : context.inputs) shapes.push_back(input ? input.shape() : Shape());
  context.element_kind = ElementKind::reals;
  return context.follow(formula.recipe(shapes, context.layout, context.channels), context.inputs);
}

/// Only an input will do: the builder may have led the users of any other value around it.
Value variable_of(const LayerContext& context) {
  const Value x = context.need(1);
  if (x.producer() != nullptr)
    invalid("a derivative must be taken by a real input of the network, and not by what a layer has made of it");
  return x;
}

Value build_derivative(LayerContext& context) {
  const Value x = variable_of(context);
  const std::size_t axis = x.rank() < 3 ? axis_of(x, -1) : axis_of(x, context.integer("axis", 1));
  const std::int64_t count = x.shape()[axis].fixed();
  const std::int64_t channel = context.integer("channel", -1);
  if (channel < 0 && count > 1) invalid("the input has ", count, " channels, so a derivative must say by which");
  if (channel >= count)
    invalid("the input has ", count, " channels, so there is no derivative by number ", channel + 1);
  // It is made of scalars, so the builder merges equal derivatives.
  const Value one = ops::reshape(context.number(1), {1});
  const Range place{std::max<std::int64_t>(channel, 0), std::max<std::int64_t>(channel, 0) + 1};
  const Value direction =
      along(count == 1 ? one : make_node<ops::Concatenate>({one}, std::size_t{0}, std::vector{place}, count), x, axis);
  return linearize({context.inputs[0]}, {x}, {ops::broadcast_to(direction, x.shape())})[0];
}

Value build_gradient(LayerContext& context) {
  const Value y = context.inputs[0];
  return pull_back({y}, {variable_of(context)}, {ops::broadcast_to(context.number(1), y.shape())})[0];
}

}  // namespace

LayerKinds expression_kinds() {
  std::vector<Slot> slots{"x1", "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",
                          "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16"};
  for (const char* const name : {"p1", "p2", "p3", "p4", "p5", "p6", "p7", "p8"})
    slots.emplace_back(name, Slot::weight);
  constexpr unsigned own = LayerKind::not_in_onnx | LayerKind::only_in_checkpoints;
  return {
      {"Derivative", build_derivative, {"Y", "X"}, {{"channel", integer}, {"axis", integer}}, own},
      {"Expression", build_expression, slots, {{"formula", text}}, LayerKind::not_in_onnx},
      {"Gradient", build_gradient, {"Y", "X"}, {}, own},
  };
}

}  // namespace neurtran
