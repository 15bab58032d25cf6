#include "cpu/convolution.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/data_type.hpp"
#include "cpu/lattice.hpp"

namespace neurtran::cpu {
namespace {

/// The rows that go to the microkernel together. Their part of A stays in cache while the panels of B pass.
constexpr std::int64_t block_rows = 16 * tile_rows;

/// The source that one round over the regions may read, so that the edges find it still in the second-level cache.
constexpr std::int64_t round_bytes = 128 << 10;

/// Collects the rows of a product, and multiplies whenever a block of them is full.
class RowBlocks {
 public:
  RowBlocks(const ProductKernel& kernel, const Product& product) : kernel_(kernel), product_(product) {}

  /// Adds `count` rows that lie `step` apart.
  void add(std::int64_t a, std::int64_t c, std::int64_t count, const Level& step) {
    while (count > 0) {
      const std::int64_t taken = std::min(count, block_rows - product_.rows);
      std::int64_t* const a_rows = a_rows_.data() + product_.rows;
      std::int64_t* const c_rows = c_rows_.data() + product_.rows;
      for (std::int64_t i = 0; i < taken; ++i, a += step.source, c += step.target) {
        a_rows[i] = a;
        c_rows[i] = c;
      }
      count -= taken;
      product_.rows += taken;
      if (product_.rows == block_rows) flush();
    }
  }

  void flush() {
    product_.a_rows = a_rows_.data();
    product_.c_rows = c_rows_.data();
    if (product_.rows > 0) kernel_.multiply(product_);
    product_.rows = 0;
  }

