// A sweep forward finds where each value may be other than zero, and a sweep backward finds which of its elements are
// read. Each value is then computed only in the box where both hold.
#include "transform/prune_fourier.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "ops/elementwise.hpp"
#include "ops/fourier.hpp"
#include "ops/shaping.hpp"
#include "transform/index_box.hpp"

namespace neurtran {
namespace {

/// Position `i` of an operand's axis `from` reaches only position `i + shift` of the result's axis `to`.
struct AxisLink {
  std::size_t from;
  std::size_t to;
  std::int64_t shift = 0;
};

using AxisLinks = std::vector<AxisLink>;

/// The axes that a reshape neither joins nor splits.
AxisLinks links_of_reshape(const Shape& from, const Shape& to) {
  AxisLinks links;
  for (std::size_t a = 0; a < from.size(); ++a) {
    for (std::size_t b = 0; b < to.size() && from[a].is_fixed() && from[a] != 1; ++b) {
      if (from[a] == to[b] && is_as_long(product(from, 0, a), product(to, 0, b))) links.push_back({a, b});
    }
  }
  return links;
}

AxisLinks links_of(const Graph& graph, const Node& node, std::size_t which) {
  const Shape& shape = graph.types[node.inputs[which]].shape;
  if (const auto* op = operator_of<ops::Reshape>(node)) return links_of_reshape(shape, op->shape);
  AxisLinks links;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) links.push_back({axis, axis});
  if (const auto* op = operator_of<ops::Slice>(node)) links[op->axis].shift = -op->range.begin.fixed();
  if (const auto* op = operator_of<ops::Concatenate>(node)) links[op->axis].shift = op->places[which].begin.fixed();
  if (const auto* op = operator_of<ops::Permute>(node)) {
    for (AxisLink& link : links) link.from = op->order[link.to];
  }
  if (const auto* op = operator_of<ops::Broadcast>(node)) {
    for (AxisLink& link : links) link.to += link.from < op->first ? 0 : op->added.size();
  }
  if (const auto* op = operator_of<ops::Fourier>(node))
    links.erase(links.begin() + static_cast<std::ptrdiff_t>(op->form.axis));
  return links;
}

/// Whether `links_of` describes a node.
bool can_shrink(const Graph& graph, const Node& node) {
  const auto is_empty = [&](ValueId value) { return product(graph.types[value].shape).is_empty(); };
  if (node.inputs.empty() || std::ranges::any_of(node.inputs, is_empty) || is_empty(node.outputs[0])) return false;
  const Shape& shape = graph.types[node.inputs[0]].shape;
  if (const auto* op = operator_of<ops::Fourier>(node)) return op->form.is_fixed() && shape[op->form.axis].is_fixed();
  if (const auto* op = operator_of<ops::Slice>(node)) return op->range.is_fixed() && shape[op->axis].is_fixed();
  if (const auto* op = operator_of<ops::Concatenate>(node))
    return op->extent.is_number() && std::ranges::all_of(op->places, &ops::Interval::is_fixed);
  return operator_of<ops::Elementwise>(node) != nullptr || operator_of<ops::Cast>(node) != nullptr ||
         operator_of<ops::Permute>(node) != nullptr || operator_of<ops::Broadcast>(node) != nullptr ||
         operator_of<ops::Reshape>(node) != nullptr;
}

/// The places on the whole axis of those entries of one side of a transform.
std::vector<ops::Interval> places_of_entries(const ops::FourierSide& side, const IndexSet& entries) {
  std::vector<ops::Interval> places;
  for (std::int64_t done = 0; const ops::Interval& place : side.places) {
    const Range range = place.fixed();
    for (const Range part : shifted_within(entries, range.begin - done, {range})) places.emplace_back(part);
    done += range.size();
  }
  return places;
}

class FourierPruner {
 public:
  explicit FourierPruner(const Graph& graph)
      : graph_(graph), shrinks_(graph.types.size()), numbers_(graph.types.size()), read_(graph.types.size()) {
    for (const TensorType& type : graph.types) held_.emplace_back(all_indices(type.shape));
    find_nodes();
    for (const ValueId output : graph.outputs) read_[output] = whole(output);
    for (const Node& node : std::views::reverse(graph.nodes)) find_reads(node);
  }

