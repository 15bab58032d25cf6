#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "distributed/ranks.hpp"

namespace neurtran {

/// A sum whose bits depend neither on the order of its terms nor on how they are shared out.
///
/// Each term is cut into limbs at fixed binary places, and the limbs of each place are added as integers. Only the
/// highest places are kept, which reach at least 130 bits below the largest term. It holds 2^35 terms.
class ExactSum {
 public:
  static constexpr std::size_t limb_count = 6;

  void add(double term);
  void add_product(double a, double b);
  void add(ExactSum other);

  /// Numbers that add up to the sum without rounding, the smallest first.
  [[nodiscard]] std::array<double, limb_count + 1> parts() const;
  [[nodiscard]] double value() const;

  /// Gives all the ranks, which call it together, the sums of all their terms.
  static void join(std::span<ExactSum> sums, const Ranks& ranks);

 private:
  void raise_to(std::int64_t top);

  /// The place of the first limb. Once a term is not finite, the limbs count the infinities and the NaNs instead.
  std::int64_t top_ = 0;
  std::array<std::int64_t, limb_count> limbs_{};
};

/// Of a dense array of reals. Threads share a large one.
ExactSum exact_sum_of(const ConstView& terms);

}  // namespace neurtran
