#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace neurtran {

/// A floating-point number of 16 bits, as it is stored. Kernels convert whole vectors, and use this only on CPUs that
/// have no instructions for that.
template <int exponent_bits>
struct Half {
  Half() = default;

  /// Rounds to the nearest, and ties to even.
  explicit Half(double value) {
    int magnitude = std::isnan(value) ? infinity + one / 2 : infinity;
    if (std::isfinite(value)) {
      const int exponent = std::max(value == 0 ? least_exponent : std::ilogb(value), least_exponent);
      const double mantissa = std::nearbyint(std::scalbn(std::abs(value), mantissa_bits - exponent));
      magnitude = std::min(infinity, (exponent - least_exponent) * one + static_cast<int>(mantissa));
    }
    bits = static_cast<std::uint16_t>((std::signbit(value) ? sign : 0) + magnitude);
  }

  operator double() const {
    const int magnitude = bits % sign;
    const int steps = std::max(magnitude / one - 1, 0);
    double value = std::scalbn(magnitude - steps * one, steps + least_exponent - mantissa_bits);
    if (magnitude == infinity) value = std::numeric_limits<double>::infinity();
    if (magnitude > infinity) value = std::numeric_limits<double>::quiet_NaN();
    return bits >= sign ? -value : value;
  }

  static constexpr int mantissa_bits = 15 - exponent_bits;
  static constexpr int least_exponent = 2 - (1 << (exponent_bits - 1));
  static constexpr int sign = 1 << 15;
  static constexpr int one = 1 << mantissa_bits;  ///< The mantissa's hidden bit.
  static constexpr int infinity = sign - one;

  std::uint16_t bits;
};

using Float16 = Half<5>;
using BFloat16 = Half<8>;

}  // namespace neurtran