  Graph pruned() {
    const Values inputs = builder_.inputs_like(graph_);
    Values outputs = builder_.include(graph_, inputs,
                                      [this](const Node& node, const Values& parts) { return rebuilt(node, parts); });
    for (std::size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = fetch(graph_.outputs[i], outputs[i], whole(graph_.outputs[i]));
    return builder_.finish(inputs, outputs);
  }

 private:
  [[nodiscard]] IndexSets whole(ValueId value) const { return all_indices(graph_.types[value].shape); }

  /// Marks the nodes that reach a transform, or that one reaches, through nodes that can shrink. It looks for zeros
  /// only in the former.
  void find_nodes() {
    std::vector<bool> precedes(shrinks_.size());
    std::vector<bool> follows(shrinks_.size());
    const auto is_in = [](const std::vector<ValueId>& values, const std::vector<bool>& marks) {
      return std::ranges::any_of(values, [&](ValueId value) -> bool { return marks[value]; });
    };
    for (const Node& node : std::views::reverse(graph_.nodes)) {
      if (!can_shrink(graph_, node) || (operator_of<ops::Fourier>(node) == nullptr && !precedes[node.outputs[0]]))
        continue;
      for (const ValueId input : node.inputs) precedes[input] = true;
    }
    for (const Node& node : graph_.nodes) {
      const ValueId result = node.outputs[0];
      if (const auto* op = operator_of<ops::Constant>(node)) {
        numbers_[result] = op->value;
        if (op->value == 0 && !std::signbit(op->value) && precedes[result]) held_[result].reset();
      }
      if (!can_shrink(graph_, node)) continue;
      const bool is_transform = operator_of<ops::Fourier>(node) != nullptr;
      if (node.inputs.size() == 1 && !is_transform && operator_of<ops::Elementwise>(node) == nullptr &&
          operator_of<ops::Concatenate>(node) == nullptr && is_real(graph_.types[result].type))
        numbers_[result] = numbers_[node.inputs[0]];
      for (const ValueId output : node.outputs) {
        follows[output] = is_transform || is_in(node.inputs, follows);
        shrinks_[output] = follows[output] || precedes[output];
        if (is_transform || precedes[output]) held_[output] = nonzeros_of(node);
      }
    }
  }

  /// Whether a value is one number, by which zero can be multiplied or divided, in any precision.
  [[nodiscard]] bool is_scale(ValueId value) const {
    const double size = std::abs(numbers_[value].value_or(0));
    return size > 0x1p-126 && size < 0x1p127;
  }

  [[nodiscard]] IndexBox reached_by(const Node& node, std::size_t which) const {
    const IndexBox& given = held_[node.inputs[which]];
    if (!given) return std::nullopt;
    IndexSets sets = whole(node.outputs[0]);
    for (const AxisLink& link : links_of(graph_, node, which))
      sets[link.to] = shifted_within((*given)[link.from], link.shift, sets[link.to]);
    return box_of(std::move(sets));
  }

  [[nodiscard]] IndexBox nonzeros_of(const Node& node) const {
    if (const auto* op = operator_of<ops::Elementwise>(node)) {
      const Function function = op->function;
      if (function == Function::multiply && is_scale(node.inputs[0])) return held_[node.inputs[1]];
      if ((function == Function::multiply || function == Function::divide) && is_scale(node.inputs[1]))
        return held_[node.inputs[0]];
      if (function != Function::add && function != Function::subtract && function != Function::negate)
        return whole(node.outputs[0]);
    }
    IndexBox box;
    for (std::size_t which = 0; which < node.inputs.size(); ++which) box = union_of(box, reached_by(node, which));
    return box;
  }

  /// What a node that shrinks takes of an operand, to compute what its result holds.
  [[nodiscard]] IndexBox taken_of(const Node& node, std::size_t which) const {
    const IndexBox& result = held_[node.outputs[0]];
    if (!result) return std::nullopt;
    IndexSets sets = whole(node.inputs[which]);
    for (const AxisLink& link : links_of(graph_, node, which))
      sets[link.from] = shifted_within((*result)[link.to], -link.shift, sets[link.from]);
    return box_of(std::move(sets));
  }

  [[nodiscard]] bool is_read(const Node& node) const {
    return std::ranges::any_of(node.outputs, [&](ValueId output) { return read_[output].has_value(); });
  }

  void find_reads(const Node& node) {
    if (!is_read(node)) return;
    const ValueId result = node.outputs[0];
    if (!shrinks_[result]) {
      for (const ValueId input : node.inputs) read_[input] = whole(input);
      return;
    }
    IndexBox box = intersection_of(held_[result], union_of(read_[result], read_[node.outputs.back()]));
    if (box && operator_of<ops::Reshape>(node) != nullptr) {
      IndexSets sets = whole(result);
      for (const AxisLink& link : links_of(graph_, node, 0)) sets[link.to] = (*box)[link.to];
      box = sets;
    }
    for (const ValueId output : node.outputs) held_[output] = box;
    for (std::size_t which = 0; which < node.inputs.size(); ++which)
      read_[node.inputs[which]] = union_of(read_[node.inputs[which]], taken_of(node, which));
  }

  Value fetch(ValueId value, Value packed, const IndexSets& wanted) {
    return repacked(builder_, packed, graph_.types[value], held_[value], wanted);
  }

  Values rebuilt(const Node& node, Values inputs) {
    const IndexBox& box = held_[node.outputs[0]];
    if (!box || !is_read(node)) return Values(node.outputs.size());
    const bool shrinks = shrinks_[node.outputs[0]];
    if (const auto* op = operator_of<ops::Fourier>(node); shrinks && op != nullptr)
      return rebuilt_transform(op->form, node, inputs, *box);
    if (const auto* op = operator_of<ops::Concatenate>(node); shrinks && op != nullptr)
      return {rebuilt_concatenation(*op, node, inputs, *box)};
    for (std::size_t which = 0; which < inputs.size(); ++which) {
      const IndexBox taken = shrinks ? taken_of(node, which) : std::nullopt;
      inputs[which] = fetch(node.inputs[which], inputs[which], taken.value_or(whole(node.inputs[which])));
    }
    if (!shrinks) return builder_.apply(node.op, inputs);
    const Shape shape = packed_shape(graph_.types[node.outputs[0]].shape, *box);
    if (operator_of<ops::Slice>(node) != nullptr) return inputs;
    if (operator_of<ops::Reshape>(node) != nullptr) return {ops::reshape(inputs[0], shape)};
    if (const auto* op = operator_of<ops::Broadcast>(node))
      return {ops::broadcast(inputs[0], op->first, axes_of(shape, op->first, op->first + op->added.size()))};
    return builder_.apply(node.op, inputs);
  }

  Value rebuilt_concatenation(const ops::Concatenate& op, const Node& node, const Values& inputs,
                              const IndexSets& box) {
    const IndexSet& along = box[op.axis];
    Values parts;
    std::vector<ops::Interval> places;
    for (std::size_t which = 0; which < inputs.size(); ++which) {
      const IndexBox taken = taken_of(node, which);
      if (!taken || !intersection_of(taken, held_[node.inputs[which]])) continue;
      parts.push_back(fetch(node.inputs[which], inputs[which], *taken));
      const Range place = op.places[which].fixed();
      places.emplace_back(rank_in(along, place.begin), rank_in(along, place.end));
    }
    if (parts.empty()) return repacked(builder_, {}, graph_.types[node.outputs[0]], std::nullopt, box);
    if (parts.size() == 1) return ops::padded(parts[0], op.axis, places[0], count_of(along));
    return make_node<ops::Concatenate>(parts, op.axis, places, count_of(along));
  }

  Values rebuilt_transform(ops::FourierForm form, const Node& node, Values inputs, const IndexSets& box) {
    std::vector<IndexBox> nonzeros;
    for (std::size_t which = 0; which < inputs.size(); ++which)
      nonzeros.push_back(intersection_of(taken_of(node, which), held_[node.inputs[which]]));
    const IndexBox both = union_of(nonzeros.front(), nonzeros.back());
    if (!both) {
      Values zeros(node.outputs.size(), repacked(builder_, {}, graph_.types[node.outputs[0]], std::nullopt, box));
      return zeros;
    }
    IndexSets taken = box;
    taken[form.axis] = (*both)[form.axis];
    for (std::size_t which = 0; which < inputs.size(); ++which)
      inputs[which] = nonzeros[which] ? fetch(node.inputs[which], inputs[which], taken) : Value();
    form.from.places = places_of_entries(form.from, taken[form.axis]);
    form.to.places = places_of_entries(form.to, box[form.axis]);
    form.to.is_complex = form.to.is_complex && read_[node.outputs.back()].has_value();
    const Complex y = ops::fourier(ops::complex_of(inputs), form);
    return part_of({y.real, y.imag}, 0, node.outputs.size());
  }

  const Graph& graph_;
  std::vector<bool> shrinks_;                   ///< For each value, whether its node computes only a box.
  std::vector<std::optional<double>> numbers_;  ///< For each value that is one constant throughout.
  std::vector<IndexBox> held_;                  ///< All that is read outside this box is zero.
  std::vector<IndexBox> read_;
  Builder builder_;
};

}  // namespace

Graph prune_fourier(const Graph& graph) {
  const auto is_transform = [](const Node& node) { return operator_of<ops::Fourier>(node) != nullptr; };
  return std::ranges::any_of(graph.nodes, is_transform) ? FourierPruner(graph).pruned() : graph;
}

}  // namespace neurtran
