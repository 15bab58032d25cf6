#pragma once

#include <cstddef>
#include <cstdint>

#include "base/runs.hpp"
#include "cpu/product/product.hpp"
#include "cpu/rearrange.hpp"

namespace neurtran::cpu {

/// A convolution of channels-last arrays. With no spatial axis it is a dense layer.
struct ConvolutionShape {
  Placement placement;
  std::int64_t input_channels;
  std::int64_t output_channels;
  std::int64_t groups = 1;

  [[nodiscard]] bool is_depthwise() const {
    return groups > 1 && input_channels == groups && output_channels == groups;
  }
};

struct ConvolutionArrays {
  const void* source;
  const void* packed;
  const void* bias;  ///< May be null.
  void* target;
  std::int64_t samples;
  bool relu;
};

/// How the channels of a convolution's source and target fall into products. A depthwise one is a single product.
struct ChannelGroups {
  ChannelGroups(const ConvolutionShape& shape, Direction direction);

  std::int64_t source;   ///< The channels of the source.
  std::int64_t target;   ///< The channels of the target.
  std::int64_t count;    ///< The products.
  std::int64_t depth;    ///< The channels of the source that one of the target reads.
  std::int64_t columns;  ///< The channels of the target in one product.
};

/// A thread's part of the rows and of the columns of a product.
struct GridShare {
  /// The columns go in as many parts, up to `most`, as share the threads out evenly.
  GridShare(Share share, std::int64_t most) {
    std::int64_t parts = std::clamp<std::int64_t>(most, 1, share.count);
    while (share.count % parts != 0) --parts;
    rows = {share.index / parts, share.count / parts};
    columns = {share.index % parts, parts};
  }

  Share rows;
  Share columns;
};

/// The output from the input or, transposed, the input's gradient from the output's. The cells of each region of
/// the stencil are the rows of a `Product`, so padding costs neither a copy nor arithmetic.
class ConvolutionKernel {
 public:
  ConvolutionKernel(const ConvolutionShape& shape, Direction direction, DataType type);

  [[nodiscard]] std::int64_t packed_size() const { return groups_.count * panels_ * panel_size(); }
  [[nodiscard]] std::int64_t scratch_bytes() const { return stencil_.most_taps() * std::int64_t{sizeof(Segment)}; }

  [[nodiscard]] std::int64_t panel_width() const { return panel_width_; }
  [[nodiscard]] std::int64_t panels() const { return panels_; }

  /// Rearranges weights of the shape `(output channels, input channels / groups, kernel...)` into panels of the shape
  /// `(taps, depth, panel_width())`, of which it writes `share.of(panels())` if there is one group.
  void pack(const void* weights, void* packed, Share share) const;

  void run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const;

 private:
  [[nodiscard]] std::int64_t panel_size() const { return stencil_.taps * groups_.depth * panel_width_; }
  void run_region(const ConvolutionArrays& arrays, const Region& region, Share share, Range columns,
                  Segment* segments) const;

  Stencil stencil_;
  bool transposed_;
  std::int64_t element_size_;
  ChannelGroups groups_;
  ProductKernel product_;
  std::int64_t source_step_;  ///< From one term of a sum to the next.
  RearrangeKernel rearrange_;
  std::int64_t panel_width_;
  std::int64_t panels_;  ///< Of one group.
};

/// The weights' gradient from the input and the output's gradient, as `parts()` partial sums of the shape
/// `(taps, input channels / groups, output channels)`. The parts depend on the shape alone, so the bits do not depend
/// on the threads.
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

  [[nodiscard]] std::int64_t scratch_bytes() const;

  void run(const Arrays& arrays, Share share, std::byte* scratch) const;

 private:
  void add_region(const Arrays& arrays, const Region& region, Share cells, Range rows, void* sums,
                  std::byte* scratch) const;

  /// Has `product` read its B from a copy in `scratch`, in which the terms of each panel follow each other.
  void pack(Product& product, Segment* packed_segments, std::byte* scratch) const;

  Stencil stencil_;
  std::int64_t element_size_;
  ChannelGroups groups_;
  ProductKernel product_;
  RearrangeKernel rearrange_;
  std::int64_t packed_columns_;  ///< How many columns of the output's gradient are copied at a time, if any.
  std::int64_t parts_;
};

}  // namespace neurtran::cpu
