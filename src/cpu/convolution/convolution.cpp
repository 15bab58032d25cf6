#include "cpu/convolution/convolution.hpp"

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

/// For the weights' gradient, a block of cells stays in the cache while every row passes, and keeps each float sum
/// short.
constexpr std::int64_t block_cells = 128;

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
      rearrange_(rearrange_kernel(type)),
      panel_width_(std::min(product_.panel_width, round_up(groups_.columns, product_.lanes))),
      panels_(ceil_divide(groups_.columns, panel_width_)) {}

// Transposed, the taps are stored in reverse, so that neighbouring source cells meet neighbouring taps and their
// segments join.
void ConvolutionKernel::pack(const void* weights, void* packed, Share share) const {
  const std::int64_t taps = stencil_.taps;
  const std::int64_t row = transposed_ ? groups_.columns * taps : taps;
  const std::int64_t column = transposed_ ? taps : groups_.depth * taps;
  const Range mine = share.of(groups_.count * panels_);
  for (std::int64_t panel = mine.begin; panel < mine.end; ++panel) {
    const std::int64_t first = panel % panels_ * panel_width_;
    const std::int64_t columns = std::min(panel_width_, groups_.columns - first);
    void* const to = advance(packed, panel * panel_size(), element_size_);
    if (columns < panel_width_) std::memset(to, 0, static_cast<std::size_t>(panel_size() * element_size_));
    const std::int64_t start =
        panel / panels_ * groups_.depth * groups_.columns * taps + first * column + (transposed_ ? taps - 1 : 0);
    const std::array<Level, 3> levels{{{taps, transposed_ ? -1 : 1, groups_.depth * panel_width_},
                                       {groups_.depth, row, panel_width_},
                                       {columns, column, 1}}};
    rearrange_(levels, advance(weights, start, element_size_), to, Share{});
  }
}

