#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/convolution/convolution.hpp"

namespace neurtran::cpu {

/// One row of the output of a depthwise convolution.
struct SlidingRow {
  /// Where a row of the source, and the row of weights that meets it, start.
  struct Taps {
    std::int64_t source;
    std::int64_t weights;
  };

  const ConvolutionArrays& arrays;
  const PlacedAxis& axis;
  std::span<const Taps> rows;
  void* target;
  std::int64_t channels;
  std::int64_t weight_pitch;  ///< From one tap to the next.
};

using SlidingRowKernel = void (*)(const SlidingRow&);

/// Null unless the window is 3, 5 or 7 and the stride 1 or 2.
SlidingRowKernel sliding_row_kernel(DataType type, std::int64_t kernel, std::int64_t stride);

/// As `ConvolutionKernel`, for a depthwise convolution with a usual window along its last axis. Several outputs of a
/// row stay in registers, so each input is read once for all the windows that hold it.
class SlidingKernel {
 public:
  static bool takes(const ConvolutionShape& shape, Direction direction);

  SlidingKernel(const ConvolutionShape& shape, Direction direction, DataType type);

  [[nodiscard]] std::int64_t packed_size() const { return direct_.packed_size(); }
  [[nodiscard]] std::int64_t scratch_bytes() const {
    return stencil_.most_taps() * std::int64_t{sizeof(SlidingRow::Taps)};
  }

  void pack(const void* weights, void* packed, Share share) const { direct_.pack(weights, packed, share); }
  void run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const;

 private:
  ConvolutionKernel direct_;
  Stencil stencil_;  ///< Of the forward convolution that does the same.
  std::int64_t channels_;
  std::int64_t element_size_;
  SlidingRowKernel row_;
};

}  // namespace neurtran::cpu
