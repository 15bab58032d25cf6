#include "transform/index_box.hpp"

#include <algorithm>
#include <utility>

#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

IndexSet united(IndexSet a, const IndexSet& b) {
  constexpr std::size_t most_ranges = 16;  // More would cost more nodes than they save work.
  a.insert(a.end(), b.begin(), b.end());
  std::ranges::sort(a, {}, &Range::begin);
  IndexSet both;
  for (const Range range : a) {
    if (both.empty() || both.back().end < range.begin) both.push_back(range);
    both.back().end = std::max(both.back().end, range.end);
  }
  return both.size() <= most_ranges ? both : IndexSet{{both.front().begin, both.back().end}};
}

/// One of the two sets lies within the other. Broadcasts stay last, so that no repeated array is stored.
Value repacked_along(Value x, std::size_t axis, const IndexSet& held, const IndexSet& wanted) {
  if (held == wanted) return x;
  const bool shrinks = count_of(wanted) < count_of(held);
  if (const auto [source, added] = ops::repetition_of(x); added.any() && (shrinks || !added[axis])) {
    Shape shape = x.shape();
    shape[axis] = count_of(wanted);
    const std::size_t own_axis = axis - (added << (max_rank - axis)).count();
    return ops::repeated({added[axis] ? source : repacked_along(source, own_axis, held, wanted), added}, shape);
  }
  // These say where the smaller set lies in the packed larger one.
  IndexSet places;
  for (const Range range : shrinks ? wanted : held) {
    const std::int64_t first = rank_in(shrinks ? held : wanted, range.begin);
    if (places.empty() || places.back().end < first) places.push_back({first, first});
    places.back().end += range.size();
  }
  Values pieces;
  for (const Range place : places) {
    const std::int64_t first = rank_in(places, place.begin);
    pieces.push_back(
        shrinks ? ops::slice(x, axis, place)
                : ops::padded(ops::slice(x, axis, Range{first, first + place.size()}), axis, place, count_of(wanted)));
  }
  return shrinks ? ops::concatenate(pieces, axis) : ops::add_up(pieces);
}

}  // namespace

IndexSets all_indices(const Shape& shape) {
  IndexSets sets;
  for (const Extent extent : shape) sets.push_back({Range{0, extent.is_fixed() ? extent.factor : 1}});
  return sets;
}

std::int64_t count_of(const IndexSet& set) { return set.empty() ? 0 : rank_in(set, set.back().end); }

std::int64_t rank_in(const IndexSet& set, std::int64_t position) {
  std::int64_t count = 0;
  for (const Range range : set) count += std::clamp(position, range.begin, range.end) - range.begin;
  return count;
}

IndexSet shifted_within(const IndexSet& set, std::int64_t shift, const IndexSet& bounds) {
  IndexSet moved;
  for (const Range range : set) {
    for (const Range bound : bounds) {
      const Range both = intersect({range.begin + shift, range.end + shift}, bound);
      if (!both.empty()) moved.push_back(both);
    }
  }
  return moved;
}

IndexBox box_of(IndexSets sets) {
  if (std::ranges::any_of(sets, [](const IndexSet& set) { return set.empty(); })) return std::nullopt;
  return sets;
}

IndexBox intersection_of(const IndexBox& a, const IndexBox& b) {
  if (!a || !b) return std::nullopt;
  IndexSets both = *a;
  for (std::size_t axis = 0; axis < both.size(); ++axis) both[axis] = shifted_within(both[axis], 0, (*b)[axis]);
  return box_of(std::move(both));
}

IndexBox union_of(const IndexBox& a, const IndexBox& b) {
  if (!a || !b) return a ? a : b;
  IndexSets both = *a;
  for (std::size_t axis = 0; axis < both.size(); ++axis) both[axis] = united(both[axis], (*b)[axis]);
  return both;
}

Shape packed_shape(Shape whole, const IndexSets& sets) {
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    if (whole[axis].is_fixed()) whole[axis] = count_of(sets[axis]);
  }
  return whole;
}

Value repacked(Builder& builder, Value x, const TensorType& whole, const IndexBox& held, const IndexSets& wanted) {
  if (held == wanted) return x;
  const IndexBox common = intersection_of(held, wanted);
  if (!held || !common)
    return ops::broadcast(ops::constant(builder, whole.type, 0), 0, packed_shape(whole.shape, wanted));
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) x = repacked_along(x, axis, (*held)[axis], (*common)[axis]);
  for (std::size_t axis = wanted.size(); axis-- > 0;) x = repacked_along(x, axis, (*common)[axis], wanted[axis]);
  return x;
}

}  // namespace neurtran
