#include "nn/layers/selection.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "nn/layers/repeats.hpp"

namespace neurtran {
namespace {

AxisSet varying_axes(Value x) {
  AxisSet axes;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) axes[axis] = x.shape()[axis] != 1;
  return axes;
}

std::size_t first_of(const AxisSet& axes) {
  std::size_t axis = 0;
  while (!axes[axis]) ++axis;
  return axis;
}

/// The axis along which compact indices are 0, 1, 2 and so on.
std::optional<std::size_t> counting_axis(Value indices) {
  const AxisSet axes = varying_axes(indices);
  if (axes.count() != 1) return std::nullopt;
  if (made_by<ops::Iota>(before_rearranging(indices)) != nullptr) return first_of(axes);
  const std::optional<std::vector<std::int64_t>> numbers = known_integers(indices);
  if (!numbers) return std::nullopt;
  for (std::int64_t next = 0; const std::int64_t number : *numbers) {
    if (number != next++) return std::nullopt;
  }
  return first_of(axes);
}

std::ptrdiff_t picked_axes(const std::vector<Coordinate>& coordinates) {
  return std::ranges::count_if(coordinates, [](const Coordinate& one) { return !one.counts_along; });
}

}  // namespace

/// The data with all the axes that are picked from joined into one.
struct Selection::Arrangement {
  ops::AxisOrder data_order;   ///< It brings those axes together.
  ops::AxisOrder entry_order;  ///< It gives the axes of the entries the order of those of the data.
  Shape entry_shape;           ///< In that order.
  Shape joined_shape;          ///< The same, with one axis for the places.
  Value data;
  AxisIndices places;
};

Coordinate Coordinate::counting(Builder& builder, const Shape& shape, std::size_t axis) {
  Shape own(shape.size(), 1);
  own[axis] = shape[axis];
  return {ops::reshape(ops::iota(builder, shape[axis]), own), axis};
}

Selection::Selection(const LayerContext& context, Value data, std::vector<Coordinate> coordinates, Shape shape)
    : data_(data), coordinates_(std::move(coordinates)), shape_(std::move(shape)) {
  for (std::size_t axis = 0; axis < coordinates_.size(); ++axis) find_counting(context, axis);
}

void Selection::find_counting(const LayerContext& context, std::size_t axis) {
  Coordinate& coordinate = coordinates_[axis];
  const Extent extent = data_.shape()[axis];
  const std::optional<std::int64_t> declared = context.declared_samples();
  std::optional<std::size_t> found = std::exchange(coordinate.counts_along, std::nullopt);
  if (!found) {
    coordinate.indices = compact_indices(coordinate.indices);
    found = counting_axis(coordinate.indices);
  }
  const bool lacks_samples = !has_rows(data_.shape()) && extent == declared.value_or(-1);
  // In a file for a batch of one, the numbers of the samples are a single zero.
  if (!found && declared == 1 && (extent == sample_count || (lacks_samples && has_rows(shape_))) &&
      known_integers(coordinate.indices) == std::vector<std::int64_t>{0}) {
    const auto place = std::ranges::find(shape_, has_rows(shape_) ? sample_count : 1);
    if (place != shape_.end()) found = static_cast<std::size_t>(place - shape_.begin());
  }
  if (found && std::ranges::count(coordinates_.begin(), coordinates_.begin() + static_cast<std::ptrdiff_t>(axis), found,
                                  &Coordinate::counts_along) == 0) {
    Extent& count = shape_[*found];
    if (extent == sample_count && count == declared.value_or(-1)) count = sample_count;
    if (count == sample_count && lacks_samples) {
      Shape shape = data_.shape();
      shape[axis] = sample_count;
      data_ = spread_over_batch(context, data_, shape);
    }
    if (count == data_.shape()[axis]) coordinate.counts_along = found;
  }
  if (!coordinate.counts_along) require_no_rows(extent);
}

/// Of several axes that are picked from, one with known and distinct indices along an axis of their own, as a slice
/// has. It can be dealt with apart from the others.
std::optional<std::size_t> Selection::independent_axis() const {
  if (picked_axes(coordinates_) < 2) return std::nullopt;
  for (std::size_t axis = 0; axis < coordinates_.size(); ++axis) {
    const AxisSet own = varying_axes(coordinates_[axis].indices);
    const auto meets = [&](const Coordinate& other) {
      return &other != &coordinates_[axis] &&
             (other.counts_along ? own[*other.counts_along] : (own & varying_axes(other.indices)).any());
    };
    if (coordinates_[axis].counts_along || own.count() > 1 || std::ranges::any_of(coordinates_, meets) ||
        !data_.shape()[axis].is_fixed() || !known_integers(coordinates_[axis].indices))
      continue;
    const std::optional<std::vector<std::int64_t>> places = known_integers(places_on(axis).indices);
    if (places && std::set(places->begin(), places->end()).size() == places->size()) return axis;
  }
  return std::nullopt;
}

AxisIndices Selection::places_on(std::size_t axis) const {
  return {axis, places_within(flattened(coordinates_[axis].indices), data_.shape()[axis].size())};
}

