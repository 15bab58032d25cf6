#include "cpu/product/dense.hpp"

#include <algorithm>
#include <cstring>

#include "base/data_type.hpp"
#include "base/memory.hpp"

namespace neurtran::cpu {

bool DenseKernel::takes(const ConvolutionShape& shape) {
  return shape.groups == 1 && std::ranges::all_of(shape.placement, &PlacedAxis::is_identity);
}

DenseKernel::DenseKernel(const ConvolutionShape& shape, Direction direction, DataType type,
                         std::optional<Function> activation)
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

  // A block of the source stays in the second-level cache while the weights pass.
  constexpr std::int64_t block_bytes = 320 << 10;
  block_rows_ = std::clamp(block_bytes / (depth * element_size_) / tile_rows * tile_rows, most_rows / 2, most_rows);
  for (std::size_t row = 0; row < a_rows_.size(); ++row) {
    a_rows_[row] = static_cast<std::int64_t>(row) * depth;
    c_rows_[row] = static_cast<std::int64_t>(row) * columns;
  }
}

std::int64_t DenseKernel::scratch_bytes() const {
  return block_rows_ * (layout_.strip_width * element_size_ + layout_.words * std::int64_t{sizeof(std::uint64_t)});
}

void DenseKernel::pack(const void* weights, void* packed, Share share) const {
  const std::int64_t width = layout_.strip_width;
  const std::int64_t column = transposed_ ? 1 : layout_.depth;
  const Range mine = share.of(strips_);
  for (std::int64_t strip = mine.begin; strip < mine.end; ++strip) {
    const std::int64_t columns = std::min(width, layout_.columns - strip * width);
    void* const to = advance(packed, strip * layout_.strip_size, element_size_);
    if (columns < width) std::memset(to, 0, static_cast<std::size_t>(layout_.strip_size * element_size_));
    const std::array<Level, 2> levels{
        {{layout_.depth, transposed_ ? layout_.columns : 1, width}, {columns, column, 1}}};
    rearrange_(levels, advance(weights, strip * width * column, element_size_), to, Share{});
    if (!is_narrow_) sparse_.mark(layout_, to);
  }
}

void DenseKernel::run_rows(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const {
  Range rows{0, arrays.samples * cells_};
  Range strips{0, strips_};
  if (share.count > 1) {
    // With few rows, each thread reads only its own part of the weights.
    const bool by_strips =
        !is_narrow_ && rows.end < layout_.columns &&
        (strips_ % share.count == 0 || strips_ >= 4 * share.count || rows.end < tile_rows * share.count);
    (by_strips ? strips : rows) = by_strips ? share.of(strips_) : share.of(rows.end, tile_rows);
  }
  if (strips.empty()) return;
  auto* const masks = reinterpret_cast<std::uint64_t*>(scratch + block_rows_ * layout_.strip_width * element_size_);
  for (std::int64_t row = rows.begin; row < rows.end; row += block_rows_) {
    const SparseRows block{.layout = layout_,
                           .a = advance(arrays.source, row * layout_.depth, element_size_),
                           .b = arrays.packed,
                           .bias = arrays.bias,
                           .c = advance(arrays.target, row * layout_.columns, element_size_),
                           .rows = std::min(block_rows_, rows.end - row),
                           .strips = strips,
                           .relu = arrays.relu,
                           .masks = masks,
                           .sums = scratch};
    if (layout_.in_pairs || (!is_narrow_ && sparse_.pays(block))) {
      sparse_.multiply(block);
    } else {
      multiply_every_term(block);
    }
    if (activate_ != nullptr) activate(block);
  }
}

void DenseKernel::activate(const SparseRows& block) const {
  if (block.strips.size() == strips_) return activate_(block.c, block.rows * layout_.columns);
  const std::int64_t first = block.strips.begin * layout_.strip_width;
  const std::int64_t count = std::min(block.strips.end * layout_.strip_width, layout_.columns) - first;
  for (std::int64_t row = 0; row < block.rows; ++row)
    activate_(advance(block.c, row * layout_.columns + first, element_size_), count);
}

void DenseKernel::multiply_every_term(const SparseRows& block) const {
  const Segment segment{0, 0, layout_.depth};
  const std::int64_t step = is_narrow_ ? strips_ : 1;
  for (std::int64_t strip = block.strips.begin; strip < block.strips.end; strip += step) {
    const std::int64_t column = strip * layout_.strip_width;
    product_.multiply({.a = block.a,
                       .a_rows = a_rows_.data(),
                       .b = advance(block.b, strip * layout_.strip_size, element_size_),
                       .b_step = layout_.strip_width,
                       .b_panel = is_narrow_ ? layout_.strip_size : product_.panel_width,
                       .b_is_padded = true,
                       .c = advance(block.c, column, element_size_),
                       .c_rows = c_rows_.data(),
                       .rows = block.rows,
                       .columns = std::min(step * layout_.strip_width, layout_.columns - column),
                       .segments = {&segment, 1},
                       .bias = block.bias == nullptr ? nullptr : advance(block.bias, column, element_size_),
                       .relu = block.relu});
  }
}

}  // namespace neurtran::cpu
