#include "cpu/product/dense.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/data_type.hpp"
#include "base/memory.hpp"

namespace neurtran::cpu {

DenseKernel::DenseKernel(const ConvolutionShape& shape, Direction direction, DataType type,
                         std::optional<Function> activation, bool has_fresh_weights)
    : transposed_(direction == Direction::transposed),
      element_size_(size_of(type)),
      cells_(checked_product(span_of(each(shape.placement, &PlacedAxis::input)))),
      product_(product_kernel(type)),
      activate_(activation ? activation_kernel(*activation, type) : nullptr),
      rearrange_(rearrange_kernel(type)) {
  const std::int64_t depth = transposed_ ? shape.output_channels : shape.input_channels;
  const std::int64_t columns = transposed_ ? shape.input_channels : shape.output_channels;
  if (const auto narrow = narrow_kernel(type, depth, columns)) {
    is_narrow_ = true;
    product_ = *narrow;
    layout_ = {depth, 0, columns, 1, depth};
  } else {
    sparse_ = sparse_rows_kernel(type, columns);
    const std::int64_t width = sparse_.strip_width;
    const std::int64_t words = ceil_divide(depth, word_terms);
    const std::int64_t bytes = depth * width * element_size_ + words * std::int64_t{sizeof(std::uint64_t)};
    layout_ = {depth, words, columns, width, round_up(bytes, cache_line) / element_size_};
    layout_.in_pairs =
        shape.placement.empty() && depth <= word_terms / 2 && columns <= most_paired_vectors * product_.lanes;
  }
  strips_ = ceil_divide(columns, layout_.strip_width);
  if (layout_.in_pairs && strips_ == 1 && activate_ != nullptr)
    activated_row_ = activation == Function::tanh ? sparse_.tanh_row : sparse_.sigmoid_row;

  // A block of the source stays in the second-level cache while the weights pass. Where its rows are long, a slab of
  // their terms does, so that the block can have enough rows to pay for fetching the weights.
  constexpr std::int64_t block_bytes = 384 << 10;
  const std::int64_t slab_bytes = type == DataType::float32 ? 1536 : 2304;
  constexpr std::int64_t usual_rows = 16 * tile_rows;
  is_large_ = !is_narrow_ && !layout_.in_pairs && packed_size() * element_size_ > block_bytes;
  packs_late_ = is_large_ && has_fresh_weights && depth * layout_.strip_width * element_size_ <= 8 * block_bytes;
  const std::int64_t slabs =
      is_large_ && 3 * depth * element_size_ > 4 * slab_bytes ? ceil_divide(depth * element_size_, slab_bytes) : 1;
  slab_depth_ = slabs == 1 ? depth : round_up(ceil_divide(depth, slabs), cache_line / element_size_);
  const auto fitting = [&](std::int64_t terms) {
    return block_bytes / (terms * element_size_) / tile_rows * tile_rows;
  };
  sparse_block_rows_ = std::clamp(fitting(depth), usual_rows / 2, usual_rows);
  block_rows_ =
      is_large_ ? std::clamp(fitting(slab_depth_) + 2 * tile_rows, usual_rows, most_rows) : sparse_block_rows_;
  if (packs_late_) sparse_block_rows_ = block_rows_;  // Each block packs the weights again.
  for (std::size_t row = 0; row < a_rows_.size(); ++row) {
    a_rows_[row] = static_cast<std::int64_t>(row) * (slabs == 1 ? depth : slab_depth_ + cache_line / element_size_);
    c_rows_[row] = static_cast<std::int64_t>(row) * columns;
  }
}

// A strip that is packed late comes first. Then comes the copy of a slab, or the sums and the masks of sparse rows.
std::int64_t DenseKernel::scratch_bytes() const {
  const std::int64_t sparse =
      sparse_block_rows_ * (layout_.strip_width * element_size_ + layout_.words * std::int64_t{sizeof(std::uint64_t)});
  const std::int64_t slab = slab_depth_ < layout_.depth ? block_rows_ * a_rows_[1] * element_size_ : 0;
  return (packs_late_ ? layout_.strip_size * element_size_ : 0) + std::max(sparse, slab);
}

Range DenseKernel::within_strip(std::int64_t column, Range columns) const {
  return {column, std::min(is_narrow_ ? columns.end : round_up(column + 1, layout_.strip_width), columns.end)};
}

void DenseKernel::pack_part(const void* weights, Range columns, Range terms, void* to) const {
  const std::int64_t width = layout_.strip_width;
  if (columns.end == layout_.columns && columns.size() < width)
    std::memset(to, 0, static_cast<std::size_t>(terms.size() * width * element_size_));
  const std::array<Level, 2> levels{
      {{terms.size(), transposed_ ? layout_.columns : 1, width}, {columns.size(), transposed_ ? 1 : layout_.depth, 1}}};
  rearrange_(levels, advance(weights, terms.begin * levels[0].source + columns.begin * levels[1].source, element_size_),
             to, Share{});
}

void DenseKernel::pack(const void* weights, void* packed, Share share) const {
  const Range mine = share.of(strips_);
  for (std::int64_t strip = mine.begin; strip < mine.end; ++strip) {
    void* const to = advance(packed, strip * layout_.strip_size, element_size_);
    pack_part(weights, columns_of(strip), {0, layout_.depth}, to);
    if (!is_narrow_) sparse_.mark(layout_, to);
  }
}

// With few rows, each thread reads only its own part of the weights. Whole strips can leave out zeros, so the parts are
// narrower only if a thread would else have too few rows to pay for fetching its weights.
std::pair<Range, Range> DenseKernel::part_for(Share share, std::int64_t rows) const {
  constexpr std::int64_t paying_rows = 8 * tile_rows;
  std::int64_t grain = layout_.strip_width;
  const auto parts_for = [&](std::int64_t most) {
    const std::int64_t grains = ceil_divide(layout_.columns, grain);
    std::int64_t parts = std::min({most, grains, share.count});
    const auto is_even = [&] {
      return grains % parts == 0 || grains >= 4 * parts || rows * parts < tile_rows * share.count;
    };
    while (share.count % parts != 0 || !is_even()) --parts;
    return parts;
  };
  std::int64_t parts = is_narrow_ || rows >= layout_.columns ? 1 : parts_for(share.count);
  if (is_large_ && parts < share.count && rows * parts < paying_rows * share.count) {
    grain = product_.lanes;
    parts = parts_for(std::max<std::int64_t>(1, layout_.columns / (2 * grain)));
  }
  const GridShare grid(share, parts);
  return {grid.rows.of(rows, tile_rows), grid.columns.of(layout_.columns, grain)};
}

void DenseKernel::run_rows(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const {
  const auto [rows, columns] = share.count > 1
                                   ? part_for(share, arrays.samples * cells_)
                                   : std::pair<Range, Range>{{0, arrays.samples * cells_}, {0, layout_.columns}};
  if (columns.empty() || rows.empty()) return;
  const Range strips = share.count > 1
                           ? Range{columns.begin / layout_.strip_width, ceil_divide(columns.end, layout_.strip_width)}
                           : Range{0, strips_};
  const bool has_whole_strips = columns == Range{columns_of(strips.begin).begin, columns_of(strips.end - 1).end};
  constexpr std::int64_t cached_bytes = 384 << 10;
  std::byte* const sums = scratch + (packs_late_ ? layout_.strip_size * element_size_ : 0);
  auto* const masks = reinterpret_cast<std::uint64_t*>(sums + sparse_block_rows_ * layout_.strip_width * element_size_);
  const auto evenly = [](std::int64_t count, std::int64_t most) {
    return count <= most ? count : round_up(ceil_divide(count, ceil_divide(count, most)), tile_rows);
  };
  for (std::int64_t row = rows.begin; row < rows.end;) {
    SparseRows block{.layout = layout_,
                     .a = advance(arrays.source, row * layout_.depth, element_size_),
                     .b = arrays.packed,
                     .bias = arrays.bias,
                     .c = advance(arrays.target, row * layout_.columns, element_size_),
                     .rows = evenly(rows.end - row, sparse_block_rows_),
                     .strips = strips,
                     .relu = arrays.relu,
                     .masks = masks,
                     .sums = sums};
    if (layout_.in_pairs || (!is_narrow_ && has_whole_strips && sparse_.pays(block))) {
      multiply_sparsely(block, scratch);
    } else {
      block.rows = evenly(rows.end - row, block_rows_);
      multiply_every_term(block, columns,
                          rows.size() * (layout_.depth + layout_.columns) * element_size_ > cached_bytes, scratch);
    }
    if (activate_ != nullptr) activate(block, columns);
    if (arrays.epilogue != nullptr) (*arrays.epilogue)({row, row + block.rows}, columns, layout_.columns);
    row += block.rows;
  }
}

void DenseKernel::multiply_sparsely(SparseRows block, std::byte* scratch) const {
  if (!packs_late_) return sparse_.multiply(block);
  const void* const weights = std::exchange(block.b, scratch);
  const Range strips = block.strips;
  for (block.first_strip = strips.begin; block.first_strip < strips.end; ++block.first_strip) {
    block.strips = {block.first_strip, block.first_strip + 1};
    pack_part(weights, columns_of(block.first_strip), {0, layout_.depth}, scratch);
    sparse_.mark(layout_, scratch);
    sparse_.multiply(block);
    block.has_masks = true;
  }
}

void DenseKernel::activate(const SparseRows& block, Range columns) const {
  if (columns.size() == layout_.columns) return activate_(block.c, block.rows * layout_.columns);
  for (std::int64_t row = 0; row < block.rows; ++row)
    activate_(advance(block.c, row * layout_.columns + columns.begin, element_size_), columns.size());
}

std::int64_t DenseKernel::packed_place(std::int64_t column, std::int64_t term) const {
  const std::int64_t width = layout_.strip_width;
  return column / width * layout_.strip_size + term * width + column % width;
}

Prefetch DenseKernel::prefetch_of(const void* weights, Range columns, Range terms, std::int64_t time) const {
  const auto part = [&](std::int64_t first, std::int64_t lines, std::int64_t length, std::int64_t pitch) {
    return Prefetch(weights, first * element_size_, lines, length * element_size_, pitch * element_size_, time);
  };
  if (!packs_late_)
    return part(packed_place(columns.begin, terms.begin), terms.size(), columns.size(), layout_.strip_width);
  return transposed_
             ? part(terms.begin * layout_.columns + columns.begin, terms.size(), columns.size(), layout_.columns)
             : part(columns.begin * layout_.depth + terms.begin, columns.size(), terms.size(), layout_.depth);
}

void DenseKernel::multiply_every_term(const SparseRows& block, Range columns, bool is_far, std::byte* scratch) const {
  const auto slab_from = [&](std::int64_t term) { return Range{term, std::min(term + slab_depth_, layout_.depth)}; };
  // Small weights stay in the cache, so then it is the next block of rows that is fetched.
  const std::int64_t bytes = block.rows * layout_.depth * element_size_;
  Prefetch next;
  if (is_far && !is_large_)
    next = Prefetch(block.a, bytes, 1, bytes, 0, product_.terms(block.rows, layout_.depth, columns.size()));
  for (Range terms = slab_from(0); !terms.empty(); terms = slab_from(terms.end)) {
    const bool is_last = terms.end == layout_.depth;
    const void* a = block.a;
    if (slab_depth_ < layout_.depth) {
      const std::array<Level, 2> levels{{{block.rows, layout_.depth, a_rows_[1]}, {terms.size(), 1, 1}}};
      rearrange_(levels, advance(std::exchange(a, block.sums), terms.begin, element_size_), block.sums, Share{});
    }
    const Segment segment{0, 0, terms.size()};
    for (Range part = within_strip(columns.begin, columns); !part.empty(); part = within_strip(part.end, columns)) {
      if (packs_late_) pack_part(block.b, part, terms, scratch);
      if (is_large_) {
        const bool ends_slab = part.end == columns.end;
        next = prefetch_of(block.b, within_strip(ends_slab ? columns.begin : part.end, columns),
                           ends_slab ? slab_from(is_last ? 0 : terms.end) : terms,
                           product_.terms(block.rows, terms.size(), part.size()));
      }
      const std::int64_t column = part.begin;
      product_.multiply(
          {.a = a,
           .a_rows = a_rows_.data(),
           .b = packs_late_ ? scratch : advance(block.b, packed_place(column, terms.begin), element_size_),
           .b_step = layout_.strip_width,
           .b_panel = is_narrow_ ? layout_.strip_size : product_.panel_width,
           .b_is_padded = true,
           .c = advance(block.c, column, element_size_),
           .c_rows = c_rows_.data(),
           .rows = block.rows,
           .columns = part.size(),
           .segments = {&segment, 1},
           .resumes = terms.begin > 0,
           .bias = block.bias == nullptr || !is_last ? nullptr : advance(block.bias, column, element_size_),
           .relu = block.relu && is_last,
           .c_is_far = is_far,
           .prefetch = is_large_ || is_far ? &next : nullptr});
    }
  }
}

}  // namespace neurtran::cpu
