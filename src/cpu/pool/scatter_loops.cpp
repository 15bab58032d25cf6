#include "cpu/pool/scatter_loops.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/scatter_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

using Offset = ScatterChunk::Offset;

/// Counted from the start of `reached`. `cells` has room for whole vectors.
void find_cells(const ScatterChunk& chunk, Offset* cells) {
  const hn::ScalableTag<Offset> d;
  const auto all = [&](std::int64_t value) HWY_ATTR { return hn::Set(d, static_cast<Offset>(value)); };
  const auto reciprocal = all(chunk.columns == 1 ? 0 : (1 << 15) / chunk.columns + 1);
  const auto per_tap = all(chunk.columns == 1 ? chunk.row_gap : chunk.column_gap);
  const auto per_row = all(chunk.row_gap - chunk.columns * chunk.column_gap);
  const auto shift = all(chunk.origin - chunk.reached.begin);
  const auto last = all(chunk.reached.size() - 1);
  const std::int64_t count = chunk.planes * chunk.windows;
  for (std::int64_t next = 0; next < count; next += lanes_of<decltype(d)>) {
    const std::int64_t i = std::max<std::int64_t>(0, std::min(next, count - lanes_of<decltype(d)>));
    const auto places = hn::PromoteTo(d, load_up_to(hn::Rebind<std::uint8_t, decltype(d)>(), chunk.places + i, count));
    const auto rows = hn::MulHigh(hn::Add(places, places), reciprocal);
    const auto starts = hn::Add(load_up_to(d, chunk.starts + i, count), shift);
    const auto found = hn::Add(starts, hn::Add(hn::Mul(places, per_tap), hn::Mul(rows, per_row)));
    hn::StoreU(hn::Min(hn::Max(found, hn::Zero(d)), last), d, cells + i);
  }
}

/// Neighbouring windows often have one maximum, and would wait for each other. So four parts of a plane take turns,
/// unless it is small.
template <class T, bool checked>
void add(const ScatterChunk& chunk, const Offset* cells) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  constexpr std::int64_t turn = 8;
  constexpr std::int64_t least_part = 16;
  const auto* const source = static_cast<const T*>(chunk.source);
  T* const target = static_cast<T*>(chunk.target) + chunk.reached.begin;
  const Range owned{chunk.owned.begin - chunk.reached.begin, chunk.owned.end - chunk.reached.begin};
  const auto add_one = [&](std::int64_t i) {
    if (!checked || owned.contains(cells[i])) target[cells[i]] += source[i];
  };
  const std::int64_t count = chunk.planes * chunk.windows;
  const std::int64_t share = chunk.upcoming.size() / (count / turn + 1) / lanes + 1;
  T* cleared = static_cast<T*>(chunk.target) + chunk.upcoming.begin;
  T* const end = cleared + chunk.upcoming.size();
  const auto clear = [&](std::int64_t vectors) HWY_ATTR __attribute__((always_inline)) {
    // With two ways out, the compiler does not turn the loop into a call of `memset`.
    for (; vectors > 0 && end - cleared >= lanes; --vectors, cleared += lanes) hn::StoreU(hn::Zero(d), d, cleared);
  };
  const bool has_parts = chunk.windows >= 4 * least_part;
  const std::int64_t length = has_parts ? chunk.windows : count;
  const std::int64_t part = length / turn * 2;
  for (std::int64_t first = 0; first < count; first += length) {
    for (std::int64_t i = 0; has_parts && i < part; i += 2) {
#pragma GCC unroll 8
      for (std::int64_t j = 0; j < turn; ++j) add_one(first + i + j / 4 + j % 4 * part);
      clear(share);
    }
    for (std::int64_t i = 0; !has_parts && i < 4 * part; i += turn) {
#pragma GCC unroll 8
      for (std::int64_t j = 0; j < turn; ++j) add_one(i + j);
      clear(share);
    }
#pragma GCC unroll 1
    for (std::int64_t i = first + 4 * part; i < first + length; ++i) add_one(i);
  }
  std::fill(cleared, end, T{0});
}

template <class T>
void scatter(const ScatterChunk& chunk) {
  Offset cells[ScatterChunk::most_windows];
  find_cells(chunk, cells);
  chunk.owned == chunk.reached ? add<T, false>(chunk, cells) : add<T, true>(chunk, cells);
}

ScatterLoop choose(DataType type) { return type == DataType::float32 ? scatter<float> : scatter<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
ScatterLoop scatter_loop(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
