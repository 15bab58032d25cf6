#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/convolution/convolution.hpp"
#include "cpu/convolution/winograd_tile.hpp"

namespace neurtran::cpu {

/// As `ConvolutionKernel`, for 3 x 3 and 5 x 5 windows of stride 1, with 4 or 2.8 times fewer multiplications.
///
/// The transform mixes the pixels of a tile, so one that is not finite, or far larger than the others, would spoil
/// outputs whose windows do not hold it. Such tiles are computed directly. The choice depends on the tile alone.
class WinogradKernel {
 public:
  static bool takes(const ConvolutionShape& shape, Direction direction);

  WinogradKernel(const ConvolutionShape& shape, Direction direction, DataType type);

  [[nodiscard]] std::int64_t packed_size() const { return direct_.packed_size() + tile_pixels * point_size(); }
  [[nodiscard]] std::int64_t scratch_bytes() const;

  void pack(const void* weights, void* packed, Share share) const;
  void run(const ConvolutionArrays& arrays, Share share, std::byte* scratch) const;

 private:
  /// `shape` is that of the forward convolution that does the same.
  WinogradKernel(const ConvolutionShape& shape, DataType type, Direction direction);

  static constexpr std::int64_t most_tiles = 8 * tile_rows;

  /// A tile, by its sample and its first output.
  struct Tile {
    std::int64_t sample;
    std::int64_t row;
    std::int64_t column;
  };

  /// The parts of a thread's scratch memory.
  struct Buffers {
    std::byte* zeros;    ///< A pixel that stands for the padding.
    std::byte* nowhere;  ///< A pixel that takes the outputs beyond the edges.
    std::byte* points;
    std::byte* direct;
  };

  /// The packed weights of one point.
  [[nodiscard]] std::int64_t point_size() const { return direct_.panels() * inputs_ * direct_.panel_width(); }
  [[nodiscard]] std::array<std::int64_t, 4> buffer_bytes() const;
  [[nodiscard]] TilePixels<const void*> sources(const void* source, Tile tile, const Buffers& buffers) const;
  [[nodiscard]] TilePixels<void*> targets(void* target, Tile tile, const Buffers& buffers) const;
  void finish_transformed(const ConvolutionArrays& arrays, std::span<const Tile> tiles, Range columns,
                          const Buffers& buffers) const;
  void run_directly(const ConvolutionArrays& arrays, std::span<const Tile> tiles, Range columns,
                    const Buffers& buffers) const;

  std::array<PlacedAxis, 2> axes_;
  DataType type_;
  std::int64_t element_size_;
  std::int64_t inputs_;
  std::int64_t outputs_;
  std::int64_t side_;  ///< Of the outputs of a tile.
  /// The tiles that pass through the products together. With few channels they stay in the second-level cache, and
  /// with many they pay for reading the weights, which in float64 leave that cache sooner.
  std::int64_t block_tiles_;
  ConvolutionKernel direct_;  ///< Its samples are tiles.
  ProductKernel product_;
  TileTransforms transforms_;
  std::int64_t pitch_ = 0;  ///< From the tiles of one point to those of the next.
  std::array<std::int64_t, most_tiles> a_rows_{};
  std::array<std::int64_t, most_tiles> c_rows_{};
};

}  // namespace neurtran::cpu
