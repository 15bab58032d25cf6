#include "cpu/convolution/weight_gradient.hpp"

#include <algorithm>
#include <cstring>

#include "base/data_type.hpp"
#include "cpu/product/row_blocks.hpp"

namespace neurtran::cpu {
namespace {

/// A block of cells stays in the cache while every row passes, and keeps each float sum short.
constexpr std::int64_t block_cells = 128;

}  // namespace

WeightGradientKernel::WeightGradientKernel(const ConvolutionShape& shape, DataType type)
    : stencil_(shape.placement, Direction::forward),
      element_size_(size_of(type)),
      groups_(shape, Direction::forward),
      product_(shape.is_depthwise() ? depthwise_kernel(type) : product_kernel(type)) {
  // Parts pay where many cells feed few weights. Otherwise the threads share out the rows of one sum.
  constexpr std::int64_t most_parts = 16;
  constexpr std::int64_t most_elements = 1 << 20;
  const std::int64_t weights = stencil_.taps * groups_.depth * groups_.target;
  parts_ = std::clamp<std::int64_t>(std::min(stencil_.target_cells() / 4, most_elements / weights), 1, most_parts);
}

void WeightGradientKernel::run(const WeightGradientArrays& arrays, Share share, std::byte* /*scratch*/) const {
  const std::int64_t rows = stencil_.taps * groups_.depth;
  const std::int64_t padded_rows = round_up(rows, tile_rows);
  const Range mine = share.of(parts_ * padded_rows, tile_rows);
  for (std::int64_t part = mine.begin / padded_rows; part * padded_rows < mine.end; ++part) {
    const Range my_rows = intersect({mine.begin - part * padded_rows, mine.end - part * padded_rows}, {0, rows});
    if (my_rows.empty()) continue;
    void* const sums = advance(arrays.partial_sums, part * rows * groups_.target, element_size_);
    std::memset(advance(sums, my_rows.begin * groups_.target, element_size_), 0,
                static_cast<std::size_t>(my_rows.size() * groups_.target * element_size_));
    for_each_region(stencil_, [&](const Region& region) { add_region(arrays, region, {part, parts_}, my_rows, sums); });
  }
}

// Here the cells are the summed axis, and a row of the product is one input channel at one tap.
void WeightGradientKernel::add_region(const WeightGradientArrays& arrays, const Region& region, Share cells, Range rows,
                                      void* sums) const {
  Lattice lattice =
      lattice_of(stencil_.source, stencil_.target, region, {0, arrays.samples}, groups_.source, groups_.target);
  lattice.compact();
  const Range mine = cells.of(lattice.size());
  for (std::int64_t begin = mine.begin; begin < mine.end; begin += block_cells) {
    std::array<Segment, block_cells> segments;
    std::size_t count = 0;
    lattice.for_each_line(
        {begin, std::min(mine.end, begin + block_cells)},
        [&](std::int64_t from, std::int64_t to, std::int64_t length) { segments[count++] = {from, to, length}; });
    for (std::int64_t group = 0; group < groups_.count; ++group) {
      const std::int64_t column = group * groups_.columns;
      const Product product{.a = advance(arrays.input, group * groups_.depth, element_size_),
                            .a_step = std::max<std::int64_t>(1, lattice.levels[3].source),
                            .b = advance(arrays.output_gradient, column, element_size_),
                            .b_step = lattice.levels[3].target,
                            .b_panel = product_.panel_width,
                            .c = advance(sums, column, element_size_),
                            .columns = groups_.columns,
                            .segments = {segments.data(), count},
                            .accumulate = true};
      RowBlocks blocks(product_, product);
      for_each_tap(stencil_, region, [&](const Stencil::Triple& source, std::int64_t number) {
        const std::int64_t first = number * groups_.depth;
        const Range wanted = intersect(rows, {first, first + groups_.depth});
        blocks.add(tap_offset(stencil_.source, region, source) * groups_.source + wanted.begin - first,
                   wanted.begin * groups_.target, wanted.size(), {.source = 1, .target = groups_.target});
      });
      blocks.flush();
    }
  }
}

}  // namespace neurtran::cpu
