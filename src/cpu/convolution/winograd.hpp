#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/memory.hpp"
#include "cpu/convolution/winograd_tiling.hpp"

namespace neurtran::cpu {

/// As `ConvolutionKernel`, for windows of 3 or 5 and a stride of 1. Along each axis of a tile it needs 2 or 1.7 times
/// fewer multiplications.
class WinogradKernel {
 public:
  static bool takes(const ConvolutionShape& shape, Direction direction);

  WinogradKernel(const ConvolutionShape& shape, Direction direction, DataType type, bool has_fresh_weights);

  [[nodiscard]] std::int64_t packed_size() const {
    return direct_.packed_size() + (piece_terms_ > 0 ? 0 : tiling_.points() * point_size());
  }
  [[nodiscard]] std::int64_t scratch_bytes() const;

  void pack(const void* weights, void* packed, Share share) const;
  void run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const;

 private:
  using Field = WinogradTiling::Field;

  /// `shape` is that of the forward convolution that does the same.
  WinogradKernel(const ConvolutionShape& shape, DataType type, Direction direction, bool has_fresh_weights);

  /// What one thread works on.
  struct Task {
    const ConvolutionArrays& arrays;
    Field input;
    Field output;
    Range columns;
    std::byte* points;
    std::byte* direct_scratch;
    std::byte* pieces;  ///< For each point, a piece of one panel's weights, and then the sums of that panel.
  };

  /// The packed weights of one panel at one point, and of all panels, with a gap that spreads the points over the
  /// sets of the caches.
  [[nodiscard]] std::int64_t panel_size() const { return tiling_.slices() * inputs_ * direct_.panel_width(); }
  [[nodiscard]] std::int64_t point_size() const {
    return direct_.panels() * panel_size() + 3 * cache_line / element_size_;
  }
  [[nodiscard]] std::int64_t piece_pitch() const {
    return (piece_terms_ + block_tiles_) * direct_.panel_width() + cache_line / element_size_;
  }
  [[nodiscard]] std::array<std::int64_t, 5> buffer_bytes() const;
  void finish_transformed(const Task& task, const WinogradTiling::Block& block) const;
  void finish_in_pieces(const Task& task, const WinogradTiling::Block& block) const;
  void write_outputs(const Task& task, const WinogradTiling::Block& block, const std::byte* sums, std::int64_t pitch,
                     Range columns) const;
  void run_directly(const Task& task, std::span<const WinogradTiling::Tile> tiles) const;
  void run_epilogue(const Task& task, WinogradTiling::Tile tile, Range columns) const;

  WinogradTiling tiling_;
  std::int64_t element_size_;
  std::int64_t inputs_;
  std::int64_t outputs_;
  /// The tiles that pass through the products together. With few channels they stay in the second-level cache, and
  /// with many they pay for reading the weights, which in float64 leave that cache sooner.
  std::int64_t block_tiles_ = 0;
  std::int64_t piece_terms_ =
      0;                      ///< If not 0, the weights are transformed as they are needed, so many terms at a time.
  ConvolutionKernel direct_;  ///< Its samples are tiles.
  ProductKernel product_;
  std::int64_t slot_size_;
  std::int64_t pitch_ = 0;  ///< From the tiles of one point to those of the next.
  std::array<std::int64_t, WinogradTiling::most_tiles> c_rows_{};
};

}  // namespace neurtran::cpu
