#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "cpu/activation.hpp"
#include "cpu/convolution/convolution.hpp"
#include "cpu/product/sparse_rows.hpp"

namespace neurtran::cpu {

/// As `ConvolutionKernel`, where each window is its own cell: a dense layer or a pointwise convolution. It has no
/// regions to set up, and where its source has many zeros, as after a ReLU, it leaves their terms out.
class DenseKernel {
 public:
  static bool takes(const ConvolutionShape& shape);

  /// An `activation` that has an `activation_kernel` is applied to the results.
  DenseKernel(const ConvolutionShape& shape, Direction direction, DataType type,
              std::optional<Function> activation = {});

  [[nodiscard]] std::int64_t packed_size() const { return strips_ * layout_.strip_size; }
  [[nodiscard]] std::int64_t scratch_bytes() const;

  void pack(const void* weights, void* packed, Share share) const;
  void run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const {
    if (arrays.samples * cells_ * share.count != 1) return run_rows(arrays, share, scratch);
    if (activated_row_ != nullptr) return activated_row_(layout_, arrays);
    if (is_narrow_) {
      product_.multiply_row(arrays.source, arrays.packed, arrays.bias, arrays.target, layout_.depth, arrays.relu);
    } else {
      sparse_.multiply_row(layout_, arrays, {0, strips_});
    }
    if (activate_ != nullptr) activate_(arrays.target, layout_.columns);
  }

 private:
  static constexpr std::int64_t most_rows = 16 * tile_rows;

  void run_rows(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const;
  void activate(const SparseRows& block) const;
  void multiply_every_term(const SparseRows& block) const;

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
  std::int64_t block_rows_ = 0;
  std::array<std::int64_t, most_rows> a_rows_{};
  std::array<std::int64_t, most_rows> c_rows_{};
};

}  // namespace neurtran::cpu
