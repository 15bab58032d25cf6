#include "split/locality.hpp"

#include <algorithm>
#include <memory>

#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/matmul.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"
#include "ops/sort.hpp"
#include "ops/training.hpp"
#include "split/fixed_sums.hpp"

namespace neurtran {
namespace {

/// The part of `range` on an axis of so many entries, or else the nearest entry.
Range at_least_one(Range range, std::int64_t extent) {
  const std::int64_t first = std::clamp<std::int64_t>(range.begin, 0, extent - 1);
  return {first, std::clamp(range.end, first + 1, extent)};
}

Range shifted_by(Range range, std::int64_t distance) { return {range.begin + distance, range.end + distance}; }

/// The same windows on a part of the input. They are padded only where the whole is.
PlacedAxis part_of(PlacedAxis axis, Range cells, Range windows) {
  if (cells.size() == axis.input && windows.size() == axis.output) return axis;
  const Range footprint = footprint_of(axis, windows);
  axis.after = std::min(axis.input + axis.after, footprint.end) - cells.end;
  axis.before = cells.begin - footprint.begin;
  axis.input = cells.size();
  axis.output = windows.size();
  return axis;
}

}  // namespace

Range footprint_of(const PlacedAxis& axis, Range windows) {
  return {axis.start(windows.begin), axis.start(windows.end - 1) + axis.span()};
}

Value literal_of(Builder& builder, std::span<const std::int64_t> numbers) {
  return ops::literal(builder,
                      std::make_shared<Array>(Array::from({numbers.data(), {std::ssize(numbers)}}, DataType::int64)));
}

Locality::Locality(const Graph& graph, const Node& node, std::span<const Node* const> producers)
    : graph_(graph),
      node_(node),
      shape_(graph.types[node.outputs[0]].shape),
      operand_axes_(node.inputs.size(), ShortList<std::optional<std::size_t>>(shape_.size())) {
  const auto is_hollow = [&](ValueId value) { return product(graph.types[value].shape).is_empty(); };
  if (is_hollow(node.outputs[0]) || std::ranges::any_of(node.inputs, is_hollow)) return;
  if (operator_of<ops::Elementwise>(node) != nullptr || operator_of<ops::Cast>(node) != nullptr) link_all();
  if (const auto* const op = operator_of<ops::Softmax>(node)) link_all(op->axis);
  if (const auto* const op = operator_of<ops::ArgSort>(node)) link_all(op->axis);
  if (const auto* const op = operator_of<ops::Gather>(node))
    link_indexing(op->axis, op->is_batched, false, producers[node.inputs[1]]);
  if (const auto* const op = operator_of<ops::ScatterAdd>(node))
    link_indexing(op->axis, op->is_batched, true, producers[node.inputs[1]]);
  if (operator_of<ops::Noise>(node) != nullptr) is_local_[shape_.size() - 1] = true;
  link_shaping();
  link_products();
}

void Locality::link(std::size_t operand, std::size_t axis, std::size_t of_operand) {
  is_local_[axis] = true;
  operand_axes_[operand][axis] = of_operand;
}

void Locality::link_all(std::optional<std::size_t> but) {
  for (std::size_t operand = 0; operand < node_.inputs.size(); ++operand) {
    for (std::size_t axis = 0; axis < std::min(shape_.size(), shape_of_operand(operand).size()); ++axis) {
      if (axis != but) link(operand, axis, axis);
    }
  }
}

void Locality::link_windows(const Placement& placement, std::size_t first_axis, bool is_transposed,
                            std::size_t operands) {
  placement_ = &placement;
  first_axis_ = first_axis;
  is_transposed_ = is_transposed;
  for (std::size_t i = 0; i < placement.size(); ++i) {
    is_local_[first_axis + i] = is_shifted_[first_axis + i] = placement[i].is_plain();
    for (std::size_t operand = 0; operand < operands; ++operand)
      operand_axes_[operand][first_axis + i] = first_axis + i;
  }
}

void Locality::link_indexing(std::size_t axis, bool is_batched, bool is_scatter, const Node* indices) {
  if (is_batched) return link_all(axis);
  const std::size_t rank = shape_of_operand(1).size();
  const std::size_t own = is_scatter ? 1 : rank;
  for (std::size_t i = 0; i < shape_.size(); ++i) {
    if (i < axis || i >= axis + own) link(0, i, i < axis ? i : i - own + (is_scatter ? rank : 1));
  }
  const auto* const known = indices == nullptr ? nullptr : operator_of<ops::Literal>(*indices);
  const Extent extent = (is_scatter ? shape_ : shape_of_operand(0))[axis];
  if (known == nullptr || rank != 1 || !extent.is_fixed()) {
    for (std::size_t i = 0; i < rank && !is_scatter; ++i) link(1, axis + i, i);
    return;
  }
  const std::span numbers(static_cast<const std::int64_t*>(known->array->data()),
                          static_cast<std::size_t>(known->array->extents()[0]));
  if (std::ranges::min(numbers) < -extent.factor || std::ranges::max(numbers) >= extent.factor) return;
  for (const std::int64_t number : numbers) positions_.push_back(number < 0 ? number + extent.factor : number);
  link(0, first_axis_ = axis, axis);
  is_shifted_[axis] = true;
  is_transposed_ = is_scatter;
}

void Locality::link_shaping() {
  const auto* const permutation = operator_of<ops::Permute>(node_);
  const auto* const broadcast = operator_of<ops::Broadcast>(node_);
  const auto* const sum = operator_of<ops::Sum>(node_);
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if (permutation != nullptr) link(0, axis, permutation->order[axis]);
    if (broadcast != nullptr) {
      is_local_[axis] = true;
      if (axis < broadcast->first) link(0, axis, axis);
      if (axis >= broadcast->first + broadcast->added.size()) link(0, axis, axis - broadcast->added.size());
    }
    // The order of a sum over the samples depends on how many results it has.
    if (sum != nullptr && product(shape_of_operand(0), sum->first, sum->last).is_fixed())
      link(0, axis, axis < sum->first ? axis : axis + sum->last - sum->first);
  }
  const auto* const slice = operator_of<ops::Slice>(node_);
  const auto* const join = operator_of<ops::Concatenate>(node_);
  if (slice == nullptr && join == nullptr) return;
  first_axis_ = slice != nullptr ? slice->axis : join->axis;
  link_all();
  is_shifted_[first_axis_] = true;
}

