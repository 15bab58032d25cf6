#include "cpu/pool/walk.hpp"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/walk.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/places-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// A strip at the edge of a row reads a little beyond it, and masks that out. That is harmless, except in the first
/// and the last row of the whole array, whose `span` elements come from a copy.
template <class T, std::int64_t span>
class EdgeReader {
 public:
  EdgeReader(const T* array, std::int64_t size)
      : array_(array), size_(size), safe_{0, std::max<std::int64_t>(0, size - span + 1)} {}

  HWY_INLINE const T* at(std::int64_t offset, T (&copy)[span]) const {
    if (HWY_LIKELY(safe_.contains(offset))) return array_ + offset;
#pragma GCC unroll 1
    for (std::int64_t i = 0; i < span; ++i) copy[i] = array_[std::clamp<std::int64_t>(offset + i, 0, size_ - 1)];
    return copy;
  }

 private:
  const T* array_;
  std::int64_t size_;
  Range safe_;
};

/// The lanes whose `offsets`, added to `start`, fall within `cells`.
template <class D>
HWY_INLINE hn::Mask<D> lanes_within(Codes<D> offsets, std::int64_t start, Range cells) {
  const auto bound = [&](std::int64_t cell) {
    return broadcast_code<D>(std::clamp<std::int64_t>(cell - start, -1, 1024));
  };
  return hn::RebindMask(D(), hn::And(hn::Gt(offsets, bound(cells.begin - 1)), hn::Lt(offsets, bound(cells.end))));
}

/// Strips visit memory in an order that the hardware cannot foresee, so they fetch the next box as they go, in order.
class Prefetcher {
 public:
  template <class T>
  Prefetcher(const T* array, Range elements, std::int64_t steps)
      : address_(reinterpret_cast<std::uintptr_t>(array) + static_cast<std::uintptr_t>(elements.begin) * sizeof(T)),
        step_(static_cast<std::uintptr_t>(elements.size() / steps + 1) * sizeof(T)) {}

  HWY_INLINE void step() {
    // An integer, since it may pass the end of the array.
    __builtin_prefetch(reinterpret_cast<const void*>(address_), 0, 3);  // NOLINT(performance-no-int-to-ptr)
    address_ += step_;
  }

 private:
  std::uintptr_t address_;
  std::uintptr_t step_;
};

struct Ahead {
  /// Each strip of each plane takes the given numbers of steps.
  template <class T>
  static Ahead of(const Walk& walk, std::int64_t strips, std::int64_t source_steps, std::int64_t target_steps) {
    const std::int64_t walks = strips * walk.outer.count * walk.inner.count;
    return {{static_cast<const T*>(walk.source), walk.next_source, walks * source_steps},
            {static_cast<const T*>(walk.target), walk.next_target, walks * target_steps}};
  }

  Prefetcher source;
  Prefetcher target;
};

/// One tap of a vector of windows. With a stride of 2, the first two taps come from the same two loads.
template <int stride, class D>
HWY_INLINE hn::Vec<D> load_tap(D d, const hn::TFromD<D>* from, int tap) {
  if (stride == 1) return hn::LoadU(d, from + tap);
  if (tap > 1) return load_every_other(d, from + tap);
  const auto low = hn::LoadU(d, from);
  const auto high = hn::LoadU(d, from + lanes_of<D>);
  return tap == 0 ? hn::OddEven(hn::Reverse2(d, high), low) : hn::OddEven(high, hn::Reverse2(d, low));
}

enum class Kind : std::uint8_t {
  mean,
  max,          ///< Loses NaNs, but notices that there may be some.
  careful_max,  ///< Does such a strip again.
};

