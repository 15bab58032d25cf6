#include "cpu/reduce.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/reduce.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t strip_bytes = 2048;

/// The sum of at most 32 vectors' worth of consecutive elements, lane by lane.
template <class D>
HWY_INLINE hn::Vec<D> sum_short_line(D d, const hn::TFromD<D>* from, std::int64_t count) {
  constexpr std::int64_t lanes = lanes_of<D>;
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  std::int64_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    even = hn::Add(even, hn::LoadU(d, from + i));
    odd = hn::Add(odd, hn::LoadU(d, from + i + lanes));
  }
  for (; i < count; i += lanes) even = hn::Add(even, load_up_to(d, from + i, count - i));
  return hn::Add(even, odd);
}

template <class D>
hn::Vec<D> sum_long_line(D d, const hn::TFromD<D>* from, std::int64_t count) {
  if (count <= 32 * lanes_of<D>) return sum_short_line(d, from, count);
  const std::int64_t half = round_up(count / 2, lanes_of<D>);
  const auto front = sum_long_line(d, from, half);
  return hn::Add(front, sum_long_line(d, from + half, count - half));
}

template <class T>
void reduce_lines(const T* from, T* to, std::int64_t lines, std::int64_t count, T divisor, bool accumulates) {
  const hn::ScalableTag<T> d;
  const bool is_short = count <= 32 * lanes_of<decltype(d)>;
  for (std::int64_t line = 0; line < lines; ++line, from += count) {
    const auto sums = is_short ? sum_short_line(d, from, count) : sum_long_line(d, from, count);
    const T sum = hn::GetLane(hn::SumOfLanes(d, sums)) / divisor;
    to[line] = accumulates ? to[line] + sum : sum;
  }
}

/// Sums `rows` rows, `pitch` apart, of a strip of `width` columns into whole vectors at `to`.
template <class T>
void sum_rows(const T* from, std::int64_t rows, std::int64_t pitch, std::int64_t width, std::int64_t leaf, T* to) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  if (rows > leaf) {
    HWY_ALIGN T back[strip_bytes / sizeof(T)];
    const std::int64_t half = round_up(rows / 2, leaf);
    sum_rows(from, half, pitch, width, leaf, to);
    sum_rows(from + half * pitch, rows - half, pitch, width, leaf, back);
    for (std::int64_t i = 0; i < width; i += lanes)
      hn::Store(hn::Add(hn::Load(d, to + i), hn::Load(d, back + i)), d, to + i);
    return;
  }
  std::int64_t i = 0;
  for (; i + 4 * lanes <= width; i += 4 * lanes) {
    hn::Vec<decltype(d)> sums[4]{hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for (std::int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
      for (std::int64_t k = 0; k < 4; ++k) sums[k] = hn::Add(sums[k], hn::LoadU(d, from + row * pitch + i + k * lanes));
    }
#pragma GCC unroll 4
    for (std::int64_t k = 0; k < 4; ++k) hn::Store(sums[k], d, to + i + k * lanes);
  }
  for (; i < width; i += lanes) {
    auto sum = hn::Zero(d);
    for (std::int64_t row = 0; row < rows; ++row) sum = hn::Add(sum, load_up_to(d, from + row * pitch + i, width - i));
    hn::Store(sum, d, to + i);
  }
}

template <class T>
void reduce(const Reduction& r, Share share) {
  const hn::ScalableTag<T> d;
  const auto* from = static_cast<const T*>(r.source);
  auto* to = static_cast<T*>(r.target);
  const auto divisor = static_cast<T>(r.divisor);
  if (r.inner == 1 && !r.inner_varies) {
    const Range mine = share.of(r.outer);
    return reduce_lines(from + mine.begin * r.count, to + mine.begin, mine.size(), r.count, divisor, r.accumulates);
  }
  // Far-apart rows are separate streams, of which the prefetcher follows only a few.
  const std::int64_t leaf = r.inner_varies || r.inner * std::int64_t{sizeof(T)} > 256 ? 16 : 32;
  const std::int64_t pitch = round_up(r.inner, lanes_of<decltype(d)>);
  const Range mine = share.of(r.outer * pitch, lanes_of<decltype(d)>);
  for (std::int64_t at = mine.begin; at < mine.end;) {
    const std::int64_t outer = at / pitch;
    const std::int64_t column = at % pitch;
    const std::int64_t taken = std::min({mine.end - at, pitch - column, strip_bytes / std::int64_t{sizeof(T)}});
    const std::int64_t width = std::min(taken, r.inner - column);
    HWY_ALIGN T sums[strip_bytes / sizeof(T)];
    sum_rows(from + outer * r.count * r.inner + column, r.count, r.inner, width, leaf, sums);
    for (std::int64_t i = 0; i < width; i += lanes_of<decltype(d)>) {
      T* const result = to + outer * r.inner + column + i;
      const auto sum = divisor == 1 ? hn::Load(d, sums + i) : hn::Div(hn::Load(d, sums + i), hn::Set(d, divisor));
      store_up_to(r.accumulates ? hn::Add(load_up_to(d, result, width - i), sum) : sum, d, result, width - i);
    }
    at += taken;
  }
}

template <class T>
void repeat(const Reduction& r, Share share) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  const Range mine = share.of(r.outer * r.count, lanes);
  auto* const to = static_cast<T*>(r.target);
  const std::int64_t count = r.count;
  const auto divisor = static_cast<T>(r.divisor);
  const T* from = static_cast<const T*>(r.source) + mine.begin / count;
  for (std::int64_t at = mine.begin, end = (at / count + 1) * count; at < mine.end;
       at = std::exchange(end, end + count)) {
    const auto v = hn::Set(d, *from++ / divisor);
    const std::int64_t last = std::min(end, mine.end);
    if (last - at < lanes) {
      store_first(v, d, to + at, last - at);
      continue;
    }
#pragma GCC unroll 2
    for (; at < last - lanes; at += lanes) hn::StoreU(v, d, to + at);
    hn::StoreU(v, d, to + last - lanes);
  }
}

template <class T>
void add_elements(T* to, const T* from, std::int64_t count) {
  const hn::ScalableTag<T> d;
  std::int64_t i = 0;
  for (; i + lanes_of<decltype(d)> <= count; i += lanes_of<decltype(d)>)
    hn::StoreU(hn::Add(hn::LoadU(d, to + i), hn::LoadU(d, from + i)), d, to + i);
  for (; i < count; ++i) to[i] += from[i];
}

void add_reals(DataType type, void* to, const void* from, std::int64_t count) {
  type == DataType::float32 ? add_elements(static_cast<float*>(to), static_cast<const float*>(from), count)
                            : add_elements(static_cast<double*>(to), static_cast<const double*>(from), count);
}

ReduceKernel choose_repeat(DataType type) { return type == DataType::float32 ? repeat<float> : repeat<double>; }

ReduceKernel choose(DataType type) { return type == DataType::float32 ? reduce<float> : reduce<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose_repeat);
ReduceKernel repeat_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose_repeat)(type); }

HWY_EXPORT(add_reals);
void add_vector(DataType type, void* to, const void* from, std::int64_t count) {
  HWY_DYNAMIC_DISPATCH(add_reals)(type, to, from, count);
}

HWY_EXPORT(choose);
ReduceKernel reduce_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
