#include "cpu/convolution/winograd.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/data_type.hpp"
#include "base/memory.hpp"

namespace neurtran::cpu {

bool WinogradKernel::takes(const ConvolutionShape& shape, Direction direction) {
  // Channels pay for the transforms. It takes more of them along one axis, and in the gradient of a plane, where many
  // tiles are uneven.
  const std::size_t rank = shape.placement.size();
  const std::int64_t fewest_channels = rank == 1 || (rank == 2 && direction == Direction::transposed) ? 32 : 16;
  const std::int64_t fewest_tiles = rank == 1 ? 3 : 9;  // They pay for reading the larger weights.
  // The transpose of a window with edges is another window only if it goes round an axis once.
  const auto has_transpose = [](const PlacedAxis& axis) {
    return axis.edge == Edge::none ||
           (axis.edge == Edge::periodic && axis.input == axis.output && std::min(axis.before, axis.after) >= 0);
  };
  return std::min(shape.input_channels, shape.output_channels) >= fewest_channels &&
         (direction == Direction::forward || std::ranges::all_of(shape.placement, has_transpose)) &&
         WinogradTiling::tiles_of(as_forward(shape, direction)) >= fewest_tiles;
}

WinogradKernel::WinogradKernel(const ConvolutionShape& shape, Direction direction, DataType type,
                               bool has_fresh_weights)
    : WinogradKernel(as_forward(shape, direction), type, direction, has_fresh_weights) {}

WinogradKernel::WinogradKernel(const ConvolutionShape& shape, DataType type, Direction direction,
                               bool has_fresh_weights)
    : tiling_(shape, type),
      element_size_(size_of(type)),
      inputs_(shape.input_channels),
      outputs_(shape.output_channels),
      direct_(as_forward({tiling_.placement_of_tile(), inputs_, outputs_}, direction), direction, type),
      product_(product_kernel(type)),
      slot_size_(tiling_.slices() > 1 ? inputs_ : round_up(inputs_, product_.lanes)) {
  // Transformed weights take up to four times the memory. So large ones are transformed for each block of tiles, as
  // are those that would serve only one block anyway.
  constexpr std::int64_t megabyte = 1 << 20;
  constexpr std::int64_t piece_bytes = 320 << 10;
  const std::int64_t bytes = direct_.packed_size() * element_size_;
  const bool is_cheap =
      shape.placement.size() == 1 || (has_fresh_weights && tiling_.tiles() <= WinogradTiling::most_tiles);
  if (bytes > (is_cheap ? megabyte : 4 * megabyte))
    piece_terms_ = std::min(inputs_, piece_bytes / (tiling_.points() * direct_.panel_width() * element_size_) / 8 * 8);
  block_tiles_ = WinogradTiling::most_tiles / (type == DataType::float64 || piece_terms_ > 0 ? 1 : 2);
  const std::int64_t c_row = piece_terms_ > 0 ? direct_.panel_width() : round_up(outputs_, product_.lanes);
  // An odd number of lines spreads the points of a tile over the sets of the cache.
  const std::int64_t line = cache_line / element_size_;
  pitch_ = round_up(std::max(tiling_.slots_for(block_tiles_) * slot_size_, block_tiles_ * c_row), 2 * line) + line;
  for (std::size_t tile = 0; tile < c_rows_.size(); ++tile) c_rows_[tile] = static_cast<std::int64_t>(tile) * c_row;
}

// The products of each point overwrite the inputs of the one before it. Tiles that are computed directly take the same
// memory for their pixels, and then more for their outputs.
std::array<std::int64_t, 5> WinogradKernel::buffer_bytes() const {
  const auto bytes = [&](std::int64_t elements) { return round_up(elements * element_size_, cache_line); };
  const std::int64_t direct =
      block_tiles_ * (tiling_.slices() * tiling_.points() * inputs_ + tiling_.outputs() * outputs_);
  return {bytes(inputs_), bytes(outputs_), bytes(std::max((tiling_.points() + 1) * pitch_, direct)),
          round_up(direct_.scratch_bytes(), cache_line),
          piece_terms_ > 0 ? bytes(tiling_.points() * piece_pitch()) : 0};
}

std::int64_t WinogradKernel::scratch_bytes() const {
  const auto bytes = buffer_bytes();
  return std::accumulate(bytes.begin(), bytes.end(), std::int64_t{0});
}

// The direct kernel's panels come first.
void WinogradKernel::pack(const void* weights, void* packed, Share share) const {
  if (piece_terms_ > 0) return direct_.pack(weights, packed, share);
  const std::int64_t width = direct_.panel_width();
  const std::int64_t count = inputs_ * width;
  direct_.pack(weights, packed, share, [&](std::int64_t panel, Range terms) {
    void* const start = advance(packed, terms.begin * width, element_size_);
    for (std::int64_t slice = panel * tiling_.slices(); slice < (panel + 1) * tiling_.slices(); ++slice) {
      tiling_.transforms().weights(advance(start, slice * tiling_.taps() * count, element_size_), count,
                                   advance(start, direct_.packed_size() + slice * count, element_size_), point_size(),
                                   terms.size() * width);
    }
  });
}

void WinogradKernel::run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const {
  // Threads that would get less than half a block share the outputs, in whole panels, and each transforms the inputs.
  const std::int64_t count = arrays.samples * tiling_.tiles();
  const std::int64_t panels = std::max<std::int64_t>(1, outputs_ / direct_.panel_width());
  const GridShare grid(share,
                       std::min(panels, ceil_divide(share.count * block_tiles_ / 2, std::max<std::int64_t>(1, count))));
  const Range parts = grid.columns.of(panels);
  const Range columns{parts.begin * direct_.panel_width(),
                      parts.end == panels ? outputs_ : parts.end * direct_.panel_width()};
  const auto bytes = buffer_bytes();
  const Task task{arrays,
                  {arrays.source, inputs_, inputs_, scratch},
                  {advance(arrays.target, columns.begin, element_size_), outputs_, columns.size(), scratch + bytes[0]},
                  columns,
                  scratch + bytes[0] + bytes[1],
                  scratch + bytes[0] + bytes[1] + bytes[2],
                  scratch + bytes[0] + bytes[1] + bytes[2] + bytes[3]};
  std::memset(scratch, 0, static_cast<std::size_t>(bytes[0]));
  for (Range mine = grid.rows.of(count, tile_rows); !mine.empty();) {
    const WinogradTiling::Block block =
        tiling_.transform(task.input, mine, block_tiles_, {task.points + pitch_ * element_size_, pitch_, slot_size_});
    if (!block.even.empty()) piece_terms_ > 0 ? finish_in_pieces(task, block) : finish_transformed(task, block);
    if (!block.uneven.empty()) run_directly(task, {block.uneven.data(), block.uneven.size()});
  }
}

void WinogradKernel::finish_transformed(const Task& task, const WinogradTiling::Block& block) const {
  const Segment segment{0, 0, tiling_.slices() * inputs_};
  Product product{.a_rows = block.starts.data(),
                  .b_step = direct_.panel_width(),
                  .b_panel = panel_size(),
                  .b_is_padded = true,
                  .c_rows = c_rows_.data(),
                  .rows = std::ssize(block.even),
                  .columns = round_up(task.columns.size(), product_.lanes),
                  .segments = {&segment, 1}};
  constexpr std::int64_t cached_bytes = 384 << 10;
  const bool is_far = tiling_.points() * point_size() * element_size_ > cached_bytes;
  for (std::int64_t point = 0; point < tiling_.points(); ++point) {
    product.a = advance(task.points, (point + 1) * pitch_, element_size_);
    product.b =
        advance(task.arrays.packed, direct_.packed_size() + point * point_size() + task.columns.begin * segment.length,
                element_size_);
    product.c = advance(task.points, point * pitch_, element_size_);
    Prefetch next;
    if (is_far) {
      next = {product.b, (point + 1 < tiling_.points() ? 1 : -point) * point_size() * element_size_,
              1,         product.columns * segment.length * element_size_,
              0,         product_.terms(product.rows, segment.length, product.columns)};
    }
    product.prefetch = is_far ? &next : nullptr;
    product_.multiply(product);
  }
  write_outputs(task, block, task.points, pitch_, task.columns);
}

// Each sum goes on where the piece before has left it, so it has the bits that `finish_transformed` gives.
void WinogradKernel::finish_in_pieces(const Task& task, const WinogradTiling::Block& block) const {
  const std::int64_t width = direct_.panel_width();
  const std::int64_t tap_size = inputs_ * width;
  std::byte* const sums = task.pieces + piece_terms_ * width * element_size_;
  for (std::int64_t column = task.columns.begin; column < task.columns.end; column += width) {
    for (std::int64_t slice = 0; slice < tiling_.slices(); ++slice) {
      for (std::int64_t term = 0; term < inputs_; term += piece_terms_) {
        const Segment segment{slice * inputs_ + term, 0, std::min(piece_terms_, inputs_ - term)};
        const std::int64_t first =
            (column / width * tiling_.slices() + slice) * tiling_.taps() * tap_size + term * width;
        tiling_.transforms().weights(advance(task.arrays.packed, first, element_size_), tap_size, task.pieces,
                                     piece_pitch(), segment.length * width);
        const std::int64_t ahead =
            segment.length * width + (term + segment.length == inputs_ ? (tiling_.taps() - 1) * tap_size : 0);
        Prefetch next(task.arrays.packed, (first + ahead) * element_size_, tiling_.taps(),
                      piece_terms_ * width * element_size_, tap_size * element_size_,
                      tiling_.points() * product_.terms(std::ssize(block.even), segment.length, width));
        for (std::int64_t point = 0; point < tiling_.points(); ++point) {
          product_.multiply({.a = task.points + (point + 1) * pitch_ * element_size_,
                             .a_rows = block.starts.data(),
                             .b = task.pieces + point * piece_pitch() * element_size_,
                             .b_step = width,
                             .b_is_padded = true,
                             .c = sums + point * piece_pitch() * element_size_,
                             .c_rows = c_rows_.data(),
                             .rows = std::ssize(block.even),
                             .columns = width,
                             .segments = {&segment, 1},
                             .resumes = segment.a > 0,
                             .prefetch = &next});
        }
      }
    }
    write_outputs(task, block, sums, piece_pitch(), {column, std::min(column + width, task.columns.end)});
  }
}

void WinogradKernel::write_outputs(const Task& task, const WinogradTiling::Block& block, const std::byte* sums,
                                   std::int64_t pitch, Range columns) const {
  const void* const bias =
      task.arrays.bias == nullptr ? nullptr : advance(task.arrays.bias, columns.begin, element_size_);
  Field output = task.output;
  output.start = advance(task.arrays.target, columns.begin, element_size_);
  for (std::size_t i = 0; i < block.even.size(); ++i) {
    tiling_.transforms().output(sums + c_rows_[i] * element_size_, pitch, columns.size(), bias, task.arrays.relu,
                                tiling_.outputs_of(output, block.even[i]));
    run_epilogue(task, block.even[i], columns);
  }
}

void WinogradKernel::run_directly(const Task& task, std::span<const WinogradTiling::Tile> tiles) const {
  std::byte* next = task.points;
  for (const WinogradTiling::Tile tile : tiles) next = tiling_.gather(task.input, tile, next);
  direct_.run({task.points, task.arrays.packed, task.arrays.bias, next, std::ssize(tiles), task.arrays.relu}, Share{},
              task.direct_scratch);
  for (const WinogradTiling::Tile tile : tiles) {
    const TilePixels<void*> pixels = tiling_.outputs_of(task.output, tile);
    for (void* const pixel : std::span(pixels).first(static_cast<std::size_t>(tiling_.outputs()))) {
      std::memcpy(pixel, next + task.columns.begin * element_size_,
                  static_cast<std::size_t>(task.columns.size() * element_size_));
      next += outputs_ * element_size_;
    }
    run_epilogue(task, tile, task.columns);
  }
}

void WinogradKernel::run_epilogue(const Task& task, WinogradTiling::Tile tile, Range columns) const {
  if (task.arrays.epilogue == nullptr) return;
  tiling_.for_each_output_row(tile, [&](Range pixels) { (*task.arrays.epilogue)(pixels, columns, outputs_); });
}

}  // namespace neurtran::cpu
