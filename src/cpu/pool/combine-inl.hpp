// How a vector of cells reads its taps and combines them. Highway includes this file once for each instruction set.
#if defined(NEURTRAN_CPU_POOL_COMBINE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_POOL_COMBINE_INL
#undef NEURTRAN_CPU_POOL_COMBINE_INL
#else
#define NEURTRAN_CPU_POOL_COMBINE_INL
#endif

#include "cpu/pool/places-inl.hpp"
#include "cpu/pool/sweep.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

/// Where a vector of cells lies: its offsets in the source and the target, and in its line.
struct Cursor {
  std::int64_t source;
  std::int64_t target;
  std::int64_t column;
};

/// The steps between a line's cells in the source that have a faster way than a gather.
enum class Stride : std::uint8_t { zero, one, two, any };

/// Loads one tap for a vector of cells. The lanes may come in another order, which `in_order` undoes.
template <class D, Stride step>
class Reader {
 public:
  using Tag = D;
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  static constexpr Stride kind = step;

  explicit Reader(const Sweep& sweep)
      : source_(static_cast<const T*>(sweep.source)),
        gap_(sweep.line.source - 1),
        offsets_(multiples<D>(sweep.line.source)) {}

  [[nodiscard]] HWY_INLINE V load(const Cursor& at, const Tap& tap) const {
    const T* from = source_ + tap.offset + at.source;
    if constexpr (step == Stride::zero) {
      return hn::Set(D(), *from);
    } else if constexpr (step == Stride::one) {
      return hn::LoadU(D(), from);
    } else if constexpr (step == Stride::two) {
      return load_every_other(D(), from);
    } else if constexpr (lanes_of<D> <= 8) {
      // Each lane comes from a load that has it in place, which beats a gather of so few.
      V v = hn::LoadU(D(), from);
#pragma GCC unroll 8
      for (std::size_t lane = 1; lane < hn::MaxLanes(D()); ++lane)
        v = hn::IfThenElse(hn::FirstN(D(), lane), v, hn::LoadU(D(), from += gap_));
      return v;
    } else {
      return hn::GatherIndex(D(), from, offsets_);
    }
  }

  [[nodiscard]] HWY_INLINE V in_order(V v) const {
    if constexpr (step == Stride::two) return every_other_in_order(D(), v);
    return v;
  }

 private:
  const T* source_;
  std::int64_t gap_;
  Codes<D> offsets_;
};

/// What the combiners share. Each has a `State`, which `first` makes from a cell's first tap, `next` carries
/// through the others and `finish` stores.
template <class Read>
struct Combiner {
  using D = typename Read::Tag;
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;

  explicit Combiner(const Sweep& sweep) : read(sweep), target(static_cast<T*>(sweep.target)) {}

  HWY_INLINE void store(V v, const Cursor& at) const { hn::StoreU(v, D(), target + at.target); }

  Read read;
  T* target;
};

template <class Read>
struct Sum : Combiner<Read> {
  using typename Combiner<Read>::V;
  using State = V;
  using Combiner<Read>::Combiner;

  HWY_INLINE State first(const Cursor& at, const Tap& tap) const { return this->read.load(at, tap); }
  HWY_INLINE State next(State sum, const Cursor& at, const Tap& tap) const { return hn::Add(sum, first(at, tap)); }
  HWY_INLINE V total(State sum) const { return this->read.in_order(sum); }
  HWY_INLINE void finish(State sum, const Cursor& at) const { this->store(total(sum), at); }
};

/// Kahan's sum, for windows so long that a plain one drifts. It turns infinities into NaNs, so a plain sum runs too.
template <class Read>
struct LongSum : Combiner<Read> {
  using typename Combiner<Read>::V;
  struct State {
    V sum, excess, plain;
  };
  using Combiner<Read>::Combiner;

  HWY_INLINE State first(const Cursor& at, const Tap& tap) const {
    const V v = this->read.load(at, tap);
    return {v, hn::Zero(typename Read::Tag()), v};
  }
  HWY_INLINE State next(const State& state, const Cursor& at, const Tap& tap) const {
    const V v = this->read.load(at, tap);
    const V term = hn::Sub(v, state.excess);
    const V sum = hn::Add(state.sum, term);
    return {sum, hn::Sub(hn::Sub(sum, state.sum), term), hn::Add(state.plain, v)};
  }
  HWY_INLINE V total(const State& state) const {
    return this->read.in_order(hn::IfThenElse(hn::IsNaN(state.sum), state.plain, state.sum));
  }
  HWY_INLINE void finish(const State& state, const Cursor& at) const { this->store(total(state), at); }
};

template <class Summing>
struct Mean : Summing {
  using typename Summing::D;
  using typename Summing::T;

