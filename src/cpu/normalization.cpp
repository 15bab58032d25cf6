#include "cpu/normalization.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/normalization.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t short_sum = 32;  ///< So many terms are added one after another.

/// The pairwise sum, lane by lane, of `x - shift` or of its square.
template <bool squares, class D>
hn::Vec<D> sum_about(D d, const hn::TFromD<D>* x, std::int64_t count, hn::TFromD<D> shift) {
  constexpr std::int64_t lanes = lanes_of<D>;
  if (count > short_sum * lanes) {
    const std::int64_t half = round_up(count / 2, lanes);
    const auto front = sum_about<squares>(d, x, half, shift);
    return hn::Add(front, sum_about<squares>(d, x + half, count - half, shift));
  }
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  for (std::int64_t i = 0; i < count; i += lanes) {
    const auto term = hn::Sub(load_up_to(d, x + i, count - i, shift), hn::Set(d, shift));
    const auto sum = hn::Add(even, squares ? hn::Mul(term, term) : term);
    even = odd;
    odd = sum;
  }
  return hn::Add(even, odd);
}

template <class T>
void normalize_rows(const NormalizedRows& arrays, Range rows) {
  const hn::ScalableTag<T> d;
  const std::int64_t count = arrays.count;
  const auto* const scale = static_cast<const T*>(arrays.scale);
  const auto* const bias = static_cast<const T*>(arrays.bias);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const T* const x = static_cast<const T*>(arrays.source) + row * count;
    T* const y = static_cast<T*>(arrays.target) + row * count;
    const T total = arrays.centers ? hn::GetLane(hn::SumOfLanes(d, sum_about<false>(d, x, count, 0))) : 0;
    const T mean = total / static_cast<T>(count);
    const T variance = hn::GetLane(hn::SumOfLanes(d, sum_about<true>(d, x, count, mean))) / static_cast<T>(count);
    const auto inverse = hn::Set(d, 1 / std::sqrt(variance + static_cast<T>(arrays.epsilon)));
    static_cast<T*>(arrays.notes)[2 * row] = mean;
    static_cast<T*>(arrays.notes)[2 * row + 1] = hn::GetLane(inverse);
    for (std::int64_t i = 0; i < count; i += lanes_of<decltype(d)>) {
      const auto centered = hn::Sub(load_up_to(d, x + i, count - i), hn::Set(d, mean));
      const auto scaled = hn::Mul(hn::Mul(centered, inverse), load_up_to(d, scale + i, count - i));
      store_up_to(bias == nullptr ? scaled : hn::Add(scaled, load_up_to(d, bias + i, count - i)), d, y + i, count - i);
    }
  }
}

/// With the normalised row z, and g = dy scale, a row's cotangent is (g - mean(g) - z mean(g z)) / deviation.
template <class T>
void pull_row(const NormalizedRows& arrays, const NormalizationCotangents& cotangents, std::int64_t row) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  const std::int64_t count = arrays.count;
  const T* const x = static_cast<const T*>(arrays.source) + row * count;
  const T* const dy = static_cast<const T*>(cotangents.target) + row * count;
  const T* const scale = static_cast<const T*>(arrays.scale);
  const T mean = static_cast<const T*>(arrays.notes)[2 * row];
  const auto inverse = hn::Set(d, static_cast<const T*>(arrays.notes)[2 * row + 1]);
  const auto z = [&](std::int64_t i) HWY_ATTR {
    return hn::Mul(hn::Sub(load_up_to(d, x + i, count - i, mean), hn::Set(d, mean)), inverse);
  };
  const auto g = [&](std::int64_t i) HWY_ATTR {
    return hn::Mul(load_up_to(d, dy + i, count - i), load_up_to(d, scale + i, count - i));
  };
  auto sum = hn::Zero(d);
  auto moment = hn::Zero(d);
  for (std::int64_t first = 0; first < count; first += short_sum * lanes) {
    auto short_total = hn::Zero(d);
    auto short_moment = hn::Zero(d);
    for (std::int64_t i = first; i < std::min(count, first + short_sum * lanes); i += lanes) {
      short_total = hn::Add(short_total, g(i));
      short_moment = hn::MulAdd(g(i), z(i), short_moment);
    }
    sum = hn::Add(sum, short_total);
    moment = hn::Add(moment, short_moment);
  }
  const auto terms = hn::Set(d, static_cast<T>(count));
  sum = arrays.centers ? hn::Div(hn::SumOfLanes(d, sum), terms) : hn::Zero(d);
  moment = hn::Div(hn::SumOfLanes(d, moment), terms);
  T* const dx = static_cast<T*>(cotangents.source) + row * count;
  for (std::int64_t i = 0; i < count; i += lanes)
    store_up_to(hn::Mul(hn::NegMulAdd(z(i), moment, hn::Sub(g(i), sum)), inverse), d, dx + i, count - i);
}

template <class T>
void pull_rows(const NormalizedRows& arrays, const NormalizationCotangents& cotangents, Range rows) {
  const hn::ScalableTag<T> d;
  const std::int64_t count = arrays.count;
  const T* const notes = static_cast<const T*>(arrays.notes);
  const std::array sums{static_cast<T*>(cotangents.scale), static_cast<T*>(cotangents.bias)};
  for (T* const sum : sums) std::fill_n(sum, sum == nullptr ? 0 : count, T{0});
  // A block of rows is still in the cache when the sums go down its columns.
  const std::int64_t block = count > 1024 ? short_sum / 4 : short_sum;
  for (std::int64_t first = rows.begin; first < rows.end; first += block) {
    const std::int64_t end = std::min(rows.end, first + block);
    for (std::int64_t row = first; row < end && cotangents.source != nullptr; ++row)
      pull_row<T>(arrays, cotangents, row);
    for (std::int64_t i = 0; i < count && (sums[0] != nullptr || sums[1] != nullptr); i += lanes_of<decltype(d)>) {
      hn::Vec<decltype(d)> terms[2]{hn::Zero(d), hn::Zero(d)};
      for (std::int64_t row = first; row < end; ++row) {
        const auto x = load_up_to(d, static_cast<const T*>(arrays.source) + row * count + i, count - i);
        const auto dy = load_up_to(d, static_cast<const T*>(cotangents.target) + row * count + i, count - i);
        const auto z = hn::Mul(hn::Sub(x, hn::Set(d, notes[2 * row])), hn::Set(d, notes[2 * row + 1]));
        terms[0] = hn::MulAdd(dy, z, terms[0]);
        terms[1] = hn::Add(dy, terms[1]);
      }
      for (std::size_t which = 0; which < 2; ++which) {
        if (T* const sum = sums[which])
          store_up_to(hn::Add(load_up_to(d, sum + i, count - i), terms[which]), d, sum + i, count - i);
      }
    }
  }
}

template <class T>
constexpr NormalizationKernel kernel{normalize_rows<T>, pull_rows<T>};

NormalizationKernel choose(DataType type) { return type == DataType::float32 ? kernel<float> : kernel<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
NormalizationKernel normalization_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
