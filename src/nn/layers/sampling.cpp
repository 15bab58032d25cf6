// Sampling a field at given points, and the points of an affine map.
#include <cstddef>
#include <cstdint>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "nn/layers/repeats.hpp"
#include "nn/layers/selection.hpp"

namespace neurtran::layers {
namespace {

using ops::apply;

/// The cells that each point reads. All three arrays are (samples, taps, points).
struct GridTaps {
  Value cells;
  Value weights;    ///< Empty for the nearest cell.
  Value is_inside;  ///< Empty unless the padding is zeros.
};

/// Keys's cubic kernel, with his parameter at -0.75, for the four cells around a point that lies `t` past the second.
Values cubic_grid_weights(Value t) {
  constexpr double a = -0.75;
  const auto inner = [&](Value d) { return ((a + 2) * d - (a + 3)) * d * d + 1; };
  const Value s = 1 - t;
  return {a * t * s * s, inner(t), inner(s), a * s * t * t};
}

/// For coordinates `given`, which run from -1 to 1 over an axis of `extent` cells.
GridTaps taps_along(const LayerContext& context, const GridSample& layer, Value given, Size extent) {
  using enum GridSample::PaddingMode;
  const auto whole = [&](Size size) { return scalar_of(context.builder(), size, DataType::int64); };
  const bool is_cubic = layer.mode == GridSample::Mode::cubic;
  Value x = layer.align_corners ? (given + 1) / 2 * context.number(extent - 1)
                                : ((given + 1) * context.number(extent) - 1) / 2;
  if (layer.padding_mode != reflection) {
    // Points that are farther out read the same, and their cells might not fit an integer.
    const double reach = layer.padding_mode == border && !is_cubic ? 0 : 3;
    x = apply(Function::minimum, context.number(extent - 1 + reach),
              apply(Function::maximum, context.number(-reach), x));
  }
  GridTaps taps;
  if (layer.mode == GridSample::Mode::nearest) {
    taps.cells = ops::cast(apply(Function::round, x), DataType::int64);
  } else {
    const Value before = apply(Function::floor, x);
    const Value t = x - before;
    const std::vector<std::int64_t> offsets =
        is_cubic ? std::vector<std::int64_t>{-1, 0, 1, 2} : std::vector<std::int64_t>{0, 1};
    taps.cells = ops::cast(before, DataType::int64) + integer_array(x.builder(), offsets, {is_cubic ? 4 : 2, 1});
    taps.weights = ops::concatenate(is_cubic ? cubic_grid_weights(t) : Values{1 - t, t}, 1);
  }
  const Value beyond = taps.cells;
  if (layer.padding_mode == reflection && !layer.align_corners) {  // The mirror lies at the outer edge of a cell.
    const Value turn = edge_cells(beyond, 2 * extent, Edge::periodic);
    taps.cells = apply(Function::minimum, turn, whole(2 * extent - 1) - turn);
  } else {
    taps.cells = edge_cells(beyond, extent, layer.padding_mode == reflection ? Edge::reflect : Edge::replicate);
  }
  if (layer.padding_mode == zeros) taps.is_inside = ops::cast(apply(Function::equal, beyond, taps.cells), x.type());
  return taps;
}

/// `function` of each tap of `outer` with each of `inner`.
Value for_pairs_of_taps(Function function, Value outer, Value inner) {
  if (!outer || !inner) return inner;
  const Value pairs = apply(function, with_unit_axes(outer, 2), with_unit_axes(inner, 1));
  return ops::reshape(pairs, {pairs.shape()[0], pairs.shape()[1] * pairs.shape()[2], pairs.shape()[3]});
}

}  // namespace

Value GridSample::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const Value given = context.need(1);
  const std::size_t rank = x.rank() - 2;
  if (x.rank() < 3 || rank > max_spatial_rank || given.rank() != x.rank() ||
      !may_be_equal(given.shape().back().size(), rank))
    invalid("it needs a field with 1 to 3 spatial axes, and a grid of that rank with a coordinate for each, but got ",
            x.shape(), " and ", given.shape());
  const Shape points = axes_of(given.shape(), 1, rank + 1);
  const bool follows_grid = has_rows(given.shape()) || x.shape()[0] == 1;
  const Extent samples = (follows_grid ? given : x).shape()[0];
  // A grid that all the samples share has its taps worked out once.
  Value grid = without_repeats(spread_over_batch(context, given, join({samples}, axes_of(given.shape(), 1))));
  const Extent grids = grid.shape()[0];
  grid = ops::broadcast_to(grid, join(join({grids}, points), {static_cast<std::int64_t>(rank)}));

  GridTaps all;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Size extent = x.shape()[2 + axis].size();
    if (extent == 0) invalid("its field has no cells: its shape is ", x.shape());
    const Value coordinates = ops::slice(grid, rank + 1, {rank - 1 - axis, rank - axis});
    const GridTaps taps = taps_along(context, *this, ops::reshape(coordinates, {grids, 1, product(points)}), extent);
    if (all.cells) all.cells = all.cells * scalar_of(x.builder(), extent, DataType::int64);
    all = {for_pairs_of_taps(Function::add, all.cells, taps.cells),
           for_pairs_of_taps(Function::multiply, all.weights, taps.weights),
           for_pairs_of_taps(Function::multiply, all.is_inside, taps.is_inside)};
  }
  const Shape outer{samples, x.shape()[1]};
  const Value field = spread_over_batch(context, x, join(outer, axes_of(x.shape(), 2)));
  const Shape shape = join(outer, axes_of(all.cells.shape(), 1));
  Value values = Selection(context, ops::reshape(field, join(outer, {product(x.shape(), 2)})),
                           {Coordinate::counting(x.builder(), shape, 0), Coordinate::counting(x.builder(), shape, 1),
                            Coordinate{with_unit_axes(all.cells, 1)}},
                           shape)
                     .gathered();
  if (all.is_inside) values = apply(Function::gate, values, with_unit_axes(all.is_inside, 1));
  if (all.weights) values = sum_of_axes(values * with_unit_axes(all.weights, 1), 2, 3);
  return ops::reshape(values, join(outer, points));
}

Value AffineGrid::build(LayerContext& context) const {
  const Value theta = context.inputs[0];
  static_cast<void>(context.need(1));
  const Shape field = axes_of(context.extents(1), 2);
  const auto rank = static_cast<std::int64_t>(field.size());
  if (rank < 1 || field.size() > max_spatial_rank || !ops::shared_shape(axes_of(theta.shape(), 1), {rank, rank + 1}))
    invalid("matrices of the shape ", theta.shape(), " do not map a field of ", field);
  const auto column = [&](std::int64_t i) {
    return ops::reshape(ops::slice(theta, 2, {i, i + 1}),
                        join(join({theta.shape()[0]}, Shape(field.size(), 1)), {rank}));
  };
  Value y = column(rank);
  for (std::size_t axis = 0; axis < field.size(); ++axis) {
    const Size extent = field[axis].size();
    const Value places = ops::cast(ops::iota(theta.builder(), extent), theta.type());
    const Value coordinates =
        (2 * places - context.number(extent - 1)) / context.number(align_corners ? larger(extent - 1, 1) : extent);
    y = y + column(rank - 1 - static_cast<std::int64_t>(axis)) * along(folded(coordinates), y, axis + 1);
  }
  return y;
}

}  // namespace neurtran::layers
