#include "cpu/convolution/winograd.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "base/data_type.hpp"
#include "base/memory.hpp"

namespace neurtran::cpu {
namespace {

constexpr std::int64_t outputs_along(std::int64_t kernel) { return tile_side + 1 - kernel; }

/// With a stride of 1, the transpose of a convolution is another convolution, with the taps in reverse.
ConvolutionShape as_forward(ConvolutionShape shape, Direction direction) {
  if (direction == Direction::forward) return shape;
  std::swap(shape.input_channels, shape.output_channels);
  for (PlacedAxis& axis : shape.placement) {
    std::swap(axis.input, axis.output);
    axis.before = axis.kernel - 1 - axis.before;
    axis.after = axis.output + axis.kernel - 1 - axis.before - axis.input;
  }
  return shape;
}

ConvolutionShape shape_of_tile(const ConvolutionShape& forward) {
  const std::int64_t kernel = forward.placement[0].kernel;
  const PlacedAxis axis{{kernel}, tile_side, outputs_along(kernel)};
  return {{axis, axis}, forward.input_channels, forward.output_channels};
}

/// The input cell that stands at `cell`, or -1 for a zero.
std::int64_t cell_at(const PlacedAxis& axis, std::int64_t cell) {
  if (Range{0, axis.input}.contains(cell)) return cell;
  return axis.edge == Edge::none || cell >= axis.input + axis.after ? -1 : axis.image_of(cell);
}

/// Every window holds a central pixel that is not padding, if the tile has one. So where no pixel is far larger than
/// the least of those, the rounding errors are small beside each window's own terms.
bool is_even(const TileTransforms::Energy& energy, const TilePixels<const void*>& pixels, const void* zeros) {
  constexpr double largest_ratio = 0x1p14;
  constexpr std::array<std::size_t, 4> central{14, 15, 20, 21};
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < central.size(); ++i) {
    if (pixels[central[i]] != zeros) least = std::min(least, energy.central[i]);
  }
  return std::isfinite(least) && energy.total / largest_ratio <= least;
}

/// The weight of each tap at each point.
using TapWeights = std::array<std::array<double, tile_side>, tile_side>;

TapWeights tap_weights(std::size_t kernel) {
  TapWeights weights{};
  for (std::size_t i = 0; i < winograd_points.size(); ++i) {
    double divisor = 1;
    for (std::size_t other = 0; other < winograd_points.size(); ++other)
      divisor *= other == i ? 1 : winograd_points[i] - winograd_points[other];
    double power = 1;
    for (std::size_t tap = 0; tap < kernel; ++tap, power *= winograd_points[i]) weights[i][tap] = power / divisor;
  }
  weights.back()[kernel - 1] = 1;
  return weights;
}

/// From `(taps, count)` to points of `count` elements that lie `pitch` apart, with one rounding.
template <class T>
void transform_weights(const T* from, std::size_t kernel, std::int64_t count, T* to, std::int64_t pitch) {
  constexpr std::int64_t chunk = 64;
  using Line = std::array<double, chunk>;
  const TapWeights weights = tap_weights(kernel);
  for (std::int64_t begin = 0; begin < count; begin += chunk) {
    const auto size = static_cast<std::size_t>(std::min(chunk, count - begin));
    std::int64_t point = 0;
    for (const auto& along : weights) {
      std::array<Line, tile_side - 1> rows{};
      for (std::size_t row = 0; row < kernel; ++row) {
        for (std::size_t column = 0; column < kernel; ++column) {
          const T* const tap = from + static_cast<std::int64_t>(row * kernel + column) * count + begin;
          for (std::size_t i = 0; i < size; ++i) rows[row][i] += along[column] * tap[i];
        }
      }
      for (const auto& down : weights) {
        Line sums{};
        for (std::size_t row = 0; row < kernel; ++row) {
          for (std::size_t i = 0; i < size; ++i) sums[i] += down[row] * rows[row][i];
        }
        T* const result = to + point++ * pitch + begin;
        for (std::size_t i = 0; i < size; ++i) result[i] = static_cast<T>(sums[i]);
      }
    }
  }
}

}  // namespace

bool WinogradKernel::takes(const ConvolutionShape& shape, Direction direction) {
  // Channels pay for the transforms. It takes more of them in a gradient, where many tiles are uneven.
  const std::int64_t fewest_channels = direction == Direction::forward ? 16 : 32;
  constexpr std::int64_t fewest_tiles = 9;  // They pay for reading the larger weights.
  if (shape.placement.size() != 2 || shape.groups != 1) return false;
  const std::int64_t kernel = shape.placement[0].kernel;
  if ((kernel != 3 && kernel != 5) || std::min(shape.input_channels, shape.output_channels) < fewest_channels)
    return false;
  std::int64_t tiles = 1;
  std::int64_t terms = 1;
  for (const PlacedAxis& axis : as_forward(shape, direction).placement) {
    const bool windows_hold_cells = axis.before < kernel && axis.start(axis.output - 1) < axis.input;
    if (axis.kernel != kernel || axis.stride != 1 || axis.dilation != 1 || !windows_hold_cells) return false;
    if (!axis.is_plain()) return false;
    tiles *= ceil_divide(axis.output, outputs_along(kernel));
    terms *= axis.output * std::min(kernel, axis.input);
  }
  return tiles >= fewest_tiles && 2 * tiles * tile_pixels <= terms;
}

