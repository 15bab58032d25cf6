#include "transform/slice_early.hpp"

#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"

namespace neurtran {

Graph slice_early(const Graph& graph) {
  std::vector<std::size_t> other_uses = graph.use_counts();
  std::vector<double> sliced(graph.types.size());  // How many times over the slices take each value.
  for (const Node& node : graph.nodes) {
    const auto* const slice = operator_of<ops::Slice>(node);
    if (slice == nullptr || slice->range.fixed().empty()) continue;
    --other_uses[node.inputs[0]];
    sliced[node.inputs[0]] += static_cast<double>(slice->range.fixed().size()) /
                              static_cast<double>(graph.types[node.inputs[0]].shape[slice->axis].factor);
  }
  return rewritten(graph, [&](const Node& node, const Values& inputs) -> Values {
    constexpr double most_sliced = 1.01;
    constexpr std::int64_t shortest_line = 32;  // Shorter ones would leave vectors half empty.
    const auto* const slice = operator_of<ops::Slice>(node);
    const auto* const fused = slice != nullptr ? made_by<ops::FusedElementwise>(inputs[0]) : nullptr;
    if (fused == nullptr || other_uses[node.inputs[0]] > 0 || sliced[node.inputs[0]] > most_sliced) return {};
    const Shape& shape = graph.types[node.outputs[0]].shape;
    const bool is_short = product(shape, slice->axis).factor < shortest_line;
    Values operands;
    for (const AxisSet& lacking : fused->program.inputs) {
      const Value whole = inputs[0].operand(operands.size());
      const std::size_t axis = slice->axis - (lacking << (max_rank - slice->axis)).count();
      operands.push_back(lacking[slice->axis] ? whole : ops::slice(whole, axis, slice->range));
      // A whole part of a concatenation, such as the real part of stacked pairs, is read as it is.
      if (is_short && !lacking[slice->axis] && made_by<ops::Slice>(operands.back()) != nullptr) return {};
    }
    return {make_node<ops::FusedElementwise>(operands, fused->program, shape)};
  });
}

}  // namespace neurtran
