#include "cpu/convolution/winograd_tiling.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/data_type.hpp"

namespace neurtran::cpu {
namespace {

constexpr std::int64_t outputs_along(std::int64_t kernel) { return tile_side + 1 - kernel; }

/// The input cell that stands at `cell`, or -1 for a zero.
std::int64_t cell_at(const PlacedAxis& axis, std::int64_t cell) {
  if (Range{0, axis.input}.contains(cell)) return cell;
  return axis.edge == Edge::none || cell >= axis.input + axis.after ? -1 : axis.image_of(cell);
}

/// Every window holds a central pixel of each slice that is not padding, if the slice has one. So where no pixel is far
/// larger than the least of those of one slice, the rounding errors are small beside each window's own terms.
bool is_even(std::span<const TileTransforms::Energy> slices) {
  constexpr double largest_ratio = 0x1p14;
  double total = 0;
  double least = -1;
  for (const TileTransforms::Energy& slice : slices) {
    total += slice.total;
    if (std::isfinite(slice.least)) least = std::max(least, slice.least);
  }
  return total / largest_ratio <= least;
}

}  // namespace

std::int64_t WinogradTiling::tiles_of(const ConvolutionShape& shape) {
  if (shape.placement.empty() || shape.groups != 1) return 0;
  const std::int64_t kernel = shape.placement.back().kernel;
  if (kernel != 3 && kernel != 5) return 0;
  std::int64_t tiles = 1;
  double products = 1;  // As a share of those of the direct sum.
  for (const PlacedAxis& axis : shape.placement) {
    const bool is_depth = shape.placement.size() == max_spatial_rank && &axis == shape.placement.data();
    const bool windows_hold_cells = axis.before < axis.kernel && axis.start(axis.output - 1) < axis.input;
    if (axis.stride != 1 || axis.dilation != 1 || !windows_hold_cells || axis.is_adaptive) return 0;
    if (is_depth ? axis.kernel > most_slices : axis.kernel != kernel) return 0;
    const std::int64_t count = is_depth ? axis.output : ceil_divide(axis.output, outputs_along(kernel));
    tiles *= count;
    products *= static_cast<double>(count * (is_depth ? axis.kernel : tile_side)) /
                static_cast<double>(axis.output * std::min(axis.kernel, axis.input));
  }
  return products <= (shape.placement.size() == 1 ? 0.65 : 0.5) ? tiles : 0;
}

WinogradTiling::WinogradTiling(const ConvolutionShape& shape, DataType type)
    : rank_(shape.placement.size()),
      axes_(three_axes(shape.placement)),
      element_size_(size_of(type)),
      rows_(rank_ == 1 ? 1 : tile_side),
      side_(outputs_along(axes_[2].kernel)),
      output_rows_(rank_ == 1 ? 1 : side_),
      down_(ceil_divide(axes_[1].output, side_)),
      along_(ceil_divide(axes_[2].output, side_)),
      transforms_(tile_transforms(type, rank_ == 1 ? 1 : 2, axes_[2].kernel)) {}

Placement WinogradTiling::placement_of_tile() const {
  Placement placement(rank_, PlacedAxis{{axes_[2].kernel}, tile_side, side_});
  if (rank_ == max_spatial_rank) placement[0] = {{slices()}, slices(), 1};
  return placement;
}

TilePixels<const void*> WinogradTiling::inputs_of(const Field& input, Tile tile, std::int64_t tap) const {
  const std::int64_t pixel = input.pixel * element_size_;
  const std::int64_t slice = cell_at(axes_[0], tile.slice - axes_[0].before + tap);
  const std::int64_t first = tile.column - axes_[2].before;
  const bool is_inside = first >= 0 && first + tile_side <= axes_[2].input;
  TilePixels<const void*> pixels;
  auto* next = pixels.data();
  for (std::int64_t i = 0; i < rows_; ++i) {
    const std::int64_t row = slice < 0 ? -1 : cell_at(axes_[1], tile.row - axes_[1].before + i);
    const std::int64_t start = ((tile.sample * axes_[0].input + slice) * axes_[1].input + row) * axes_[2].input;
    if (is_inside && row >= 0) {
      for (std::int64_t j = 0; j < tile_side; ++j) *next++ = advance(input.start, start + first + j, pixel);
      continue;
    }
    for (std::int64_t cell = first; cell < first + tile_side; ++cell) {
      const std::int64_t column = cell_at(axes_[2], cell);
      *next++ = row < 0 || column < 0 ? input.outside : advance(input.start, start + column, pixel);
    }
  }
  return pixels;
}

TilePixels<void*> WinogradTiling::outputs_of(const Field& output, Tile tile) const {
  TilePixels<void*> pixels;
  auto* next = pixels.data();
  for_each_output_row(tile, [&](Range row) {
    for (std::int64_t at = row.begin; at < row.begin + side_; ++at)
      *next++ =
          at < row.end ? advance(const_cast<void*>(output.start), at, output.pixel * element_size_) : output.outside;
  });
  std::fill(next, pixels.data() + outputs(), output.outside);
  return pixels;
}

WinogradTiling::Block WinogradTiling::transform(const Field& input, Range& tiles, std::int64_t most,
                                                const Points& to) const {
  const std::int64_t depth = axes_[0].output;
  const std::int64_t pillar = tiles.begin / depth;
  Tile tile{pillar / (down_ * along_), tiles.begin % depth, pillar / along_ % down_ * output_rows_,
            pillar % along_ * side_};
  const std::int64_t ahead = (depth > 1 ? axes_[1].input * axes_[2].input : side_) * input.pixel;
  std::array<TileTransforms::Energy, most_tiles + 4 * (most_slices - 1)> energies;
  Block block;
  std::int64_t slots = 0;
  for (const std::int64_t end = std::min(tiles.end, tiles.begin + most); tiles.begin < end; ++tiles.begin) {
    const std::int64_t known = slots == 0 || tile.slice == 0 ? 0 : slices() - 1;
    if (slots + slices() - known > slots_for(most)) break;
    for (std::int64_t tap = known; tap < slices(); ++tap, ++slots) {
      energies[static_cast<std::size_t>(slots)] =
          transforms_.input(inputs_of(input, tile, tap), input.outside, input.channels, ahead,
                            advance(to.start, slots * to.slot_size, element_size_), to.pitch);
    }
    block.starts[block.even.size()] = (slots - slices()) * to.slot_size;
    (is_even({energies.data() + slots - slices(), energies.data() + slots}) ? block.even : block.uneven)
        .push_back(tile);
    if (++tile.slice == depth) tile = {tile.sample, 0, tile.row, tile.column + side_};
    if (tile.column >= axes_[2].output) tile = {tile.sample, 0, tile.row + output_rows_, 0};
    if (tile.row >= axes_[1].output) tile = {tile.sample + 1, 0, 0, 0};
  }
  return block;
}

std::byte* WinogradTiling::gather(const Field& input, Tile tile, std::byte* to) const {
  const auto bytes = static_cast<std::size_t>(input.channels * element_size_);
  for (std::int64_t tap = 0; tap < slices(); ++tap) {
    const TilePixels<const void*> pixels = inputs_of(input, tile, tap);
    for (const void* const pixel : std::span(pixels.data(), static_cast<std::size_t>(points())))
      std::memcpy(std::exchange(to, to + bytes), pixel, bytes);
  }
  return to;
}

}  // namespace neurtran::cpu