/// The same entries, within what an independent axis has picked of the data.
Selection Selection::narrowed(std::size_t axis) const {
  Selection inner = *this;
  inner.data_ = places_on(axis).taken_from(data_);
  if (const AxisSet own = varying_axes(coordinates_[axis].indices); own.any()) {
    inner.coordinates_[axis].counts_along = first_of(own);
  } else {
    const Shape shape = inner.data_.shape();
    inner.data_ = ops::reshape(inner.data_, join(axes_of(shape, 0, axis), axes_of(shape, axis + 1)));
    inner.coordinates_.erase(inner.coordinates_.begin() + static_cast<std::ptrdiff_t>(axis));
  }
  return inner;
}

Selection::Arrangement Selection::arranged() const {
  const std::size_t count = coordinates_.size();
  const std::size_t rank = shape_.size();
  const auto is_picked = [&](std::size_t axis) { return axis < count && !coordinates_[axis].counts_along; };
  std::size_t first = 0;
  while (first < count && !is_picked(first)) ++first;
  const bool picks_one = picked_axes(coordinates_) == 1;

  Arrangement result{};
  const auto keep = [&](std::size_t axis) {
    result.data_order.push_back(axis);
    result.entry_order.push_back(axis < count ? coordinates_[axis].counts_along.value_or(0) : rank + axis - count);
  };
  for (std::size_t axis = 0; axis < first; ++axis) keep(axis);
  Value positions;
  Extent length;
  for (std::size_t axis = first; axis < count; ++axis) {
    if (!is_picked(axis)) continue;
    const Size extent = data_.shape()[axis].size();
    const Value own = picks_one ? coordinates_[axis].indices : places_within(coordinates_[axis].indices, extent);
    positions = positions ? positions * scalar_of(data_.builder(), extent, DataType::int64) + own : own;
    length = length * extent;
    result.data_order.push_back(axis);
  }
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(coordinates_, axis, &Coordinate::counts_along) == 0) result.entry_order.push_back(axis);
  }
  const std::size_t last = result.entry_order.size();
  const Shape entries = shape_of_entries();
  for (std::size_t axis = first; axis < data_.rank(); ++axis) {
    if (!is_picked(axis)) keep(axis);
  }
  for (const std::size_t axis : result.entry_order) result.entry_shape.push_back(entries[axis]);

  const auto with_middle = [&](const Shape& shape, const Shape& middle) {
    return join(join(axes_of(shape, 0, first), middle), axes_of(shape, last));
  };
  const Shape own_axes = axes_of(result.entry_shape, first, last);
  result.joined_shape = with_middle(result.entry_shape, {product(own_axes)});
  result.data = ops::reshape(ops::permute(data_, result.data_order), with_middle(result.entry_shape, {length}));
  if (!positions) positions = integer_array(data_.builder(), {0}, Shape(rank, 1));
  positions = ops::permute(with_unit_axes(positions, rank, entries.size() - rank), result.entry_order);
  const Shape outer = positions.shape();
  positions = ops::broadcast_to(positions, with_middle(outer, own_axes));
  if (product(with_middle(outer, {})) == 1) {
    positions = flattened(positions);
    if (length.is_fixed() && known_integers(positions)) positions = places_within(positions, length.factor);
  } else {
    positions = ops::reshape(positions, with_middle(outer, {product(own_axes)}));
    positions = ops::broadcast_to(folded(positions), result.joined_shape);
  }
  result.places = {first, positions};
  return result;
}

Value Selection::gathered() const {
  if (const std::optional<std::size_t> axis = independent_axis()) return narrowed(*axis).gathered();
  const Arrangement arrangement = arranged();
  return ops::permute(ops::reshape(arrangement.places.taken_from(arrangement.data), arrangement.entry_shape),
                      ops::inverse(arrangement.entry_order));
}

Value Selection::scattered(Value entries, ScatterReduction reduction) const {
  if (const std::optional<std::size_t> axis = independent_axis()) {
    const AxisIndices places = places_on(*axis);
    const Value part = narrowed(*axis).scattered(entries, reduction);
    return places.put_into(data_, ops::reshape(part, places.taken_from(data_).shape()), ScatterReduction::none);
  }
  const Arrangement arrangement = arranged();
  const Value y = arrangement.places.put_into(
      arrangement.data, ops::reshape(ops::permute(entries, arrangement.entry_order), arrangement.joined_shape),
      reduction);
  return ops::permute(ops::reshape(y, ops::permute(data_, arrangement.data_order).shape()),
                      ops::inverse(arrangement.data_order));
}

Selection elements_along(const LayerContext& context, Value data, std::size_t axis, Value indices) {
  std::vector<Coordinate> coordinates;
  for (std::size_t i = 0; i < data.rank(); ++i)
    coordinates.push_back(i == axis ? Coordinate{indices} : Coordinate::counting(data.builder(), indices.shape(), i));
  return {context, data, std::move(coordinates), indices.shape()};
}

}  // namespace neurtran
