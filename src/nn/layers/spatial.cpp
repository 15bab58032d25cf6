// Padding, and the convolution that shares no weights.
#include <cstddef>
#include <cstdint>
#include <ranges>

#include "nn/build/layer_context.hpp"
#include "nn/layers/window_attributes.hpp"
#include "ops/convolution.hpp"

namespace neurtran::layers {
namespace {

/// The cell that each tap of each window reads.
Sizes cells_in_windows(const Placement& placement) {
  const std::int64_t windows = checked_product(span_of(each(placement, &PlacedAxis::output)));
  const std::int64_t taps = tap_count(placement);
  if (const std::int64_t count = checked_product(windows, taps); count > ops::max_known_elements)
    unsupported("its windows can have at most ", ops::max_known_elements, " taps in all, but have ", count);
  Sizes cells;
  for (std::int64_t i = 0; i < windows * taps; ++i) {
    std::int64_t window = i / taps;
    std::int64_t tap = i % taps;
    std::int64_t cell = 0;
    std::int64_t step = 1;
    for (const PlacedAxis& axis : std::views::reverse(placement)) {
      cell += step * axis.cell_of(window % axis.output, tap % axis.kernel);
      window /= axis.output;
      tap /= axis.kernel;
      step *= axis.input;
    }
    cells.emplace_back(cell);
  }
  return cells;
}

}  // namespace

Value FieldPadding::build(LayerContext& context) const {
  Value y = context.inputs[0];
  required(pads, "pads");
  const Window window = read_window(*this, for_spatial_axes({1}, "kernel_shape", y), true);
  std::size_t axis = context.channels_of_input() == 1 ? 2 : 1;
  for (const PlacedAxis& placed : place(window, y.shape(), axis))
    y = padded_axis(y, axis++, placed.before, placed.after, placed.edge, context.number(fill));
  return y;
}

// The windows, side by side, are the groups of one dense product.
Value LocallyConnected::build(LayerContext& context) const {
  const Value given = context.inputs[0];
  const Window window =
      read_window(*this, for_spatial_axes(required(kernel_shape, "kernel_shape"), "kernel_shape", given), true);
  const std::size_t axis = context.channels_of_input();
  const Placement placement = place(window, given.shape(), axis == 1 ? 2 : 1);
  const Extent channels = given.shape()[axis];
  const std::int64_t filters = context.count("out_channels", out_channels, 1, placement.size());
  const std::int64_t taps = tap_count(placement);
  const Shape cells = cells_of(placement, &AxisSizes::output);
  Start start = Start::matrix(checked_product(channels.factor, taps), checked_product(filters, taps));
  start.blocks = product(cells).factor;
  start.kernel_axes = placement.size();
  const Shape shape = join(join(cells, {filters, channels}), shape_of(span_of(each(placement, &PlacedAxis::kernel))));
  const Value weights = context.weight(1, shape, start);

  const std::int64_t groups = product(cells).fixed();
  const Extent samples = given.shape()[0];
  const Value x = ops::move_axis(given, axis, given.rank() - 1);
  const Value read = ops::gather(ops::reshape(x, {samples, product(x.shape(), 1, x.rank() - 1), channels}), 1,
                                 context.list(cells_in_windows(placement)));
  const Extent rows = Extent(groups) * filters;
  const Value by_tap = ops::reshape(transposed(ops::reshape(weights, {rows, channels, taps})), {rows, channels * taps});
  Value y = ops::convolve(ops::reshape(read, {samples, product(read.shape(), 1)}), by_tap, {}, groups);
  if (context.uses_bias(2)) y = y + ops::reshape(context.weight(2, join(cells, {filters})), {rows});
  return ops::move_axis(ops::reshape(y, join(join({samples}, cells), {filters})), x.rank() - 1, axis);
}

}  // namespace neurtran::layers
