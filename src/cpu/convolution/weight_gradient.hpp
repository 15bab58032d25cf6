// The kernels for the gradient of a convolution's weights, from its input and the gradient of its output. Each writes
// `parts()` partial sums of the shape `sum_shape()`. The parts depend on the shape alone, so the bits do not depend on
// the threads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/convolution/convolution.hpp"
#include "cpu/convolution/winograd_tiling.hpp"
#include "cpu/product/sparse_rows.hpp"

namespace neurtran::cpu {

struct WeightGradientArrays {
  const void* input;
  const void* output_gradient;
  void* partial_sums;
  std::int64_t samples;
};

/// Where the sums lie: the place of each of the weights' axes `(output channels, input channels, taps)` among theirs.
using SumOrder = std::array<std::size_t, 3>;

/// Reads both arrays where they lie. A row of its product is one input channel at one tap.
class WeightGradientKernel {
 public:
  static constexpr SumOrder order{2, 1, 0};

  WeightGradientKernel(const ConvolutionShape& shape, DataType type);

  [[nodiscard]] std::int64_t parts() const { return parts_; }
  [[nodiscard]] static std::int64_t scratch_bytes() { return 0; }

  void run(const WeightGradientArrays& arrays, Share share, std::byte* scratch) const;

 private:
  void add_region(const WeightGradientArrays& arrays, const Region& region, Share cells, Range rows, void* sums) const;

  Stencil stencil_;
  std::int64_t element_size_;
  ChannelGroups groups_;
  ProductKernel product_;
  std::int64_t parts_;
};

/// For many channels, whose long rows fall into few sets of the caches. For each tap it copies blocks of both arrays,
/// so that a sum of up to some hundred cells is written once. Where the gradient has many zeros, as behind a ReLU, it
/// leaves their terms out.
class PackedWeightGradientKernel {
 public:
  static constexpr SumOrder order{1, 2, 0};

  static bool pays(const ConvolutionShape& shape, DataType type);

  PackedWeightGradientKernel(const ConvolutionShape& shape, DataType type);

  [[nodiscard]] std::int64_t parts() const { return parts_; }
  [[nodiscard]] std::int64_t scratch_bytes() const;

  void run(const WeightGradientArrays& arrays, Share share, std::byte* scratch) const;

 private:
  /// Cells that are evenly spaced in both arrays.
  struct Line {
    std::int64_t input;
    std::int64_t output;
    Level cells;
  };

  /// What one thread has to do for one tap of one part.
  struct Task {
    const WeightGradientArrays& arrays;
    void* sums;
    Range outputs;
    Range inputs;
    std::byte* scratch;
  };

  void run_tap(const Task& task, std::int64_t tap, Share cells) const;
  void add_block(const Task& task, std::span<const Line> lines, std::int64_t cells, bool is_first) const;
  [[nodiscard]] bool is_sparse(const Task& task, std::span<const Line> lines, std::int64_t cells) const;
  void add_sparse_block(const Task& task, std::span<const Line> lines, std::int64_t cells, bool is_first) const;

  /// Copies some `columns` of the input to the start of the scratch memory, in panels that lie `panel_size` apart.
  void copy_input(const Task& task, std::span<const Line> lines, Range columns, std::int64_t width,
                  std::int64_t panel_size) const;

  Stencil stencil_;
  std::int64_t element_size_;
  std::int64_t inputs_;
  std::int64_t outputs_;
  ProductKernel product_;
  SparseRowsKernel sparse_;
  RearrangeKernel rearrange_;
  std::int64_t block_cells_;
  std::int64_t parts_;
};

/// Sums the products of transformed tiles of the input and of the output's gradient, and transforms the sums back.
class WinogradWeightGradientKernel {
 public:
  static constexpr SumOrder order{2, 1, 0};

  static bool takes(const ConvolutionShape& shape, bool is_forced);

  WinogradWeightGradientKernel(const ConvolutionShape& shape, DataType type);

  [[nodiscard]] std::int64_t parts() const { return parts_; }
  [[nodiscard]] std::int64_t scratch_bytes() const;

  void run(const WeightGradientArrays& arrays, Share share, std::byte* scratch) const;

 private:
  /// Some channels of both arrays, whose sums stay in the second-level cache.
  struct Task {
    WinogradTiling::Field input;
    WinogradTiling::Field gradient;
    void* sums;
    std::byte* inputs;
    std::byte* gradients;
    std::byte* point_sums;
  };

  void run_task(const Task& task, Range tiles) const;
  void add_transformed(const Task& task, const WinogradTiling::Block& block, bool is_first) const;
  void add_directly(const Task& task, WinogradTiling::Tile tile) const;

  WinogradTiling tiling_;
  Placement tile_;
  std::int64_t element_size_;
  std::int64_t inputs_;
  std::int64_t outputs_;
  ProductKernel product_;
  std::int64_t output_blocks_;
  std::int64_t input_blocks_ = 1;
  std::int64_t parts_ = 1;
  std::int64_t widest_ = 0;  ///< Room for the output channels of a task, in whole vectors.

  // From one point to the next, in each of the buffers.
  std::int64_t input_pitch_ = 0;
  std::int64_t gradient_pitch_ = 0;
  std::int64_t sum_pitch_ = 0;
};

}  // namespace neurtran::cpu
