// The layers that order the entries along an axis.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "nn/build/layer_context.hpp"
#include "nn/layers/axis_indices.hpp"
#include "nn/layers/operands.hpp"
#include "ops/sort.hpp"

namespace neurtran::layers {
namespace {

/// The place of the first extreme along an axis, which keeps the extent 1. A NaN is both the largest and the least.
Value place_of_extreme(Value x, std::size_t axis, bool is_least) {
  if (x.shape()[axis].size() == 0) invalid("an empty axis has no extreme, and the shape is ", x.shape());
  if (is_least && is_index(x.type())) return ops::argsort(x, axis, false, 1);
  return ops::argsort(is_least ? -x : x, axis, true, 1);
}

}  // namespace

Value TopK::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t along = axis_of(x, axis);
  const Size count = only_size(context, 1);
  if (count.most() < 0 || (count - x.shape()[along].size()).least() > 0)
    invalid("it cannot take ", text_of(count), " entries from the axis ", AxisNumber{along, x.rank()}, " of the shape ",
            x.shape());
  const Value places = ops::argsort(x, along, largest, count);
  context.later_results = {{places, ElementKind::int64}};
  return AxisIndices{along, places}.taken_from(x);
}

Value ArgExtreme::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t along = axis_of(x, axis);
  Value place = place_of_extreme(select_last_index ? reversed_along(x, along) : x, along, op == Operator::arg_min);
  if (select_last_index) place = scalar_of(x.builder(), x.shape()[along].size() - 1, DataType::int64) - place;
  context.element_kind = ElementKind::int64;
  return keepdims ? place : ops::reshape(place, join(axes_of(x.shape(), 0, along), axes_of(x.shape(), along + 1)));
}

Value Hardmax::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t first = axis_of(x, axis);
  const Value rows =
      through_last_axis ? ops::reshape(x, join(axes_of(x.shape(), 0, first), {product(x.shape(), first)})) : x;
  const Value places = along(ops::iota(x.builder(), rows.shape()[first].size()), rows, first);
  return ops::reshape(ops::cast(ops::apply(Function::equal, places, place_of_extreme(rows, first, false)), x.type()),
                      x.shape());
}

// Gauss's elimination, with the largest element that is left as each pivot. A pivot is then zero only if all that is
// left is, so the derivatives are right at a singular matrix too.
Value Det::build(LayerContext& context) const {
  constexpr std::int64_t most_rows = 256;
  Value a = context.inputs[0];
  const std::size_t rows = axis_of(a, -2);
  const std::size_t columns = rows + 1;
  const Shape batch = axes_of(a.shape(), 0, rows);
  std::int64_t size = a.shape()[rows].fixed();
  if (size != a.shape()[columns].fixed()) invalid("it needs square matrices, but got the shape ", a.shape());
  if (size > most_rows) unsupported("its matrices can have at most ", most_rows, " rows, but have ", size);
  const auto block = [&](Range down, Range across) { return ops::slice(ops::slice(a, rows, down), columns, across); };
  const auto whole = [&](std::int64_t number) { return scalar_of(a.builder(), number, DataType::int64); };
  Value y = ops::broadcast(context.number(1), 0, join(batch, {1, 1}));
  for (; size > 2; --size) {
    const Value sizes = ops::reshape(ops::apply(Function::abs, a), join(batch, {size * size, 1}));
    const Value pivot_place = place_of_extreme(sizes, rows, false);
    for (const std::size_t axis : {rows, columns}) {  // The pivot's row, and then its column, changes with the first.
      const Value from = ops::apply(axis == rows ? Function::divide : Function::remainder, pivot_place, whole(size));
      const Value places = along(ops::iota(a.builder(), size), a, axis);
      const Value order = places + from * ((1 - truth_of(places)) - ops::apply(Function::equal, places, from));
      a = AxisIndices{axis, ops::broadcast_to(order, a.shape())}.taken_from(a);
      y = y * ops::cast(1 - 2 * truth_of(from), a.type());
    }
    const Value pivot = block({0, 1}, {0, 1});
    y = y * pivot;
    a = block({1, size}, {1, size}) -
        block({1, size}, {0, 1}) / (pivot + (1 - truth_of(pivot))) * block({0, 1}, {1, size});
  }
  if (size == 2)
    y = y * (block({0, 1}, {0, 1}) * block({1, 2}, {1, 2}) - block({0, 1}, {1, 2}) * block({1, 2}, {0, 1}));
  return ops::reshape(size == 1 ? a : y, batch);
}

}  // namespace neurtran::layers
