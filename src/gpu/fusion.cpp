#include "gpu/fusion.hpp"

#include <algorithm>
#include <utility>

#include "gpu/lowerings.hpp"
#include "gpu/product/delegation.hpp"
#include "gpu/product/shapes.hpp"

namespace neurtran::gpu {
namespace {

template <class... Ops>
bool is_any(const Node* node) {
  return (... || (operator_of<Ops>(node) != nullptr));
}

/// Whether the loop stores one array of its own type in order, and reads no other type.
bool is_formula(const Node& follower, const ops::GroupedElementwise& op, const Lowering& lowering) {
  const auto has_type = [&](ValueId value) { return lowering.type_of(value).type != DataType::bfloat16; };
  return op.group.stores.size() == 1 && op.group.summed.empty() && op.group.stores[0].view.is_dense() &&
         has_type(follower.outputs[0]) && std::ranges::all_of(follower.inputs, has_type);
}

bool is_kept(ValueId result, const Node& follower, const Lowering& lowering) {
  return std::cmp_greater(lowering.use_count(result), std::ranges::count(follower.inputs, result));
}

/// Whether `node` can run as late as `follower`, and gives one element for each of that one's.
bool can_lead(const Node* node, const Node& follower, const Emitter& emitter) {
  const Lowering& lowering = emitter.lowering;
  const auto* const op = operator_of<ops::GroupedElementwise>(&follower);
  const auto* const composite = operator_of<ops::Composite>(node);
  const bool normalizes = composite != nullptr && normalization_leads(*composite);
  if (op == nullptr || (!normalizes && !is_any<ops::Pool, ops::Gather, ops::Scatter, ops::Matmul, ops::Convolution,
                                               ops::FusedConvolution, RoundedProduct>(node)))
    return false;
  const std::optional<ConvolutionShape> shape = convolution_shape(lowering.graph(), *node);
  if (shape && shape->result == ConvolutionShape::Result::weights) return false;
  const ValueId result = node->outputs[0];
  const TensorType type = lowering.type_of(result);
  const auto is_in_order = [&](const ElementGroup::Load& load) {
    return follower.inputs[load.array] != result || load.view.is_dense();
  };
  const auto can_wait = [&](ValueId output) {
    const Node* const user = lowering.first_user_of(output);
    return user == nullptr || user > &follower;
  };
  if (lowering.first_user_of(result) != &follower || !is_as_long(product(type.shape), op->group.size) ||
      ops::computed_type(type.type) != ops::computed_type(op->results[0].type) ||
      !std::ranges::all_of(op->group.loads, is_in_order) ||
      !std::all_of(node->outputs.begin() + 1, node->outputs.end(), can_wait))
    return false;
  if (is_any<ops::Pool>(node)) return is_formula(follower, *op, lowering) && !is_kept(result, follower, lowering);
  if (op->group.summed.empty()) return true;
  if (!normalizes && !shape) return false;
  const Extent columns = normalizes ? product(lowering.type_of(node->inputs[1]).shape) : type.shape.back();
  return op->group.sum.outer == 1 && op->group.sum.inner == columns &&
         (normalizes || (shape && is_any<RoundedProduct>(node) && shape->groups == 1 && !shape->has_edges() &&
                         !is_left_to_libraries(*shape, emitter)));
}

}  // namespace

const Node* origin_of(ValueId value, const Lowering& lowering) {
  const Node* const node = lowering.producer_of(value);
  return is_any<ops::Reshape>(node) ? origin_of(node->inputs[0], lowering) : node;
}

const Node* leader_of(const Node& follower, const Emitter& emitter) {
  const Node* latest = nullptr;
  for (const ValueId input : follower.inputs) {
    const Node* const node = emitter.lowering.producer_of(input);
    if (can_lead(node, follower, emitter) && (latest == nullptr || node > latest)) latest = node;
  }
  return latest;
}

bool is_leader(const Node& node, const Emitter& emitter) {
  const Node* const user = emitter.lowering.first_user_of(node.outputs[0]);
  return user != nullptr && leader_of(*user, emitter) == &node;
}

ElementLoop Epilogue::loop(const Emitter& emitter, std::optional<ValueId> bias,
                           std::optional<Function> activation) const {
  const TensorType type = emitter.type_of(result_);
  ElementLoop loop(ops::computed_type(type.type), product(type.shape), true);
  if (is_any<RoundedProduct>(emitter.lowering.producer_of(result_))) loop.accuracy = Accuracy::quick;
  ElementLoop::Slot slot = ElementLoop::given;
  if (bias) slot = loop.apply(Function::add, slot, loop.load(*bias, {{{type.shape.back(), 1}, {1, 0}}, {}}));
  if (activation) slot = loop.apply(*activation, slot, slot);
  if (follower_ == nullptr || is_kept(result_, *follower_, emitter.lowering)) loop.store(slot, result_);
  if (follower_ != nullptr) loop.include(*follower_, result_, slot);
  return loop;
}

}  // namespace neurtran::gpu
