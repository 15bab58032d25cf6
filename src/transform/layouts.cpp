#include "transform/layouts.hpp"

#include <algorithm>

#include "ops/elementwise.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"

namespace neurtran {
namespace {

bool is_repeated_scalar(Value value) {
  return made_by<ops::Broadcast>(value) != nullptr && value.operand().rank() == 0;
}

/// The node's results, before the permutation `order`, from its operands before it. None if it cannot do that.
Values before_permutation(const Node& node, const Values& inputs, const ops::AxisOrder& order, const Shape& shape) {
  Values operands;
  for (const Value input : inputs) {
    const auto* permute = made_by<ops::Permute>(input);
    if (permute != nullptr && permute->order == order) {
      operands.push_back(input.operand());
    } else if (is_repeated_scalar(input)) {
      operands.push_back(ops::broadcast(input.operand(), 0, shape));
    } else {
      return {};
    }
  }
  Builder& builder = inputs[0].builder();
  if (dynamic_cast<const ops::Elementwise*>(node.op.get()) != nullptr) return builder.apply(node.op, operands);
  if (const auto* softmax = dynamic_cast<const ops::Softmax*>(node.op.get())) {
    return {ops::softmax(operands[0], order[softmax->axis], softmax->logarithm)};
  }
  if (const auto* pool = dynamic_cast<const ops::Pool*>(node.op.get()); pool != nullptr && !pool->gives_positions) {
    const std::size_t first = order[pool->first_axis];
    const std::size_t rank = pool->rule.placement.size();
    for (std::size_t i = 1; i < rank; ++i) {
      if (order[pool->first_axis + i] != first + i) return {};
    }
    if (!product(shape, first + rank).is_fixed()) return {};
    return builder.apply(std::make_shared<ops::Pool>(PlacedPooling{pool->rule, first}, pool->pass), operands);
  }
  return {};
}

Values sink_permutations(const Node& node, const Values& inputs) {
  if (const auto* permute = dynamic_cast<const ops::Permute*>(node.op.get()))
    return {ops::permute(inputs[0], permute->order)};
  const auto permuted = std::ranges::find_if(inputs, made_by<ops::Permute>);
  if (permuted == inputs.end()) return {};
  const ops::AxisOrder& order = made_by<ops::Permute>(*permuted)->order;
  Values results = before_permutation(node, inputs, order, permuted->operand().shape());
  for (Value& result : results) result = ops::permute(result, order);
  return results;
}

}  // namespace

Graph choose_layouts(const Graph& graph) { return rewritten(graph, sink_permutations); }

}  // namespace neurtran
