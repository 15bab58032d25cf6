// The transforms of Winograd's convolution on a tile of 6 x 6 pixels, for F(4, 3) and F(2, 5).
#pragma once

#include <array>
#include <cstdint>

#include "neurtran/view.hpp"

namespace neurtran::cpu {

inline constexpr std::int64_t tile_side = 6;
inline constexpr std::int64_t tile_pixels = tile_side * tile_side;

/// The polynomials are evaluated at these and at infinity. They give half the rounding error of the whole numbers
/// from -2 to 2, and their powers are exact.
inline constexpr std::array<double, tile_side - 1> winograd_points{0, 0.75, -0.75, 1.5, -1.5};

/// The pixels of a tile, in row-major order.
template <class Pointer>
using TilePixels = std::array<Pointer, tile_pixels>;

/// In a transformed tile, the channels of one point lie together, and the points, in column-major order, `pitch`
/// elements apart. There must be at least a vector of channels.
struct TileTransforms {
  /// Sums of squares over the channels.
  struct Energy {
    double total;
    std::array<double, 4> central;  ///< Of each of the central pixels.
  };

  Energy (*input)(const TilePixels<const void*>& pixels, std::int64_t channels, void* to, std::int64_t pitch);

  /// Writes the outputs, which are the first `pixels`. `bias` may be null.
  void (*output)(const void* from, std::int64_t pitch, std::int64_t channels, const void* bias, bool relu,
                 const TilePixels<void*>& pixels);
};

/// `outputs`, along each axis of a tile, is 4 or 2.
TileTransforms tile_transforms(DataType type, std::int64_t outputs);

}  // namespace neurtran::cpu
