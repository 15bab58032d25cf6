#include "gpu/fusion.hpp"

#include <algorithm>

#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

template <class... Ops>
bool is_any(const Node* node) {
  return (... || (operator_of<Ops>(node) != nullptr));
}

/// The one node, beyond any reshapes, that uses the first output of `node`.
const Node* only_user_of(const Node& node, const Lowering& lowering) {
  if (lowering.use_count(node.outputs[0]) != 1) return nullptr;
  const Node* const user = lowering.first_user_of(node.outputs[0]);
  return is_any<ops::Reshape>(user) ? only_user_of(*user, lowering) : user;
}

/// Whether `node` can run as late as `follower`, and gives one element for each of that one's.
bool can_lead(const Node* node, const Node& follower, const Lowering& lowering) {
  if (!is_any<ops::Pool, ops::Matmul, ops::Convolution, ops::FusedConvolution>(node)) return false;
  const Extent given = product(lowering.type_of(node->outputs[0]).shape);
  const Extent wanted = product(lowering.type_of(follower.outputs[0]).shape);
  const auto can_wait = [&](ValueId output) {
    const Node* const user = lowering.first_user_of(output);
    return user == nullptr || user > &follower;
  };
  return only_user_of(*node, lowering) == &follower && is_as_long(given, wanted) &&
         std::all_of(node->outputs.begin() + 1, node->outputs.end(), can_wait);
}

}  // namespace

const Node* origin_of(ValueId value, const Lowering& lowering) {
  const Node* const node = lowering.producer_of(value);
  return is_any<ops::Reshape>(node) ? origin_of(node->inputs[0], lowering) : node;
}

std::optional<Leader> leader_of(const Node& follower, const Lowering& lowering) {
  std::optional<Leader> latest;
  for (std::size_t slot = 0; is_any<ops::FusedElementwise>(&follower) && slot < follower.inputs.size(); ++slot) {
    const Node* const node = origin_of(follower.inputs[slot], lowering);
    if (can_lead(node, follower, lowering) && (!latest || node > latest->node)) latest = Leader{node, slot};
  }
  return latest;
}

const Node* terms_of(const Node& sum, const Lowering& lowering) {
  const Node* const node = origin_of(sum.inputs[0], lowering);
  const bool suits = is_any<ops::FusedElementwise>(node) && only_user_of(*node, lowering) == &sum;
  return suits && !leader_of(*node, lowering) ? node : nullptr;
}

const Node* cast_after(const Node& sum, const Lowering& lowering) {
  const Node* const user = only_user_of(sum, lowering);
  return is_any<ops::Cast>(user) ? user : nullptr;
}

bool is_left_to_another(const Node& node, const Lowering& lowering) {
  if (is_any<ops::Cast>(&node)) {
    const Node* const origin = origin_of(node.inputs[0], lowering);
    return is_any<ops::Sum>(origin) && cast_after(*origin, lowering) == &node;
  }
  const Node* const user = only_user_of(node, lowering);
  if (user == nullptr) return false;
  if (is_any<ops::Sum>(user)) return terms_of(*user, lowering) == &node;
  const std::optional<Leader> leader = leader_of(*user, lowering);
  return leader && leader->node == &node;
}

}  // namespace neurtran::gpu
