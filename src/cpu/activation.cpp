#include "cpu/activation.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/activation.cpp"
#include <hwy/foreach_target.h>

#include "cpu/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

template <class T, Function function>
void activate(void* values, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<decltype(d)>;
  const auto of = [&](auto x) HWY_ATTR { return function == Function::tanh ? tanh(d, x) : sigmoid(d, x); };
  T* at = static_cast<T*>(values);
  for (; count >= lanes; count -= lanes, at += lanes) hn::StoreU(of(hn::LoadU(d, at)), d, at);
  if (count > 0) store_up_to(of(load_first(d, at, count)), d, at, count);
}

template <class T>
Activation kernel(Function function) {
  if (function == Function::tanh) return activate<T, Function::tanh>;
  return function == Function::sigmoid ? activate<T, Function::sigmoid> : nullptr;
}

Activation choose_activation(Function function, DataType type) {
  return type == DataType::float32 ? kernel<float>(function) : kernel<double>(function);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose_activation);
Activation activation_kernel(Function function, DataType type) {
  return HWY_DYNAMIC_DISPATCH(choose_activation)(function, type);
}

}  // namespace neurtran::cpu
#endif
