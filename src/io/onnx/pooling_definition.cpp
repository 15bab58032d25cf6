#include "io/onnx/pooling_definition.hpp"

#include <cstddef>
#include <limits>

#include "nn/build/evaluator.hpp"
#include "nn/layers/array_functions.hpp"
#include "nn/layers/weighted_pooling.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/pooling.hpp"

namespace neurtran::io::onnx {
namespace {

using ops::apply;

constexpr double lowest = -std::numeric_limits<double>::infinity();

Value number_for(Value like, double number) { return ops::constant(like.builder(), like.type(), number); }

/// The taps of the windows along one axis. Each member is int64, of the shape (windows, taps).
struct Taps {
  Taps(Builder& builder, const PlacedAxis& axis, bool counts_padding) {
    const AxisSizes sizes = axis.sizes();
    const auto number = [&](Size size) { return scalar_of(builder, size, DataType::int64); };
    const Value window = with_unit_axes(ops::iota(builder, sizes.output), 1);
    const Size kernel = !axis.is_adaptive || !axis.free
                            ? axis.kernel
                            : ceil_divide(sizes.input, sizes.output) + (sizes.output == 1 ? 0 : 1);
    const Value start = axis.is_adaptive ? window * number(sizes.input) / number(sizes.output)
                                         : window * number(axis.stride) - number(sizes.before);
    const Value cell = start + ops::iota(builder, kernel) * number(axis.dilation);
    const Value end = axis.is_adaptive
                          ? ((window + 1) * number(sizes.input) + number(sizes.output - 1)) / number(sizes.output)
                          : number(sizes.input + sizes.after);
    const Value is_in_padded = apply(Function::less, cell, end);
    const Value is_inside =
        apply(Function::less_equal, number(0), cell) * apply(Function::less, cell, number(sizes.input));
    cells = folded(edge_cells(cell, sizes.input, axis.edge));
    is_read = axis.edge == Edge::none ? is_in_padded * is_inside : is_in_padded;
    is_counted = counts_padding ? is_in_padded : is_read;
  }

  /// `x`, with the windows and their taps in place of an axis. A tap that reads nothing holds `neutral`.
  [[nodiscard]] Value gathered(Value x, std::size_t axis, double neutral) const {
    const Value mask = folded(ops::cast(with_unit_axes(is_read, 2, x.rank() - axis - 1), x.type()));
    return ops::select(mask, ops::gather(x, axis, cells), number_for(x, neutral));
  }

  Value cells;
  Value is_read;
  Value is_counted;
};

Value without_axis(Value x, std::size_t axis) {
  return ops::reshape(x, join(axes_of(x.shape(), 0, axis), axes_of(x.shape(), axis + 1)));
}

/// Joins the cells of each window by their sum, their mean or their maximum.
Value reduced_windows(Value x, const PlacedPooling& pooling, PoolMode mode) {
  for (std::size_t axis = pooling.first_axis; const PlacedAxis& placed : pooling.rule.placement) {
    if (placed.is_global()) {
      x = mode == PoolMode::max ? ops::largest_along(x, axis)
                                : divided_by(with_unit_axes(ops::sum(x, axis, axis + 1), axis),
                                             mode == PoolMode::average ? x.shape()[axis] : 1);
    } else {
      const Taps taps(x.builder(), placed, pooling.rule.count_padding);
      const Value cells = taps.gathered(x, axis, mode == PoolMode::max ? lowest : 0);
      x = mode == PoolMode::max ? without_axis(ops::largest_along(cells, axis + 1), axis + 1)
                                : ops::sum(cells, axis + 1, axis + 2);
      if (mode == PoolMode::average)
        x = x / folded(along(ops::cast(ops::sum(taps.is_counted, 1, 2), x.type()), x, axis));
    }
    ++axis;
  }
  return x;
}

}  // namespace

Value pooled_by_gathers(Value x, const PlacedPooling& pooling, Value weights, double fill) {
  return pooled_with(reduced_windows, x, pooling, weights, fill);
}

// From the last axis to the first, so that of equal cells the first in row-major order wins.
Value positions_by_gathers(Value x, const PlacedPooling& pooling, Value weights) {
  if (pooling.rule.column_major) unsupported("ONNX has no such pooling that gives indices in column-major order");
  Value positions = ops::reshape(ops::iota(x.builder(), product(x.shape())), x.shape());
  x = masked_cells(x, weights, lowest);
  for (std::size_t i = pooling.rule.placement.size(); i-- > 0;) {
    const std::size_t axis = pooling.first_axis + i;
    const Taps taps(x.builder(), pooling.rule.placement[i], false);
    const Value cells = taps.gathered(x, axis, lowest);
    const Value best = ops::largest_along(cells, axis + 1);
    const Value is_read = ops::cast(with_unit_axes(taps.is_read, 2, x.rank() - axis - 1), x.type());
    const Value is_best =
        apply(Function::maximum, apply(Function::equal, cells, best), 1 - apply(Function::equal, cells, cells)) *
        is_read;
    const Value earliness =
        -ops::cast(along(ops::iota(x.builder(), cells.shape()[axis + 1]), cells, axis + 1), x.type());
    const Value is_first = apply(Function::equal, earliness,
                                 ops::largest_along(ops::select(is_best, earliness, number_for(x, lowest)), axis + 1));
    positions =
        ops::sum(ops::gather(positions, axis, taps.cells) * ops::cast(is_first, DataType::int64), axis + 1, axis + 2);
    x = without_axis(best, axis + 1);
  }
  return positions;
}

}  // namespace neurtran::io::onnx
