#include "cpu/pool/terms.hpp"

#include <limits>

#include "base/cells.hpp"
#include "base/data_type.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/terms.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/powers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

template <class T>
struct Steps {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;

  /// `first = change(first, second)`
  template <class Change>
  static HWY_INLINE void update(std::int64_t count, void* first, const void* second, const Change& change) {
    for (std::int64_t i = 0; i < count; i += lanes_of<D>) {
      T* const at = static_cast<T*>(first) + i;
      hn::Store(change(hn::Load(D(), at), hn::Load(D(), static_cast<const T*>(second) + i)), D(), at);
    }
  }

  static HWY_INLINE hn::Mask<D> counts(V weight) { return hn::Gt(weight, hn::Zero(D())); }

  /// A cell that no window reads has no gradient, even if it is NaN.
  static HWY_INLINE V scaled(V gradient, V slope) {
    return hn::IfThenZeroElse(hn::Eq(gradient, hn::Zero(D())), hn::Mul(gradient, slope));
  }

  static void weigh(std::int64_t count, void* values, const void* weights) {
    update(count, values, weights, [](V x, V w) HWY_ATTR { return hn::IfThenElseZero(counts(w), hn::Mul(x, w)); });
  }

  static void divide(std::int64_t count, void* values, const void* totals) {
    update(count, values, totals, [](V x, V total) HWY_ATTR { return hn::Div(x, total); });
  }

  static void fill_in(std::int64_t count, void* values, const void* weights, double fill) {
    const V other = hn::Set(D(), static_cast<T>(fill));
    update(count, values, weights, [&](V x, V w) HWY_ATTR { return hn::IfThenElse(counts(w), x, other); });
  }

  /// Calls `change(firsts, seconds)` on arrays of up to four vectors, whose long chains of steps then overlap.
  template <class Change>
  static HWY_INLINE void update_by_fours(std::int64_t count, void* first, const void* second, const Change& change) {
    const auto take = [&]<int vectors>(std::int64_t start) HWY_ATTR __attribute__((always_inline)) {
      V firsts[vectors];
      V seconds[vectors];
#pragma GCC unroll 4
      for (int i = 0; i < vectors; ++i) {
        firsts[i] = hn::Load(D(), static_cast<T*>(first) + start + i * lanes_of<D>);
        seconds[i] = hn::Load(D(), static_cast<const T*>(second) + start + i * lanes_of<D>);
      }
      change(firsts, seconds);
#pragma GCC unroll 4
      for (int i = 0; i < vectors; ++i) hn::Store(firsts[i], D(), static_cast<T*>(first) + start + i * lanes_of<D>);
    };
    std::int64_t start = 0;
    for (; start + 4 * lanes_of<D> <= count; start += 4 * lanes_of<D>) take.template operator()<4>(start);
    for (; start < count; start += lanes_of<D>) take.template operator()<1>(start);
  }

  // Powers are taken only in float64.
  static constexpr bool has_powers = sizeof(T) == 8;

  static void raise(std::int64_t count, void* values, double exponent) {
    const int whole = as_small_power(exponent);
    if (whole == 0)
      return update(count, values, values, [=](V x, V) HWY_ATTR { return any_power(D(), hn::Abs(x), exponent); });
    update_by_fours(count, values, values, [=](auto& powers, auto& factors) HWY_ATTR __attribute__((always_inline)) {
      multiply_often(powers, factors, whole - 1);
      for (V& v : powers) v = hn::Abs(v);
    });
  }

  static void take_root(std::int64_t count, void* values, double exponent) {
    const int whole = as_small_power(exponent);
    if (whole == 2) return update(count, values, values, [](V x, V) HWY_ATTR { return hn::Sqrt(hn::Abs(x)); });
    if (whole < 2) return raise(count, values, 1 / exponent);
    update_by_fours(count, values, values, [=](auto& sums, auto&) HWY_ATTR __attribute__((always_inline)) {
      take_roots<true>(D(), sums, whole);
    });
  }