WinogradKernel::WinogradKernel(const ConvolutionShape& shape, Direction direction, DataType type)
    : WinogradKernel(as_forward(shape, direction), type, direction) {}

WinogradKernel::WinogradKernel(const ConvolutionShape& shape, DataType type, Direction direction)
    : axes_{shape.placement[0], shape.placement[1]},
      type_(type),
      element_size_(size_of(type)),
      inputs_(shape.input_channels),
      outputs_(shape.output_channels),
      side_(outputs_along(axes_[0].kernel)),
      block_tiles_(type == DataType::float64 ? most_tiles : most_tiles / 2),
      direct_(as_forward(shape_of_tile(shape), direction), direction, type),
      product_(product_kernel(type)),
      transforms_(tile_transforms(type, side_)) {
  const std::int64_t a_row = round_up(inputs_, product_.lanes);
  const std::int64_t c_row = round_up(outputs_, product_.lanes);
  // An odd number of lines spreads the points of a tile over the sets of the cache.
  const std::int64_t line = cache_line / element_size_;
  pitch_ = round_up(block_tiles_ * std::max(a_row, c_row), 2 * line) + line;
  for (std::size_t tile = 0; tile < a_rows_.size(); ++tile) {
    a_rows_[tile] = static_cast<std::int64_t>(tile) * a_row;
    c_rows_[tile] = static_cast<std::int64_t>(tile) * c_row;
  }
}

// The products of each point overwrite the inputs of the one before it. Tiles that are computed directly take the same
// memory for their pixels, and then more for their outputs.
std::array<std::int64_t, 4> WinogradKernel::buffer_bytes() const {
  const auto bytes = [&](std::int64_t elements) { return round_up(elements * element_size_, cache_line); };
  const std::int64_t direct = block_tiles_ * (tile_pixels * inputs_ + side_ * side_ * outputs_);
  return {bytes(inputs_), bytes(outputs_), bytes(std::max((tile_pixels + 1) * pitch_, direct)),
          direct_.scratch_bytes()};
}

std::int64_t WinogradKernel::scratch_bytes() const {
  const auto bytes = buffer_bytes();
  return std::accumulate(bytes.begin(), bytes.end(), std::int64_t{0});
}

// The direct kernel's panels come first. Each thread transforms those that it has packed.
void WinogradKernel::pack(const void* weights, void* packed, Share share) const {
  direct_.pack(weights, packed, share);
  const std::int64_t kernel = axes_[0].kernel;
  const std::int64_t count = inputs_ * direct_.panel_width();
  const Range mine = share.of(direct_.panels());
  with_real_type(type_, [&]<class T>(T /*zero*/) {
    T* const panels = static_cast<T*>(packed);
    for (std::int64_t panel = mine.begin; panel < mine.end; ++panel) {
      transform_weights(panels + panel * kernel * kernel * count, static_cast<std::size_t>(kernel), count,
                        panels + direct_.packed_size() + panel * count, point_size());
    }
  });
}

TilePixels<const void*> WinogradKernel::sources(const void* source, Tile tile, const Buffers& buffers) const {
  const std::int64_t pixel = inputs_ * element_size_;
  std::array<std::int64_t, tile_side> columns;
  for (std::int64_t cell = tile.column - axes_[1].before; std::int64_t& column : columns)
    column = cell_at(axes_[1], cell++) * pixel;
  TilePixels<const void*> pixels;
  auto* next = pixels.data();
  for (std::int64_t i = 0; i < tile_side; ++i) {
    const std::int64_t row = cell_at(axes_[0], tile.row - axes_[0].before + i);
    const std::int64_t start = (tile.sample * axes_[0].input + row) * axes_[1].input * pixel;
    for (const std::int64_t column : columns)
      *next++ = row < 0 || column < 0 ? buffers.zeros : advance(source, start + column, 1);
  }
  return pixels;
}

TilePixels<void*> WinogradKernel::targets(void* target, Tile tile, const Buffers& buffers) const {
  TilePixels<void*> pixels;
  auto* next = pixels.data();
  for (std::int64_t row = tile.row; row < tile.row + side_; ++row) {
    const std::int64_t start = (tile.sample * axes_[0].output + row) * axes_[1].output;
    for (std::int64_t column = tile.column; column < tile.column + side_; ++column) {
      const bool exists = row < axes_[0].output && column < axes_[1].output;
      *next++ = exists ? advance(target, start + column, outputs_ * element_size_) : buffers.nowhere;
    }
  }
  return pixels;
}

