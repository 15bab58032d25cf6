#include "cpu/pool/line_loops.hpp"

#include <algorithm>
#include <utility>

#include "base/memory.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/line_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/joining-inl.hpp"
#include "cpu/pool/phases-inl.hpp"
#include "cpu/pool/places-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

constexpr int longest_fixed_slide = 7;

/// Is given the vectors of a line one by one, and gives those that lie `cells` earlier.
template <class D, int cells, bool is_long = (cells > lanes_of<D>)>
class Delay {
 public:
  using V = hn::Vec<D>;

  HWY_INLINE Delay() : last_(hn::Zero(D())) {}

  HWY_INLINE V operator()(V next) {
    const V last = last_;
    last_ = next;
    if constexpr (cells == lanes_of<D>) {
      return last;
    } else {
      constexpr int skipped = (lanes_of<D> - cells) * int{sizeof(hn::TFromD<D>)};
#if HWY_TARGET == HWY_AVX3  // Highway 1.0.3 moves lanes only within blocks of 16 bytes.
      const hn::RebindToSigned<D> bits;
      return hn::BitCast(
          D(), Codes<D>{_mm512_alignr_epi32(hn::BitCast(bits, next).raw, hn::BitCast(bits, last).raw, skipped / 4)});
#elif HWY_TARGET == HWY_AVX2
      const V between = hn::ConcatLowerUpper(D(), next, last);
      if constexpr (skipped == 16) {
        return between;
      } else {
        return hn::CombineShiftRightBytes<skipped - 16>(D(), next, between);
      }
#elif HWY_TARGET != HWY_SCALAR
      return hn::CombineShiftRightBytes<skipped>(D(), next, last);
#endif
    }
  }

 private:
  V last_;
};

template <class D, int cells>
class Delay<D, cells, true> {
 public:
  HWY_INLINE Delay() {}  // NOLINT(*-equals-default): an implicit constructor would lack the instruction set of Arm.
  HWY_INLINE hn::Vec<D> operator()(hn::Vec<D> next) { return second_(first_(next)); }

 private:
  Delay<D, cells / 2> first_;
  Delay<D, cells / 2> second_;
};

/// Joins the last `taps` cells at each cell of a line. It doubles blocks of cells, and takes those that the binary
/// digits of `taps` ask for, so a sum is pairwise and has the same order wherever it lies.
template <class D, Join join, int longest, int block = 1>
class Sliding {
 public:
  using V = hn::Vec<D>;

  HWY_INLINE Sliding() {}  // NOLINT(*-equals-default): as above.

  /// `blocks` holds the last `block` cells, and `rest` the last `taps % block`.
  HWY_INLINE V operator()(std::int64_t taps, V blocks, V rest) {
    if ((taps & block) != 0) rest = (taps & (block - 1)) != 0 ? joined<join>(rests_(rest), blocks) : blocks;
    if constexpr (2 * block <= longest) {
      if (taps >= std::int64_t{2} * block) return next_(taps, joined<join>(blocks_(blocks), blocks), rest);
    }
    return rest;
  }

 private:
  struct None {};

  Delay<D, block> blocks_;
  Delay<D, block> rests_;
  std::conditional_t<2 * block <= longest, Sliding<D, join, longest, 2 * block>, None> next_;
};

template <class D>
HWY_INLINE hn::Vec<D> look_up(hn::Vec<D> v, Codes<D> lanes) {
  return hn::TableLookupLanes(v, hn::IndicesFromVec(D(), lanes));
}

// The ends of a line are rare, so one copy of each of these serves all the loops.
template <class D>
HWY_NOINLINE hn::Vec<D> load_part(D d, const hn::TFromD<D>* from, std::int64_t count) {
  return count > 0 ? load_up_to(d, from, count) : hn::Zero(d);
}

template <class D>
HWY_NOINLINE void store_part(hn::Vec<D> v, D d, hn::TFromD<D>* to, std::int64_t count) {
  store_up_to(v, d, to, count);
}

/// How many of the steps come before the first whose vector, at `starts`, passes the end of the line.
template <class D>
HWY_INLINE std::int64_t whole_steps(const Line& line, const std::int32_t* starts) {
  std::int64_t count = line.steps;
  while (count > 0 && starts[count - 1] + lanes_of<D> > line.size) --count;
  return count;
}

/// Calls `visit(step)` for the numbers below `steps`, and asks for the upcoming memory evenly among them.
template <class T, int turn, class Visitor>
HWY_INLINE void step_and_prefetch(std::int64_t steps, const Upcoming& upcoming, const Visitor& visit) {
  const std::int64_t share = steps < turn ? 0 : upcoming.elements.size() / (steps / turn) + 1;
  const std::int64_t pairs = ceil_divide(share, 2 * cache_line / std::int64_t{sizeof(T)});
  const std::int64_t gap = pairs == 0 ? 0 : ceil_divide(share, 2 * pairs);
  std::int64_t step = 0;
  for (std::int64_t at = upcoming.elements.begin; step + turn <= steps; step += turn) {
#pragma GCC unroll 1
    for (std::int64_t i = 0; i < pairs; ++i, at += 2 * gap) {
      prefetch(static_cast<const T*>(upcoming.array), at);
      prefetch(static_cast<const T*>(upcoming.array), at + gap);
    }
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < turn; ++i) visit(step + i);
  }
