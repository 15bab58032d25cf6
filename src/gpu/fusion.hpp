// Which nodes of a graph share a kernel on a device, where a launch costs more than a small kernel's work.
#pragma once

#include <cstddef>
#include <optional>

#include "graph/operator.hpp"
#include "runtime/backend.hpp"

namespace neurtran::gpu {

/// The operator of `node`, if there is a node and it is an `Op`.
template <class Op>
const Op* operator_of(const Node* node) {
  return node == nullptr ? nullptr : neurtran::operator_of<Op>(*node);
}

/// The node behind any reshapes that computes a value of the graph, or null for an input.
const Node* origin_of(ValueId value, const Lowering& lowering);

/// The node whose epilogue a `FusedElementwise` is, and which of the latter's inputs it computes.
struct Leader {
  const Node* node;
  std::size_t slot;
};

std::optional<Leader> leader_of(const Node& follower, const Lowering& lowering);

/// The `FusedElementwise` node whose results a `Sum` computes as it adds them, if there is one.
const Node* terms_of(const Node& sum, const Lowering& lowering);

/// The `Cast` node whose output a `Sum` writes in place of its own, if there is one.
const Node* cast_after(const Node& sum, const Lowering& lowering);

/// Whether one of the above hands this node to the lowering of another.
bool is_left_to_another(const Node& node, const Lowering& lowering);

}  // namespace neurtran::gpu
