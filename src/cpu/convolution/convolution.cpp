#include "cpu/convolution/convolution.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/data_type.hpp"
#include "cpu/lattice.hpp"
#include "cpu/product/row_blocks.hpp"

namespace neurtran::cpu {
namespace {

/// The source that one round over the regions may read, so that the edges find it still in the second-level cache.
constexpr std::int64_t round_bytes = 128 << 10;

}  // namespace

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

ChannelGroups::ChannelGroups(const ConvolutionShape& shape, Direction direction)
    : source(direction == Direction::forward ? shape.input_channels : shape.output_channels),
      target(direction == Direction::forward ? shape.output_channels : shape.input_channels),
      count(shape.is_depthwise() ? 1 : shape.groups),
      depth(source / shape.groups),
      columns(target / count) {}

ConvolutionKernel::ConvolutionKernel(const ConvolutionShape& shape, Direction direction, DataType type)
    : stencil_(shape.placement, direction),
      transposed_(direction == Direction::transposed),
      element_size_(size_of(type)),
      groups_(shape, direction),
      product_(shape.is_depthwise()
                   ? depthwise_kernel(type)
                   : narrow_kernel(type, groups_.depth, groups_.columns).value_or(product_kernel(type))),
      source_step_(shape.is_depthwise() ? groups_.source : 1),
      joins_taps_(!shape.is_uniform || product_.multiply_row == nullptr),
      rearrange_(rearrange_kernel(type)),
      panel_width_(std::min(product_.panel_width, round_up(groups_.columns, product_.lanes))),
      panels_(ceil_divide(groups_.columns, panel_width_)) {}

// Transposed, the taps are stored in reverse, so that neighbouring source cells meet neighbouring taps and their
// segments join.
void ConvolutionKernel::pack_piece(const void* weights, void* packed, std::int64_t panel, Range terms) const {
  const std::int64_t taps = stencil_.taps;
  const std::int64_t row = transposed_ ? groups_.columns * taps : taps;
  const std::int64_t column = transposed_ ? taps : groups_.depth * taps;
  const std::int64_t first = panel % panels_ * panel_width_;
  const std::int64_t columns = std::min(panel_width_, groups_.columns - first);
  const std::int64_t tap_size = groups_.depth * panel_width_;
  void* const to = advance(packed, panel * panel_size() + terms.begin * panel_width_, element_size_);
  for (std::int64_t tap = 0; tap < taps && columns < panel_width_; ++tap)
    std::memset(advance(to, tap * tap_size, element_size_), 0,
                static_cast<std::size_t>(terms.size() * panel_width_ * element_size_));
  const std::int64_t start =
      panel / panels_ * groups_.depth * groups_.columns * taps + first * column + terms.begin * row;
  // The transposition reads more short stretches at once than the hardware follows.
  const std::int64_t stretch = (transposed_ ? columns : terms.size()) * taps * element_size_;
  Prefetch(weights, start * element_size_, transposed_ ? terms.size() : columns, stretch,
           (transposed_ ? row : column) * element_size_, 0)
      .finish();
  const std::array<Level, 3> levels{
      {{taps, 1, transposed_ ? -tap_size : tap_size}, {terms.size(), row, panel_width_}, {columns, column, 1}}};
  rearrange_(levels, advance(weights, start, element_size_),
             advance(to, transposed_ ? (taps - 1) * tap_size : 0, element_size_), Share{});
}

void ConvolutionKernel::run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const {
  const std::int64_t bytes = arrays.samples * stencil_.source_cells() * groups_.source * element_size_;
  const auto run_columns = [&](Share cells, Range columns, std::int64_t rounds, Prefetch* prefetch) {
    for (std::int64_t round = 0; round < rounds; ++round) {
      for_each_region(stencil_, [&](const Region& region) {
        run_region(arrays, region, cells.divided(round, rounds), columns, reinterpret_cast<Segment*>(scratch),
                   prefetch);
      });
    }
  };
  // Where the weights are large and outweigh the source, a part of them stays in cache while all the regions pass.
  const std::int64_t panel_bytes = panel_size() * element_size_;
  if (panel_width_ > 1 && panels_ > 1 && panels_ * panel_bytes > std::max(bytes, 2 * round_bytes)) {
    const std::int64_t step = std::max<std::int64_t>(1, round_bytes / panel_bytes);
    const GridShare grid(share, panels_);
    const Range mine = grid.columns.of(panels_);
    for (std::int64_t panel = mine.begin; panel < mine.end; panel += step) {
      const std::int64_t end = std::min(mine.end, panel + step) * panel_width_;
      // Some taps meet only padding, so the next part is fetched in half of the nominal time.
      Prefetch next(arrays.packed, (panel + step) * panel_bytes, 1, step * panel_bytes, 0,
                    product_.terms(arrays.samples * stencil_.target_cells() / grid.rows.count,
                                   panel_size() / panel_width_ / 2, step * panel_width_));
      run_columns(grid.rows, {panel * panel_width_, std::min(end, groups_.columns)}, 1, &next);
    }
    return;
  }
  const bool one_region = stencil_.runs[0].size() * stencil_.runs[1].size() * stencil_.runs[2].size() == 1;
  run_columns(share, {0, groups_.columns}, one_region ? 1 : ceil_divide(bytes, share.count * round_bytes), nullptr);
}

void ConvolutionKernel::run_region(const ConvolutionArrays& arrays, const Region& region, Share share, Range columns,
                                   Segment* segments, Prefetch* prefetch) const {
  Lattice lattice =
      lattice_of(stencil_.source, stencil_.target, region, {0, arrays.samples}, groups_.source, groups_.target);
  const Range cells = share.of(lattice.size(), tile_rows);
  if (cells.empty()) return;
  lattice.compact();

  std::size_t count = 0;
  for_each_tap(stencil_, region, [&](const Stencil::Triple& source, std::int64_t number) {
    const std::int64_t a = tap_offset(stencil_.source, region, source) * groups_.source;
    const std::int64_t b = (transposed_ ? stencil_.taps - 1 - number : number) * groups_.depth * panel_width_;
    Segment* const last = count == 0 || !joins_taps_ ? nullptr : &segments[count - 1];
    if (last != nullptr && last->a + last->length * source_step_ == a && last->b + last->length * panel_width_ == b) {
      last->length += groups_.depth;
    } else {
      segments[count++] = {a, b, groups_.depth};
    }
  });
  if (count == 0) {  // These cells gather nothing, and their nominal source may lie outside the array.
    lattice.source = 0;
    for (Level& level : lattice.levels) level.source = 0;
  }

  for (std::int64_t group = 0; group < groups_.count; ++group) {
    const std::int64_t column = group * groups_.columns + columns.begin;
    RowBlocks blocks(
        product_,
        {.a = advance(arrays.source, group * groups_.depth, element_size_),
         .a_step = source_step_,
         .b = advance(arrays.packed, (group * panels_ + columns.begin / panel_width_) * panel_size(), element_size_),
         .b_step = panel_width_,
         .b_panel = panel_size(),
         .b_is_padded = true,
         .c = advance(arrays.target, column, element_size_),
         .columns = columns.size(),
         .segments = {segments, count},
         .bias = arrays.bias == nullptr ? nullptr : advance(arrays.bias, column, element_size_),
         .relu = arrays.relu,
         .c_is_far = arrays.samples * stencil_.target_cells() * groups_.target * element_size_ > 16 * round_bytes,
         .prefetch = prefetch},
        arrays.epilogue, column);
    lattice.for_each_line(cells, [&](std::int64_t from, std::int64_t to, std::int64_t length) {
      blocks.add(from, to, length, lattice.levels[3]);
    });
    blocks.flush();
  }
}

}  // namespace neurtran::cpu