  /// Multiplies `gradient` by the slope of the root, but for the factor `1 / exponent`.
  static void scale_by_root(std::int64_t count, void* gradient, const void* sums, double exponent) {
    const int whole = as_small_power(exponent);
    if (whole < 2)
      return update(count, gradient, sums,
                    [=](V g, V x) HWY_ATTR { return hn::Mul(g, any_power(D(), x, 1 / exponent - 1)); });
    update_by_fours(count, gradient, sums, [=](auto& shares, auto& slopes) HWY_ATTR __attribute__((always_inline)) {
      take_roots<false>(D(), slopes, whole);
      multiply_often(shares, slopes, 1);
    });
  }

  /// The same for the power, but for the factor `exponent`.
  static void scale_by_power(std::int64_t count, void* gradient, const void* cells, double exponent) {
    const int whole = as_small_power(exponent);
    if (whole < 2)
      return update(count, gradient, cells,
                    [=](V g, V x) HWY_ATTR { return scaled(g, odd_power(D(), x, exponent - 1)); });
    update_by_fours(count, gradient, cells,
                    [=]<int vectors>(V(&shares)[vectors], V(&slopes)[vectors]) HWY_ATTR __attribute__((always_inline)) {
                      V sizes[vectors];
                      for (int i = 0; i < vectors; ++i) sizes[i] = hn::Abs(slopes[i]);
                      multiply_often(slopes, sizes, whole - 2);
                      for (int i = 0; i < vectors; ++i) shares[i] = scaled(shares[i], slopes[i]);
                    });
  }

  /// The compiler vectorises this, for any width of the flags.
  template <class Flag>
  static HWY_INLINE void mask_line(const Flag* HWY_RESTRICT flags, std::int64_t step, std::int64_t count,
                                   T* HWY_RESTRICT weights) {
    for (std::int64_t i = 0; i < count; ++i) {
      const T weight = weights[i];
      weights[i] = is_set(flags[i * step]) ? weight : 0;
    }
  }

  static void mask(const void* flags, DataType type, const Lines& lines, void* weights) {
    with_type(type, [&]<class Flag>(Flag) HWY_ATTR {
      for (std::int64_t row = 0; row < lines.rows.count; ++row) {
        const Flag* const from = static_cast<const Flag*>(flags) + row * lines.rows.source;
        T* const to = static_cast<T*>(weights) + row * lines.rows.target;
        if (lines.line.source == 1) {
          mask_line(from, 1, lines.line.count, to);
        } else {
          mask_line(from, lines.line.source, lines.line.count, to);
        }
      }
    });
  }

  static void prepare(const PoolingRule& rule, std::int64_t count, void* cells, const void* weights) {
    if constexpr (has_powers) {
      if (rule.power != 0) raise(count, cells, rule.power);
    }
    if (weights == nullptr) return;
    if (rule.mode == PoolMode::max) return fill_in(count, cells, weights, -std::numeric_limits<double>::infinity());
    weigh(count, cells, weights);
  }

  static void finish(const PoolingRule& rule, std::int64_t count, void* values, const void* totals, double fill) {
    if (totals != nullptr && rule.mode == PoolMode::average) divide(count, values, totals);
    if constexpr (has_powers) {
      if (rule.power != 0) take_root(count, values, rule.power);
    }
    if (totals != nullptr) fill_in(count, values, totals, fill);
  }

  // The factor `power` here and its reciprocal in `unprepare` cancel. An empty window may get NaN, which reaches only
  // masked cells.
  static void unfinish(const PoolingRule& rule, std::int64_t count, void* gradient, void* values, const void* totals) {
    const bool divides = totals != nullptr && rule.mode == PoolMode::average;
    if constexpr (has_powers) {
      if (rule.power != 0 && divides) divide(count, values, totals);
      if (rule.power != 0) scale_by_root(count, gradient, values, rule.power);
    }
    if (divides) divide(count, gradient, totals);
  }

  static void unprepare(const PoolingRule& rule, std::int64_t count, void* gradient, const void* cells,
                        const void* weights) {
    if constexpr (has_powers) {
      if (rule.power != 0) scale_by_power(count, gradient, cells, rule.power);
    }
    if (weights == nullptr) return;
    if (rule.mode == PoolMode::max) return fill_in(count, gradient, weights, 0);
    weigh(count, gradient, weights);
  }

  static constexpr Terms table{mask, prepare, finish, unfinish, unprepare};
};

Terms choose(DataType type) { return type == DataType::float32 ? Steps<float>::table : Steps<double>::table; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
Terms terms_for(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