/// Pools the vector of target columns that starts at `column`, in all the rows and planes.
template <class D, Kind kind, int kernel, int stride, bool one_slice, bool at_edge>
HWY_NOINLINE void pool_strip(const Walk& given, std::int64_t column, Ahead& progress) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  constexpr std::int64_t span = (lanes_of<D> - 1) * stride + kernel;
  const D d;
  const Walk walk = given;  // A copy that no store can alias.
  Ahead ahead = progress;
  const auto* const source = static_cast<const T*>(walk.source);
  auto* const target = static_cast<T*>(walk.target);
  const EdgeReader<T, span> edge(source, walk.source_size);
  const V neutral = hn::Set(d, kind == Kind::mean ? 0 : -std::numeric_limits<T>::infinity());
  const std::int64_t start = walk.columns.start(column);
  const std::int64_t width = walk.columns.input;

  const Codes<D> offsets = stride == 1 ? multiples<D>(1) : every_other_offsets<D>();
  hn::Mask<D> inside[kernel];
  V counts = hn::Zero(d);
  for (int tap = 0; tap < kernel; ++tap) {
    inside[tap] = lanes_within<D>(offsets, start + tap, {0, width});
    counts =
        hn::Add(counts, hn::IfThenElseZero(lanes_within<D>(offsets, start + tap, walk.counted_columns), hn::Set(d, 1)));
  }
  counts = hn::Mul(walk.count_edges ? counts : hn::Set(d, 1), hn::Set(d, static_cast<T>(walk.divisor)));

  const Range all_rows{0, walk.rows.input};
  V probe = hn::Zero(d);
  const auto join = [](V a, V b) HWY_ATTR {
    if (kind == Kind::careful_max) return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a);
    return kind == Kind::mean ? hn::Add(a, b) : hn::Max(b, a);
  };
  const auto pool_line = [&](std::int64_t at) HWY_ATTR __attribute__((always_inline)) {
    T copy[span];
    const T* const from = at_edge ? edge.at(at, copy) : source + at;
    ahead.source.step();
    V result = neutral;
    V sum = neutral;
#pragma GCC unroll 4
    for (int tap = 0; tap < kernel; ++tap) {
      V v = load_tap<stride>(d, from, tap);
      sum = tap == 0 ? v : hn::Add(sum, v);
      if (at_edge)
        v = kind == Kind::mean ? hn::IfThenElseZero(inside[tap], v) : hn::IfThenElse(inside[tap], v, neutral);
      result = tap == 0 ? v : join(result, v);
    }
    if (kind == Kind::max) probe = hn::Add(probe, sum);
    return result;
  };
  const auto pool_row = [&](std::int64_t row, std::int64_t at) HWY_ATTR __attribute__((always_inline)) {
    if (HWY_UNLIKELY(!all_rows.contains(row))) return neutral;
    V result = pool_line(at);
    if constexpr (!one_slice) {
      for (const Tap& slice : walk.slices.subspan(1)) result = join(result, pool_line(at + slice.offset));
    }
    return result;
  };

  const std::int64_t first_row = walk.rows.start(walk.target_rows.begin);
  for (std::int64_t i = 0; i < walk.outer.count; ++i) {
    for (std::int64_t j = 0; j < walk.inner.count; ++j) {
      std::int64_t row = first_row;
      std::int64_t from = walk.source_start + i * walk.outer.source + j * walk.inner.source + row * width + start;
      std::int64_t to = walk.target_start + i * walk.outer.target + j * walk.inner.target +
                        walk.target_rows.begin * walk.columns.output + column;
      V rows[kernel];
#pragma GCC unroll 4
      for (int k = 0; k < kernel - stride; ++k, from += width) rows[k] = pool_row(row++, from);
      for (std::int64_t left = walk.target_rows.size(); left > 0; --left, to += walk.columns.output) {
#pragma GCC unroll 4
        for (int k = kernel - stride; k < kernel; ++k, from += width) rows[k] = pool_row(row++, from);
        V result = rows[0];
#pragma GCC unroll 4
        for (int k = 1; k < kernel; ++k) result = join(result, rows[k]);
#pragma GCC unroll 4
        for (int k = 0; k < kernel - stride; ++k) rows[k] = rows[k + stride];
        if constexpr (kind == Kind::mean) {
          V divisor = counts;
          if (walk.count_edges)
            divisor =
                hn::Mul(counts, hn::Set(d, static_cast<T>(intersect({row - kernel, row}, walk.counted_rows).size())));
          result = hn::Div(result, divisor);
        }
        ahead.target.step();
        hn::StoreU(stride == 1 ? result : every_other_in_order(d, result), d, target + to);
      }
    }
  }
  if constexpr (kind == Kind::max) {
    if (!hn::AllFalse(d, hn::IsNaN(probe)))
      pool_strip<D, Kind::careful_max, kernel, stride, false, true>(given, column, progress);
  }
  progress = ahead;
}

