#pragma once

#include <cstddef>
#include <cstdint>

#include "base/runs.hpp"
#include "cpu/product.hpp"
#include "cpu/rearrange.hpp"

namespace neurtran::cpu {

/// A convolution of channels-last arrays. With no spatial axis it is a dense layer.
struct ConvolutionShape {
  Placement placement;
  std::int64_t input_channels;
  std::int64_t output_channels;
};

/// The output from the input or, transposed, the input's gradient from the output's. The cells of each region of
/// the stencil are the rows of a `Product`, so padding costs neither a copy nor arithmetic.
class ConvolutionKernel {
 public:
  struct Arrays {
    const void* source;
    const void* packed;
    const void* bias;  ///< May be null.
    void* target;
    std::int64_t samples;
    bool relu;
  };

  ConvolutionKernel(const ConvolutionShape& shape, Direction direction, DataType type);

  [[nodiscard]] std::int64_t packed_size() const { return panels_ * panel_size(); }
  [[nodiscard]] std::int64_t scratch_bytes() const { return stencil_.taps * std::int64_t{sizeof(Segment)}; }

  /// Rearranges weights of the shape `(output channels, input channels, kernel...)` for `run`.
  void pack(const void* weights, void* packed, Share share) const;

  void run(const Arrays& arrays, Share share, std::byte* scratch) const;

 private:
  [[nodiscard]] std::int64_t panel_size() const { return stencil_.taps * source_channels_ * panel_width_; }
  void run_region(const Arrays& arrays, const Region& region, Share share, Segment* segments) const;

  Stencil stencil_;
  bool transposed_;
  std::int64_t element_size_;
  ProductKernel product_;
  RearrangeKernel rearrange_;
  std::int64_t source_channels_;
  std::int64_t target_channels_;
  std::int64_t panel_width_;
  std::int64_t panels_;
};

/// The weights' gradient from the input and the output's gradient, as `parts()` partial sums of the shape
/// `(taps, input channels, output channels)`. The parts depend on the shape alone, so the bits do not depend on
/// the threads.
class WeightGradientKernel {
 public:
  struct Arrays {
    const void* input;
    const void* output_gradient;
    void* partial_sums;
    std::int64_t samples;
  };

  WeightGradientKernel(const ConvolutionShape& shape, DataType type);

  [[nodiscard]] std::int64_t parts() const { return parts_; }

  void run(const Arrays& arrays, Share share) const;

 private:
  void add_region(const Arrays& arrays, const Region& region, Share cells, Range rows, void* sums) const;

  Stencil stencil_;
  std::int64_t element_size_;
  ProductKernel product_;
  std::int64_t input_channels_;
  std::int64_t output_channels_;
  std::int64_t parts_;
};

}  // namespace neurtran::cpu
