#pragma once

#include <cstdint>

#include "base/window.hpp"

namespace neurtran {

enum class PoolMode : std::uint8_t { max, average, sum };

/// A pooling over arrays of the form `[outer, spatial..., inner]`. Channels first, `outer` is the samples and
/// channels and `inner` is 1; channels last, `outer` is the samples and `inner` the channels.
struct PoolingRule {
  PoolMode mode = PoolMode::max;
  bool count_padding = false;
  Placement placement;

  /// What the window at `window` along `axis` contributes to the number that its sum is divided by.
  [[nodiscard]] std::int64_t divisor(const PlacedAxis& axis, std::int64_t window) const {
    return mode == PoolMode::average && axis.kernel > 1 ? axis.divisor(window, count_padding) : 1;
  }

  /// The type that holds a maximum's place: the row-major number of its tap within the window.
  [[nodiscard]] DataType place_type() const { return tap_count(placement) <= 256 ? DataType::uint8 : DataType::int32; }
};

/// The kernels of a pooling. All but the first are linear in their source.
enum class PoolPass : std::uint8_t {
  forward,   ///< Input to output, and for a maximum its places if they are wanted.
  pick,      ///< Input to output, taking the cell at each given place: the tangent of a maximum.
  backward,  ///< Output to input: the transpose of an average or a sum, or of `pick`.
};

}  // namespace neurtran