template <class D, Kind kind, int kernel, int stride, bool one_slice>
void pool(const Walk& walk) {
  constexpr std::int64_t lanes = lanes_of<D>;
  const std::int64_t rows = walk.target_rows.size();
  // NOLINTNEXTLINE(misc-const-correctness): the strips move it on.
  Ahead ahead = Ahead::of<hn::TFromD<D>>(walk, ceil_divide(walk.target_columns.size(), lanes),
                                         rows * stride * std::ssize(walk.slices), rows);
  for (std::int64_t next = walk.target_columns.begin; next < walk.target_columns.end; next += lanes) {
    const std::int64_t column = std::min(next, walk.target_columns.end - lanes);
    const bool at_edge =
        walk.columns.start(column) < 0 || walk.columns.start(column + lanes - 1) + kernel > walk.columns.input;
    (at_edge ? pool_strip<D, kind, kernel, stride, one_slice, true>
             : pool_strip<D, kind, kernel, stride, one_slice, false>)(walk, column, ahead);
  }
}

/// The backward pass of a maximum with a stride of 2, for the two vectors of target columns from `column` on.
/// `parity` is that of the column counted from the start of the padding.
template <class D, int kernel, int parity, bool one_slice, bool at_edge>
HWY_NOINLINE void spread_strip(const Walk& given, std::int64_t column, Ahead& progress) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  // Lane `i` holds two cells, which the windows `first + i` and perhaps `first + i + 1` read.
  constexpr int reach = parity == 0 && kernel == 3 ? 2 : parity;  // The first cell's tap in the first window.
  constexpr int shifts = reach == 0 ? 1 : 2;
  constexpr std::int64_t span = lanes_of<D> + shifts - 1;
  const D d;
  const Walk walk = given;
  Ahead ahead = progress;
  const auto* const source = static_cast<const T*>(walk.source);
  auto* const target = static_cast<T*>(walk.target);
  const EdgeReader<T, span> edge(source, walk.source_size);
  const EdgeReader<std::uint8_t, span> edge_of_places(walk.places, walk.source_size);
  const std::int64_t first = (column + walk.columns.before - reach) / 2;
  const std::int64_t width = walk.columns.output;
  hn::Mask<D> inside[shifts];
  for (int shift = 0; shift < shifts; ++shift)
    inside[shift] = lanes_within<D>(multiples<D>(1), first + shift, {0, width});

  V sums[kernel][2];  // By the row within the window, and the cell within the lane.
  const auto add_line = [&](std::int64_t at, std::int64_t code, bool is_first) HWY_ATTR __attribute__((always_inline)) {
    T copy[span];
    std::uint8_t copy_of_places[span];
    const T* const from = at_edge ? edge.at(at, copy) : source + at;
    const std::uint8_t* const places = at_edge ? edge_of_places.at(at, copy_of_places) : walk.places + at;
#pragma GCC unroll 2
    for (int shift = 0; shift < shifts; ++shift) {
      V gradient = hn::LoadU(d, from + shift);
      if (at_edge) gradient = hn::IfThenElseZero(inside[shift], gradient);
      Codes<D> codes = load_codes<D>(places + shift);
      if (!one_slice) codes = hn::Sub(codes, broadcast_code<D>(code));
#pragma GCC unroll 8
      for (int slot = 0; slot < 2 * kernel; ++slot) {
        const int tap = reach + slot % 2 - 2 * shift;
        if (tap < 0 || tap >= kernel) continue;
        const V share = hn::IfThenElseZero(has_code<D>(codes, slot / 2 * kernel + tap), gradient);
        V& sum = sums[slot / 2][slot % 2];
        // Row 0 of a window of 3 starts from the last row of the window above.
        const bool starts = is_first && (shift == 0 || tap + 2 >= kernel) && (kernel == 2 || slot >= 2);
        sum = starts ? share : hn::Add(sum, share);
      }
    }
  };

  const std::int64_t top = floor_divide(walk.target_rows.begin + walk.rows.before - (kernel - 2), 2);
  const std::int64_t windows = (walk.target_rows.end - 1 + walk.rows.before) / 2 + 1;
  const Range wanted_rows{0, walk.target_rows.size()};
  for (std::int64_t i = 0; i < walk.outer.count; ++i) {
    for (std::int64_t j = 0; j < walk.inner.count; ++j) {
      std::int64_t window = std::max<std::int64_t>(top, 0);
      std::int64_t row = walk.rows.start(window) - walk.target_rows.begin;
      std::int64_t from = walk.source_start + i * walk.outer.source + j * walk.inner.source + window * width + first;
      std::int64_t to = walk.target_start + i * walk.outer.target + j * walk.inner.target +
                        walk.rows.start(window) * walk.columns.input + column;
      sums[kernel - 1][0] = sums[kernel - 1][1] = hn::Zero(d);
      for (; window < windows; ++window, from += width) {
        if (kernel == 3) std::copy_n(sums[kernel - 1], 2, sums[0]);
        if (HWY_LIKELY(window < walk.rows.output && (one_slice || !walk.slices.empty()))) {
          ahead.source.step();
          add_line(from, one_slice ? 0 : walk.slices[0].code, true);
          if constexpr (!one_slice) {
            for (const Tap& slice : walk.slices.subspan(1)) add_line(from + slice.offset, slice.code, false);
          }
        } else {
#pragma GCC unroll 4
          for (int k = kernel - 2; k < kernel; ++k) sums[k][0] = sums[k][1] = hn::Zero(d);
        }
#pragma GCC unroll 2
        for (int k = 0; k < 2; ++k, ++row, to += walk.columns.input) {
          ahead.target.step();
          if (HWY_LIKELY(wanted_rows.contains(row))) hn::StoreInterleaved2(sums[k][0], sums[k][1], d, target + to);
        }
      }
    }
  }
  progress = ahead;
}

