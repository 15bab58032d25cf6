#include "cpu/pool/box_filter_loops.hpp"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/box_filter_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/places-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// Of three vectors that follow each other, moves the middle one by a lane in each direction.
template <class D>
class Neighbours {
 public:
  using V = hn::Vec<D>;

  HWY_INLINE Neighbours(V previous, V current) : current_(current), left_(previous) { advance_to(previous, current); }

  /// Gives the left neighbours, the vector itself and the right neighbours, and goes on to `next`.
  HWY_INLINE std::array<V, 3> step(V next) {
    const V left = left_;
    const V current = std::exchange(current_, next);
    return {left, current, advance_to(current, next)};
  }

 private:
  static constexpr std::int64_t lanes = lanes_of<D>;
  static constexpr int size = sizeof(hn::TFromD<D>);

  /// Notes the left neighbours of `second`, and gives the right ones of `first`.
  HWY_INLINE V advance_to(V first, V second) {
#if HWY_TARGET == HWY_AVX2
    const V between = hn::ConcatLowerUpper(D(), second, first);
    left_ = hn::CombineShiftRightBytes<16 - size>(D(), second, between);
    return hn::CombineShiftRightBytes<size>(D(), between, first);
#else
    const auto reordered = [](V v, std::int64_t by) HWY_ATTR {
      return hn::TableLookupLanes(
          v, hn::IndicesFromVec(D(), codes_by<D>([=](std::int64_t i) { return (i + by) % lanes; })));
    };
    left_ = reordered(hn::IfThenElse(hn::FirstN(D(), lanes - 1), second, first), lanes - 1);
    return reordered(hn::IfThenElse(hn::FirstN(D(), 1), second, first), 1);
#endif
  }

  V current_;
  V left_;
};

/// For a number below twice the period. An unsigned minimum needs no branch.
[[maybe_unused]] HWY_INLINE std::int64_t wrapped(std::int64_t number, std::int64_t period) {
  return static_cast<std::int64_t>(
      HWY_MIN(static_cast<std::uint64_t>(number), static_cast<std::uint64_t>(number - period)));
}

/// Writes `vectors` vectors, from the cell `first` on, to `to`.
template <class D, std::size_t extent, bool is_even, bool prefetches>
HWY_NOINLINE void filter_vectors(const BoxFilterArguments& job, std::int64_t first, std::int64_t vectors,
                                 hn::TFromD<D>* to) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  constexpr std::int64_t lanes = lanes_of<D>;
  const D d;
  const std::int64_t width = job.width;
  const std::int64_t plane = job.plane;
  const std::span<const std::int64_t, extent> slices(job.slices.data(), job.slices.size());
  const auto* const row_masks = static_cast<const T*>(job.not_first_row);
  const auto* const column_masks = static_cast<const T*>(job.not_first_column);
  const auto* const divisors = static_cast<const T*>(job.divisors);
  const V divisor = hn::Set(d, static_cast<T>(job.divisor));
  const Divider<D> divide(divisor);

  const auto column_sums = [&](const T* from, std::int64_t cell) HWY_ATTR __attribute__((always_inline)) {
    const T* at = from + (extent == 1 ? 0 : slices[0]);
    V above = hn::LoadU(d, at - width);
    V own = hn::LoadU(d, at);
    V below = hn::LoadU(d, at + width);
#pragma GCC unroll 2
    for (std::size_t i = 1; i < slices.size(); ++i) {
      at = from + slices[i];
      above = hn::Add(above, hn::LoadU(d, at - width));
      own = hn::Add(own, hn::LoadU(d, at));
      below = hn::Add(below, hn::LoadU(d, at + width));
    }
    above = hn::And(above, hn::LoadU(d, row_masks + cell));
    return hn::Add(hn::Add(above, own), hn::And(below, hn::LoadU(d, row_masks + cell + width)));
  };

  const T* from = static_cast<const T*>(job.source) + first + (extent == 1 ? slices[0] : 0);
  const std::int64_t ahead = (extent == 1 ? 0 : slices.back()) + width + 2048 / std::int64_t{sizeof(T)};
  std::int64_t cell = first % plane;
  std::int64_t column = first % width;
  Neighbours<D> sums(column_sums(from - lanes, (cell + plane - lanes) % plane), column_sums(from, cell));
  const auto write = [&](std::int64_t at) HWY_ATTR __attribute__((always_inline)) {
    const auto [left, own, right] = sums.step(column_sums(from + at + lanes, cell + at + lanes));
    const V sum = hn::Add(hn::Add(hn::And(left, hn::LoadU(d, column_masks + column + at)), own),
                          hn::And(right, hn::LoadU(d, column_masks + column + at + 1)));
    hn::StoreU(is_even ? divide(sum) : hn::Div(sum, hn::Mul(divisor, hn::LoadU(d, divisors + cell + at))), d, to + at);
    if (prefetches && at % (64 / std::int64_t{sizeof(T)}) == 0) prefetch(from, ahead + at);
  };
  constexpr std::int64_t turn = BoxFilterArguments::vectors_per_turn * lanes;
  const std::int64_t cell_step = turn % plane;
  const std::int64_t column_step = turn % width;
  for (; vectors >= BoxFilterArguments::vectors_per_turn;
       vectors -= BoxFilterArguments::vectors_per_turn, from += turn, to += turn) {
#pragma GCC unroll 4
    for (std::int64_t at = 0; at < turn; at += lanes) write(at);
    cell = wrapped(cell + cell_step, plane);
    column = wrapped(column + column_step, width);
  }