 private:
  ProductKernel kernel_;
  Product product_;
  std::array<std::int64_t, block_rows> a_rows_;
  std::array<std::int64_t, block_rows> c_rows_;
};

}  // namespace

ConvolutionKernel::ConvolutionKernel(const ConvolutionShape& shape, Direction direction, DataType type)
    : stencil_(shape.placement, direction),
      transposed_(direction == Direction::transposed),
      element_size_(size_of(type)),
      product_(product_kernel(type)),
      rearrange_(rearrange_kernel(type)),
      source_channels_(transposed_ ? shape.output_channels : shape.input_channels),
      target_channels_(transposed_ ? shape.input_channels : shape.output_channels),
      panel_width_(std::min(product_.panel_width, round_up(target_channels_, product_.lanes))),
      panels_(ceil_divide(target_channels_, panel_width_)) {}

// A panel is (taps, source channels, panel width). Transposed, the taps are stored in reverse, so that
// neighbouring source cells meet neighbouring taps and their segments join.
void ConvolutionKernel::pack(const void* weights, void* packed, Share share) const {
  const std::int64_t taps = stencil_.taps;
  const std::int64_t row = transposed_ ? target_channels_ * taps : taps;
  const std::int64_t column = transposed_ ? taps : source_channels_ * taps;
  const Range mine = share.of(panels_);
  for (std::int64_t panel = mine.begin; panel < mine.end; ++panel) {
    const std::int64_t columns = std::min(panel_width_, target_channels_ - panel * panel_width_);
    void* const to = advance(packed, panel * panel_size(), element_size_);
    if (columns < panel_width_) std::memset(to, 0, static_cast<std::size_t>(panel_size() * element_size_));
    const std::int64_t start = panel * panel_width_ * column + (transposed_ ? taps - 1 : 0);
    const std::array<Level, 3> levels{{{taps, transposed_ ? -1 : 1, source_channels_ * panel_width_},
                                       {source_channels_, row, panel_width_},
                                       {columns, column, 1}}};
    rearrange_(levels, advance(weights, start, element_size_), to, Share{});
  }
}

void ConvolutionKernel::run(const Arrays& arrays, Share share, std::byte* scratch) const {
  const std::int64_t bytes = arrays.samples * stencil_.source_cells() * source_channels_ * element_size_;
  const bool one_region = stencil_.runs[0].size() * stencil_.runs[1].size() * stencil_.runs[2].size() == 1;
  const std::int64_t rounds = one_region ? 1 : ceil_divide(bytes, share.count * round_bytes);
  for (std::int64_t round = 0; round < rounds; ++round) {
    for_each_region(stencil_, [&](const Region& region) {
      run_region(arrays, region, share.divided(round, rounds), reinterpret_cast<Segment*>(scratch));
    });
  }
}

void ConvolutionKernel::run_region(const Arrays& arrays, const Region& region, Share share, Segment* segments) const {
  Lattice lattice =
      lattice_of(stencil_.source, stencil_.target, region, {0, arrays.samples}, source_channels_, target_channels_);
  const Range cells = share.of(lattice.size(), tile_rows);
  if (cells.empty()) return;
  lattice.compact();

  std::size_t count = 0;
  for_each_tap(stencil_, region, [&](const Stencil::Triple& source, std::int64_t number) {
    const std::int64_t a = tap_offset(stencil_.source, region, source) * source_channels_;
    const std::int64_t b = (transposed_ ? stencil_.taps - 1 - number : number) * source_channels_ * panel_width_;
    Segment* const last = count == 0 ? nullptr : &segments[count - 1];
    if (last != nullptr && last->a + last->length == a && last->b + last->length * panel_width_ == b) {
      last->length += source_channels_;
    } else {
      segments[count++] = {a, b, source_channels_};
    }
  });
  if (count == 0) {  // These cells gather nothing, and their nominal source may lie outside the array.
    lattice.source = 0;
    for (Level& level : lattice.levels) level.source = 0;
  }

  RowBlocks blocks(product_, {.a = arrays.source,
                              .b = arrays.packed,
                              .b_step = panel_width_,
                              .b_panel = panel_size(),
                              .b_is_padded = true,
                              .c = arrays.target,
                              .columns = target_channels_,
                              .segments = {segments, count},
                              .bias = arrays.bias,
                              .relu = arrays.relu});
  lattice.for_each_line(cells, [&](std::int64_t from, std::int64_t to, std::int64_t length) {
    blocks.add(from, to, length, lattice.levels[3]);
  });
  blocks.flush();
}

WeightGradientKernel::WeightGradientKernel(const ConvolutionShape& shape, DataType type)
    : stencil_(shape.placement, Direction::forward),
      element_size_(size_of(type)),
      product_(product_kernel(type)),
      input_channels_(shape.input_channels),
      output_channels_(shape.output_channels) {
  // Parts pay where many cells feed few weights. Otherwise the threads share out the rows of one sum.
  constexpr std::int64_t most_parts = 16;
  constexpr std::int64_t most_elements = 1 << 20;
  const std::int64_t weights = stencil_.taps * input_channels_ * output_channels_;
  parts_ = std::clamp<std::int64_t>(std::min(stencil_.target_cells() / 4, most_elements / weights), 1, most_parts);
}

void WeightGradientKernel::run(const Arrays& arrays, Share share) const {
  const std::int64_t rows = stencil_.taps * input_channels_;
  const std::int64_t padded_rows = round_up(rows, tile_rows);
  const Range mine = share.of(parts_ * padded_rows, tile_rows);
  for (std::int64_t part = mine.begin / padded_rows; part * padded_rows < mine.end; ++part) {
    const Range my_rows = intersect({mine.begin - part * padded_rows, mine.end - part * padded_rows}, {0, rows});
    if (my_rows.empty()) continue;
    void* const sums = advance(arrays.partial_sums, part * rows * output_channels_, element_size_);
    std::memset(advance(sums, my_rows.begin * output_channels_, element_size_), 0,
                static_cast<std::size_t>(my_rows.size() * output_channels_ * element_size_));
    for_each_region(stencil_, [&](const Region& region) { add_region(arrays, region, {part, parts_}, my_rows, sums); });
  }
}

// Here the cells are the summed axis, and a row of the product is one input channel at one tap.
void WeightGradientKernel::add_region(const Arrays& arrays, const Region& region, Share cells, Range rows,
                                      void* sums) const {
  // A block of cells stays in the first-level cache while every row passes, and keeps each float sum short.
  constexpr std::int64_t block_cells = 128;
  Lattice lattice =
      lattice_of(stencil_.source, stencil_.target, region, {0, arrays.samples}, input_channels_, output_channels_);
  lattice.compact();
  const Range mine = cells.of(lattice.size());
  for (std::int64_t begin = mine.begin; begin < mine.end; begin += block_cells) {
    std::array<Segment, block_cells> segments;
    std::size_t count = 0;
    lattice.for_each_line(
        {begin, std::min(mine.end, begin + block_cells)},
        [&](std::int64_t from, std::int64_t to, std::int64_t length) { segments[count++] = {from, to, length}; });
    RowBlocks blocks(product_, {.a = arrays.input,
                                .a_step = lattice.levels[3].source,
                                .b = arrays.output_gradient,
                                .b_step = lattice.levels[3].target,
                                .b_panel = product_.panel_width,
                                .c = sums,
                                .columns = output_channels_,
                                .segments = {segments.data(), count},
                                .accumulate = true});
    for_each_tap(stencil_, region, [&](const Stencil::Triple& source, std::int64_t number) {
      const std::int64_t first = number * input_channels_;
      const Range wanted = intersect(rows, {first, first + input_channels_});
      blocks.add(tap_offset(stencil_.source, region, source) * input_channels_ + wanted.begin - first,
                 wanted.begin * output_channels_, wanted.size(), {.source = 1, .target = output_channels_});
    });
    blocks.flush();
  }
}

}  // namespace neurtran::cpu
