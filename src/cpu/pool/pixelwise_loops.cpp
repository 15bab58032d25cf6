#include "cpu/pool/pixelwise_loops.hpp"

#include <algorithm>

#include "base/memory.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/pixelwise_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/codec-inl.hpp"
#include "cpu/pool/places-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// In pieces of 16 bytes, which is all the alignment that `malloc` and Fortran's `allocate` promise.
template <class D>
HWY_INLINE void store_past_cache(hn::Vec<D> v, D d, hn::TFromD<D>* to) {
  if constexpr (lanes_of<D> * sizeof(*to) > 16) {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    store_past_cache(hn::LowerHalf(half, v), half, to);
    store_past_cache(hn::UpperHalf(half, v), half, to + lanes_of<D> / 2);
#endif
  } else if constexpr (lanes_of<D> * sizeof(*to) == 16) {
    hn::Stream(v, d, to);
  } else {
    hn::StoreU(v, d, to);
  }
}

template <int vectors>
struct Block {};

template <class D, class Stored, Combine combine, bool slides>
class Pixels {
 public:
  static void run(const PixelRun& job) {
    const auto& tables = *static_cast<const Tables*>(job.tables);
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(job.target) % 16 == 0 && tables.inner % lanes == 0;
    if (can_stream && job.bypasses_cache && is_aligned) {
      Pixels(job, tables).template run_rows<can_stream>(job.pixels);
    } else {
      Pixels(job, tables).template run_rows<false>(job.pixels);
    }
  }

 private:
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  using Tables = PixelTables<std::conditional_t<sizeof(T) == 8, double, float>>;
  using Tap = typename Tables::Tap;
  using Taps = std::span<const Tap>;
  static constexpr std::int64_t lanes = lanes_of<D>;
  static constexpr std::int64_t line = cache_line / sizeof(Stored);
  static constexpr bool is_forward = combine == Combine::mean || combine == Combine::max;
  static constexpr bool is_real = std::is_floating_point_v<T>;
  static constexpr bool can_stream = is_wide<D> && std::is_same_v<T, Stored>;
  static constexpr bool may_lose_nans = combine == Combine::max && is_real;
  static constexpr std::int64_t lead = 2048 / sizeof(Stored);  ///< How far ahead memory is asked for.

  HWY_INLINE Pixels(const PixelRun& job, const Tables& tables)
      : tables_(tables),
        taps_(tables.taps.data()),
        sets_(tables.sets.data()),
        source_(static_cast<const Stored*>(job.source)),
        places_(job.places),
        target_(static_cast<Stored*>(job.target)),
        ring_(static_cast<T*>(job.ring)),
        inner_(tables.inner),
        has_whole_vectors_(reinterpret_cast<std::uintptr_t>(job.target) % sizeof(V) == 0),
        prefetches_(ceil_divide(job.shrinkage * 4 * lanes, line)),
        loading_(job.loading),
        storing_(job.storing) {
    if constexpr (combine == Combine::mean) divide_ = Divider<D>(hn::Set(D(), divisor_));
    for (V& probe : probes_) probe = hn::Set(D(), 1);
  }

