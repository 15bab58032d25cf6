#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "cpu/activation.hpp"
#include "cpu/convolution/convolution.hpp"
#include "cpu/product/sparse_rows.hpp"

namespace neurtran::cpu {

/// As `ConvolutionKernel`, where each window is its own cell: a dense layer or a pointwise convolution. It has no
/// regions to set up, and where its source has many zeros, as after a ReLU, it leaves their terms out.
class DenseKernel {
 public:
  /// An `activation` that has an `activation_kernel` is applied to the results. `has_fresh_weights` says that each
  /// run has other weights.
  DenseKernel(const ConvolutionShape& shape, Direction direction, DataType type,
              std::optional<Function> activation = {}, bool has_fresh_weights = false);

  /// Whether `run` takes the weights as they are, and packs a part at a time, which then stays in the cache.
  [[nodiscard]] bool packs_late() const { return packs_late_; }

  [[nodiscard]] std::int64_t packed_size() const { return strips_ * layout_.strip_size; }
  [[nodiscard]] std::int64_t scratch_bytes() const;

  void pack(const void* weights, void* packed, Share share) const;
  void run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const {
    if (arrays.samples * cells_ * share.count != 1 || packs_late_ || arrays.epilogue != nullptr)
      return run_rows(arrays, share, scratch);
    if (activated_row_ != nullptr) return activated_row_(layout_, arrays);
    if (is_narrow_) {
      product_.multiply_row(arrays.source, arrays.packed, arrays.bias, arrays.target, layout_.depth, arrays.relu);
    } else {
      sparse_.multiply_row(layout_, arrays, {0, strips_});
    }
    if (activate_ != nullptr) activate_(arrays.target, layout_.columns);
  }

 private:
  static constexpr std::int64_t most_rows = 44 * tile_rows;

  void run_rows(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const;

  /// The rows and the columns of one thread.
  [[nodiscard]] std::pair<Range, Range> part_for(Share share, std::int64_t rows) const;

  [[nodiscard]] Range columns_of(std::int64_t strip) const {
    return {strip * layout_.strip_width, std::min((strip + 1) * layout_.strip_width, layout_.columns)};
  }

  /// The `columns` from `column` on that one product takes.
  [[nodiscard]] Range within_strip(std::int64_t column, Range columns) const;

  [[nodiscard]] std::int64_t packed_place(std::int64_t column, std::int64_t term) const;
  void pack_part(const void* weights, Range columns, Range terms, void* to) const;
  [[nodiscard]] Prefetch prefetch_of(const void* weights, Range columns, Range terms, std::int64_t time) const;
  void multiply_sparsely(SparseRows block, std::byte* scratch) const;
  void multiply_every_term(const SparseRows& block, Range columns, bool is_far, std::byte* scratch) const;
  void activate(const SparseRows& block, Range columns) const;

  bool transposed_;
  std::int64_t element_size_;
  std::int64_t cells_;
  ProductKernel product_;
  SparseRowsKernel sparse_{};
  Activation activate_;
  ActivatedRow activated_row_ = nullptr;
  RearrangeKernel rearrange_;
  bool is_narrow_ = false;  ///< A strip is one column, for the narrow kernel.
  SparseRows::Layout layout_{};
  std::int64_t strips_ = 0;
  bool is_large_ = false;  ///< The weights do not stay in the second-level cache.
  bool packs_late_ = false;
  std::int64_t slab_depth_ = 0;  ///< The terms that a block of rows takes at a time.
  std::int64_t block_rows_ = 0;
  std::int64_t sparse_block_rows_ = 0;
  std::array<std::int64_t, most_rows> a_rows_{};  ///< In the source, or in the copy of a slab of it.
  std::array<std::int64_t, most_rows> c_rows_{};
};

}  // namespace neurtran::cpu
