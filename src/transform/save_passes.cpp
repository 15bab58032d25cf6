#include "transform/save_passes.hpp"

#include <algorithm>

#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

Value scaled_after(const ops::Permute& op, Value x) {
  const auto* const scaling = made_by<ops::Elementwise>(x);
  if (scaling == nullptr || scaling->function != Function::multiply) return {};
  for (const std::size_t which : {0U, 1U}) {
    const Value factor = ops::repetition_of(x.operand(1 - which)).source;
    Value source = x.operand(which);
    if (made_by<ops::Reshape>(source) != nullptr) source = source.operand();
    if (factor.rank() == 0 && (made_by<ops::Permute>(source) != nullptr || made_by<ops::Slice>(source) != nullptr))
      return ops::permute(x.operand(which), op.order) * factor;
  }
  return {};
}

/// For the two directions of a recurrent layer, which lie side by side on the last axis.
Value joined_after(const ops::Permute& op, Value x) {
  const Value joined = made_by<ops::Reshape>(x) != nullptr ? x.operand() : x;
  const auto* const join = made_by<ops::Concatenate>(joined);
  const std::size_t last = x.rank() - 1;
  if (join == nullptr || op.order.back() != last || join->axis != last ||
      axes_of(joined.shape(), 0, last) != axes_of(x.shape(), 0, last))
    return {};
  Values parts = x.builder().values(joined.producer()->inputs);
  if (parts.size() != 2 || parts[0].shape() != parts[1].shape() || !parts[0].shape()[last].is_fixed() ||
      join->extent != 2 * parts[0].shape()[last].factor)
    return {};
  for (Value& part : parts) {
    part = ops::permute(ops::reshape(part, neurtran::join(axes_of(x.shape(), 0, last), {product(part.shape(), last)})),
                        op.order);
  }
  return ops::concatenate(parts, last);
}

}  // namespace

Graph save_passes(const Graph& graph) {
  std::vector<std::pair<Shape, std::size_t>> by_sample;  // The operand's shape, and the end of the summed axes.
  for (const Node& node : graph.nodes) {
    const auto* const sum = operator_of<ops::Sum>(node);
    if (sum == nullptr || sum->first != 1) continue;
    const std::pair entry{graph.types[node.inputs[0]].shape, sum->last};
    if (std::ranges::count(by_sample, entry) == 0) by_sample.push_back(entry);
  }
  const std::vector<std::size_t> uses = graph.use_counts();
  return rewritten(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (const auto* const op = operator_of<ops::Permute>(node); op != nullptr && uses[node.inputs[0]] == 1)
      return without_zeros({scaled_after(*op, inputs[0]),
                            !product(inputs[0].shape()).is_fixed() ? joined_after(*op, inputs[0]) : Value()});
    const auto* const sum = operator_of<ops::Sum>(node);
    if (sum == nullptr || sum->first != 0 ||
        std::ranges::count(by_sample, std::pair{inputs[0].shape(), sum->last}) == 0)
      return {};
    return {ops::sum(ops::sum(inputs[0], 1, sum->last), 0, 1)};
  });
}

}  // namespace neurtran
