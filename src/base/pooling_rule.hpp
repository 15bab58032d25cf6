#pragma once

#include <cstddef>
#include <cstdint>

#include "base/window.hpp"

namespace neurtran {

enum class PoolMode : std::uint8_t { max, average, sum };

/// An 8-bit integer `q` stands for the real number `scale * (q - zero_point)`.
struct Quantization {
  double scale = 1;
  double zero_point = 0;

  friend bool operator==(Quantization, Quantization) = default;
};

/// A pooling over arrays of the form `[outer, spatial..., inner]`. Channels first, `outer` is the samples and
/// channels and `inner` is 1; channels last, `outer` is the samples and `inner` the channels.
struct PoolingRule {
  PoolMode mode = PoolMode::max;
  bool count_padding = false;
  Placement placement;

  /// If not zero, the mode applies to `|x|^power`, and the result is the root of that. Lp pooling is such a sum,
  /// and the root mean square such an average.
  double power = 0;

  bool column_major = false;  ///< Positions count the cells of an outer array with the first spatial axis fastest.
  Quantization input;
  Quantization output;

  /// What the window at `window` along `axis` contributes to the number that its sum is divided by.
  [[nodiscard]] std::int64_t divisor(const PlacedAxis& axis, std::int64_t window) const {
    return mode == PoolMode::average && axis.kernel > 1 ? axis.divisor(window, count_padding) : 1;
  }

  /// The type that holds a maximum's place: the row-major number of its tap within the window.
  [[nodiscard]] DataType place_type() const { return tap_count(placement) <= 256 ? DataType::uint8 : DataType::int32; }

  /// Whether cells can have weights. Padding that an average counts has none.
  [[nodiscard]] bool takes_weights() const {
    return !count_padding || std::ranges::none_of(placement, [](const PlacedAxis& axis) {
      return axis.edge == Edge::none && axis.sizes().before + axis.sizes().after != 0;
    });
  }
};

/// A pooling on an array whose spatial axes start at `first_axis`.
struct PlacedPooling {
  PoolingRule rule;
  std::size_t first_axis;

  /// The same, with the leading spatial axes that it leaves as they are counted as outer ones. A zonal mean then
  /// is a global pooling.
  [[nodiscard]] PlacedPooling narrowed() const {
    PlacedPooling result = *this;
    for (Placement& axes = result.rule.placement; axes.size() > 1 && axes[0].is_identity() && !rule.column_major;) {
      axes.erase(axes.begin());
      ++result.first_axis;
    }
    return result;
  }
};

/// The kernels of a pooling.
enum class PoolPass : std::uint8_t {
  forward,   ///< Input to output, and for a maximum its places if they are wanted.
  pick,      ///< Input to output, taking the cell at each given place: the tangent of a maximum.
  backward,  ///< Output to input: the transpose of the tangent.
};

/// The linear maps between the elements of a pooled array and their positions in an unpooled one.
enum class ScatterPass : std::uint8_t {
  add,     ///< Adds each element to its position in a cleared array: the backward pass of a maximum.
  assign,  ///< Unpooling. Of several elements with one position, the last stays.
  fetch,   ///< The transpose of `assign`.
};

}  // namespace neurtran
