#include "base/data_type.hpp"
#include "cpu/pool/strip_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/shuffled_strips.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/places-inl.hpp"
#include "cpu/pool/strips-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3

/// A strip reads one vector or two, and writes up to one.
template <class D, Join join, int source_vectors>
class Shuffled {
 public:
  using Tag = D;
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  static constexpr int vectors = source_vectors;
  static constexpr int cell_vectors = 1;
  static constexpr std::int64_t even_row = -1;

  template <class Visitor>
  static HWY_INLINE void for_each(const Strips& strips, const Visitor& visit) {
    const Level planes = strips.planes;
    for (const ShuffledStrip& strip : strips.shuffled) {
      const Shuffled columns(strips, strip);
      const T* const source = static_cast<const T*>(strips.source) + strip.source.begin;
      T* const target = static_cast<T*>(strips.target) + strip.target.begin;
      for (std::int64_t plane = 0; plane < planes.count; ++plane)
        visit(columns, source + plane * planes.source, target + plane * planes.target);
    }
  }

  HWY_INLINE void read_cells(const T* from, V* values) const {
#pragma GCC unroll 2
    for (int v = 0; v < vectors; ++v) {
      values[v] = hn::MaskedLoad(read_[v], D(), from + v * lanes);
      prefetch(from, ahead_ + v * lanes);
    }
  }

  HWY_INLINE void write_cells(const V* values, T* to) const {
    hn::BlendedStore(values[0], written_, D(), to);
    prefetch(to, ahead_);
  }

  HWY_INLINE void read_windows(const T* from, std::int64_t row, V* result) const {
    V values[vectors];
#pragma GCC unroll 2
    for (int v = 0; v < vectors; ++v) values[v] = divided(hn::MaskedLoad(read_[v], D(), from + v * lanes), row, v);
    prefetch(from, windows_ahead_);
    result[0] = along_row(values);
  }

  HWY_INLINE void write_windows(const V* values, std::int64_t row, T* to) const {
    hn::BlendedStore(join == Join::sum ? divided(along_row(values), row, 0) : along_row(values), written_, D(), to);
    if (windows_ahead_ != 0) prefetch(to, windows_ahead_);
  }

 private:
  static constexpr std::int64_t lanes = lanes_of<D>;

  HWY_INLINE Shuffled(const Strips& strips, const ShuffledStrip& strip)
      : ahead_(strips.ahead),
        windows_ahead_(strips.windows_ahead),
        even_rows_(strips.even_rows),
        row_divisors_(strips.row_divisors),
        written_(first_lanes(strip.target.size())) {
    const Codes<D> counts = load_codes<D>(strip.counts.data());
    Codes<D> next = load_codes<D>(strip.firsts.data());
#pragma GCC unroll 3
    for (int level = 2; level >= 0; --level) {
      const Codes<D> cells = broadcast_code<D>(1 << level);
      starts_[level] = hn::And(next, broadcast_code<D>(vectors * lanes - 1));  // An unused one may lie past the end.
      has_block_[level] = hn::RebindMask(D(), hn::TestBit(counts, cells));
      next = hn::Add(next, hn::And(counts, cells));
    }
#pragma GCC unroll 2
    for (int v = 0; v < vectors; ++v) {
      read_[v] = first_lanes(strip.source.size() - v * lanes);
      divisors_[v] = hn::ConvertTo(D(), load_codes<D>(strip.divisors.data() + v * lanes));
      if constexpr (join == Join::sum) divide_[v] = Divider<D>(divisors_of(strips.even_rows.begin, v));
    }
  }

  static HWY_INLINE hn::Mask<D> first_lanes(std::int64_t count) {
    return hn::FirstN(D(), static_cast<std::size_t>(std::clamp<std::int64_t>(count, 0, lanes)));
  }

  [[nodiscard]] HWY_INLINE V divisors_of(std::int64_t row, int vector) const {
    return hn::Mul(divisors_[vector], hn::Set(D(), static_cast<T>(row_divisors_[row])));
  }