template <class D, int kernel, bool one_slice>
void spread(const Walk& walk) {
  constexpr std::int64_t cells = 2 * lanes_of<D>;
  const std::int64_t rows = walk.target_rows.size();
  // NOLINTNEXTLINE(misc-const-correctness): the strips move it on.
  Ahead ahead = Ahead::of<hn::TFromD<D>>(walk, ceil_divide(walk.target_columns.size(), cells), (rows + 1) / 2, rows);
  constexpr std::array strips{spread_strip<D, kernel, 0, one_slice, false>,
                              spread_strip<D, kernel, 1, one_slice, false>, spread_strip<D, kernel, 0, one_slice, true>,
                              spread_strip<D, kernel, 1, one_slice, true>};
  for (std::int64_t next = walk.target_columns.begin; next < walk.target_columns.end; next += cells) {
    const std::int64_t column = std::min(next, walk.target_columns.end - cells);
    const std::int64_t padded = column + walk.columns.before;
    const bool at_edge = padded < kernel - 2 || (padded + cells - 1) / 2 >= walk.columns.output;
    strips[static_cast<std::size_t>(padded % 2 + (at_edge ? 2 : 0))](walk, column, ahead);
  }
}

template <class D, int kernel, int stride, bool one_slice>
WalkKernel choose_combine(Combine combine) {
  if (combine == Combine::mean) return pool<D, Kind::mean, kernel, stride, one_slice>;
  if (combine == Combine::max) return pool<D, Kind::max, kernel, stride, one_slice>;
  if constexpr (stride == 2) return spread<D, kernel, one_slice>;
  return nullptr;
}

template <class D, bool one_slice>
WalkKernel choose_window(Combine combine, const WindowAxis& window, std::int64_t columns) {
  constexpr std::size_t bytes = lanes_of<D> * sizeof(hn::TFromD<D>);
  // The code is worth its size only with the vectors that current CPUs have.
  if constexpr (bytes >= (HWY_ARCH_X86 ? 32 : 16)) {
    if (columns < lanes_of<D> * (combine == Combine::select ? 2 : 1)) {
      return choose_window<hn::CappedTag<hn::TFromD<D>, lanes_of<D> / 2>, one_slice>(combine, window, columns);
    }
    if (window.kernel == 2 && window.stride == 2) return choose_combine<D, 2, 2, one_slice>(combine);
    if (window.kernel == 3 && window.stride == 2) return choose_combine<D, 3, 2, one_slice>(combine);
    if (window.kernel == 3 && window.stride == 1) return choose_combine<D, 3, 1, one_slice>(combine);
  }
  return nullptr;
}

template <class T>
WalkKernel choose_slices(Combine combine, const WindowAxis& window, std::int64_t columns, bool one_slice) {
  return (one_slice ? choose_window<hn::ScalableTag<T>, true>
                    : choose_window<hn::ScalableTag<T>, false>)(combine, window, columns);
}

WalkKernel choose(DataType type, Combine combine, const WindowAxis& window, std::int64_t columns, bool one_slice) {
  return (type == DataType::float32 ? choose_slices<float> : choose_slices<double>)(combine, window, columns,
                                                                                    one_slice);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
WalkKernel walk_kernel(DataType type, Combine combine, const WindowAxis& window, std::int64_t columns, bool one_slice) {
  return HWY_DYNAMIC_DISPATCH(choose)(type, combine, window, columns, one_slice);
}

}  // namespace neurtran::cpu
#endif
