#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "ops/element_group.hpp"
#include "transform/element_views.hpp"

namespace neurtran {

/// What a sum adds up.
SumShape sum_shape_of(const Graph& graph, const Node& sum);

/// How a fused element-wise program, a sum, a cast or a concatenation reads its operand `which`.
ElementViews::Read operand_of_member(const Graph& graph, const ElementViews& views, const Node& node,
                                     std::size_t which);

/// The one node that does the work of `members`.
struct WrittenGroup {
  /// A value that `is_recomputed` is computed from its own operands. Of the members' results, only the sums, the
  /// casts, the concatenations and those that `is_stored` marks are outputs.
  WrittenGroup(const Graph& graph, const ElementViews& views, const std::vector<const Node*>& members,
               const std::vector<bool>& is_recomputed, const std::vector<bool>& is_stored);

  std::shared_ptr<const Operator> op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

}  // namespace neurtran
