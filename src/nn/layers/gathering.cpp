// The layers that gather and scatter by arrays of indices.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "nn/layers/operands.hpp"
#include "nn/layers/repeats.hpp"
#include "nn/layers/selection.hpp"

namespace neurtran::layers {
namespace {

/// The selection in which the last axis of `indices` holds coordinates, which follow `batch_axes` shared axes.
Selection by_coordinates(const LayerContext& context, Value data, Value indices, const Shape& shape,
                         std::int64_t batch_axes) {
  const std::size_t last = indices.rank() - 1;
  const std::int64_t count = indices.shape().back().fixed();
  if (std::cmp_greater(batch_axes, last) || std::cmp_greater(batch_axes + count, data.rank()))
    invalid("indices of the shape ", indices.shape(), " cannot point into the shape ", data.shape(),
            batch_axes > 0 ? Text::of(" with batch_dims ", batch_axes) : Text());
  std::vector<Coordinate> coordinates;
  for (std::size_t axis = 0; std::cmp_less(axis, batch_axes); ++axis)
    coordinates.push_back(Coordinate::counting(data.builder(), shape, axis));
  for (std::int64_t i = 0; i < count; ++i)
    coordinates.push_back({ops::reshape(ops::slice(indices, last, {i, i + 1}), axes_of(indices.shape(), 0, last))});
  return {context, data, std::move(coordinates), shape};
}

Shape shape_of_selection(Value indices) {
  if (indices.rank() == 0) invalid("its indices need an axis for their coordinates, but are a scalar");
  return axes_of(indices.shape(), 0, indices.rank() - 1);
}

Value scattered_into(const LayerContext& context, const Selection& selection, Value updates,
                     ScatterReduction reduction) {
  const Shape shape = selection.shape_of_entries();
  if (!ops::shared_shape(with_samples_of(context, updates.shape(), shape), shape))
    invalid("its updates must have the shape ", shape, ", but have the shape ", updates.shape());
  return selection.scattered(spread_over_batch(context, updates, shape), reduction);
}

/// The number of each element along `axis`, in a shape that broadcasts to that of `x`.
Value places_along(Value x, std::size_t axis) { return along(ops::iota(x.builder(), x.shape()[axis].size()), x, axis); }

IntegerList for_each_axis(const std::optional<IntegerList>& given, std::string_view name, std::size_t count,
                          std::int64_t least) {
  const IntegerList numbers = given.value_or(IntegerList(count, least));
  if (numbers.size() != count) invalid(name, " needs ", count, " entries, but has ", numbers.size());
  for (const std::int64_t number : numbers) {
    if (number < least || number > max_window_reach)
      invalid(name, " must be from ", least, " to ", max_window_reach, ", but one is ", number);
  }
  return numbers;
}

}  // namespace

Value GatherElements::build(LayerContext& context) const {
  const Value data = context.inputs[0];
  const Value indices = index_operand(context, 1);
  if (indices.rank() != data.rank())
    invalid("its indices need the rank of ", data.shape(), ", but have the shape ", indices.shape());
  return elements_along(context, data, axis_of(data, axis), indices).gathered();
}

Value GatherND::build(LayerContext& context) const {
  const Value indices = index_operand(context, 1);
  return by_coordinates(context, context.inputs[0], indices, shape_of_selection(indices), batch_dims).gathered();
}

Value ScatterElements::build(LayerContext& context) const {
  const Value data = context.inputs[0];
  const Value updates = context.need(2);
  Value indices = index_operand(context, 1);
  if (indices.rank() != data.rank())
    invalid("its indices need the rank of ", data.shape(), ", but have the shape ", indices.shape());
  indices = spread_over_batch(context, indices, with_samples_of(context, indices.shape(), updates.shape()));
  return scattered_into(context, elements_along(context, data, axis_of(data, axis), indices), updates,
                        static_cast<ScatterReduction>(reduction));
}

Value ScatterND::build(LayerContext& context) const {
  Value data = context.inputs[0];
  const Value indices = index_operand(context, 1);
  const Value updates = context.need(2);
  const Shape shape = with_samples_of(context, shape_of_selection(indices), updates.shape());
  if (const Shape rows = axes_of(updates.shape(), shape.size()); rows.size() <= data.rank())
    data = spread_over_batch(context, data,
                             with_samples_of(context, data.shape(), join(Shape(data.rank() - rows.size(), 1), rows)));
  return scattered_into(context, by_coordinates(context, data, indices, shape, 0), updates,
                        static_cast<ScatterReduction>(reduction));
}

Value TensorScatter::build(LayerContext& context) const {
  const Value cache = context.inputs[0];
  const Value update = context.need(1);
  const std::size_t steps = axis_of(cache, axis);
  if (steps == 0 || update.rank() != cache.rank())
    invalid("it cannot write the shape ", update.shape(), " along the axis ", axis, " of ", cache.shape());
  Value places = places_along(update, steps);
  if (context.inputs[2]) places = places + along(index_operand(context, 2), update, 0);
  if (mode == Mode::circular) places = edge_cells(places, cache.shape()[steps].size(), Edge::periodic);
  return elements_along(context, cache, steps, ops::broadcast_to(places, update.shape()))
      .scattered(update, ScatterReduction::none);
}

Value ReverseSequence::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t steps = axis_of(x, time_axis);
  if (batch_axis == time_axis) invalid("batch_axis and time_axis must differ, but both are ", time_axis);
  const Size most = x.shape()[steps].size();
  // A negative length is made too large, so that it does not count from the end.
  const Value given = index_operand(context, 1);
  const Value is_negative = ops::apply(Function::less, given, scalar_of(x.builder(), 0, DataType::int64));
  const Value stated = ops::select(is_negative, scalar_of(x.builder(), most + 1, DataType::int64), given);
  const Value lengths = along(places_within(stated, most + 1), x, axis_of(x, batch_axis));
  const Value times = places_along(x, steps);
  const Value from = ops::select(ops::apply(Function::less, times, lengths), lengths - 1 - times, times);
  return elements_along(context, x, steps, spread_over_batch(context, from, x.shape())).gathered();
}

