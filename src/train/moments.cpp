#include "train/moments.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace neurtran {

Moments joined(const Moments& a, const Moments& b) {
  if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
  const double share = b.count / (a.count + b.count);
  const double distance = b.mean - a.mean;
  return {a.count + b.count, a.mean + share * distance,
          (1 - share) * (a.variance + share * distance * distance) + share * b.variance};
}

bool varies(const Moments& moments, DataType type) {
  const bool is_narrow = type == DataType::float32;
  const double rounding = std::max(is_narrow ? 0x1p-24 : 0, std::max(16.0, moments.count) * 0x1p-53);
  const double least = is_narrow ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  return !(std::sqrt(moments.variance) <= std::max(least, rounding * std::abs(moments.mean)));
}

std::vector<Moments> MomentSums::moments(const Ranks& ranks) {
  ranks.sum({counts_.data(), {std::ssize(counts_)}});
  ExactSum::join(sums_, ranks);
  std::vector<Moments> found(counts_.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (counts_[i] == 0) continue;
    const auto count = static_cast<double>(counts_[i]);
    const auto distances_from = [&](double centre) {
      ExactSum sum = sums_[2 * i];
      sum.add_product(-count, centre);
      return sum;
    };
    double mean = sums_[2 * i].value() / count;
    mean += distances_from(mean).value() / count;
    // The squares of the distances from the mean add up to sum(x^2) - mean * (sum(x) + sum(x - mean)).
    const ExactSum rest = distances_from(mean);
    ExactSum squares = sums_[2 * i + 1];
    for (const ExactSum& sum : {sums_[2 * i], rest}) {
      for (const double part : sum.parts()) squares.add_product(-mean, part);
    }
    const double variance = squares.value() / count - std::pow(rest.value() / count, 2);
    found[i] = {count, mean, variance < 0 ? 0 : variance};
  }
  return found;
}

}  // namespace neurtran
