#include "cpu/elements/machine.hpp"
#include "base/memory.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/elements/machine.cpp"
#include <hwy/foreach_target.h>

#include "cpu/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

constexpr int strip_vectors = HWY_MAX_BYTES >= 64 || HWY_ARCH_ARM_A64 ? 16 : 8;

template <Function function, class D>
HWY_INLINE hn::Vec<D> apply(D d, hn::Vec<D> a, hn::Vec<D> b) {
  using T = hn::TFromD<D>;
  const auto one = hn::Set(d, 1);
  switch (function) {
    case Function::add: return hn::Add(a, b);
    case Function::subtract: return hn::Sub(a, b);
    case Function::multiply: return hn::Mul(a, b);
    case Function::divide: return hn::Div(a, b);
    case Function::power: return power(d, hn::Abs(a), hn::GetLane(b));
    case Function::odd_power: return odd_power(d, a, hn::GetLane(b));
    case Function::general_power: return general_power(d, a, b);
    case Function::remainder: return by_lanes(d, a, b, [](T x, T y) { return std::fmod(x, y); });
    case Function::atan2: return atan2(d, a, b);
    case Function::minimum: return minimum(d, a, b);
    case Function::maximum: return maximum(d, a, b);
    case Function::less: return hn::IfThenElseZero(hn::Lt(a, b), one);
    case Function::less_equal: return hn::IfThenElseZero(hn::Le(a, b), one);
    case Function::equal: return hn::IfThenElseZero(hn::Eq(a, b), one);
    case Function::keep: return hn::IfThenElse(hn::Eq(b, hn::Zero(d)), hn::SignBit(d), a);
    case Function::gate: return hn::IfThenZeroElse(hn::Le(b, hn::Zero(d)), a);
    case Function::detach: return a;
    case Function::negate: return hn::Neg(a);
    case Function::abs: return hn::AndNot(hn::SignBit(d), a);
    case Function::sign: return hn::IfThenElse(hn::Gt(hn::Abs(a), hn::Zero(d)), hn::CopySignToAbs(one, a), a);
    case Function::floor: return hn::CopySign(hn::Floor(a), a);  // Not every target keeps the sign of a zero.
    case Function::round: return hn::CopySign(hn::Round(a), a);
    case Function::sqrt: return hn::Sqrt(a);
    case Function::exp: return exp(d, a);
    case Function::expm1: return expm1(d, a);
    case Function::log: return log(d, a);
    case Function::log1p: return log1p(d, a);
    case Function::erf: return erf(d, a);
    case Function::sin: return wave<true>(d, a);
    case Function::cos: return wave<false>(d, a);
    case Function::softplus: return softplus(d, a);
    case Function::relu: return relu(d, a);
    case Function::tanh: return tanh(d, a);
    case Function::sigmoid: return sigmoid(d, a);
  }
  return a;
}

template <class T>
using Map = void (*)(const T* a, const T* b, T* result, std::int64_t count);

/// `count` is a whole number of vectors.
template <class T, Function function>
void map(const T* a, const T* b, T* result, std::int64_t count) {
  const hn::ScalableTag<T> d;
  for (std::int64_t i = 0; i < count; i += lanes_of<decltype(d)>)
    hn::StoreU(apply<function>(d, hn::LoadU(d, a + i), hn::LoadU(d, b + i)), d, result + i);
}

template <class T, std::size_t... functions>
constexpr auto map_table(std::index_sequence<functions...> /*each*/) {
  return std::array<Map<T>, function_count>{map<T, static_cast<Function>(functions)>...};
}

template <class T>
constexpr auto maps = map_table<T>(std::make_index_sequence<function_count>());