void Locality::link_products() {
  if (const auto* const op = operator_of<ops::Convolution>(node_);
      op != nullptr && op->result != ops::Convolution::Result::weights) {
    link(0, 0, 0);
    link_windows(op->placement, 1, op->result == ops::Convolution::Result::input, 1);
  }
  if (const auto* const op = operator_of<ops::Pool>(node_);
      op != nullptr && !op->gives_positions && (op->pass != PoolPass::forward || node_.inputs.size() == 1)) {
    link_all();
    link_windows(op->rule.placement, op->first_axis, op->pass == PoolPass::backward, node_.inputs.size());
  }
  if (operator_of<ops::Matmul>(node_) == nullptr) return;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if (axis != shape_.size() - 1) link(0, axis, axis);
    if (axis != shape_.size() - 2) link(1, axis, axis);
  }
}

std::optional<std::size_t> Locality::result_axis(std::size_t operand, std::size_t axis) const {
  for (std::size_t own = 0; own < shape_.size(); ++own) {
    if (is_local_[own] && operand_axes_[operand][own] == axis) return own;
  }
  return std::nullopt;
}

const PlacedAxis* Locality::window_on(std::size_t axis) const {
  return placement_ != nullptr && is_shifted_[axis] ? &(*placement_)[axis - first_axis_] : nullptr;
}