  explicit Mean(const Sweep& sweep)
      : Summing(sweep),
        divisor(hn::Set(D(), static_cast<T>(sweep.divisor))),
        factors(static_cast<const T*>(sweep.column_factors)) {}

  HWY_INLINE void finish(const typename Summing::State& state, const Cursor& at) const {
    const auto count = factors == nullptr ? divisor : hn::Mul(divisor, hn::LoadU(D(), factors + at.column));
    this->store(hn::Div(this->total(state), count), at);
  }

  hn::Vec<D> divisor;
  const T* factors;
};

template <class Read>
struct Weighted : Combiner<Read> {
  using typename Combiner<Read>::D;
  using typename Combiner<Read>::T;
  using State = hn::Vec<D>;

  explicit Weighted(const Sweep& sweep) : Combiner<Read>(sweep), factors(static_cast<const T*>(sweep.column_factors)) {}

  HWY_INLINE State first(const Cursor& at, const Tap& tap) const {
    return hn::Mul(this->read.load(at, tap), hn::Set(D(), static_cast<T>(tap.weight)));
  }
  HWY_INLINE State next(State sum, const Cursor& at, const Tap& tap) const {
    return hn::MulAdd(this->read.load(at, tap), hn::Set(D(), static_cast<T>(tap.weight)), sum);
  }
  HWY_INLINE void finish(State sum, const Cursor& at) const {
    this->store(factors == nullptr ? sum : hn::Mul(sum, hn::LoadU(D(), factors + at.column)), at);
  }

  const T* factors;
};

/// The vector maximum loses NaNs. A sum of the taps notices them for one operation a tap, where keeping them would
/// take two, and only a vector that may hold one is then done again with care.
template <class Read, bool with_places>
struct Max : Combiner<Read> {
  using typename Combiner<Read>::D;
  using V = hn::Vec<D>;
  struct State {
    V best, code, probe;
  };

  explicit Max(const Sweep& given) : Combiner<Read>(given), sweep(&given), places(given) {}

  HWY_INLINE State first(const Cursor& at, const Tap& tap) const {
    const V v = this->read.load(at, tap);
    return {v, code_of(tap), v};
  }
  HWY_INLINE State next(const State& state, const Cursor& at, const Tap& tap) const {
    const V v = this->read.load(at, tap);
    return {hn::Max(v, state.best), hn::IfThenElse(hn::Gt(v, state.best), code_of(tap), state.code),
            hn::Add(state.probe, v)};
  }
  HWY_INLINE void finish(const State& state, const Cursor& at) const {
    if (HWY_LIKELY(hn::AllFalse(D(), hn::IsNaN(state.probe)))) {
      write(state, at);
    } else {
      redo_with_nans(*sweep, at.source, at.target);
    }
  }

  static HWY_INLINE V code_of(const Tap& tap) { return hn::BitCast(D(), broadcast_code<D>(tap.code)); }

  HWY_INLINE void write(const State& state, const Cursor& at) const {
    this->store(this->read.in_order(state.best), at);
    if constexpr (with_places) {
      places.store(hn::BitCast(hn::RebindToSigned<D>(), this->read.in_order(state.code)), at.source, at.target);
    }
  }

  static HWY_NOINLINE void redo_with_nans(const Sweep& sweep, std::int64_t source, std::int64_t target) {
    const Max self(sweep);
    const Cursor at{source, target, 0};
    State state = self.first(at, sweep.taps[0]);
    for (const Tap& tap : sweep.taps.subspan(1)) {
      const V v = self.read.load(at, tap);
      const auto wins = hn::Or(hn::Gt(v, state.best), hn::IsNaN(v));
      state.best = hn::IfThenElse(wins, v, state.best);
      state.code = hn::IfThenElse(wins, code_of(tap), state.code);
    }
    self.write(state, at);
  }

  const Sweep* sweep;
  Places<D> places;
};

template <class Read>
struct Pick : Combiner<Read> {
  using typename Combiner<Read>::D;
  struct State {
    hn::Vec<D> value;
    Codes<D> wanted;
  };

  explicit Pick(const Sweep& sweep) : Combiner<Read>(sweep), places(sweep) {}

  HWY_INLINE State first(const Cursor& at, const Tap& tap) const {
    return {this->read.load(at, tap), places.load(at.target)};
  }
  HWY_INLINE State next(const State& state, const Cursor& at, const Tap& tap) const {
    return {hn::IfThenElse(has_code<D>(state.wanted, tap.code), this->read.load(at, tap), state.value), state.wanted};
  }
  HWY_INLINE void finish(const State& state, const Cursor& at) const { this->store(state.value, at); }

  Places<D> places;
};

