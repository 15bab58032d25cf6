#include "cpu/pool/byte_sweep.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/byte_sweep.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// Signed codes become unsigned ones, in the same order, when their top bit is flipped.
struct Codes {
  Codes(const Sweep& sweep, DataType type, std::int64_t zero_point)
      : flip(type == DataType::int8 ? 128 : 0),
        zero(static_cast<int>(zero_point) + flip),
        divisor(static_cast<int>(sweep.divisor)),
        bias(divisor / 2 + (divisor - static_cast<int>(sweep.taps.size())) * zero) {}

  int flip;
  int zero;
  int divisor;
  int bias;  ///< Rounds a quotient, and stands for the padding that is counted.
};

/// Calls `visit(from, to)` for each vector of the sweep. The last of a line overlaps the one before it.
template <class Visitor>
HWY_INLINE void for_each_vector(const Sweep& sweep, std::int64_t lanes, const Visitor& visit) {
  const Level line = sweep.line;  // Copies that no store can alias.
  const Level lines = sweep.lines.levels[3];
  const auto* const source = static_cast<const std::uint8_t*>(sweep.source);
  auto* const target = static_cast<std::uint8_t*>(sweep.target);
  sweep.lines.for_each_line({0, sweep.lines.size()},
                            [&](std::int64_t from, std::int64_t to, std::int64_t count) HWY_ATTR {
                              for (; count > 0; --count, from += lines.source, to += lines.target) {
                                for (std::int64_t next = 0; next < line.count; next += lanes) {
                                  const std::int64_t cell = std::min(next, line.count - lanes);
                                  visit(source + from + cell * line.source, target + to + cell);
                                }
                              }
                            });
}

void one_by_one(Combine combine, const Sweep& sweep, const Codes codes) {
  const std::span taps = sweep.taps;
  for_each_vector(sweep, 1, [&](const std::uint8_t* from, std::uint8_t* to) {
    int result = combine == Combine::max ? 0 : codes.bias;
    for (const Tap& tap : taps) {
      const int code = from[tap.offset] ^ codes.flip;
      result = combine == Combine::max ? std::max(result, code) : result + code;
    }
    if (combine == Combine::mean) {
      const bool is_tie = codes.divisor % 2 == 0 && result % codes.divisor == 0;
      result /= codes.divisor;
      result -= is_tie ? (result ^ codes.zero) & 1 : 0;
    }
    *to = static_cast<std::uint8_t>(result ^ codes.flip);
  });
}

#if HWY_TARGET != HWY_SCALAR

/// With a step of 2, the second vector starts a byte early, so that nothing is read past the last tap.
template <class D, int step>
void maximize(const Sweep& sweep, const Codes codes) {
  const D d;
  const std::span taps = sweep.taps;
  const auto flip = hn::Set(d, static_cast<std::uint8_t>(codes.flip));
  for_each_vector(sweep, lanes_of<D>, [&](const std::uint8_t* from, std::uint8_t* to) HWY_ATTR {
    auto first = hn::Zero(d);
    auto second = hn::Zero(d);
    for (const Tap& tap : taps) {
      first = hn::Max(first, hn::Xor(hn::LoadU(d, from + tap.offset), flip));
      if (step == 2) second = hn::Max(second, hn::Xor(hn::LoadU(d, from + tap.offset + lanes_of<D> - 1), flip));
    }
    if constexpr (step == 2) {
      const auto moved = hn::ShiftRight<8>(hn::BitCast(hn::Repartition<std::uint16_t, D>(), second));
      first = hn::ConcatEven(d, hn::BitCast(d, moved), first);
    }
    hn::StoreU(hn::Xor(first, flip), d, to);
  });
}

/// Pairs of bytes are added as they are, and their upper bytes on their own. The difference gives the lower ones.
template <class D>
void average(const Sweep& sweep, const Codes codes) {
  const hn::Repartition<std::uint16_t, D> pairs;
  const hn::Repartition<std::int16_t, D> signs;
  const std::span taps = sweep.taps;
  const auto all = [&](int value) HWY_ATTR { return hn::Set(pairs, static_cast<std::uint16_t>(value)); };
  const auto flip = all(codes.flip * 257);
  const auto divisor = all(codes.divisor);
  const auto reciprocal = all(65535 / codes.divisor);  // It gives the quotient, or one less.
  const auto has_ties = all(1 - codes.divisor % 2);
  const auto bias = all(codes.bias);
  const auto zero = all(codes.zero);
  const auto divided = [&](auto sums) HWY_ATTR {
    const auto biased = hn::Add(sums, bias);
    const auto guess = hn::MulHigh(biased, reciprocal);
    const auto excess = hn::BitCast(signs, hn::Sub(hn::Sub(biased, divisor), hn::Mul(guess, divisor)));
    const auto quotient = hn::Add(hn::Add(guess, all(1)), hn::BitCast(pairs, hn::BroadcastSignBit(excess)));
    const auto is_tie = hn::Eq(hn::Mul(quotient, divisor), biased);
    return hn::Sub(quotient, hn::IfThenElseZero(is_tie, hn::And(hn::Xor(quotient, zero), has_ties)));
  };
  for_each_vector(sweep, lanes_of<D>, [&](const std::uint8_t* from, std::uint8_t* to) HWY_ATTR {
    auto both = hn::Zero(pairs);
    auto upper = hn::Zero(pairs);
    for (const Tap& tap : taps) {
      const auto v = hn::Xor(hn::BitCast(pairs, hn::LoadU(D(), from + tap.offset)), flip);
      both = hn::Add(both, v);
      upper = hn::Add(upper, hn::ShiftRight<8>(v));
    }
    const auto means = hn::Or(divided(hn::Sub(both, hn::ShiftLeft<8>(upper))), hn::ShiftLeft<8>(divided(upper)));
    hn::StoreU(hn::BitCast(D(), hn::Xor(means, flip)), D(), to);
  });
}

#endif

/// A short line takes narrower vectors.
template <class D>
void run_with(Combine combine, const Sweep& sweep, const Codes& codes) {
  if constexpr (lanes_of<D> < 16) {
    one_by_one(combine, sweep, codes);
  } else {
#if HWY_TARGET != HWY_SCALAR
    if (sweep.line.count < lanes_of<D>) return run_with<hn::Half<D>>(combine, sweep, codes);
    if (combine == Combine::mean) return average<D>(sweep, codes);
    sweep.line.source == 2 ? maximize<D, 2>(sweep, codes) : maximize<D, 1>(sweep, codes);
#endif
  }
}

void run(Combine combine, const Sweep& given, DataType type, std::int64_t zero_point) {
  Sweep sweep = given;
  sweep.lines.compact();
  run_with<hn::ScalableTag<std::uint8_t>>(combine, sweep, {sweep, type, zero_point});
}

ByteSweepKernel choose() { return run; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
ByteSweepKernel byte_sweep_kernel() { return HWY_DYNAMIC_DISPATCH(choose)(); }

}  // namespace neurtran::cpu
#endif
