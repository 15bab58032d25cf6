#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/data_type.hpp"
#include "cpu/convolution/weight_gradient.hpp"
#include "cpu/product/row_blocks.hpp"

namespace neurtran::cpu {
namespace {

constexpr std::int64_t block_tiles = 32;
constexpr std::int64_t channel_grain = 16;  // At least a vector, on every instruction set.

/// One of `blocks` nearly equal stretches of channels. The last also takes what is less than a grain.
Range block_of(std::int64_t channels, std::int64_t block, std::int64_t blocks) {
  const Range grains = Share{block, blocks}.of(channels / channel_grain);
  return {grains.begin * channel_grain, block + 1 == blocks ? channels : grains.end * channel_grain};
}

std::int64_t longest_block(std::int64_t channels, std::int64_t blocks) {
  return ceil_divide(channels / channel_grain, blocks) * channel_grain + channels % channel_grain;
}

}  // namespace

bool WinogradWeightGradientKernel::takes(const ConvolutionShape& shape, bool is_forced) {
  const std::int64_t tiles = WinogradTiling::tiles_of(shape);
  const std::int64_t channels = std::min(shape.input_channels, shape.output_channels);
  if (tiles == 0 || channels < channel_grain) return false;
  return is_forced || (shape.placement.size() == 1 ? tiles >= 3 && channels >= 32 : tiles >= 16);
}

WinogradWeightGradientKernel::WinogradWeightGradientKernel(const ConvolutionShape& shape, DataType type)
    : tiling_(shape, type),
      tile_(tiling_.placement_of_tile()),
      element_size_(size_of(type)),
      inputs_(shape.input_channels),
      outputs_(shape.output_channels),
      product_(product_kernel(type)),
      output_blocks_(ceil_divide(outputs_ / channel_grain, 4)) {
  constexpr std::int64_t sum_bytes = 448 << 10;
  widest_ = round_up(longest_block(outputs_, output_blocks_), channel_grain);
  const std::int64_t grains =
      sum_bytes / (tiling_.points() * tiling_.slices() * widest_ * element_size_ * channel_grain);
  input_blocks_ = ceil_divide(inputs_ / channel_grain, std::clamp<std::int64_t>(grains, 1, 4));
  const std::int64_t deepest = longest_block(inputs_, input_blocks_);

  // There are tasks for many threads, as long as each has enough tiles to pay for transforming its sums. Lines come in
  // large batches.
  constexpr std::int64_t enough_tasks = 32;
  parts_ = std::min(ceil_divide(enough_tasks, input_blocks_ * output_blocks_),
                    std::max<std::int64_t>(shape.placement.size() == 1 ? 8 : 1, tiling_.tiles() / (2 * block_tiles)));

  // An odd number of lines spreads the points of a tile over the sets of the cache.
  const auto pitch_for = [line = cache_line / element_size_](std::int64_t size) {
    return round_up(size, 2 * line) + line;
  };
  input_pitch_ = pitch_for(tiling_.slots_for(block_tiles) * deepest);
  gradient_pitch_ = pitch_for(block_tiles * widest_);
  sum_pitch_ = pitch_for(tiling_.slices() * deepest * widest_);
}

// A pixel of zeros comes first.
std::int64_t WinogradWeightGradientKernel::scratch_bytes() const {
  return (gradient_pitch_ + tiling_.points() * (input_pitch_ + gradient_pitch_ + sum_pitch_)) * element_size_;
}

void WinogradWeightGradientKernel::run(const WeightGradientArrays& arrays, Share share, std::byte* scratch) const {
  std::memset(scratch, 0, static_cast<std::size_t>(gradient_pitch_ * element_size_));
  std::byte* const inputs = scratch + gradient_pitch_ * element_size_;
  std::byte* const gradients = inputs + tiling_.points() * input_pitch_ * element_size_;
  const std::int64_t blocks = input_blocks_ * output_blocks_;
  const Range mine = share.of(parts_ * blocks);
  for (std::int64_t task = mine.begin; task < mine.end; ++task) {
    const Range in = block_of(inputs_, task % blocks / output_blocks_, input_blocks_);
    const Range out = block_of(outputs_, task % output_blocks_, output_blocks_);
    const std::int64_t first_row = task / blocks * tiling_.slices() * tiling_.taps() * inputs_ + in.begin;
    run_task({{advance(arrays.input, in.begin, element_size_), inputs_, in.size(), scratch},
              {advance(arrays.output_gradient, out.begin, element_size_), outputs_, out.size(), scratch},
              advance(arrays.partial_sums, first_row * outputs_ + out.begin, element_size_),
              inputs,
              gradients,
              gradients + tiling_.points() * gradient_pitch_ * element_size_},
             Share{task / blocks, parts_}.of(arrays.samples * tiling_.tiles()));
  }
}

void WinogradWeightGradientKernel::run_task(const Task& task, Range tiles) const {
  const std::int64_t depth = task.input.channels;
  const auto row_of = [&](std::int64_t tap, std::int64_t channel) {
    return advance(task.sums, (tap * inputs_ + channel) * outputs_, element_size_);
  };
  for (std::int64_t row = 0; row < tiling_.slices() * tiling_.taps() * depth; ++row)
    std::memset(row_of(row / depth, row % depth), 0, static_cast<std::size_t>(task.gradient.channels * element_size_));
  bool is_first = true;
  while (!tiles.empty()) {
    const WinogradTiling::Block block =
        tiling_.transform(task.input, tiles, block_tiles, {task.inputs, input_pitch_, depth});
    if (!block.even.empty()) add_transformed(task, block, std::exchange(is_first, false));
    for (const WinogradTiling::Tile tile : block.uneven) add_directly(task, tile);
  }
  for (std::int64_t row = 0; row < tiling_.slices() * depth && !is_first; ++row) {
    tiling_.transforms().weight_gradient(task.point_sums + row * widest_ * element_size_, sum_pitch_,
                                         row_of(row / depth * tiling_.taps(), row % depth), inputs_ * outputs_,
                                         task.gradient.channels);
  }
}

// The tiles are the summed axis, and a row of the product is one input channel of one slice.
void WinogradWeightGradientKernel::add_transformed(const Task& task, const WinogradTiling::Block& block,
                                                   bool is_first) const {
  const std::int64_t depth = task.input.channels;
  ShortList<Segment, block_tiles> segments;
  for (std::size_t i = 0; i < block.even.size(); ++i) {
    const std::int64_t at = static_cast<std::int64_t>(i) * widest_;
    tiling_.transforms().output_gradient(tiling_.outputs_of(task.gradient, block.even[i]), task.gradient.channels,
                                         task.gradients + at * element_size_, gradient_pitch_);
    if (i > 0 && block.starts[i] == block.starts[i - 1] + depth) {
      ++segments.back().length;
    } else {
      segments.push_back({block.starts[i], at, 1});
    }
  }
  std::array<std::int64_t, WinogradTiling::most_slices * 5 * channel_grain> a_rows;
  std::array<std::int64_t, a_rows.size()> c_rows;
  const std::int64_t rows = tiling_.slices() * depth;
  for (std::int64_t row = 0; row < rows; ++row) {
    a_rows[static_cast<std::size_t>(row)] = row;
    c_rows[static_cast<std::size_t>(row)] = row * widest_;
  }
  for (std::int64_t point = 0; point < tiling_.points(); ++point) {
    product_.multiply({.a = task.inputs + point * input_pitch_ * element_size_,
                       .a_rows = a_rows.data(),
                       .a_step = depth,
                       .b = task.gradients + point * gradient_pitch_ * element_size_,
                       .b_step = widest_,
                       .b_panel = product_.panel_width,
                       .c = task.point_sums + point * sum_pitch_ * element_size_,
                       .c_rows = c_rows.data(),
                       .rows = rows,
                       .columns = task.gradient.channels,
                       .segments = {segments.data(), segments.size()},
                       .accumulate = !is_first});
  }
}

void WinogradWeightGradientKernel::add_directly(const Task& task, WinogradTiling::Tile tile) const {
  const std::int64_t depth = task.input.channels;
  const std::int64_t kernel = tile_.back().kernel;
  tiling_.gather(task.input, tile, task.inputs);
  ShortList<Segment, tile_side> segments;
  tiling_.for_each_output_row(tile, [&](Range pixels) {
    segments.push_back({std::ssize(segments) * tile_side * depth, pixels.begin * outputs_, pixels.size()});
  });
  RowBlocks blocks(product_, {.a = task.inputs,
                              .a_step = depth,
                              .b = task.gradient.start,
                              .b_step = outputs_,
                              .b_panel = product_.panel_width,
                              .c = task.sums,
                              .columns = task.gradient.channels,
                              .segments = {segments.data(), segments.size()},
                              .accumulate = true});
  for (std::int64_t tap = 0; tap < tiling_.slices() * tiling_.taps(); ++tap) {
    const std::int64_t pixel =
        tap / tiling_.taps() * tiling_.points() + tap % tiling_.taps() / kernel * tile_side + tap % kernel;
    blocks.add(pixel * depth, tap * inputs_ * outputs_, depth, {.source = 1, .target = outputs_});
  }
  blocks.flush();
}

}  // namespace neurtran::cpu