#pragma GCC unroll 1
  for (; step < steps; ++step) visit(step);
}

/// A step first joins the `phases` cells of each stride, and slides over those groups. A window is some whole ones, and
/// the head of the next. A `fixed_taps` of 0 stands for any. Each store may write too much, which later ones overwrite.
template <class D, Join join, int phases, int fixed_taps>
HWY_NOINLINE void slide(const Line& given) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  const Line line = given;  // A copy that no store can alias.
  const auto* const source = static_cast<const T*>(line.source);
  auto* const target = static_cast<T*>(line.target);
  const std::int32_t* const targets = line.table->targets.data();
  const std::uint8_t* const lanes = line.table->lanes.data();
  const std::int64_t groups = (fixed_taps == 0 ? line.taps : fixed_taps) / phases;
  const std::int64_t head = (fixed_taps == 0 ? line.taps : fixed_taps) % phases;
  const Divider<D> divide(hn::Set(D(), static_cast<T>(line.divisor)));
  Sliding<D, join, phases == 1 && fixed_taps == 0 ? longest_slide : longest_fixed_slide> sliding;
  Delay<D, 1> earlier;
  NanProbe<D, join> probe;
  const auto result = [&](std::int64_t step) HWY_ATTR __attribute__((always_inline)) {
    V cells[phases];
#pragma GCC unroll 3
    for (int i = 0; i < phases; ++i) cells[i] = hn::Load(D(), source + (step * phases + i) * lanes_of<D>);
#pragma GCC unroll 3
    for (const V& v : cells) probe.see(v);  // One by one, since the padding is infinite.
    split_into_phases(D(), cells);
#pragma GCC unroll 2
    for (int i = 1; i < phases; ++i) cells[i] = joined<join>(cells[i - 1], cells[i]);
    V windows = head == 1 ? cells[0] : cells[phases / 2];
    if (groups > 0) {
      const V whole = sliding(groups, cells[phases - 1], cells[phases - 1]);
      windows = head == 0 ? whole : joined<join>(earlier(whole), windows);
    }
    windows = look_up<D>(windows, load_codes<D>(lanes + step * lanes_of<D>));
    return join == Join::sum ? divide(windows) : windows;
  };
  const std::int64_t whole = join == Join::careful_max ? 0 : whole_steps<D>(line, targets);
  step_and_prefetch<T, fixed_taps == 0 ? 1
                       : phases == 1   ? 4
                                       : 2>(whole, line.upcoming,
                                          [&](std::int64_t step) HWY_ATTR __attribute__((always_inline)) {
                                            hn::StoreU(result(step), D(), target + targets[step]);
                                          });
  for (std::int64_t step = whole; step < line.steps; ++step)
    store_part(result(step), D(), target + targets[step], line.size - targets[step]);
  if constexpr (join == Join::max) {
    if (probe.has_seen_nan()) slide<D, Join::careful_max, phases, 0>(given);
  }
}

template <class D, int fixed_taps>
void spread(const Line& given) {
  using T = hn::TFromD<D>;
  const Line line = given;
  const auto* const source = static_cast<const T*>(line.source);
  auto* const target = static_cast<T*>(line.target);
  const std::int32_t* const sources = line.table->sources.data();
  const std::uint8_t* const lanes = line.table->lanes.data();
  const Divider<D> divide(hn::Set(D(), static_cast<T>(line.divisor)));
  Sliding<D, Join::sum, fixed_taps == 0 ? longest_slide : fixed_taps> sliding;
  const auto write = [&](std::int64_t step, hn::Vec<D> windows) HWY_ATTR __attribute__((always_inline)) {
    const Codes<D> codes = load_codes<D>(lanes + step * lanes_of<D>);
    const auto placed = look_up<D>(divide(windows), hn::And(codes, broadcast_code<D>(lanes_of<D> - 1)));
    const auto v = hn::IfThenZeroElse(has_code<D>(codes, LineTable::no_lane), placed);
    hn::StoreU(sliding(fixed_taps == 0 ? line.taps : fixed_taps, v, v), D(), target + step * lanes_of<D>);
  };
  const std::int64_t whole = whole_steps<D>(line, sources);
  step_and_prefetch<T, fixed_taps == 0 ? 1 : 4>(whole, line.upcoming,
                                                [&](std::int64_t step) HWY_ATTR __attribute__((always_inline)) {
                                                  write(step, hn::LoadU(D(), source + sources[step]));
                                                });
  for (std::int64_t step = whole; step < line.steps; ++step) {
    const std::int64_t start = std::min<std::int64_t>(sources[step], line.size);
    write(step, load_part(D(), source + start, line.size - start));
  }
}

