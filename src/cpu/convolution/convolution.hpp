#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/runs.hpp"
#include "cpu/elements/epilogue.hpp"
#include "cpu/product/product.hpp"
#include "cpu/rearrange.hpp"

namespace neurtran::cpu {

/// A convolution of channels-last arrays. With no spatial axis it is a dense layer.
struct ConvolutionShape {
  Placement placement;
  std::int64_t input_channels;
  std::int64_t output_channels;
  std::int64_t groups = 1;
  bool is_uniform = false;  ///< Each cell must sum its terms in one order, wherever it lies and whatever the extents.

  /// Whether each window is its own cell: a dense layer or a pointwise convolution.
  [[nodiscard]] bool is_dense() const {
    return groups == 1 && std::ranges::all_of(placement, &PlacedAxis::is_identity);
  }

  [[nodiscard]] bool is_depthwise() const {
    return groups > 1 && input_channels == groups && output_channels == groups;
  }
};

/// With a stride of 1, the transpose of a convolution is another convolution, with the taps in reverse.
ConvolutionShape as_forward(ConvolutionShape shape, Direction direction);

struct ConvolutionArrays {
  const void* source;
  const void* packed;
  const void* bias;  ///< May be null.
  void* target;
  std::int64_t samples;
  bool relu;
  const Epilogue* epilogue = nullptr;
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
  /// `(taps, depth, panel_width())`.
  void pack(const void* weights, void* packed, Share share) const {
    pack(weights, packed, share, [](std::int64_t /*panel*/, Range /*terms*/) {});
  }

  /// The same, with a call of `visit(panel, terms)` after each stretch of a panel's depth.
  template <class Visitor>
  void pack(const void* weights, void* packed, Share share, const Visitor& visit) const {
    constexpr std::int64_t piece_terms = 16;
    const std::int64_t pieces = ceil_divide(groups_.depth, piece_terms);
    const Range mine = share.of(groups_.count * panels_ * pieces);
    for (std::int64_t piece = mine.begin; piece < mine.end; ++piece) {
      const Range terms{piece % pieces * piece_terms, std::min((piece % pieces + 1) * piece_terms, groups_.depth)};
      pack_piece(weights, packed, piece / pieces, terms);
      visit(piece / pieces, terms);
    }
  }

  void run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const;

 private:
  [[nodiscard]] std::int64_t panel_size() const { return stencil_.taps * groups_.depth * panel_width_; }
  void pack_piece(const void* weights, void* packed, std::int64_t panel, Range terms) const;
  void run_region(const ConvolutionArrays& arrays, const Region& region, Share share, Range columns, Segment* segments,
                  Prefetch* prefetch) const;

  Stencil stencil_;
  bool transposed_;
  std::int64_t element_size_;
  ChannelGroups groups_;
  ProductKernel product_;
  std::int64_t source_step_;  ///< From one term of a sum to the next.
  bool joins_taps_;           ///< Into segments. That changes the order in which the narrow kernel sums.
  RearrangeKernel rearrange_;
  std::int64_t panel_width_;
  std::int64_t panels_;  ///< Of one group.
};

}  // namespace neurtran::cpu
