#include "split/gradient_tiles.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "control/loop.hpp"
#include "ops/convolution.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

/// The extents of a tile, by the number of its axes. Its cells must pay for adding it exactly.
constexpr std::array<std::array<std::int64_t, max_spatial_rank>, max_spatial_rank> tile_extents{
    {{512}, {16, 32}, {8, 8, 8}}};

}  // namespace

// An axis of the field that lies among the rows becomes one of the window, with a kernel of 1.
std::optional<GradientTiles> GradientTiles::of(const Graph& graph, const Node& node,
                                               const std::array<FieldAxes, 2>& axes,
                                               const Decomposition& decomposition) {
  const auto* const op = operator_of<ops::Convolution>(node);
  if (op == nullptr || op->result != ops::Convolution::Result::weights ||
      !std::ranges::all_of(op->placement, &PlacedAxis::is_plain))
    return std::nullopt;
  const std::size_t leader = axes[1].size() >= axes[0].size() ? 1 : 0;
  const Shape& shape = graph.types[node.inputs[leader]].shape;
  const auto among_rows = static_cast<std::size_t>(std::ranges::count(axes[leader], 0, &FieldAxis::axis));
  if (axes[leader].size() < decomposition.long_axes() || among_rows + op->placement.size() > max_spatial_rank)
    return std::nullopt;
  GradientTiles tiles(graph, node, decomposition);
  tiles.rows_ = among_rows == 0 ? shape[0] : Extent(shape[0].factor / axes[leader][0].period, shape[0].symbol);
  for (std::size_t i = 0; i < among_rows; ++i) {
    const FieldAxis& field = axes[leader][i];
    const std::int64_t extent = field.period / (i + 1 < among_rows ? axes[leader][i + 1].period : 1);
    tiles.axes_.push_back({{{}, extent, extent}, field, extent / field.cells});
  }
  for (const PlacedAxis& window : op->placement) tiles.axes_.push_back({window, std::nullopt});
  for (FieldAxis field : std::span(axes[leader].data(), axes[leader].size()).subspan(among_rows)) {
    if (field.axis > op->placement.size() || shape[field.axis] != field.period) return std::nullopt;
    Axis& axis = tiles.axes_[among_rows + field.axis - 1];
    field.cells = axis.window.output;
    axis.field = field;
  }
  for (std::size_t i = 0; i < tiles.axes_.size(); ++i) {
    const std::int64_t windows = tiles.axes_[i].window.output;
    tiles.axes_[i].tile = ceil_divide(windows, ceil_divide(windows, tile_extents[tiles.axes_.size() - 1][i]));
  }
  return tiles;
}

Range GradientTiles::tiles_of(const Axis& axis, int rank) const {
  if (!decomposition_.has_cells(rank)) return {};
  const Range own =
      axis.field ? decomposition_.owned(rank, axis.field->dim, axis.field->cells) : Range{0, axis.window.output};
  return {ceil_divide(own.begin * axis.unit, axis.tile), ceil_divide(own.end * axis.unit, axis.tile)};
}

Range GradientTiles::covered(const Axis& axis, std::size_t operand, int rank) const {
  const Range tiles = tiles_of(axis, rank);
  const Range windows{tiles.begin * axis.tile, tiles.end * axis.tile};
  return operand == 1 || windows.empty() ? windows : footprint_of(axis.window, windows);
}

Shape GradientTiles::spread_shape(std::size_t operand) const {
  Shape shape{rows_};
  for (const Axis& axis : axes_) shape.emplace_back(operand == 0 ? axis.window.input : axis.window.output);
  return join(shape, {graph_.types[node_.inputs[operand]].shape.back()});
}

std::optional<Region> GradientTiles::spread_region(std::size_t operand, int rank) const {
  const Shape shape = spread_shape(operand);
  Region region;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    const Range range = intersect(covered(axes_[i], operand, rank), {0, shape[i + 1].factor});
    if (range.empty()) return std::nullopt;
    region.restrict_to({i + 1, shape[i + 1].factor, range});
  }
  return region;
}

std::optional<Region> GradientTiles::reads(std::size_t operand, int rank) const {
  const std::optional<Region> region = spread_region(operand, rank);
  if (!region) return std::nullopt;
  return region->reshaped(spread_shape(operand), graph_.types[node_.inputs[operand]].shape);
}

Value GradientTiles::in_tiles(Value x, std::size_t operand) const {
  const int rank = decomposition_.ranks().rank();
  const Shape whole = spread_shape(operand);
  const Region region = spread_region(operand, rank).value_or(Region());
  x = ops::reshape(x, region.shape_in(whole));
  Shape apart{rows_};
  Shape tile{rows_};
  ops::AxisOrder order;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    const Axis& axis = axes_[i];
    const Range all = covered(axis, operand, rank);
    const Range held = region.range_on(i + 1, whole[i + 1].factor);
    const std::int64_t width = operand == 1 ? axis.tile : footprint_of(axis.window, {0, axis.tile}).size();
    const std::int64_t step = operand == 1 ? axis.tile : axis.tile * axis.window.stride;
    const std::int64_t count = tiles_of(axis, rank).size();
    std::vector<std::int64_t> positions;
    for (std::int64_t entry = 0; entry < count * width; ++entry)
      positions.push_back(entry / width * step + entry % width);
    x = ops::padded(x, i + 1, {held.begin - all.begin, held.end - all.begin}, all.size());
    x = ops::gather(x, i + 1, literal_of(x.builder(), positions));
    order.push_back(apart.size());
    apart = join(apart, {count, width});
    tile.emplace_back(width);
  }
  for (std::size_t axis = 0; axis < apart.size(); axis += 2) order.push_back(axis);
  order.push_back(apart.size());
  const Value tiles = ops::permute(ops::reshape(x, join(apart, {whole.back()})), order);
  return ops::reshape(tiles, join(join({product(tiles.shape(), 0, axes_.size())}, tile), {whole.back()}));
}

Value GradientTiles::compute(Builder& builder, const Values& operands,
                             const decltype(SharedTerms::join)& join_ranks) const {
  const TensorType& result = graph_.types[node_.outputs[0]];
  Value gradients = ops::broadcast(ops::constant(builder, result.type, 0), 0, {1, product(result.shape)});
  Placement placement;
  std::int64_t count = 1;
  for (const Axis& axis : axes_) {
    const PlacedAxis& window = axis.window;
    placement.push_back(
        {{window.kernel, window.stride, window.dilation}, footprint_of(window, {0, axis.tile}).size(), axis.tile});
    count *= ceil_divide(window.output, axis.tile);
  }
  if (operands[0] && operands[1]) {
    const Values tiles{in_tiles(operands[0], 0), in_tiles(operands[1], 1)};
    const Extent own = tiles[0].shape()[0];
    Loop loop(builder, own, false, std::numeric_limits<std::int64_t>::max());
    const Value gradient = make_node<ops::Convolution>({loop.entry_of(tiles[0]), loop.entry_of(tiles[1])},
                                                       ops::Convolution::Result::weights, placement,
                                                       operator_of<ops::Convolution>(node_)->groups);
    gradients = ops::reshape(loop.finish({}, {gradient}).stacked[0], {own, product(result.shape)});
  }
  return ops::reshape(shared_sum(gradients, 0, 1, {count, join_ranks}), result.shape);
}

}  // namespace neurtran
