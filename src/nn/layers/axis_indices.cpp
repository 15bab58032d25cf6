#include "nn/layers/axis_indices.hpp"

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "nn/build/evaluator.hpp"
#include "nn/layers/array_functions.hpp"
#include "nn/layers/repeats.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/sort.hpp"

namespace neurtran {
namespace {

using ops::apply;

Shape with_extent(Shape shape, std::size_t axis, Extent extent) {
  shape[axis] = extent;
  return shape;
}

/// `data`, with `entries` assigned to known `places`. Where those form a few stretches, this is one concatenation.
Value assigned(Value data, std::size_t axis, const std::vector<std::int64_t>& places, Value entries) {
  const std::int64_t extent = data.shape()[axis].fixed();
  std::vector<std::int64_t> sources(static_cast<std::size_t>(extent));  // The entries count on after the data.
  std::iota(sources.begin(), sources.end(), 0);
  for (std::int64_t entry = extent; const std::int64_t place : places)
    sources[static_cast<std::size_t>(place_within(place, extent))] = entry++;
  std::vector<Range> stretches;
  for (const std::int64_t source : sources) {
    if (stretches.empty() || stretches.back().end != source || source == extent) stretches.push_back({source, source});
    ++stretches.back().end;
  }
  if (stretches.size() > ops::Concatenate::max_parts)
    return ops::gather(ops::concatenate({data, entries}, axis), axis, integer_array(data.builder(), sources, {extent}));
  Values parts;
  for (const Range stretch : stretches) {
    const std::int64_t skipped = stretch.begin < extent ? 0 : extent;
    Value part = without_repeats(skipped == 0 ? data : entries);
    if (part.shape()[axis] != 1) part = ops::slice(part, axis, {stretch.begin - skipped, stretch.end - skipped});
    parts.push_back(ops::broadcast_to(part, with_extent(data.shape(), axis, stretch.size())));
  }
  return ops::concatenate(parts, axis);
}

/// `indices`, repeated along all the other axes of `x`.
Value for_lines_of(Value x, std::size_t axis, Value indices) {
  return ops::broadcast_to(indices, with_extent(x.shape(), axis, indices.shape()[axis]));
}

/// A scatter by any indices. They have the rank of the entries, and the extent 1 on the other axes where they repeat.
struct LineScatter {
  [[nodiscard]] Value sums(Value entries) const {
    return ops::scatter_add_elements(entries, axis, for_lines_of(entries, axis, indices), extent);
  }

  [[nodiscard]] Value maxima(Value entries) const {
    return ops::scatter_max_elements(entries, axis, for_lines_of(entries, axis, indices), extent);
  }

  /// The scatter whose entries are the data, each at its own place, and then those of this one.
  [[nodiscard]] LineScatter after_the_data() const {
    return {axis, ops::concatenate({numbering(extent), indices}, axis), extent};
  }

  /// All that are equal share the derivative, the data too.
  [[nodiscard]] Value extremes(Value data, Value entries, bool is_least) const {
    const Value all = ops::concatenate({data, entries}, axis);
    const LineScatter both = after_the_data();
    if (!is_least) return both.maxima(all);
    return is_index(all.type()) ? -1 - both.maxima(-1 - all) : -both.maxima(-all);  // The least int64 has no negative.
  }

  /// The last of the entries for each place, and `data` where there is none.
  [[nodiscard]] Value last_entries(Value data, Value entries) const {
    const Value all = ops::concatenate({data, entries}, axis);
    return taken(all, after_the_data().maxima(numbering(all.shape()[axis])));
  }