void ConvolutionKernel::run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const {
  const std::int64_t bytes = arrays.samples * stencil_.source_cells() * groups_.source * element_size_;
  const auto run_columns = [&](Share cells, Range columns, std::int64_t rounds) {
    for (std::int64_t round = 0; round < rounds; ++round) {
      for_each_region(stencil_, [&](const Region& region) {
        run_region(arrays, region, cells.divided(round, rounds), columns, reinterpret_cast<Segment*>(scratch));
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
      run_columns(grid.rows, {panel * panel_width_, std::min(end, groups_.columns)}, 1);
    }
    return;
  }
  const bool one_region = stencil_.runs[0].size() * stencil_.runs[1].size() * stencil_.runs[2].size() == 1;
  run_columns(share, {0, groups_.columns}, one_region ? 1 : ceil_divide(bytes, share.count * round_bytes));
}

void ConvolutionKernel::run_region(const ConvolutionArrays& arrays, const Region& region, Share share, Range columns,
                                   Segment* segments) const {
  Lattice lattice =
      lattice_of(stencil_.source, stencil_.target, region, {0, arrays.samples}, groups_.source, groups_.target);
  const Range cells = share.of(lattice.size(), tile_rows);
  if (cells.empty()) return;
  lattice.compact();

  std::size_t count = 0;
  for_each_tap(stencil_, region, [&](const Stencil::Triple& source, std::int64_t number) {
    const std::int64_t a = tap_offset(stencil_.source, region, source) * groups_.source;
    const std::int64_t b = (transposed_ ? stencil_.taps - 1 - number : number) * groups_.depth * panel_width_;
    Segment* const last = count == 0 ? nullptr : &segments[count - 1];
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
         .relu = arrays.relu});
    lattice.for_each_line(cells, [&](std::int64_t from, std::int64_t to, std::int64_t length) {
      blocks.add(from, to, length, lattice.levels[3]);
    });
    blocks.flush();
  }
}

WeightGradientKernel::WeightGradientKernel(const ConvolutionShape& shape, DataType type)
    : stencil_(shape.placement, Direction::forward),
      element_size_(size_of(type)),
      groups_(shape, Direction::forward),
      product_(shape.is_depthwise() ? depthwise_kernel(type) : product_kernel(type)),
      rearrange_(rearrange_kernel(type)),
      // Long rows fall into few sets of the caches.
      packed_columns_(!shape.is_depthwise() && groups_.columns * element_size_ >= 1024 &&
                              stencil_.taps * groups_.depth >= 8 * tile_rows
                          ? 2048 / element_size_
                          : 0) {
  // Parts pay where many cells feed few weights. Otherwise the threads share out the rows of one sum.
  constexpr std::int64_t most_parts = 16;
  constexpr std::int64_t most_elements = 1 << 20;
  const std::int64_t weights = stencil_.taps * groups_.depth * groups_.target;
  parts_ = std::clamp<std::int64_t>(std::min(stencil_.target_cells() / 4, most_elements / weights), 1, most_parts);
}

std::int64_t WeightGradientKernel::scratch_bytes() const { return block_cells * packed_columns_ * element_size_; }

void WeightGradientKernel::pack(Product& product, Segment* packed_segments, std::byte* scratch) const {
  const std::int64_t width = product_.panel_width;
  const std::int64_t panels = product.columns / width;
  std::int64_t at = 0;
  for (Segment* next = packed_segments; const Segment& segment : product.segments) {
    const auto copy = [&](std::int64_t first, std::int64_t count, std::int64_t columns) {
      const std::array<Level, 3> levels{
          {{segment.length, product.b_step, width}, {count, width, block_cells * width}, {columns, 1, 1}}};
      rearrange_(levels, advance(product.b, segment.b + first * width, element_size_),
                 advance(scratch, at + first * block_cells * width, element_size_), Share{});
    };
    copy(0, panels, width);
    if (product.columns % width != 0) copy(panels, 1, product.columns % width);
    *next++ = {segment.a, at, segment.length};
    at += segment.length * width;
  }
  product.b = scratch;
  product.b_step = width;
  product.b_panel = block_cells * width;
  product.segments = {packed_segments, product.segments.size()};
}

void WeightGradientKernel::run(const Arrays& arrays, Share share, std::byte* scratch) const {
  const std::int64_t rows = stencil_.taps * groups_.depth;
  const std::int64_t padded_rows = round_up(rows, tile_rows);
  const Range mine = share.of(parts_ * padded_rows, tile_rows);
  for (std::int64_t part = mine.begin / padded_rows; part * padded_rows < mine.end; ++part) {
    const Range my_rows = intersect({mine.begin - part * padded_rows, mine.end - part * padded_rows}, {0, rows});
    if (my_rows.empty()) continue;
    void* const sums = advance(arrays.partial_sums, part * rows * groups_.target, element_size_);
    std::memset(advance(sums, my_rows.begin * groups_.target, element_size_), 0,
                static_cast<std::size_t>(my_rows.size() * groups_.target * element_size_));
    for_each_region(stencil_,
                    [&](const Region& region) { add_region(arrays, region, {part, parts_}, my_rows, sums, scratch); });
  }
}

// Here the cells are the summed axis, and a row of the product is one input channel at one tap.
void WeightGradientKernel::add_region(const Arrays& arrays, const Region& region, Share cells, Range rows, void* sums,
                                      std::byte* scratch) const {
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
    const std::int64_t width = packed_columns_ > 0 ? packed_columns_ : groups_.columns;
    const std::int64_t strips = ceil_divide(groups_.columns, width);
    for (std::int64_t strip = 0; strip < groups_.count * strips; ++strip) {
      const std::int64_t group = strip / strips;
      const std::int64_t column = group * groups_.columns + strip % strips * width;
      Product product{.a = advance(arrays.input, group * groups_.depth, element_size_),
                      .a_step = lattice.levels[3].source,
                      .b = advance(arrays.output_gradient, column, element_size_),
                      .b_step = lattice.levels[3].target,
                      .b_panel = product_.panel_width,
                      .c = advance(sums, column, element_size_),
                      .columns = std::min(width, groups_.columns - strip % strips * width),
                      .segments = {segments.data(), count},
                      .accumulate = true};
      std::array<Segment, block_cells> packed_segments;
      if (packed_columns_ > 0) pack(product, packed_segments.data(), scratch);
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