Region Locality::computable(const Region& wanted) const {
  if (operator_of<ops::Reshape>(node_) != nullptr) {
    const Region both = wanted.reshaped(shape_, shape_of_operand(0)).reshaped(shape_of_operand(0), shape_);
    return both == wanted ? both : computable(both);
  }
  Region result;
  for (const Band& band : wanted.bands()) {
    if (is_local_[band.axis] && (!is_shifted_[band.axis] || shape_[band.axis] == band.period)) result.restrict_to(band);
  }
  return result;
}

Range Locality::source_of(Range result, std::size_t operand, std::size_t axis) const {
  if (const PlacedAxis* const window = window_on(axis)) {
    if (!is_transposed_) return operand == 0 ? at_least_one(footprint_of(*window, result), window->input) : result;
    return at_least_one({ceil_divide(result.begin + window->before - window->span() + 1, window->stride),
                         floor_divide(result.end - 1 + window->before, window->stride) + 1},
                        window->output);
  }
  if (const auto* const op = operator_of<ops::Slice>(node_)) return shifted_by(result, op->range.begin.fixed());
  if (const auto* const op = operator_of<ops::Concatenate>(node_)) {
    const Range place = op->places[operand].fixed();
    return shifted_by(intersect(result, place), -place.begin);
  }
  if (!is_transposed_) {
    const auto [least, most] =
        std::ranges::minmax(std::span(positions_.begin() + result.begin, positions_.begin() + result.end));
    return {least, most + 1};
  }
  const auto arrives = [&](std::int64_t position) { return result.contains(position); };
  return {std::ranges::find_if(positions_, arrives) - positions_.begin(),
          positions_.rend() - std::ranges::find_if(positions_.rbegin(), positions_.rend(), arrives)};
}

std::optional<Region> Locality::reads(const Region& result, std::size_t operand, AxisSet narrowed) const {
  if (operator_of<ops::Reshape>(node_) != nullptr) return result.reshaped(shape_, shape_of_operand(0));
  if (operand == 1 && !positions_.empty()) return std::nullopt;
  Region source;
  for (const Band& band : result.bands()) {
    const std::optional<std::size_t> axis = operand_axes_[operand][band.axis];
    if (axis && !is_shifted_[band.axis]) source.restrict_to({*axis, band.period, band.range});
  }
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if (!is_shifted_[axis] || !operand_axes_[operand][axis]) continue;
    const Range wanted = result.range_on(axis, shape_[axis].factor);
    if (wanted.size() == shape_[axis].factor && (placement_ != nullptr || !narrowed[axis])) continue;
    const Range range = source_of(wanted, operand, axis);
    if (range.empty()) return std::nullopt;
    source.restrict_to({axis, shape_of_operand(operand)[axis].factor, range});
  }
  return source;
}

// The backward pass of a pooling works on the whole footprint of its windows, so that an average divides as before.
Values Locality::compute_windows(const Region& result, const Values& operands, const Region& source) const {
  const auto* const pool = operator_of<ops::Pool>(node_);
  Placement placement = *placement_;
  Region computed = result;
  for (std::size_t axis = first_axis_; PlacedAxis& placed : placement) {
    Range cells = (is_transposed_ ? result : source).range_on(axis, placed.input);
    const Range windows = (is_transposed_ ? source : result).range_on(axis, placed.output);
    if (pool != nullptr && is_transposed_ && placed.is_plain()) {
      const Range footprint = at_least_one(footprint_of(placed, windows), placed.input);
      cells = {std::min(cells.begin, footprint.begin), std::max(cells.end, footprint.end)};
      computed.restrict_to({axis, placed.input, cells});
    }
    placed = part_of(placed, cells, windows);
    ++axis;
  }
  if (const auto* const op = operator_of<ops::Convolution>(node_))
    return {make_node<ops::Convolution>(operands, op->result, placement, op->groups)};
  PlacedPooling pooling{pool->rule, first_axis_};
  pooling.rule.placement = placement;
  Values results = operands[0].builder().apply(std::make_shared<ops::Pool>(pooling, pool->pass, pool->fill), operands);
  results[0] = cut_out(results[0], shape_, computed, result);
  return results;
}

