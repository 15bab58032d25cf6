#include "cpu/elementwise.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/data_type.hpp"
#include "base/memory.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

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
    case Function::minimum: return minimum(d, a, b);
    case Function::maximum: return maximum(d, a, b);
    case Function::less: return hn::IfThenElseZero(hn::Lt(a, b), one);
    case Function::less_equal: return hn::IfThenElseZero(hn::Le(a, b), one);
    case Function::equal: return hn::IfThenElseZero(hn::Eq(a, b), one);
    case Function::keep: return hn::IfThenElse(hn::Eq(b, hn::Zero(d)), hn::SignBit(d), a);
    case Function::gate: return hn::IfThenZeroElse(hn::Le(b, hn::Zero(d)), a);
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

template <class T>
using SumOfProducts = void (*)(const T* a, const T* b, const T* a_factor, const T* b_factor, T* result,
                               std::int64_t count);

template <class T, Function function, bool scales_a, bool scales_b>
void sum_of_products(const T* a, const T* b, const T* a_factor, const T* b_factor, T* result, std::int64_t count) {
  const hn::ScalableTag<T> d;
  for (std::int64_t i = 0; i < count; i += lanes_of<decltype(d)>) {
    const auto first = scales_a ? hn::Mul(hn::LoadU(d, a + i), hn::LoadU(d, a_factor + i)) : hn::LoadU(d, a + i);
    const auto second = scales_b ? hn::Mul(hn::LoadU(d, b + i), hn::LoadU(d, b_factor + i)) : hn::LoadU(d, b + i);
    hn::StoreU(apply<function>(d, first, second), d, result + i);
  }
}

template <class T, Function function>
SumOfProducts<T> sum_for(bool scales_a, bool scales_b) {
  if (!scales_a) return sum_of_products<T, function, false, true>;
  return scales_b ? sum_of_products<T, function, true, true> : sum_of_products<T, function, true, false>;
}

/// `slots` has a null pointer for `ElementLoop::none`.
template <class T>
HWY_INLINE void take(const ElementLoop::FusedInstruction& step, const T* const* slots, T* result, std::int64_t count) {
  const T* const a_factor = slots[step.factors[0]];
  const T* const b_factor = slots[step.factors[1]];
  if (a_factor == nullptr && b_factor == nullptr)
    return maps<T>[static_cast<std::size_t>(step.function)](slots[step.first], slots[step.second], result, count);
  const auto choose = step.function == Function::add ? sum_for<T, Function::add> : sum_for<T, Function::subtract>;
  choose(a_factor != nullptr, b_factor != nullptr)(slots[step.first], slots[step.second], a_factor, b_factor, result,
                                                   count);
}

/// Writes one element `count` times, or copies as many. It may write up to a vector more.
template <class T>
HWY_INLINE void write_line(const T* from, bool repeats, T* to, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  if (repeats) {
    const auto value = hn::Set(d, *from);
    for (std::int64_t i = 0; i < count; i += lanes) hn::StoreU(value, d, to + i);
  } else {
    for (std::int64_t i = 0; i < count; i += lanes) hn::StoreU(load_up_to(d, from + i, count - i), d, to + i);
  }
}

/// The `count` elements of a repeated input for the output's from `at` on: in place if they lie so, or in `buffer`.
template <class T>
HWY_NOINLINE const T* spread(const ElementLoop::Input& input, const T* from, const SymbolValues& symbols,
                             std::int64_t at, std::int64_t count, T* buffer) {
  const std::size_t rank = input.runs.size();
  std::array<std::int64_t, max_rank> extents;
  std::array<std::int64_t, max_rank> steps;
  std::array<std::int64_t, max_rank> index;
  std::int64_t offset = 0;
  std::int64_t pitch = 1;
  for (std::size_t run = 0; run < rank; ++run) {
    const bool repeats = input.repeats_first == (run % 2 == 0);
    extents[run] = input.runs[run].at(symbols);
    steps[run] = repeats ? 0 : pitch;
    pitch *= repeats ? 1 : extents[run];
    index[run] = at < extents[run] ? at : at % extents[run];
    at = at < extents[run] ? 0 : at / extents[run];
    offset += index[run] * steps[run];
  }
  if (!input.repeats_first && index[0] + count <= extents[0]) return from + offset;

  for (std::int64_t done = 0; done < count; index[0] = 0) {
    const std::int64_t length = std::min(count - done, extents[0] - index[0]);
    write_line(from + offset, input.repeats_first, buffer + done, length);
    done += length;
    offset -= index[0] * steps[0];
    for (std::size_t run = 1; run < rank; ++run) {
      offset += steps[run];
      if (++index[run] < extents[run]) break;
      offset -= extents[run] * steps[run];
      index[run] = 0;
    }
  }
  return buffer;
}

