// The transforms of Winograd's convolution on a tile of 6 pixels or of 6 x 6, for F(4, 3) and F(2, 5).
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
    double least;  ///< Of the central pixels that are not padding. Without any it is infinite.
  };

  /// `zeros` is the pixel that stands for padding. The next tile lies `ahead` elements further on.
  Energy (*input)(const TilePixels<const void*>& pixels, const void* zeros, std::int64_t channels, std::int64_t ahead,
                  void* to, std::int64_t pitch);

  /// Writes the outputs, which are the first `pixels`. `bias` may be null. It takes any number of channels.
  void (*output)(const void* from, std::int64_t pitch, std::int64_t channels, const void* bias, bool relu,
                 const TilePixels<void*>& pixels);

  /// The transpose of `output`.
  void (*output_gradient)(const TilePixels<void*>& pixels, std::int64_t channels, void* to, std::int64_t pitch);

  /// From taps to points, each of `count` elements, which are whole vectors.
  void (*weights)(const void* taps, std::int64_t tap_pitch, void* points, std::int64_t pitch, std::int64_t count);

  /// The transpose of `weights`, for any `count`. It adds to the taps.
  void (*weight_gradient)(const void* points, std::int64_t pitch, void* taps, std::int64_t tap_pitch,
                          std::int64_t count);
};

/// A tile has 1 or 2 `axes`, along which the `kernel` is 3 or 5.
TileTransforms tile_transforms(DataType type, std::int64_t axes, std::int64_t kernel);

}  // namespace neurtran::cpu