// What a scatter sends outside the wanted range goes to one more position.
Value Locality::compute_indexing(const Region& result, Value x, const Region& source) const {
  const std::size_t axis = first_axis_;
  const Range wanted = result.range_on(axis, shape_[axis].factor);
  const Range held = source.range_on(axis, shape_of_operand(0)[axis].factor);
  if (const auto* const op = operator_of<ops::Slice>(node_))
    return ops::slice(x, axis, shifted_by(wanted, op->range.begin.fixed() - held.begin));
  const Range entries = is_transposed_ ? held : wanted;
  std::vector positions(positions_.begin() + entries.begin, positions_.begin() + entries.end);
  for (std::int64_t& position : positions)
    position = !is_transposed_             ? position - held.begin
               : wanted.contains(position) ? position - wanted.begin
                                           : wanted.size();
  const Value indices = literal_of(x.builder(), positions);
  if (!is_transposed_) return ops::gather(x, axis, indices);
  const std::int64_t length = std::max(wanted.size(), std::ranges::max(positions) + 1);
  return ops::slice(make_node<ops::ScatterAdd>({x, indices}, axis, length), axis, {0, wanted.size()});
}

Value Locality::compute_concatenation(Builder& builder, const Region& result, const Values& operands) const {
  const auto* const op = operator_of<ops::Concatenate>(node_);
  const Range wanted = result.range_on(op->axis, shape_[op->axis].factor);
  std::vector<ops::Interval> places;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i]) places.emplace_back(shifted_by(intersect(wanted, op->places[i].fixed()), -wanted.begin));
  }
  const Values parts = without_zeros(operands);
  if (parts.size() == 1) return ops::padded(parts[0], op->axis, places[0], wanted.size());
  return builder.apply(std::make_shared<ops::Concatenate>(op->axis, places, wanted.size()), parts)[0];
}

Values Locality::compute(Builder& builder, const Region& result, const Values& operands,
                         std::span<const Region> regions) const {
  const Shape shape = result.shape_in(shape_);
  if (!operands.empty() && without_zeros(operands).empty())
    return {ops::broadcast(ops::constant(builder, graph_.types[node_.outputs[0]].type, 0), 0, shape)};
  if (operator_of<ops::Reshape>(node_) != nullptr) return {ops::reshape(operands[0], shape)};
  if (const auto* const op = operator_of<ops::Broadcast>(node_))
    return {ops::broadcast(operands[0], op->first, axes_of(shape, op->first, op->first + op->added.size()))};
  if (const auto* const op = operator_of<ops::Sum>(node_)) return {fixed_sum(operands[0], op->first, op->last)};
  if (const auto* const op = operator_of<ops::Noise>(node_)) {
    return {make_node<ops::Noise>(operands, op->type, shape.back().fixed(), op->chance, op->stream,
                                  result.runs_on(shape.size() - 1, op->count))};
  }
  if (placement_ != nullptr) return compute_windows(result, operands, regions[0]);
  if (is_shifted_.none()) return builder.apply(node_.op, operands);
  if (operator_of<ops::Concatenate>(node_) != nullptr) return {compute_concatenation(builder, result, operands)};
  return {compute_indexing(result, operands[0], regions[0])};
}

std::vector<Locality> localities_of(const Graph& graph) {
  std::vector<const Node*> producers(graph.types.size());
  std::vector<Locality> localities;
  localities.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    localities.emplace_back(graph, node, producers);
    for (const ValueId output : node.outputs) producers[output] = &node;
  }
  return localities;
}

}  // namespace neurtran