  template <int count>
  static HWY_INLINE void prefetch_block(const Stored* array, std::int64_t at) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count * lanes; i += line) prefetch(array, at + i + lead);
  }

  /// Calls `body(block, channel, kept)` for blocks of vectors. The last vector may overlap the one before it,
  /// but has a place of its own in the ring, at `kept`.
  template <class Body>
  HWY_INLINE void for_each_block(const Body& body) const {
    std::int64_t channel = 0;
    if constexpr (is_wide<D>) {
      for (; channel + 4 * lanes <= inner_; channel += 4 * lanes) body(Block<4>(), channel, channel);
    }
    for (; channel < inner_; channel += lanes) body(Block<1>(), std::min(channel, inner_ - lanes), channel);
  }

  [[nodiscard]] HWY_INLINE V term(std::int64_t at, const Tap& tap) const {
    const V v = loading_.load(source_ + at + tap.offset);
    if constexpr (combine == Combine::select) {
      const auto is_place =
          hn::Eq(load_codes<D>(places_ + at + tap.offset), hn::Set(hn::RebindToSigned<D>(), tap.code));
      return hn::IfThenElseZero(hn::RebindMask(D(), is_place), v);
    }
    return v;
  }

  template <bool careful>
  [[nodiscard]] static HWY_INLINE V joined(V sofar, V v, const Tap& tap) {
    if constexpr (combine == Combine::weighted) {
      return hn::MulAdd(v, hn::Set(D(), tap.weight), sofar);
    } else if constexpr (careful) {
      // The same `Max` as below, so that a NaN elsewhere cannot change the sign of a zero.
      return hn::IfThenElse(hn::IsNaN(v), v, hn::IfThenElse(hn::IsNaN(sofar), sofar, hn::Max(v, sofar)));
    } else {
      return combine == Combine::max ? hn::Max(v, sofar) : hn::Add(sofar, v);
    }
  }

  /// There is at least one tap. The vector maximum loses NaNs, which the sum of squares in `probes_` notices.
  template <int count, bool careful = false, std::size_t extent>
  HWY_INLINE void gather(std::int64_t at, std::span<const Tap, extent> taps, V (&sums)[count]) {
    constexpr bool probes = may_lose_nans && !careful;
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
      sums[i] = term(at + i * lanes, taps[0]);
      if constexpr (combine == Combine::weighted) sums[i] = hn::Mul(sums[i], hn::Set(D(), taps[0].weight));
      if constexpr (probes) probes_[i] = hn::MulAdd(sums[i], sums[i], probes_[i]);
    }