// The program is interpreted over blocks, whose intermediate results stay in the first-level cache. A ragged end is
// copied into a whole vector and takes the same code, so an element's bits do not depend on its place.
template <class T>
HWY_NOINLINE void interpret(const ElementLoop& loop, void* const* operands, const SymbolValues& symbols,
                            Range elements) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  HWY_ALIGN T blocks[ElementProgram::max_slots][element_block_bytes / sizeof(T) + lanes];
  const T* slots[ElementLoop::none + 1];
  slots[ElementLoop::none] = nullptr;
  const std::size_t input_count = loop.inputs.size();
  T* const output = static_cast<T*>(operands[input_count]);

  for (std::int64_t at = elements.begin, count = 0; at < elements.end; at += count) {
    const bool is_ragged = elements.end - at < lanes;
    count = is_ragged ? elements.end - at : std::min(loop.block, (elements.end - at) & -lanes);
    for (std::size_t i = 0; i < input_count; ++i) {
      const ElementLoop::Input& input = loop.inputs[i];
      const T* const from = static_cast<const T*>(operands[i]);
      if (input.runs.empty()) {
        slots[i] = from + at;
      } else if (input.runs.size() == 1) {
        if (at == elements.begin) write_line(from, true, blocks[i], count);
        slots[i] = blocks[i];
      } else if (at == elements.begin || is_ragged || !input.is_steady) {
        slots[i] = spread(input, from, symbols, at, count, blocks[i]);
      }
      if (is_ragged && input.runs.size() != 1) {
        hn::Store(load_first(d, slots[i], count, 1), d, blocks[i]);
        slots[i] = blocks[i];
      }
    }
    for (const ElementLoop::FusedInstruction& step : loop.instructions) {
      T* const result = &step == &loop.instructions.back() && !is_ragged ? output + at : blocks[step.result];
      take(step, slots, result, std::max(count, lanes));
      slots[step.result] = result;
    }
    if (is_ragged) store_first(hn::Load(d, blocks[loop.instructions.back().result]), d, output + at, count);
  }
}

// One function of whole arrays, such as an activation, needs no blocks.
template <class T>
void run(const ElementLoop& loop, void* const* operands, const SymbolValues& symbols, Range elements) {
  if (loop.is_plain) {
    const ElementProgram::Instruction& step = loop.instructions[0];
    const auto operand = [&](std::size_t which) { return static_cast<T*>(operands[which]) + elements.begin; };
    const std::int64_t count = elements.size() & -lanes_of<hn::ScalableTag<T>>;
    maps<T>[static_cast<std::size_t>(step.function)](operand(step.first), operand(step.second),
                                                     operand(loop.inputs.size()), count);
    elements.begin += count;
  }
  if (!elements.empty()) interpret<T>(loop, operands, symbols, elements);
}

ElementwiseKernel choose(DataType type) { return type == DataType::float32 ? run<float> : run<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {
namespace {

std::vector<ElementLoop::FusedInstruction> steps_of(const ElementProgram& program) {
  std::vector<ElementLoop::FusedInstruction> steps;
  std::array<int, ElementProgram::max_slots> uses{};
  for (const ElementProgram::Instruction& instruction : program.instructions) {
    ++uses[instruction.first];
    ++uses[instruction.second];
  }
  std::size_t slot = program.inputs.size();
  for (const ElementProgram::Instruction& instruction : program.instructions) {
    ElementLoop::FusedInstruction step{instruction, slot++};
    const auto absorb = [&](std::size_t& operand, std::size_t& factor) {
      const auto product = std::ranges::find(steps, operand, &ElementLoop::FusedInstruction::result);
      if (product == steps.end() || product->function != Function::multiply || uses[operand] > 1) return;
      operand = product->first;
      factor = product->second;
      steps.erase(product);
    };
    if (step.function == Function::add || step.function == Function::subtract) {
      absorb(step.first, step.factors[0]);
      absorb(step.second, step.factors[1]);
    }
    steps.push_back(step);
  }
  return steps;
}

}  // namespace

ElementLoop::ElementLoop(const ElementProgram& program, const Shape& shape, DataType type)
    : instructions(steps_of(program)) {
  // A block that holds a whole number of periods of an input, such as a bias, needs it spread only once.
  const std::int64_t longest = element_block_bytes / size_of(type);
  std::int64_t period = cache_line / size_of(type);
  for (const AxisSet& lacking : program.inputs) {
    Input& input = inputs.emplace_back();
    bool repeats = false;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      if (input.runs.empty()) input.repeats_first = lacking[axis];
      if (input.runs.empty() || repeats != lacking[axis]) input.runs.emplace_back();
      input.runs.back() = shape[axis] * input.runs.back();
      repeats = lacking[axis];
    }
    if (input.runs.size() == 1 && !repeats) input.runs.clear();
    if (input.runs.size() == 2 && repeats && input.runs[0].is_fixed() && input.runs[0].factor > 0) {
      const std::int64_t common = std::lcm(period, input.runs[0].factor);
      input.is_steady = common <= longest;
      if (input.is_steady) period = common;
    }
  }
  block = longest / period * period;
  is_plain = program.instructions.size() == 1 &&
             std::ranges::all_of(inputs, [](const Input& input) { return input.runs.empty(); });
}

HWY_EXPORT(choose);
ElementwiseKernel elementwise_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