  /// The entries are sorted by their places. Each is then multiplied by those before it that have its place, in steps
  /// that double. No step divides, so the derivatives are right at zeros.
  [[nodiscard]] Value products(Value data, Value entries) const {
    const std::int64_t count = indices.shape()[axis].fixed();
    const Value within = places_within(indices, extent.size());
    const Value order = ops::argsort(within, axis, false, count);
    const Value sorted = taken(within, order);
    const Value one = ops::constant(data.builder(), data.type(), 1);
    Value running = taken(entries, order);
    for (std::int64_t step = 1; step < count; step *= 2) {
      const auto earlier = [&](Value x) { return ops::slice(x, axis, {0, count - step}); };
      const auto later = [&](Value x) { return ops::slice(x, axis, {step, count}); };
      const Value factors = ops::select(apply(Function::equal, earlier(sorted), later(sorted)), earlier(running), one);
      running = ops::concatenate({ops::slice(running, axis, {0, step}), later(running) * factors}, axis);
    }
    return data * LineScatter{axis, sorted, extent}.last_entries(ops::broadcast_to(one, data.shape()), running);
  }

  [[nodiscard]] Value taken(Value x, Value places) const {
    return ops::gather_elements(x, axis, for_lines_of(x, axis, places));
  }

  /// Indices that count from 0 to `length`.
  [[nodiscard]] Value numbering(Extent length) const {
    return ops::broadcast_to(along(ops::iota(indices.builder(), length.size()), indices, axis),
                             with_extent(indices.shape(), axis, length));
  }

  std::size_t axis;
  Value indices;
  Extent extent;
};

}  // namespace

Value AxisIndices::taken_from(Value data) const {
  return indices.rank() == 1 ? ops::gather(data, axis, indices) : ops::gather_elements(data, axis, indices);
}

Value AxisIndices::put_into(Value data, Value entries, ScatterReduction reduction) const {
  if (product(entries.shape()).is_empty()) return data;
  if (const auto* op = made_by<ops::Permute>(data); op != nullptr && indices.rank() == 1) {
    // Exporters move the axis to the front, and back again afterwards.
    const Value unmoved = ops::permute(entries, ops::inverse(op->order));
    return ops::permute(AxisIndices{op->order[axis], indices}.put_into(data.operand(), unmoved, reduction), op->order);
  }
  const Extent extent = data.shape()[axis];
  const Value compact =
      indices.rank() == 1 ? with_unit_axes(along(indices, entries, axis), 0, axis) : without_repeats(indices);
  const LineScatter scatter{axis, ops::broadcast_to(compact, with_extent(compact.shape(), axis, entries.shape()[axis])),
                            extent};
  switch (reduction) {
    case ScatterReduction::add: return is_all_zeros(data) ? scatter.sums(entries) : data + scatter.sums(entries);
    case ScatterReduction::mul: return scatter.products(data, entries);
    case ScatterReduction::max:
    case ScatterReduction::min: return scatter.extremes(data, entries, reduction == ScatterReduction::min);
    case ScatterReduction::none: break;
  }
  const bool may_be_known = indices.rank() == 1 && extent.is_fixed() && extent.factor <= ops::max_known_elements;
  const std::optional<std::vector<std::int64_t>> known = may_be_known ? known_integers(indices) : std::nullopt;
  return known ? assigned(data, axis, *known, entries) : scatter.last_entries(data, entries);
}

std::int64_t place_within(std::int64_t index, std::int64_t extent) {
  if (!Range{-extent, extent}.contains(index))
    invalid("the index ", index, " lies outside an axis of the extent ", extent, ", which counts from 0");
  return index < 0 ? index + extent : index;
}

Value places_within(Value indices, Size extent) {
  std::optional<std::vector<std::int64_t>> known = extent.is_number() ? known_integers(indices) : std::nullopt;
  if (!known) return ops::gather(ops::iota(indices.builder(), extent), 0, indices);
  for (std::int64_t& index : *known) index = place_within(index, extent.fixed());
  return integer_array(indices.builder(), *known, indices.shape());
}

Value reversed_along(Value x, std::size_t axis) {
  const Size extent = x.shape()[axis].size();
  return ops::gather(x, axis, folded(-1 - ops::iota(x.builder(), extent)));
}

}  // namespace neurtran
