#include "transform/element_views.hpp"

#include <numeric>
#include <optional>

#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

Shape dense_steps(const Shape& shape) {
  Shape steps;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) steps.push_back(product(shape, axis + 1));
  return steps;
}

/// The steps of `shape`, if it only splits the axes of `before`, or adds or drops those of extent 1.
std::optional<Shape> split_steps(const Shape& shape, const Shape& before, const Shape& steps) {
  Shape found = dense_steps(shape);
  std::size_t axis = shape.size();
  for (std::size_t old = before.size(); old-- > 0;) {
    for (Extent within; !is_as_long(within, before[old]); within = shape[axis] * within) {
      if (axis == 0 || within.factor > before[old].factor || (!within.is_fixed() && before[old].is_fixed()))
        return std::nullopt;
      found[--axis] = steps[old].is_empty() ? steps[old] : within * steps[old];
    }
  }
  return found;
}

/// Axes that step as one become one level.
ElementView joined_levels(const Shape& shape, const Shape& steps, std::vector<Extent> offsets) {
  ElementView view{{}, std::move(offsets)};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    ElementView::Level* const inner = view.levels.empty() ? nullptr : &view.levels.back();
    const bool follows =
        inner != nullptr &&
        (inner->step.is_empty() ? steps[axis].is_empty() : is_as_long(inner->count * inner->step, steps[axis]));
    if (follows) {
      inner->count = shape[axis] * inner->count;
    } else {
      view.levels.push_back({shape[axis], steps[axis]});
    }
  }
  if (view.levels.empty()) view.levels.push_back({1, 1});
  return view;
}

}  // namespace

ElementViews::ElementViews(const Graph& graph)
    : graph_(graph), producers_(graph.types.size()), reshaped_(graph.types.size()) {
  std::iota(reshaped_.begin(), reshaped_.end(), 0);
  origins_ = reshaped_;
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) producers_[output] = &node;
    if (operator_of<ops::Reshape>(node) != nullptr) reshaped_[node.outputs[0]] = reshaped_[node.inputs[0]];
    if (moves(node)) origins_[node.outputs[0]] = origins_[node.inputs[0]];
  }
}

bool ElementViews::moves(const Node& node) {
  return operator_of<ops::Reshape>(node) != nullptr || operator_of<ops::Slice>(node) != nullptr ||
         operator_of<ops::Broadcast>(node) != nullptr || operator_of<ops::Permute>(node) != nullptr;
}

ElementView ElementViews::view_of_part(const Shape& whole, const Shape& shape, std::size_t axis, std::int64_t part) {
  return joined_levels(shape, dense_steps(whole), {Extent(part * shape[axis].fixed()) * product(whole, axis + 1)});
}

ElementViews::Strided ElementViews::strided(ValueId value, int depth) const {
  constexpr int most_nodes = 8;
  const Shape& shape = graph_.types[value].shape;
  const Node* const node = depth < most_nodes ? producers_[value] : nullptr;
  if (node == nullptr) return {reshaped_[value], dense_steps(shape), {}};
  if (const auto* const slice = operator_of<ops::Slice>(*node)) {
    Strided whole = strided(node->inputs[0], depth + 1);
    whole.offsets.push_back(Extent(slice->range.fixed().begin) * whole.steps[slice->axis]);
    return whole;
  }
  if (const auto* const broadcast = operator_of<ops::Broadcast>(*node)) {
    Strided source = strided(node->inputs[0], depth + 1);
    source.steps.insert(source.steps.begin() + static_cast<std::ptrdiff_t>(broadcast->first), broadcast->added.size(),
                        Extent(0));
    return source;
  }
  if (operator_of<ops::Reshape>(*node) != nullptr && origins_[value] != reshaped_[value]) {
    const Strided source = strided(node->inputs[0], depth + 1);
    if (const std::optional<Shape> steps = split_steps(shape, graph_.types[node->inputs[0]].shape, source.steps))
      return {source.array, *steps, source.offsets};
  }
  // A permutation that moves the last axis has a faster kernel of its own.
  if (const auto* const permute = operator_of<ops::Permute>(*node);
      permute != nullptr && permute->order.back() == shape.size() - 1) {
    Strided source = strided(node->inputs[0], depth + 1);
    const Shape steps = source.steps;
    for (std::size_t axis = 0; axis < steps.size(); ++axis) source.steps[axis] = steps[permute->order[axis]];
    return source;
  }
  return {reshaped_[value], dense_steps(shape), {}};
}

ElementViews::Read ElementViews::read(ValueId value, const Shape& shape, const AxisSet& lacking) const {
  // A reshape keeps the order of the elements, so the levels of what it reshapes serve as well.
  const Shape& counts = lacking.none() ? graph_.types[reshaped_[value]].shape : shape;
  Strided source = strided(lacking.none() ? reshaped_[value] : value);
  for (std::size_t axis = 0; axis < counts.size(); ++axis) {
    if (lacking[axis]) source.steps.insert(source.steps.begin() + static_cast<std::ptrdiff_t>(axis), Extent(0));
  }
  const ElementView view = joined_levels(counts, source.steps, source.offsets);
  const bool is_whole = view.levels.size() == 1 && view.levels[0].step == 1 &&
                        is_as_long(product(graph_.types[source.array].shape), product(shape));
  return {source.array, is_whole ? ElementView{} : view};
}

}  // namespace neurtran
