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

std::vector<Moments> MomentSums::moments(const Ranks& ranks) const {
  std::vector<Moments> own;
  std::vector<double> totals;
  for (const auto& [count, first, distances, squares] : sums_) {
    const double shift = distances / std::max(1.0, count);
    const double variance = squares / std::max(1.0, count) - shift * shift;
    own.push_back({count, first + shift, variance < 0 ? 0 : variance});
    totals.insert(totals.end(), {count, count * own.back().mean});
  }
  if (ranks.is_alone()) return own;
  ranks.sum({totals.data(), {std::ssize(totals)}});
  std::vector<double> squares;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const double mean = totals[2 * i + 1] / std::max(1.0, totals[2 * i]);
    squares.push_back(own[i].count * (own[i].variance + (own[i].mean - mean) * (own[i].mean - mean)));
    own[i] = {totals[2 * i], mean};
  }
  ranks.sum({squares.data(), {std::ssize(squares)}});
  for (std::size_t i = 0; i < own.size(); ++i) own[i].variance = squares[i] / std::max(1.0, own[i].count);
  return own;
}

}  // namespace neurtran
