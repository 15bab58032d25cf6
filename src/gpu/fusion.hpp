// Which nodes of a graph share a kernel on a device, where a launch costs more than a small kernel's work.
#pragma once

#include <cstddef>
#include <optional>

#include "gpu/elements/element_loop.hpp"
#include "graph/operator.hpp"

namespace neurtran::gpu {

/// The operator of `node`, if there is a node and it is an `Op`.
template <class Op>
const Op* operator_of(const Node* node) {
  return node == nullptr ? nullptr : neurtran::operator_of<Op>(*node);
}

/// The node behind any reshapes that computes a value of the graph, or null for an input.
const Node* origin_of(ValueId value, const Lowering& lowering);

/// The node whose kernel also does the work of a `GroupedElementwise`, if there is one.
const Node* leader_of(const Node& follower, const Emitter& emitter);

/// Whether the node runs later, as the leader of another.
bool is_leader(const Node& node, const Emitter& emitter);

/// What becomes of a node's first result. Its last kernel stores it, hands it to the loop that follows, or does both.
class Epilogue {
 public:
  explicit Epilogue(const Node& node, const Node* follower = nullptr) : result_(node.outputs[0]), follower_(follower) {}

  /// The loop whose given value is the result, before a `bias` for each channel and an `activation`.
  [[nodiscard]] ElementLoop loop(const Emitter& emitter, std::optional<ValueId> bias = {},
                                 std::optional<Function> activation = {}) const;

  /// For a pooling, whose loop has just one store.
  [[nodiscard]] ValueId output() const { return follower_ != nullptr ? follower_->outputs[0] : result_; }

 private:
  ValueId result_;
  const Node* follower_;
};

}  // namespace neurtran::gpu