template <class D, Join join>
void gather(const Line& given) {
  using T = hn::TFromD<D>;
  const Line line = given;
  const std::int32_t* const sources = line.table->sources.data();
  const std::int32_t* const targets = line.table->targets.data();
  const std::uint8_t* const all_lanes = line.table->lanes.data();
  const std::uint8_t* const all_counts = line.table->counts.data();
  const bool has_all_taps = line.table->counts.empty();
  const Divider<D> divide(hn::Set(D(), static_cast<T>(line.divisor)));
  NanProbe<D, join> probe;
  step_and_prefetch<T, 1>(line.steps, line.upcoming, [&](std::int64_t step) HWY_ATTR __attribute__((always_inline)) {
    const Codes<D> lanes = load_codes<D>(all_lanes + step * lanes_of<D>);
    const T* from = static_cast<const T*>(line.source) + sources[step];
    const auto next = [&]() HWY_ATTR __attribute__((always_inline)) {
      const auto v = hn::LoadU(D(), std::exchange(from, from + line.gap));
      probe.see(v);
      return v;
    };
    auto sum = neutral<join>(D());
    if (has_all_taps) {
      for (std::int64_t tap = 0; tap < line.taps; ++tap) sum = joined<join>(sum, next());
      sum = look_up<D>(sum, lanes);
    } else {
      Codes<D> left = load_codes<D>(all_counts + step * lanes_of<D>);
      for (std::int64_t tap = 0; tap < line.taps; ++tap, left = hn::Sub(left, broadcast_code<D>(1))) {
        const auto has_tap = hn::RebindMask(D(), hn::Gt(left, broadcast_code<D>(0)));
        sum = hn::IfThenElse(has_tap, joined<join>(sum, look_up<D>(next(), lanes)), sum);
      }
    }
    T* const to = static_cast<T*>(line.target) + targets[step];
    store_up_to(join == Join::sum ? divide(sum) : sum, D(), to, line.size - targets[step]);
  });
  if constexpr (join == Join::max) {
    if (probe.has_seen_nan()) gather<D, Join::careful_max>(given);
  }
}

template <class D>
void divide(const void* from, const void* divisors, double divisor, std::int64_t count, void* to) {
  using T = hn::TFromD<D>;
  const auto common = hn::Set(D(), static_cast<T>(divisor));
  const auto* const sums = static_cast<const T*>(from);
  const auto* const own = static_cast<const T*>(divisors);
  auto* const target = static_cast<T*>(to);
  if (count < lanes_of<D>) {
    for (std::int64_t i = 0; i < count; ++i) target[i] = sums[i] / (static_cast<T>(divisor) * own[i]);
    return;
  }
  const auto quotients = [&](std::int64_t i) HWY_ATTR {
    return hn::Div(hn::LoadU(D(), sums + i), hn::Mul(common, hn::LoadU(D(), own + i)));
  };
  // The last vector overlaps the one before it, and so is read first.
  const auto last = quotients(count - lanes_of<D>);
  for (std::int64_t i = 0; i < count - lanes_of<D>; i += lanes_of<D>) hn::StoreU(quotients(i), D(), target + i);
  hn::StoreU(last, D(), target + count - lanes_of<D>);
}

template <class D, int phases, int fixed_taps>
LineLoops loops_of(bool is_max) {
  if (is_max)
    return {lanes_of<D>, phases, slide<D, Join::max, phases, fixed_taps>, nullptr, gather<D, Join::max>, nullptr};
  return {lanes_of<D>,          phases,   slide<D, Join::sum, phases, fixed_taps>, spread<D, fixed_taps>,
          gather<D, Join::sum>, divide<D>};
}

/// With AVX-512, shuffled strips take nearly all the small windows, so these need no code of their own.
template <class D, int fixed_taps = longest_fixed_slide>
LineLoops choose_taps(bool is_max, const WindowAxis& window) {
  if constexpr (fixed_taps < 2 || !is_wide<D> || HWY_TARGET == HWY_AVX3) {
    return loops_of<D, 1, 0>(is_max);
  } else {
    if (window.kernel != fixed_taps) return choose_taps<D, fixed_taps - 1>(is_max, window);
    if (window.stride == 2) return loops_of<D, 2, fixed_taps>(is_max);
    return window.stride == 3 ? loops_of<D, 3, fixed_taps>(is_max) : loops_of<D, 1, fixed_taps>(is_max);
  }
}

LineLoops choose(DataType type, bool is_max, const WindowAxis& window) {
  if (type == DataType::float32) return choose_taps<hn::ScalableTag<float>>(is_max, window);
  return choose_taps<hn::ScalableTag<double>>(is_max, window);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
LineLoops line_loops(DataType type, bool is_max, const WindowAxis& window) {
  return HWY_DYNAMIC_DISPATCH(choose)(type, is_max, window);
}

}  // namespace neurtran::cpu
#endif
