#include "distributed/exact_sums.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/data_type.hpp"
#include "base/team.hpp"

namespace neurtran {
namespace {

constexpr int limb_bits = 27;
constexpr int fraction_bits = 52;
constexpr int least_exponent = -1075;  ///< That of the last bit of a number whose stored exponent is 0.
constexpr std::int64_t top_of_non_finite = 1 << 20;
enum NonFiniteLimb : std::uint8_t { positive_infinities, negative_infinities, not_numbers };

}  // namespace

void ExactSum::raise_to(std::int64_t top) {
  const auto places = static_cast<std::ptrdiff_t>(std::min<std::int64_t>(top - top_, limb_count));
  std::ranges::rotate(limbs_, limbs_.end() - places);
  std::fill_n(limbs_.begin(), places, 0);
  top_ = top;
}

void ExactSum::add(double term) {
  if (!std::isfinite(term)) {
    raise_to(top_of_non_finite);
    ++limbs_[std::isnan(term) ? not_numbers : term > 0 ? positive_infinities : negative_infinities];
    return;
  }
  const auto bits = std::bit_cast<std::uint64_t>(std::abs(term));
  const std::uint64_t exponent = std::max<std::uint64_t>(1, bits >> fraction_bits);
  const std::uint64_t digits = bits - ((exponent - 1) << fraction_bits);
  const std::uint64_t shift = exponent % limb_bits;
  const auto top = static_cast<std::int64_t>(exponent / limb_bits + 2);
  if (top > top_) raise_to(top);
  const std::array pieces{digits >> (2 * std::uint64_t{limb_bits} - shift), digits >> (limb_bits - shift),
                          digits << shift};
  const std::int64_t sign = term < 0 ? -1 : 1;
  auto limb = static_cast<std::size_t>(top_ - top);
  for (const std::uint64_t piece : pieces) {
    if (limb < limb_count) limbs_[limb++] += sign * static_cast<std::int64_t>(piece % (1U << limb_bits));
  }
}

void ExactSum::add_product(double a, double b) {
  const double rounded = a * b;
  add(rounded);
  if (const double rest = std::fma(a, b, -rounded); rest != 0 && std::isfinite(rounded)) add(rest);
}

void ExactSum::add(ExactSum other) {
  raise_to(std::max(top_, other.top_));
  other.raise_to(top_);
  std::ranges::transform(limbs_, other.limbs_, limbs_.begin(), std::plus<>());
}

std::array<double, ExactSum::limb_count + 1> ExactSum::parts() const {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (top_ == top_of_non_finite) {
    return {limbs_[positive_infinities] > 0 ? infinity : 0, limbs_[negative_infinities] > 0 ? -infinity : 0,
            limbs_[not_numbers] > 0 ? std::numeric_limits<double>::quiet_NaN() : 0};
  }
  // The carries leave each limb as near to zero as it can be, so that no two of them cancel.
  constexpr std::int64_t base = std::int64_t{1} << limb_bits;
  std::array<double, limb_count + 1> found{};
  std::int64_t carry = 0;
  for (std::size_t i = 0; i <= limb_count; ++i) {
    const std::int64_t limb = carry + (i < limb_count ? limbs_[limb_count - 1 - i] : 0);
    carry = i < limb_count ? floor_divide(limb + base / 2, base) : 0;
    const int place = static_cast<int>(top_) + static_cast<int>(i) + 1 - static_cast<int>(limb_count);
    found[i] = std::ldexp(static_cast<double>(limb - carry * base), place * limb_bits + least_exponent);
  }
  return found;
}

double ExactSum::value() const {
  const auto all = parts();
  return std::accumulate(all.begin(), all.end(), 0.0);
}

void ExactSum::join(std::span<ExactSum> sums, const Ranks& ranks) {
  if (ranks.is_alone()) return;
  std::vector<std::int64_t> tops;
  for (const ExactSum& sum : sums) tops.push_back(sum.top_);
  ranks.maximum({tops.data(), {std::ssize(tops)}});
  std::vector<std::int64_t> limbs;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i].raise_to(tops[i]);
    limbs.insert(limbs.end(), sums[i].limbs_.begin(), sums[i].limbs_.end());
  }
  ranks.sum({limbs.data(), {std::ssize(limbs)}});
  for (std::size_t i = 0; i < sums.size(); ++i) std::copy_n(&limbs[i * limb_count], limb_count, sums[i].limbs_.begin());
}

ExactSum exact_sum_of(const ConstView& terms) {
  constexpr std::int64_t work_per_term = 8;
  std::vector<ExactSum> sums(static_cast<std::size_t>(threads_for(terms.size() * work_per_term)));
  run_team(static_cast<int>(sums.size()), [&](Share share) {
    ExactSum own;
    with_real_type(terms.type(), [&]<class T>(T /*zero*/) {
      const Range mine = share.of(terms.size());
      const T* const values = static_cast<const T*>(terms.data());
      for (std::int64_t i = mine.begin; i < mine.end; ++i) own.add(values[i]);
    });
    sums[static_cast<std::size_t>(share.index)] = own;
  });
  ExactSum total;
  for (const ExactSum& sum : sums) total.add(sum);
  return total;
}

}  // namespace neurtran