template <class Read>
struct Select : Combiner<Read> {
  using typename Combiner<Read>::D;
  using State = hn::Vec<D>;

  explicit Select(const Sweep& sweep) : Combiner<Read>(sweep), places(sweep) {}

  HWY_INLINE State first(const Cursor& at, const Tap& tap) const {
    return hn::IfThenElseZero(has_code<D>(places.load(tap.offset + at.source), tap.code), this->read.load(at, tap));
  }
  HWY_INLINE State next(State sum, const Cursor& at, const Tap& tap) const { return hn::Add(sum, first(at, tap)); }
  HWY_INLINE void finish(State sum, const Cursor& at) const { this->store(sum, at); }

  Places<D> places;
};

template <class Read>
struct Interleave : Combiner<Read> {
  using typename Combiner<Read>::D;
  struct State {
    hn::Vec<D> even, odd;
  };
  using Combiner<Read>::Combiner;

  HWY_INLINE State first(const Cursor& at, const Tap& tap) const {
    return next({hn::Zero(D()), hn::Zero(D())}, at, tap);
  }
  HWY_INLINE State next(const State& state, const Cursor& at, const Tap& tap) const {
    const auto v = this->read.load(at, tap);
    return tap.code == 0 ? State{hn::Add(state.even, v), state.odd} : State{state.even, hn::Add(state.odd, v)};
  }
  HWY_INLINE void finish(const State& state, const Cursor& at) const {
    hn::StoreInterleaved2(state.even, state.odd, D(), this->target + at.target);
  }
};

template <class Read>
struct SelectPair : Interleave<Read> {
  using typename Interleave<Read>::D;
  using typename Interleave<Read>::State;

  explicit SelectPair(const Sweep& sweep) : Interleave<Read>(sweep), places(sweep) {}

  HWY_INLINE State first(const Cursor& at, const Tap& tap) const {
    const auto v = this->read.load(at, tap);
    const Codes<D> codes = places.load(tap.offset + at.source);
    return {hn::IfThenElseZero(has_code<D>(codes, 2 * tap.code), v),
            hn::IfThenElseZero(has_code<D>(codes, 2 * tap.code + 1), v)};
  }
  HWY_INLINE State next(const State& state, const Cursor& at, const Tap& tap) const {
    const State more = first(at, tap);
    return {hn::Add(state.even, more.even), hn::Add(state.odd, more.odd)};
  }

  Places<D> places;
};

/// It reads up to a vector beyond the last window.
template <class Read>
struct Repeat : Combiner<Read> {
  using typename Combiner<Read>::D;
  using typename Combiner<Read>::T;
  using Code = hwy::MakeSigned<T>;
  struct State {
    const T* windows;
    Codes<D> quotients, remainders;
    hn::Vec<D> sum;
  };

  explicit Repeat(const Sweep& sweep)
      : Combiner<Read>(sweep), source(static_cast<const T*>(sweep.source)), repeats(*sweep.repeats) {}

  HWY_INLINE State first(const Cursor& at, const Tap& tap) const {
    const auto cell = static_cast<std::uint32_t>(at.column + repeats.phase);
    const auto stride = static_cast<std::uint32_t>(repeats.stride);
    const auto from = [&](const void* table) HWY_ATTR {
      return hn::LoadU(hn::RebindToSigned<D>(), static_cast<const Code*>(table) + cell % stride);
    };
    return next({source + at.source + cell / stride, from(repeats.quotients), from(repeats.remainders), hn::Zero(D())},
                at, tap);
  }
  HWY_INLINE State next(State state, const Cursor& /*at*/, const Tap& tap) const {
    const auto v =
        hn::TableLookupLanes(hn::LoadU(D(), state.windows + tap.offset), hn::IndicesFromVec(D(), state.quotients));
    const auto reads = hn::RebindMask(D(), hn::Lt(state.remainders, broadcast_code<D>(tap.code)));
    state.sum = hn::Add(state.sum, hn::IfThenElseZero(reads, v));
    return state;
  }
  HWY_INLINE void finish(const State& state, const Cursor& at) const { this->store(state.sum, at); }

  const T* source;
  Repeats repeats;
};

/// For cells that no window reads.
template <class Read>
struct Zero : Combiner<Read> {
  struct State {};
  using Combiner<Read>::Combiner;

  HWY_INLINE State first(const Cursor& /*at*/, const Tap& /*tap*/) const { return {}; }
  HWY_INLINE State next(State /*state*/, const Cursor& /*at*/, const Tap& /*tap*/) const { return {}; }
  HWY_INLINE void finish(State /*state*/, const Cursor& at) const { this->store(hn::Zero(typename Read::Tag()), at); }
};

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
