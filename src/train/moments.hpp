#pragma once

#include <cstddef>
#include <vector>

#include "distributed/exact_sums.hpp"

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

/// Finds the moments of several features in one pass. Its sums are exact, so a large mean costs no digits, and the bits
/// depend neither on the order of the values nor on the ranks.
class MomentSums {
 public:
  explicit MomentSums(std::size_t features) : counts_(features), sums_(2 * features) {}

  void add(std::size_t feature, double value) {
    ++counts_[feature];
    sums_[2 * feature].add(value);
    sums_[2 * feature + 1].add_product(value, value);
  }

  /// Of the values of all the ranks, which call it together, and only once.
  [[nodiscard]] std::vector<Moments> moments(const Ranks& ranks);

 private:
  std::vector<std::int64_t> counts_;
  std::vector<ExactSum> sums_;  ///< Of each feature's values, and of their squares.
};

}  // namespace neurtran
