#include "control/while_loop.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "control/linear_body.hpp"
#include "control/loop.hpp"
#include "graph/printing.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "transform/differentiate.hpp"

namespace neurtran::ops {
namespace {

/// The inputs of `body` in which a loop is linear: those that are `is_linear`, and the carries that those reach.
std::vector<bool> linear_inputs(const Graph& body, std::vector<bool> is_linear) {
  const std::size_t constants = body.inputs.size() - body.outputs.size();
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    std::vector<bool> follows(body.types.size());
    for (std::size_t i = 0; i < is_linear.size(); ++i) follows[body.inputs[i]] = is_linear[i];
    for (const Node& node : body.nodes) {
      const bool inherits = std::ranges::any_of(node.inputs, [&](ValueId input) -> bool { return follows[input]; });
      for (const ValueId output : node.outputs) follows[output] = inherits;
    }
    for (std::size_t i = 0; i < body.outputs.size(); ++i) {
      if (follows[body.outputs[i]] && !is_linear[constants + i]) is_linear[constants + i] = has_grown = true;
    }
  }
  return is_linear;
}

/// Runs the carries that are not linear, to the end or for `steps` steps. It gives `inputs` with those carries as they
/// are then, and after them the number of steps.
Values replayed(const Graph& body, const Values& inputs, const std::vector<bool>& is_linear, Value steps) {
  Builder& builder = inputs[0].builder();
  const std::size_t constants = inputs.size() - body.outputs.size();
  const Value zero = constant(builder, DataType::int64, 0);
  Loop loop(builder);
  loop.carry(steps ? apply(Function::less, zero, steps) : inputs[constants]);
  const Value count = loop.carry(zero) + 1;
  Values arguments = inputs;
  for (std::size_t i = constants; i < inputs.size(); ++i) {
    if (!is_linear[i]) arguments[i] = loop.carry(inputs[i]);
  }
  const Values results = builder.include(body, arguments);
  Values next{steps ? apply(Function::less, count, steps) : results[0], count};
  for (std::size_t i = constants; i < inputs.size(); ++i) {
    if (!is_linear[i]) next.push_back(results[i - constants]);
  }
  const Values last = loop.repeat_while(next);
  for (std::size_t i = constants, place = 2; i < inputs.size(); ++i) {
    if (!is_linear[i]) arguments[i] = last[place++];
  }
  return joined(arguments, {last[1]});
}

}  // namespace

While::While(Graph step) : body_(std::move(step)), signature_(Text::of(description(), signature_of(body_))) {}

std::vector<TensorType> While::output_types(const Values& inputs) const {
  std::vector<TensorType> types;
  for (const Value carry : part_of(inputs, constants())) types.push_back(carry.tensor_type());
  return types;
}

// The tangent is a second loop, which carries the state and its tangent side by side.
Values While::linearize_all(const Values& inputs, const Values& outputs, const Values& tangents) const {
  Builder& builder = inputs[0].builder();
  const LinearBody step(body_, tangents, constants(), outputs.size());
  const Values linear = without_zeros(step.tangents);
  if (linear.empty()) return step.tangents;
  Loop loop(builder);
  Values arguments = inputs;
  for (std::size_t i = constants(); i < inputs.size(); ++i) arguments[i] = loop.carry(inputs[i]);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!step.seeds[i]) continue;
    arguments.push_back(i < constants() ? tangents[i] : loop.carry(tangents[i] ? tangents[i] : zeros_like(inputs[i])));
  }
  const Graph both =
      step.builder.finish(joined(step.arguments, without_zeros(step.seeds)), joined(step.results, linear));
  return spread_over(step.tangents, part_of(loop.repeat_while(builder.include(both, arguments)), outputs.size()));
}

Values While::transpose_all(const Values& inputs, const std::vector<bool>& is_linear, const Values& cotangents) const {
  Builder& builder = inputs[0].builder();
  const std::vector<bool> linear = linear_inputs(body_, is_linear);
  const Value zero = constant(builder, DataType::int64, 0);
  const Value steps = replayed(body_, inputs, linear, {}).back();

  Loop loop(builder);
  loop.carry(apply(Function::less, zero, steps));
  const Value earlier = loop.carry(steps) - 1;
  Values arguments = part_of(replayed(body_, inputs, linear, earlier), 0, inputs.size());
  Values variables(inputs.size());
  Values carried(inputs.size());  // The cotangent of a carry, or the sum so far of those of a constant.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!linear[i]) continue;
    arguments[i] = variables[i] = builder.input(inputs[i].tensor_type());
    const Value given = i < constants() ? Value() : cotangents[i - constants()];
    carried[i] = loop.carry(given ? given : zeros_like(inputs[i]));
  }
  const Values found = cotangents_of(builder.include(body_, arguments), variables, part_of(carried, constants()));
  Values next{apply(Function::less, zero, earlier), earlier};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!linear[i]) continue;
    const Value term = found[i] ? found[i] : zeros_like(inputs[i]);
    next.push_back(i < constants() ? carried[i] + term : term);
  }
  return spread_over(carried, part_of(loop.repeat_while(next), 2));
}

}  // namespace neurtran::ops
