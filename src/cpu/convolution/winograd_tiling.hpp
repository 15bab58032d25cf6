#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/convolution/convolution.hpp"
#include "cpu/convolution/winograd_tile.hpp"

namespace neurtran::cpu {

/// How a convolution falls into Winograd's tiles. They lie in the last two axes, or in the only one. In a volume, each
/// tile of the output sums over several slices of the input, and the tiles follow each other along that axis, so that
/// they share the transforms of those slices.
///
/// The transform mixes the pixels of a tile, so one that is not finite, or far larger than the others, would spoil
/// outputs whose windows do not hold it. Such tiles are *uneven*, and are computed directly. That depends on the tile
/// alone.
class WinogradTiling {
 public:
  static constexpr std::int64_t most_tiles = 8 * tile_rows;
  static constexpr std::int64_t most_slices = 5;

  /// A tile, by its sample and its first output.
  struct Tile {
    std::int64_t sample;
    std::int64_t slice;
    std::int64_t row;
    std::int64_t column;
  };

  /// Some channels of an array of pixels.
  struct Field {
    const void* start;   ///< The first of those channels.
    std::int64_t pixel;  ///< The elements from one pixel to the next.
    std::int64_t channels;
    void* outside;  ///< A pixel that stands for all those beyond the edges.
  };

  /// Transformed slices of tiles. One slice is a *slot*, of `slot_size` elements at each point.
  struct Points {
    void* start;
    std::int64_t pitch;
    std::int64_t slot_size;
  };

  struct Block {
    ShortList<Tile, most_tiles> even;
    ShortList<Tile, most_tiles> uneven;
    std::array<std::int64_t, most_tiles> starts;  ///< Where the first slot of each even tile lies in a point.
  };

  /// The tiles of one sample, or 0 if the convolution has another form or they would not save a third of the products.
  static std::int64_t tiles_of(const ConvolutionShape& shape);

  WinogradTiling(const ConvolutionShape& shape, DataType type);

  [[nodiscard]] std::int64_t tiles() const { return axes_[0].output * down_ * along_; }
  [[nodiscard]] std::int64_t points() const { return rows_ * tile_side; }
  [[nodiscard]] std::int64_t slices() const { return axes_[0].kernel; }
  [[nodiscard]] std::int64_t taps() const { return axes_[1].kernel * axes_[2].kernel; }  ///< Of one slice.
  [[nodiscard]] std::int64_t outputs() const { return output_rows_ * side_; }
  [[nodiscard]] const TileTransforms& transforms() const { return transforms_; }

  /// How many slots a block of so many tiles may fill.
  [[nodiscard]] std::int64_t slots_for(std::int64_t tiles) const { return tiles + 4 * (slices() - 1); }

  /// The convolution that takes the gathered input of one tile to its outputs.
  [[nodiscard]] Placement placement_of_tile() const;

  /// Transforms the inputs of up to `most` tiles from the front of `tiles`, and takes them off it.
  [[nodiscard]] Block transform(const Field& input, Range& tiles, std::int64_t most, const Points& to) const;

  /// Copies the input of a tile, with its pixels right after each other. Gives the end of the copy.
  std::byte* gather(const Field& input, Tile tile, std::byte* to) const;

  [[nodiscard]] TilePixels<void*> outputs_of(const Field& output, Tile tile) const;

  /// Calls `visit(pixels)` with each row of a tile's outputs.
  template <class Visitor>
  void for_each_output_row(Tile tile, const Visitor& visit) const {
    for (std::int64_t row = tile.row; row < std::min(tile.row + output_rows_, axes_[1].output); ++row) {
      const std::int64_t start =
          ((tile.sample * axes_[0].output + tile.slice) * axes_[1].output + row) * axes_[2].output;
      visit(Range{start + tile.column, start + std::min(tile.column + side_, axes_[2].output)});
    }
  }

 private:
  [[nodiscard]] TilePixels<const void*> inputs_of(const Field& input, Tile tile, std::int64_t tap) const;

  std::size_t rank_;
  std::array<PlacedAxis, max_spatial_rank> axes_;
  std::int64_t element_size_;
  std::int64_t rows_;  ///< Of the input of a tile.
  std::int64_t side_;  ///< Of its outputs.
  std::int64_t output_rows_;
  std::int64_t down_;
  std::int64_t along_;
  TileTransforms transforms_;
};

}  // namespace neurtran::cpu