#pragma GCC unroll 1
    for (const auto& tap : taps.subspan(1)) {
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) {
        const V v = term(at + i * lanes, tap);
        if constexpr (probes) probes_[i] = hn::MulAdd(v, v, probes_[i]);
        sums[i] = joined<careful>(sums[i], v, tap);
      }
    }
  }

  [[nodiscard]] HWY_INLINE bool has_met_nan() const {
    const V all = hn::Add(hn::Add(probes_[0], probes_[1]), hn::Add(probes_[2], probes_[3]));
    return HWY_UNLIKELY(!hn::AllFalse(D(), hn::IsNaN(all)));
  }

  template <bool streams, int count>
  HWY_INLINE void store(const V (&values)[count], Stored* to) const {
    if constexpr (!streams && count > 1) prefetch_block<count>(to, 0);
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
      V v = values[i];  // NOLINT(misc-const-correctness): only some forms write it.
      if constexpr (combine == Combine::mean) v = divide_(v);
      if constexpr (streams) {
        has_whole_vectors_ ? hn::Stream(v, D(), to + i * lanes) : store_past_cache(v, D(), to + i * lanes);
      } else {
        storing_.store(v, to + i * lanes);
      }
    }
  }

  HWY_INLINE Taps use_set(std::size_t number) {
    const auto& set = sets_[number];
    if constexpr (combine == Combine::mean) {
      if (HWY_UNLIKELY(set.divisor != divisor_)) divide_ = Divider<D>(hn::Set(D(), divisor_ = set.divisor));
    }
    return {taps_ + set.first, set.count};
  }

  /// With a fixed `extent`, the taps live in registers.
  template <bool streams, bool careful, std::size_t extent>
  HWY_INLINE void gather_pixel(std::int64_t from, Taps given, Stored* to) {
    constexpr bool fixed = extent != std::dynamic_extent;
    Tap copies[fixed ? extent : 1];
    if (fixed) std::copy_n(given.begin(), std::size(copies), copies);
    const std::span<const Tap, extent> taps(fixed ? copies : given.data(), given.size());
    for_each_block([&]<int count>(Block<count>, std::int64_t channel, std::int64_t /*kept*/) HWY_ATTR
                   __attribute__((always_inline)) {
                     V sums[count];
                     for (V& sum : sums) sum = hn::Zero(D());
                     if (HWY_LIKELY(!taps.empty())) {
                       gather<count, careful>(from + channel, taps, sums);
                       if (!is_forward && count > 1)
                         prefetch_block<count>(source_, from + channel + taps.back().offset);
                     }
                     store<streams, count>(sums, to + channel);
                     if constexpr (is_forward && count > 1) {
#pragma GCC unroll 1
                       for (std::int64_t i = 0; i < prefetches_; ++i, ahead_ += line) prefetch(source_, ahead_);
                     }
                   });
  }

  template <bool streams, bool careful = false>
  HWY_INLINE void gather_row(typename Tables::Cell row, Range columns, Stored* to) {
    ahead_ = row.source + tables_.reach;
    for (const auto& cell : std::span(tables_.cells[2].data() + columns.begin, tables_.cells[2].data() + columns.end)) {
      const Taps taps = use_set(row.set + cell.set);
      if (!is_forward && taps.size() == 1) {
        gather_pixel<streams, careful, 1>(row.source + cell.source, taps, to);
      } else if (!careful && is_wide<D> && taps.size() == 2) {
        gather_pixel<streams, careful, 2>(row.source + cell.source, taps, to);
      } else {
        gather_pixel<streams, careful, std::dynamic_extent>(row.source + cell.source, taps, to);
      }
      to += inner_;
    }
  }

  /// The ring holds the last `window - 1` columns, and each new one replaces the oldest.
  template <bool streams>
  HWY_INLINE void slide_row(typename Tables::Cell row, Range columns, Stored* to) {
    const std::int64_t last = tables_.window - 1;
    const std::int64_t pitch = round_up(inner_, cache_line / std::int64_t{sizeof(T)});
    T* const end = ring_ + last * pitch;
    T* oldest = ring_;
    const auto* const sources = tables_.columns.data() + last;
    const auto* const cells = tables_.cells[2].data();
    for (std::int64_t pixel = columns.begin - last; pixel < columns.end; ++pixel) {
      const bool is_wanted = pixel >= columns.begin;
      const auto column = sources[pixel];
      Taps taps = use_set(row.set + cells[std::max(pixel, columns.begin)].set);
      const std::int64_t newest = row.source + column.source + (taps.empty() ? 0 : taps.back().offset);
      if (column.weight == 0) taps = {};
      T* const next = oldest + pitch == end ? ring_ : oldest + pitch;
      for_each_block([&]<int count>(Block<count>, std::int64_t channel,
                                    std::int64_t kept) HWY_ATTR __attribute__((always_inline)) {
        V sums[count];
        V totals[count];
        for (V& sum : sums) sum = hn::Zero(D());
        if (HWY_LIKELY(!taps.empty())) gather<count>(row.source + column.source + channel, taps, sums);
#pragma GCC unroll 4
        for (int i = 0; i < count; ++i) {
          if (combine == Combine::weighted) sums[i] = hn::Mul(sums[i], hn::Set(D(), column.weight));
          totals[i] = hn::Load(D(), oldest + kept + i * lanes);
          hn::Store(sums[i], D(), oldest + kept + i * lanes);
        }
#pragma GCC unroll 1
        for (const T* other = next; other != oldest; other = other + pitch == end ? ring_ : other + pitch) {
#pragma GCC unroll 4
          for (int i = 0; i < count; ++i) totals[i] = hn::Add(totals[i], hn::Load(D(), other + kept + i * lanes));
        }
#pragma GCC unroll 4
        for (int i = 0; i < count; ++i) totals[i] = hn::Add(totals[i], sums[i]);
        if constexpr (streams) prefetch_block<count>(source_, newest + channel);
        if (HWY_LIKELY(is_wanted)) store<streams, count>(totals, to + channel);
      });
      if (is_wanted) to += inner_;
      oldest = next;
    }
  }

  template <bool streams>
  HWY_INLINE void run_rows(Range pixels) {
    const auto& [slices, rows, columns] = tables_.cells;
    const std::int64_t width = std::ssize(columns);
    std::int64_t column = pixels.begin % width;
    auto row = static_cast<std::size_t>(pixels.begin / width) % rows.size();
    auto slice = static_cast<std::size_t>(pixels.begin / width) / rows.size() % slices.size();
    std::int64_t array = pixels.begin / width / std::ssize(rows) / std::ssize(slices) * tables_.source_size;
    for (std::int64_t at = pixels.begin; at < pixels.end; column = 0) {
      const typename Tables::Cell start{array + slices[slice].source + rows[row].source,
                                        slices[slice].set + rows[row].set};
      const Range part{column, std::min(width, column + pixels.end - at)};
      if constexpr (slides) {
        slide_row<streams>(start, part, target_ + at * inner_);
      } else if constexpr (may_lose_nans) {  // The first row with a NaN is done again, and later ones only with care.
        if (!has_met_nan()) gather_row<streams>(start, part, target_ + at * inner_);
        if (has_met_nan()) gather_row<streams, true>(start, part, target_ + at * inner_);
      } else {
        gather_row<streams>(start, part, target_ + at * inner_);
      }
      at += part.size();
      if (++row < rows.size()) continue;
      row = 0;
      if (++slice < slices.size()) continue;
      slice = 0;
      array += tables_.source_size;
    }
  }

  const Tables& tables_;
  const Tap* taps_;
  const typename Tables::TapSet* sets_;
  const Stored* source_;
  const std::uint8_t* places_;
  Stored* target_;
  T* ring_;
  std::int64_t inner_;
  bool has_whole_vectors_;   ///< The target is aligned to them.
  std::int64_t prefetches_;  ///< For each block.
  std::int64_t ahead_ = 0;
  Codec<D, Stored> loading_;
  Codec<D, Stored> storing_;
  T divisor_ = 1;
  Divider<D> divide_{};
  V probes_[4];
};