/// Runs the strips of `vectors` vectors from `at` to `end`. A strip of one vector may be ragged.
template <class T, int vectors>
HWY_NOINLINE void run_strips(std::span<const MachineInstruction> program, void* const* bases, std::int64_t at,
                             std::int64_t end) {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using I = MachineInstruction;
  constexpr std::int64_t lanes = lanes_of<D>;
  const D d;
  HWY_ALIGN T called[vectors * lanes];
  for (; at < end; at += vectors * lanes) {
    V sums[vectors];
#define NEURTRAN_EACH(value) _Pragma("GCC unroll 16") for (int v = 0; v < vectors; ++v) sums[v] = (value)
#define NEURTRAN_VECTOR(code, value)                                                                      \
  case (code):                                                                                            \
    _Pragma("GCC unroll 16") for (int v = 0; v < vectors; ++v) {                                          \
      const V x = vectors == 1 ? load_up_to(d, operand, end - at, 1) : hn::LoadU(d, operand + v * lanes); \
      sums[v] = (value);                                                                                  \
    }                                                                                                     \
    break;
#define NEURTRAN_BINARY(code, value)  \
  NEURTRAN_VECTOR(code, value)        \
  case (code) + I::of_scalar: {       \
    const V x = hn::Set(d, *operand); \
    NEURTRAN_EACH(value);             \
    break;                            \
  }
    NEURTRAN_EACH(hn::Zero(d));
    for (const I& step : program) {
      T* const operand = static_cast<T*>(bases[step.base]) + (at & step.mask) + step.offset;
      switch (step.code) {
        NEURTRAN_BINARY(I::load, x)
        NEURTRAN_BINARY(I::add, hn::Add(sums[v], x))
        NEURTRAN_BINARY(I::subtract, hn::Sub(sums[v], x))
        NEURTRAN_BINARY(I::subtract_from, hn::Sub(x, sums[v]))
        NEURTRAN_BINARY(I::multiply, hn::Mul(sums[v], x))
        NEURTRAN_BINARY(I::divide, hn::Div(sums[v], x))
        NEURTRAN_BINARY(I::divide_into, hn::Div(x, sums[v]))
        NEURTRAN_VECTOR(I::minimum, minimum(d, sums[v], x))
        NEURTRAN_VECTOR(I::maximum, maximum(d, sums[v], x))
        // One instruction does it unless the limit is a NaN, or a zero whose sign matters.
        case I::minimum + I::of_scalar:
          if (const T limit = *operand; limit < 0 || limit > 0) {
            NEURTRAN_EACH(at_most(d, sums[v], limit));
          } else {
            NEURTRAN_EACH(minimum(d, sums[v], hn::Set(d, limit)));
          }
          break;
        case I::maximum + I::of_scalar:
          if (const T limit = *operand; limit < 0 || limit > 0) {
            NEURTRAN_EACH(at_least(d, sums[v], limit));
          } else if (limit == 0 && !std::signbit(limit)) {
            NEURTRAN_EACH(hn::Add(at_least(d, sums[v], 0), hn::Zero(d)));
          } else {
            NEURTRAN_EACH(maximum(d, sums[v], hn::Set(d, limit)));
          }
          break;
          NEURTRAN_BINARY(I::equal, apply<Function::equal>(d, sums[v], x))
          NEURTRAN_BINARY(I::less, apply<Function::less>(d, sums[v], x))
          NEURTRAN_BINARY(I::greater, apply<Function::less>(d, x, sums[v]))
          NEURTRAN_BINARY(I::gate, apply<Function::gate>(d, sums[v], x))
          NEURTRAN_BINARY(I::gate_operand, apply<Function::gate>(d, x, sums[v]))
        case I::store:
#pragma GCC unroll 16
          for (int v = 0; v < vectors; ++v)
            store_up_to(sums[v], d, operand + v * lanes, vectors == 1 ? end - at : lanes);
          break;
        case I::fetch:
#pragma GCC unroll 16
          for (std::int64_t i = 0; i < vectors * lanes; i += cache_line / std::int64_t{sizeof(T)})
            prefetch(static_cast<T*>(bases[step.base]), at + step.ahead + i);
          break;
        case I::square: NEURTRAN_EACH(hn::Mul(sums[v], sums[v])); break;
        case I::negate: NEURTRAN_EACH(hn::Neg(sums[v])); break;
        case I::relu: NEURTRAN_EACH(relu(d, sums[v])); break;
        case I::call:
#pragma GCC unroll 16
          for (int v = 0; v < vectors; ++v) hn::Store(sums[v], d, called + v * lanes);
          if (vectors == 1 && end - at < lanes && arity(step.function) == 2)
            hn::StoreU(load_first(d, operand, end - at, *operand), d, operand);
          maps<T>[static_cast<std::size_t>(step.function)](called, operand, called, vectors * lanes);
          NEURTRAN_EACH(hn::Load(d, called + v * lanes));
          break;
        default: __builtin_unreachable();
      }
    }
#undef NEURTRAN_BINARY
#undef NEURTRAN_VECTOR
#undef NEURTRAN_EACH
  }
}

