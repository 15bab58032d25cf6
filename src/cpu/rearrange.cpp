#include "cpu/rearrange.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/rearrange.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void copy_line(const T* from, std::int64_t step, T* to, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  std::int64_t i = 0;
  if (step == 1) {
    for (; i + lanes <= count; i += lanes) hn::StoreU(hn::LoadU(d, from + i), d, to + i);
    if (i > 0 && i < count) return hn::StoreU(hn::LoadU(d, from + count - lanes), d, to + count - lanes);
  } else if (step == 0) {
    for (; i + lanes <= count; i += lanes) hn::StoreU(hn::Set(d, *from), d, to + i);
  }
  for (; i < count; ++i) to[i] = from[i * step];
}

/// Transposes a square with the side of a vector: within 128-bit blocks by rounds of perfect shuffles, and then the
/// blocks.
/// It reads only `lines` lines of `length` elements.
template <class D>
HWY_INLINE void transpose_square(D d, const hn::TFromD<D>* from, std::int64_t from_pitch, hn::TFromD<D>* to,
                                 std::int64_t to_pitch, std::int64_t lines, std::int64_t length) {
  constexpr std::int64_t side = lanes_of<D>;
  hn::Vec<D> rows[side];
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < side; ++i)
    rows[i] = i < lines ? load_up_to(d, from + i * from_pitch, length) : hn::Zero(d);
#if HWY_TARGET != HWY_SCALAR
  constexpr std::int64_t block = 16 / sizeof(hn::TFromD<D>);
#pragma GCC unroll 4
  for (std::int64_t round = 1; round < side; round *= 2) {
    hn::Vec<D> shuffled[side];
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < side; ++i) {
      if (round < block) {
        const std::int64_t first = i / block * block + i % block / 2;
        shuffled[i] = i % 2 == 0 ? hn::InterleaveLower(d, rows[first], rows[first + block / 2])
                                 : hn::InterleaveUpper(d, rows[first], rows[first + block / 2]);
        continue;
      }
      const auto low = rows[i & ~round];
      const auto high = rows[i | round];
      if (2 * round == side) {
        shuffled[i] = (i & round) == 0 ? hn::ConcatLowerLower(d, high, low) : hn::ConcatUpperUpper(d, high, low);
      } else {
        shuffled[i] = (i & round) == 0 ? hn::OddEvenBlocks(hn::SwapAdjacentBlocks(high), low)
                                       : hn::OddEvenBlocks(high, hn::SwapAdjacentBlocks(low));
      }
    }
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < side; ++i) rows[i] = shuffled[i];
  }
#endif
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < side; ++i) {
    if (i < length) store_up_to(rows[i], d, to + i * to_pitch, lines);
  }
}

/// Takes the smallest squares that cover the shorter side, or the largest. The last ones overlap those before them.
template <class D>
void transpose(D d, const hn::TFromD<D>* from, hn::TFromD<D>* to, const Level rows, const Level columns) {
  constexpr std::int64_t side = lanes_of<D>;
  if constexpr (side * sizeof(*from) > 16) {
    if (2 * std::min(rows.count, columns.count) <= side) return transpose(hn::Half<D>(), from, to, rows, columns);
  }
  const auto in_squares = [&](std::int64_t lines, std::int64_t length) HWY_ATTR __attribute__((always_inline)) {
    constexpr std::int64_t strip = 16;  // Columns whose source lines stay in cache while the rows pass.
    for (std::int64_t begin = 0; begin < columns.count; begin += strip) {
      const std::int64_t end = std::min(columns.count, begin + strip);
      for (std::int64_t next_row = 0; next_row < rows.count; next_row += side) {
        const std::int64_t row = std::min(next_row, rows.count - length);
        for (std::int64_t next = begin; next < end; next += side) {
          const std::int64_t column = std::min(next, columns.count - lines);
          transpose_square(d, from + column * columns.source + row, columns.source, to + row * rows.target + column,
                           rows.target, lines, length);
        }
      }
    }
  };
  if (std::min(rows.count, columns.count) >= side) return in_squares(side, side);
  in_squares(std::min(side, columns.count), std::min(side, rows.count));
}

template <class T>
void copy_plane(const T* from, T* to, const Level rows, const Level columns) {
  if (rows.source == 1 && columns.source > 1 && std::min(rows.count, columns.count) > 2)
    return transpose(hn::ScalableTag<T>(), from, to, rows, columns);
  for (std::int64_t row = 0; row < rows.count; ++row)
    copy_line(from + row * rows.source, columns.source, to + row * rows.target, columns.count);
}

template <class T>
void copy_nest(std::span<const Level> levels, const T* from, T* to) {
  if (levels.size() == 2) return copy_plane(from, to, levels[0], levels[1]);
  for (std::int64_t i = 0; i < levels[0].count; ++i) {
    copy_nest(levels.subspan(1), from + i * levels[0].source, to + i * levels[0].target);
  }
}

template <class T>
void rearrange(std::span<const Level> given, const void* source, void* target, Share share) {
  // Join the loops that step as one. The leading loops of one turn make sure that there are at least two.
  ShortList<Level, max_rank + 2> levels(2);
  for (const Level& level : given) {
    if (level.count == 0) return;
    Level& last = levels.back();
    if (level.count == 1 && &level != &given.back()) continue;
    if (last.source == level.source * level.count && last.target == level.target * level.count) {
      last = {last.count * level.count, level.source, level.target};
    } else {
      levels.push_back(level);
    }
  }
  // The loop that reads consecutive elements goes next to the one that writes them.
  const auto reading = std::find_if(levels.begin(), levels.end() - 1, [](const Level& l) { return l.source == 1; });
  if (reading != levels.end() - 1) std::rotate(reading, reading + 1, levels.end() - 1);

  const auto* from = static_cast<const T*>(source);
  auto* to = static_cast<T*>(target);
  if (share.count > 1) {
    auto split = std::ranges::find_if(levels, [&](const Level& level) { return level.count >= 4 * share.count; });
    if (split == levels.end()) split = std::ranges::max_element(levels, {}, &Level::count);
    const Range mine = share.of(split->count);
    if (mine.empty()) return;
    from += mine.begin * split->source;
    to += mine.begin * split->target;
    split->count = mine.size();
  }
  copy_nest(std::span<const Level>(levels.data(), levels.size()), from, to);
}

RearrangeKernel choose(DataType type) { return type == DataType::float32 ? rearrange<float> : rearrange<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
RearrangeKernel rearrange_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
