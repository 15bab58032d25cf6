#include "cpu/pool/sweep.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/sweep.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/combine-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// Above this many taps, a sum is compensated.
constexpr std::size_t long_sum = 48;

/// Combines `vectors` neighbouring vectors of cells at once, which spreads the cost of the loop over the taps.
template <int vectors, class Combiner, std::size_t extent>
HWY_INLINE void combine_cells(const Combiner& combiner, std::span<const Tap, extent> taps, const Level& line,
                              std::int64_t source, std::int64_t target, std::int64_t column) {
  Cursor at[vectors];
  typename Combiner::State states[vectors]{};  // An implicit constructor would lack the instruction set of Arm.
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) {
    const std::int64_t cell = column + v * lanes_of<typename Combiner::D>;
    at[v] = {source + cell * line.source, target + cell * line.target, cell};
    states[v] = combiner.first(at[v], taps[0]);
  }
  for (const Tap& tap : taps.subspan(1)) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) states[v] = combiner.next(states[v], at[v], tap);
  }
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) combiner.finish(states[v], at[v]);
}

/// The step of a line in the source and in the target, as constants where the combiner fixes them.
template <class Combiner>
HWY_INLINE Level steps_of(Level line) {
  using Read = decltype(Combiner::read);
  if (lanes_of<typename Combiner::D> == 1) return line;
  if (Read::kind != Stride::any) line.source = static_cast<std::int64_t>(Read::kind);
  line.target = std::is_base_of_v<Interleave<Read>, Combiner> ? 2 : 1;
  return line;
}

/// Runs the two inner loops of the lattice from the given start. With a fixed `extent`, the taps live in registers.
/// A line is at least a vector long, and its last vector overlaps the one before, so nothing is masked.
template <class Combiner, std::size_t extent>
HWY_NOINLINE void sweep_plane(const Sweep& sweep, std::int64_t source, std::int64_t target) {
  constexpr std::int64_t lanes = lanes_of<typename Combiner::D>;
  constexpr bool fixed = extent != std::dynamic_extent;
  Tap copies[fixed ? extent : 1];
  if (fixed) std::copy_n(sweep.taps.begin(), std::size(copies), copies);
  const std::span<const Tap, extent> taps(fixed ? copies : sweep.taps.data(), sweep.taps.size());
  const Combiner combiner(sweep);
  const Level outer = sweep.lines.levels[2];
  const Level inner = sweep.lines.levels[3];
  const Level line = steps_of<Combiner>(sweep.line);
  const std::int64_t last = line.count - lanes;

  for (std::int64_t i = outer.count; i > 0; --i, source += outer.source, target += outer.target) {
    std::int64_t from = source;
    std::int64_t to = target;
    for (std::int64_t j = inner.count; j > 0; --j, from += inner.source, to += inner.target) {
      std::int64_t column = 0;
      if constexpr (!fixed && lanes * sizeof(typename Combiner::T) >= HWY_MIN(HWY_MAX_BYTES, 32)) {
        for (; column + 4 * lanes <= line.count; column += 4 * lanes)
          combine_cells<4>(combiner, taps, line, from, to, column);
      }
      for (; column < line.count; column += lanes)
        combine_cells<1>(combiner, taps, line, from, to, std::min(column, last));
    }
  }
}

using PlaneKernel = void (*)(const Sweep&, std::int64_t, std::int64_t);

template <class Combiner>
PlaneKernel unrolled(std::size_t taps) {
  if constexpr (is_wide<typename Combiner::D>) {
    if (taps == 1) return sweep_plane<Combiner, 1>;
    if (taps == 2) return sweep_plane<Combiner, 2>;
    if (taps == 3) return sweep_plane<Combiner, 3>;
    if (taps == 4) return sweep_plane<Combiner, 4>;
  }
  return sweep_plane<Combiner, std::dynamic_extent>;
}

template <class Combiner>
constexpr PlaneKernel looped = sweep_plane<Combiner, std::dynamic_extent>;

/// The combiners that can read a line with any step.
template <class Read>
PlaneKernel choose_gathering(Combine combine, std::size_t taps) {
  if (combine == Combine::max_with_places) return looped<Max<Read, true>>;
  if (combine == Combine::mean && taps > long_sum) return looped<Mean<LongSum<Read>>>;
  if constexpr (Read::kind == Stride::any) {
    return combine == Combine::max ? looped<Max<Read, false>> : looped<Mean<Sum<Read>>>;
  } else {
    return combine == Combine::max ? unrolled<Max<Read, false>>(taps) : unrolled<Mean<Sum<Read>>>(taps);
  }
}

template <class D>
PlaneKernel choose_plane(Combine combine, const Sweep& sweep) {
  using T = hn::TFromD<D>;
  using Plain = Reader<D, Stride::one>;
  const std::size_t taps = sweep.taps.size();
  if constexpr (lanes_of<D> > 1) {
    const bool writes_pairs = combine == Combine::interleave || combine == Combine::select_pair;
    // A short line takes narrower vectors, and one that is written with gaps takes single lanes.
    constexpr std::size_t narrower = lanes_of<D> * sizeof(T) > 16 ? lanes_of<D> / 2 : 1;
    if (sweep.line.count < lanes_of<D> || (sweep.line.target != 1 && !writes_pairs)) {
      return choose_plane<hn::CappedTag<T, narrower>>(combine, sweep);
    }
    if (sweep.line.source != 1 && taps > 0 && combine != Combine::repeat) {
      if (combine == Combine::pick) return looped<Pick<Reader<D, Stride::any>>>;
      using Repeating = Reader<D, Stride::zero>;
      if (combine == Combine::weighted)
        return taps == 1 ? sweep_plane<Weighted<Repeating>, 1> : looped<Weighted<Repeating>>;
      if (sweep.line.source == 2) return choose_gathering<Reader<D, Stride::two>>(combine, taps);
      return choose_gathering<Reader<D, Stride::any>>(combine, taps);
    }
  }
  if (taps == 0) return sweep_plane<Zero<Plain>, 1>;
  switch (combine) {
    case Combine::sum: return taps > long_sum ? looped<LongSum<Plain>> : unrolled<Sum<Plain>>(taps);
    case Combine::weighted: return unrolled<Weighted<Plain>>(taps);
    case Combine::pick: return looped<Pick<Plain>>;
    case Combine::select: return unrolled<Select<Plain>>(taps);
    case Combine::interleave: return unrolled<Interleave<Plain>>(taps);
    case Combine::select_pair: return taps == 1 ? sweep_plane<SelectPair<Plain>, 1> : looped<SelectPair<Plain>>;
    case Combine::repeat: return looped<Repeat<Reader<D, Stride::zero>>>;
    default: return choose_gathering<Plain>(combine, taps);
  }
}

template <class T>
void run(Combine combine, const Sweep& given) {
  static constexpr Tap unread{0};
  const PlaneKernel plane = choose_plane<hn::ScalableTag<T>>(combine, given);
  Sweep sweep = given;
  sweep.lines.compact();
  if (sweep.taps.empty()) sweep.taps = {&unread, 1};
  const Lattice& lines = sweep.lines;
  for (std::int64_t i = 0; i < lines.levels[0].count; ++i) {
    for (std::int64_t j = 0; j < lines.levels[1].count; ++j) {
      plane(sweep, lines.source + i * lines.levels[0].source + j * lines.levels[1].source,
            lines.target + i * lines.levels[0].target + j * lines.levels[1].target);
    }
  }
}

SweepKernel choose(DataType type) { return type == DataType::float32 ? run<float> : run<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
SweepKernel sweep_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