// Each tap of each window is added to its cell of the padded field.
Value Col2Im::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  static_cast<void>(context.need(1));
  const Shape field = context.extents(1);
  const Shape window = context.extents(2);
  const std::size_t rank = field.size();
  if (x.rank() != 3 || rank == 0 || rank > max_spatial_rank || window.size() != rank || product(window).is_empty())
    invalid("it cannot add the shape ", x.shape(), " up to a field of ", field, " with windows of ", window);
  const IntegerList steps = for_each_axis(strides, "strides", rank, 1);
  const IntegerList gaps = for_each_axis(dilations, "dilations", rank, 1);
  const IntegerList margins = for_each_axis(pads, "pads", 2 * rank, 0);
  Shape padded;
  Value cells = integer_array(x.builder(), {0}, Shape(2 * rank, 1));  // By the axes of the taps, and of the windows.
  for (std::size_t i = 0; i < rank; ++i) {
    const Size extent = field[i].size() + margins[i] + margins[rank + i];
    const Size count = floor_divide(extent - (window[i].size() - 1) * gaps[i] - 1, steps[i]) + 1;
    if (count.most() < 1) invalid("a window of ", window, " does not fit into the field ", field);
    cells = cells * scalar_of(x.builder(), extent, DataType::int64) +
            static_cast<double>(gaps[i]) * along(ops::iota(x.builder(), window[i]), cells, i) +
            static_cast<double>(steps[i]) * along(ops::iota(x.builder(), count), cells, rank + i);
    padded.emplace_back(extent);
  }
  const Size taps = product(window).size();
  const Shape outer{x.shape()[0], floor_divide(x.shape()[1].size(), taps)};
  if (!may_be_equal(outer[1].size() * taps, x.shape()[1].size()) ||
      !may_be_equal(product(cells.shape(), rank), x.shape()[2]))
    invalid("the field ", field, " has ", text_of(product(cells.shape(), rank)), " windows of ", text_of(taps),
            " cells, which the shape ", x.shape(), " does not hold");
  const Value sums = AxisIndices{2, folded(flattened(cells))}.put_into(
      ops::broadcast(context.number(0), 0, join(outer, {product(padded)})),
      ops::reshape(x, join(outer, {product(cells.shape())})), ScatterReduction::add);
  Value y = ops::reshape(sums, join(outer, padded));
  for (std::size_t i = 0; i < rank; ++i) y = ops::slice(y, 2 + i, {margins[i], margins[i] + field[i].size()});
  return y;
}

// An index outside the depth sets nothing.
Value OneHot::build(LayerContext& context) const {
  const Value pair = context.need(2);
  if (product(pair.shape()) != 2 || !(is_real(pair.type()) || is_index(pair.type())))
    invalid("values must be two numbers, but is ", pair.type(), " of the shape ", pair.shape());
  const Size depth = truncated(only_size(context, 1));
  const std::size_t place = axis_of(context.inputs[0], axis, 1);
  const Value indices = with_unit_axes(ops::cast(context.inputs[0], DataType::int64), place);
  const Value is_negative = ops::apply(Function::less, indices, scalar_of(context.builder(), 0, DataType::int64));
  const Value is_set = ops::apply(Function::equal, along(ops::iota(context.builder(), depth), indices, place),
                                  indices + is_negative * scalar_of(context.builder(), depth, DataType::int64));
  const auto value = [&](std::int64_t i) { return ops::reshape(ops::slice(flattened(pair), 0, {i, i + 1}), {}); };
  context.element_kind = context.element_kind_of(2);
  context.channels = place;
  return ops::select(is_set, value(1), value(0));
}

}  // namespace neurtran::layers
