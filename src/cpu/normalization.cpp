#include "cpu/normalization.hpp"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/normalization.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// The pairwise sum, lane by lane, of `x - shift` or of its square.
template <bool squares, class D>
hn::Vec<D> sum_about(D d, const hn::TFromD<D>* x, std::int64_t count, hn::TFromD<D> shift) {
  constexpr std::int64_t lanes = lanes_of<D>;
  if (count > 32 * lanes) {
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
void normalize_rows(const NormalizedRows& arrays, Share share) {
  const hn::ScalableTag<T> d;
  const std::int64_t count = arrays.count;
  const auto* const scale = static_cast<const T*>(arrays.scale);
  const auto* const bias = static_cast<const T*>(arrays.bias);
  const Range mine = share.of(arrays.rows);
  for (std::int64_t row = mine.begin; row < mine.end; ++row) {
    const T* const x = static_cast<const T*>(arrays.source) + row * count;
    T* const y = static_cast<T*>(arrays.target) + row * count;
    const T total = arrays.centers ? hn::GetLane(hn::SumOfLanes(d, sum_about<false>(d, x, count, 0))) : 0;
    const T mean = total / static_cast<T>(count);
    const T variance = hn::GetLane(hn::SumOfLanes(d, sum_about<true>(d, x, count, mean))) / static_cast<T>(count);
    const auto inverse = hn::Set(d, 1 / std::sqrt(variance + static_cast<T>(arrays.epsilon)));
    for (std::int64_t i = 0; i < count; i += lanes_of<decltype(d)>) {
      const auto centered = hn::Sub(load_up_to(d, x + i, count - i), hn::Set(d, mean));
      const auto scaled = hn::Mul(hn::Mul(centered, inverse), load_up_to(d, scale + i, count - i));
      store_up_to(bias == nullptr ? scaled : hn::Add(scaled, load_up_to(d, bias + i, count - i)), d, y + i, count - i);
    }
  }
}

NormalizationKernel choose(DataType type) {
  return type == DataType::float32 ? normalize_rows<float> : normalize_rows<double>;
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
NormalizationKernel normalization_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