void WinogradKernel::run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const {
  const auto bytes = buffer_bytes();
  const Buffers buffers{scratch, scratch + bytes[0], scratch + bytes[0] + bytes[1],
                        scratch + bytes[0] + bytes[1] + bytes[2]};
  std::memset(buffers.zeros, 0, static_cast<std::size_t>(bytes[0]));

  const std::int64_t down = ceil_divide(axes_[0].output, side_);
  const std::int64_t along = ceil_divide(axes_[1].output, side_);
  // Threads that would get less than half a block share the outputs, in whole panels, and each transforms the inputs.
  const std::int64_t count = arrays.samples * down * along;
  const std::int64_t panels = std::max<std::int64_t>(1, outputs_ / direct_.panel_width());
  const GridShare grid(share,
                       std::min(panels, ceil_divide(share.count * block_tiles_ / 2, std::max<std::int64_t>(1, count))));
  const Range parts = grid.columns.of(panels);
  const Range columns{parts.begin * direct_.panel_width(),
                      parts.end == panels ? outputs_ : parts.end * direct_.panel_width()};
  const Range mine = grid.rows.of(count, tile_rows);
  Tile tile{mine.begin / (down * along), mine.begin / along % down * side_, mine.begin % along * side_};
  for (std::int64_t begin = mine.begin; begin < mine.end; begin += block_tiles_) {
    ShortList<Tile, most_tiles> even;
    ShortList<Tile, most_tiles> uneven;
    for (std::int64_t left = std::min(block_tiles_, mine.end - begin); left > 0; --left) {
      const auto pixels = sources(arrays.source, tile, buffers);
      void* const to = advance(buffers.points, pitch_ + a_rows_[even.size()], element_size_);
      (is_even(transforms_.input(pixels, inputs_, to, pitch_), pixels, buffers.zeros) ? even : uneven).push_back(tile);
      tile.column += side_;
      if (tile.column >= axes_[1].output) tile = {tile.sample, tile.row + side_, 0};
      if (tile.row >= axes_[0].output) tile = {tile.sample + 1, 0, 0};
    }
    if (!even.empty()) finish_transformed(arrays, {even.data(), even.size()}, columns, buffers);
    if (!uneven.empty()) run_directly(arrays, {uneven.data(), uneven.size()}, columns, buffers);
  }
}

void WinogradKernel::finish_transformed(const ConvolutionArrays& arrays, std::span<const Tile> tiles, Range columns,
                                        const Buffers& buffers) const {
  const Segment segment{0, 0, inputs_};
  Product product{.a_rows = a_rows_.data(),
                  .b_step = direct_.panel_width(),
                  .b_panel = inputs_ * direct_.panel_width(),
                  .b_is_padded = true,
                  .b_next = point_size(),
                  .c_rows = c_rows_.data(),
                  .rows = std::ssize(tiles),
                  .columns = round_up(columns.size(), product_.lanes),
                  .segments = {&segment, 1}};
  for (std::int64_t point = 0; point < tile_pixels; ++point) {
    product.a = advance(buffers.points, (point + 1) * pitch_, element_size_);
    product.b =
        advance(arrays.packed, direct_.packed_size() + point * point_size() + columns.begin * inputs_, element_size_);
    product.c = advance(buffers.points, point * pitch_, element_size_);
    product_.multiply(product);
  }
  const void* const bias = arrays.bias == nullptr ? nullptr : advance(arrays.bias, columns.begin, element_size_);
  void* const target = advance(arrays.target, columns.begin, element_size_);
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    transforms_.output(advance(buffers.points, c_rows_[i], element_size_), pitch_, columns.size(), bias, arrays.relu,
                       targets(target, tiles[i], buffers));
  }
}

void WinogradKernel::run_directly(const ConvolutionArrays& arrays, std::span<const Tile> tiles, Range columns,
                                  const Buffers& buffers) const {
  const auto input_bytes = static_cast<std::size_t>(inputs_ * element_size_);
  std::byte* next = buffers.points;
  for (const Tile tile : tiles) {
    for (const void* const pixel : sources(arrays.source, tile, buffers)) {
      std::memcpy(next, pixel, input_bytes);
      next += input_bytes;
    }
  }
  direct_.run({buffers.points, arrays.packed, arrays.bias, next, std::ssize(tiles), arrays.relu}, Share{},
              buffers.direct);
  for (const Tile tile : tiles) {
    const auto pixels = targets(advance(arrays.target, columns.begin, element_size_), tile, buffers);
    for (void* const pixel : std::span(pixels).first(static_cast<std::size_t>(side_ * side_))) {
      std::memcpy(pixel, next + columns.begin * element_size_,
                  static_cast<std::size_t>(columns.size() * element_size_));
      next += outputs_ * element_size_;
    }
  }
}

}  // namespace neurtran::cpu
