#pragma once

#include <cstddef>
#include <vector>

#include "train/distributed/ranks.hpp"

namespace neurtran {

/// Of one feature. With a count of zero, the rest means nothing.
struct Moments {
  double count = 0;
  double mean = 0;
  double variance = 0;
};

/// The moments of two sets of values together.
Moments joined(const Moments& a, const Moments& b);

/// Whether the feature differs from its mean by more than rounding in `type` could make it.
bool varies(const Moments& moments, DataType type);

/// Finds the moments of several features in one pass. It sums each value's distance from the first, so that a large
/// mean costs no digits.
class MomentSums {
 public:
  explicit MomentSums(std::size_t features) : sums_(features) {}

  void add(std::size_t feature, double value) {
    Sums& own = sums_[feature];
    if (own.count == 0) own.first = value;
    ++own.count;
    own.distances += value - own.first;
    own.squares += (value - own.first) * (value - own.first);
  }

  /// Of the values of all the ranks, which call it together.
  [[nodiscard]] std::vector<Moments> moments(const Ranks& ranks) const;

 private:
  struct Sums {
    double count = 0;
    double first = 0;
    double distances = 0;
    double squares = 0;
  };

  std::vector<Sums> sums_;
};

}  // namespace neurtran
