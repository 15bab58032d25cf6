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
  } else if (step == 0) {
    for (; i + lanes <= count; i += lanes) hn::StoreU(hn::Set(d, *from), d, to + i);
  }
  for (; i < count; ++i) to[i] = from[i * step];
}

/// Transposes a square with the side of a 128-bit vector, by rounds of perfect shuffles.
template <class D>
HWY_INLINE void transpose_square(D d, const hn::TFromD<D>* from, std::int64_t from_pitch, hn::TFromD<D>* to,
                                 std::int64_t to_pitch) {
  constexpr std::int64_t side = lanes_of<D>;
  hn::Vec<D> rows[side];
  for (std::int64_t i = 0; i < side; ++i) rows[i] = hn::LoadU(d, from + i * from_pitch);
#if HWY_TARGET != HWY_SCALAR
  for (std::int64_t round = 1; round < side; round *= 2) {
    hn::Vec<D> shuffled[side];
    for (std::int64_t i = 0; i < side / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + side / 2]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + side / 2]);
    }
    for (std::int64_t i = 0; i < side; ++i) rows[i] = shuffled[i];
  }
#endif
  for (std::int64_t i = 0; i < side; ++i) hn::StoreU(rows[i], d, to + i * to_pitch);
}

template <class T>
void copy_plane(const T* from, T* to, const Level rows, const Level columns) {
  const hn::CappedTag<T, 16 / sizeof(T)> d;
  constexpr std::int64_t side = lanes_of<decltype(d)>;
  constexpr std::int64_t strip = 16;  // Columns whose source lines stay in cache while the rows pass.
  std::int64_t done = 0;
  if (rows.source == 1 && columns.source > 1 && columns.count >= side) {
    done = rows.count / side * side;
    for (std::int64_t begin = 0; begin < columns.count; begin += strip) {
      const std::int64_t end = std::min(columns.count, begin + strip);
      for (std::int64_t row = 0; row < done; row += side) {
        for (std::int64_t next = begin; next < end; next += side) {
          const std::int64_t column = std::min(next, columns.count - side);
          transpose_square(d, from + column * columns.source + row, columns.source, to + row * rows.target + column,
                           rows.target);
        }
      }
    }
  }
  for (; done < rows.count; ++done) {
    copy_line(from + done * rows.source, columns.source, to + done * rows.target, columns.count);
  }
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
