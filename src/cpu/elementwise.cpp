#include "cpu/elementwise.hpp"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

template <Function function, class D>
HWY_INLINE hn::Vec<D> apply(D d, hn::Vec<D> a, hn::Vec<D> b) {
  switch (function) {
    case Function::add: return hn::Add(a, b);
    case Function::subtract: return hn::Sub(a, b);
    case Function::multiply: return hn::Mul(a, b);
    case Function::divide: return hn::Div(a, b);
    case Function::power: return power(d, hn::Abs(a), hn::GetLane(b));
    case Function::odd_power: return odd_power(d, a, hn::GetLane(b));
    case Function::gate: return hn::IfThenZeroElse(hn::Le(b, hn::Zero(d)), a);
    case Function::negate: return hn::Neg(a);
    case Function::round: return hn::Round(a);
    case Function::sqrt: return hn::Sqrt(a);
    case Function::exp: return exp(d, a);
    case Function::relu: return relu(d, a);
    case Function::tanh: return tanh(d, a);
    case Function::sigmoid: return sigmoid(d, a);
  }
  return a;
}

// The ragged end takes the same vector code, so an element's bits do not depend on its place.
template <class T, Function function>
void map(const T* a, const T* b, T* result, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(apply<function>(d, hn::LoadU(d, a + i), hn::LoadU(d, b + i)), d, result + i);
  }
  if (const std::int64_t rest = count - i; rest > 0) {
    store_first(apply<function>(d, load_first(d, a + i, rest), load_first(d, b + i, rest)), d, result + i, rest);
  }
}

template <class T, std::size_t... functions>
constexpr auto map_table(std::index_sequence<functions...> /*each*/) {
  return std::array{map<T, static_cast<Function>(functions)>...};
}

// The program is interpreted over blocks, whose intermediate results stay in the first-level cache.
template <class T>
void run(const ElementProgram& program, const void* const* inputs, void* output, Range elements) {
  static constexpr auto maps = map_table<T>(std::make_index_sequence<function_count>());
  constexpr std::int64_t block = 1024 / sizeof(T);
  HWY_ALIGN T blocks[ElementProgram::max_slots][block];
  const T* slots[ElementProgram::max_slots];
  const std::size_t input_count = program.scalar_inputs.size();
  for (std::size_t i = 0; i < input_count; ++i) {
    if (program.scalar_inputs[i])
      std::fill_n(blocks[i], std::min(block, elements.size()), *static_cast<const T*>(inputs[i]));
  }
  for (std::int64_t at = elements.begin; at < elements.end; at += block) {
    for (std::size_t i = 0; i < input_count; ++i) {
      slots[i] = program.scalar_inputs[i] ? blocks[i] : static_cast<const T*>(inputs[i]) + at;
    }
    std::size_t slot = input_count;
    for (const ElementProgram::Instruction& step : program.instructions) {
      T* const result = slot + 1 == program.slots() ? static_cast<T*>(output) + at : blocks[slot];
      maps[static_cast<std::size_t>(step.function)](slots[step.first], slots[step.second], result,
                                                    std::min(block, elements.end - at));
      slots[slot++] = result;
    }
  }
}

ElementwiseKernel choose(DataType type) { return type == DataType::float32 ? run<float> : run<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
ElementwiseKernel elementwise_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