template <class D, class Stored>
PixelKernel choose_combine(Combine combine, bool slides) {
  if (combine == Combine::mean)
    return slides ? Pixels<D, Stored, Combine::mean, true>::run : Pixels<D, Stored, Combine::mean, false>::run;
  if constexpr (std::is_integral_v<Stored>) {
    return nullptr;
  } else {
    if (combine == Combine::max) return Pixels<D, Stored, Combine::max, false>::run;
    if (combine == Combine::select) return Pixels<D, Stored, Combine::select, false>::run;
    return slides ? Pixels<D, Stored, Combine::weighted, true>::run : Pixels<D, Stored, Combine::weighted, false>::run;
  }
}

/// For arrays of the type that is computed in, which takes narrower vectors for fewer channels.
template <class D>
PixelKernel choose_width(Combine combine, std::int64_t inner, bool slides) {
  using T = hn::TFromD<D>;
  if constexpr (lanes_of<D> > 1) {
    constexpr std::size_t narrower = lanes_of<D> * sizeof(T) > 16 ? 16 / sizeof(T) : 1;
    if (inner < lanes_of<D>) return choose_width<hn::CappedTag<T, narrower>>(combine, inner, slides);
  }
  if constexpr (std::is_integral_v<T>) {
    return Pixels<D, T, Combine::max, false>::run;
  } else {
    return choose_combine<D, T>(combine, slides);
  }
}

template <class Stored>
PixelKernel choose_stored(Combine combine, std::int64_t inner, bool slides) {
  using Floats = hn::ScalableTag<float>;
  if constexpr (std::is_floating_point_v<Stored> || std::is_integral_v<Stored>) {
    if (std::is_floating_point_v<Stored> || combine == Combine::max)
      return choose_width<hn::ScalableTag<Stored>>(combine, inner, slides);
  }
  if constexpr (!std::is_floating_point_v<Stored> && is_wide<Floats>) {
    if (inner >= lanes_of<Floats>) return choose_combine<Floats, Stored>(combine, slides);
  }
  return nullptr;
}

PixelKernel choose(DataType type, Combine combine, std::int64_t inner, bool slides) {
  switch (type) {
    case DataType::float64: return choose_stored<double>(combine, inner, slides);
    case DataType::float16: return choose_stored<Float16>(combine, inner, slides);
    case DataType::bfloat16: return choose_stored<BFloat16>(combine, inner, slides);
    case DataType::uint8: return choose_stored<std::uint8_t>(combine, inner, slides);
    case DataType::int8: return choose_stored<std::int8_t>(combine, inner, slides);
    default: return choose_stored<float>(combine, inner, slides);
  }
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
PixelKernel pixel_kernel(DataType type, Combine combine, std::int64_t inner, bool slides) {
  return HWY_DYNAMIC_DISPATCH(choose)(type, combine, inner, slides);
}

}  // namespace neurtran::cpu
#endif