template <class T, int vectors = strip_vectors>
HWY_INLINE void run_from(std::span<const MachineInstruction> program, void* const* bases, std::int64_t at,
                         std::int64_t count) {
  constexpr std::int64_t size = vectors * lanes_of<hn::ScalableTag<T>>;
  const std::int64_t end = vectors == 1 ? count : count & -size;
  if (end > at) run_strips<T, vectors>(program, bases, at, end);
  if constexpr (vectors > 1) {
    if (end < count) run_from<T, is_wide<hn::ScalableTag<T>> ? vectors / 2 : 1>(program, bases, end, count);
  }
}

/// A clamp, as in ReLU6, does so little that interpreting it takes most of its time. If the program is one, this runs
/// its whole vectors. It gives the number of elements that it has done.
template <class T>
HWY_INLINE std::int64_t run_clamp(std::span<const MachineInstruction> program, void* const* bases, std::int64_t count) {
  using I = MachineInstruction;
  constexpr std::array<int, 4> codes{I::load, I::maximum + I::of_scalar, I::minimum + I::of_scalar, I::store};
  if (!std::ranges::equal(program, codes, {}, &I::code) || program[0].mask != -1 || program[3].mask != -1) return 0;
  const auto operand = [&](std::size_t step) {
    return static_cast<T*>(bases[program[step].base]) + program[step].offset;
  };
  const T least = *operand(1);
  const T most = *operand(2);
  if (!(least < most) || (least == 0 && std::signbit(least)) || most == 0) return 0;
  const hn::ScalableTag<T> d;
  const T* const from = operand(0);
  T* const to = operand(3);
  const auto zero = hn::Set(d, least == 0 ? T{0} : -T{0});  // Only a limit of 0 turns -0 into 0.
  const std::int64_t end = count & -(strip_vectors * lanes_of<decltype(d)>);
#pragma GCC unroll 4
  for (std::int64_t at = 0; at < end; at += lanes_of<decltype(d)>)
    hn::StoreU(at_most(d, hn::Add(at_least(d, hn::LoadU(d, from + at), least), zero), most), d, to + at);
  return end;
}

template <class T>
void run(std::span<const MachineInstruction> program, void* const* bases, std::int64_t count) {
  run_from<T>(program, bases, run_clamp<T>(program, bases, count), count);
}

template <class T>
void gather(const void* source, std::int64_t step, std::int64_t count, std::int64_t line_step, std::int64_t lines,
            void* target) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  for (std::int64_t line = 0; line < lines; ++line) {
    const T* const from = static_cast<const T*>(source) + line * line_step;
    T* const to = static_cast<T*>(target) + line * count;
    if (step == 0) {
      const auto value = hn::Set(d, *from);
      for (std::int64_t i = 0; i < count; i += lanes) hn::StoreU(value, d, to + i);
    } else if (step == 1) {
      for (std::int64_t i = 0; i < count; i += lanes) hn::StoreU(load_up_to(d, from + i, count - i), d, to + i);
    } else {
      for (std::int64_t i = 0; i < count; ++i) to[i] = from[i * step];
    }
  }
}

template <class T>
constexpr Machine machine{run<T>, gather<T>, lanes_of<hn::ScalableTag<T>>, strip_vectors* lanes_of<hn::ScalableTag<T>>};

Machine choose(DataType type) { return type == DataType::float32 ? machine<float> : machine<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
Machine element_machine(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