#pragma GCC unroll 1
  for (std::int64_t at = 0; at < vectors * lanes; at += lanes) write(at);
}

template <class D, std::size_t extent, bool is_even>
void filter_all(const BoxFilterArguments& job) {
  constexpr std::int64_t lanes = lanes_of<D>;
  constexpr std::size_t size = sizeof(hn::TFromD<D>);
  const auto address = reinterpret_cast<std::uintptr_t>(job.target);
  const auto head = static_cast<std::int64_t>(-address % (lanes * size) / size);
  const std::int64_t vectors = (job.count - head) / lanes;
  auto* const target = static_cast<hn::TFromD<D>*>(job.target);
  const auto write = [&](std::int64_t first, std::int64_t count) {
    filter_vectors<D, extent, is_even, false>(job, first, count, target + first);
  };
  const std::int64_t end = head + vectors * lanes;
  if (head > 0) write(0, 1);
  if (job.bypasses_cache && address % size == 0) {
    // Through a buffer, since a load waits for a slow store that lies a multiple of 4 KB from it, as they do here.
    constexpr std::int64_t chunk = 2048 / size;
    HWY_ALIGN hn::TFromD<D> buffer[chunk];
    for (std::int64_t first = head; first < end; first += chunk) {
      const std::int64_t count = std::min(chunk, end - first);
      filter_vectors<D, extent, is_even, true>(job, first, count / lanes, buffer);
      for (std::int64_t i = 0; i < count; i += lanes) hn::Stream(hn::Load(D(), buffer + i), D(), target + first + i);
    }
  } else if (vectors > 0) {
    write(head, vectors);
  }
  if (end < job.count) write(job.count - lanes, 1);
}

template <class D>
void arguments(const BoxFilterArguments& job) {
  const auto with_slices = [&]<std::size_t extent>() {
    (job.divisors == nullptr ? filter_all<D, extent, true> : filter_all<D, extent, false>)(job);
  };
  if (job.slices.size() == 1) return with_slices.template operator()<1>();
  if (job.slices.size() == 3) return with_slices.template operator()<3>();
  with_slices.template operator()<std::dynamic_extent>();
}

template <class D>
BoxFilterLoop if_wide() {
  if constexpr (is_wide<D>) return arguments<D>;
  return nullptr;
}

BoxFilterLoop choose(DataType type) {
  return type == DataType::float32 ? if_wide<hn::ScalableTag<float>>() : if_wide<hn::ScalableTag<double>>();
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
BoxFilterLoop box_filter_loop(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