  [[nodiscard]] HWY_INLINE V divided(V sums, std::int64_t row, int vector) const {
    return row == even_row || even_rows_.contains(row) ? divide_[vector](sums)
                                                       : hn::Div(sums, divisors_of(row, vector));
  }

  // Highway 1.0.3 can neither move lanes across blocks of 16 bytes nor look them up in two vectors.
  template <int cells>
  static HWY_INLINE void join_with_later(const V* values, V* blocks) {
    const hn::RebindToSigned<D> bits;
#pragma GCC unroll 2
    for (int v = 0; v < vectors; ++v) {
      const Codes<D> later{_mm512_alignr_epi32(hn::BitCast(bits, values[vectors - 1]).raw,
                                               hn::BitCast(bits, values[v]).raw, cells * sizeof(T) / 4)};
      blocks[v] = joined<join>(values[v], hn::BitCast(D(), later));
    }
  }

  static HWY_INLINE V look_up(const V* values, Codes<D> indices) {
    if constexpr (vectors == 1) {
      return hn::TableLookupLanes(values[0], hn::IndicesFromVec(D(), indices));
    } else if constexpr (sizeof(T) == 4) {
      return V{_mm512_permutex2var_ps(values[0].raw, indices.raw, values[1].raw)};
    } else {
      return V{_mm512_permutex2var_pd(values[0].raw, indices.raw, values[1].raw)};
    }
  }

  /// Each result joins a block of 4 columns, one of 2 and one of 1, as the binary digits of its count say.
  [[nodiscard]] HWY_INLINE V along_row(const V* values) const {
    V pairs[vectors];
    V fours[vectors];
    join_with_later<1>(values, pairs);
    join_with_later<2>(pairs, fours);
    V result = hn::IfThenElse(has_block_[2], look_up(fours, starts_[2]), neutral<join>(D()));
    result = hn::IfThenElse(has_block_[1], joined<join>(result, look_up(pairs, starts_[1])), result);
    return hn::IfThenElse(has_block_[0], joined<join>(result, look_up(values, starts_[0])), result);
  }

  std::int64_t ahead_;
  std::int64_t windows_ahead_;
  Range even_rows_;
  const double* row_divisors_;
  hn::Mask<D> written_;
  hn::Mask<D> read_[vectors];
  hn::Mask<D> has_block_[3];  ///< By the logarithm of its length.
  Codes<D> starts_[3];
  V divisors_[vectors];
  Divider<D> divide_[vectors];
};

template <class T, int vectors>
StripLoop choose_pass(const PoolJob& job, const PlacedAxis& rows) {
  using D = hn::ScalableTag<T>;
  if (job.rule.mode == PoolMode::max) return pooling_loop<Shuffled<D, Join::max, vectors>, Join::max>(rows);
  if (job.pass == PoolPass::forward) return pooling_loop<Shuffled<D, Join::sum, vectors>, Join::sum>(rows);
  if constexpr (vectors * lanes_of<D> == 16) return spreading_loop<Shuffled<D, Join::sum, vectors>>(rows);
  return nullptr;
}

StripLoop choose(const PoolJob& job, const PlacedAxis& rows, std::int64_t sources) {
  if (!rows.is_plain() || rows.dilation != 1) return nullptr;
  if (job.type == DataType::float64) return sources == 16 ? choose_pass<double, 2>(job, rows) : nullptr;
  return sources == 16 ? choose_pass<float, 1>(job, rows) : choose_pass<float, 2>(job, rows);
}

#else

StripLoop choose(const PoolJob& /*job*/, const PlacedAxis& /*rows*/, std::int64_t /*sources*/) { return nullptr; }

#endif

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
StripLoop shuffled_strip_loop(const PoolJob& job, const PlacedAxis& rows, std::int64_t sources) {
  return HWY_DYNAMIC_DISPATCH(choose)(job, rows, sources);
}

}  // namespace neurtran::cpu
#endif
