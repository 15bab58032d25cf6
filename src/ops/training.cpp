#include "ops/training.hpp"

#include <algorithm>

namespace neurtran::ops {

Text Noise::signature() const {
  return Text::of(chance ? "bernoulli " : "uniform ", type, " ", count, " ", bound(), " ", stream);
}

std::uint32_t Noise::bound() const {
  return static_cast<std::uint32_t>(std::min(chance.value_or(0) * 0x1p32, 0x1p32 - 1));
}

std::vector<TensorType> Noise::output_types(const Values& inputs) const {
  return {{type, join(inputs[0].shape(), {count})}};
}

Text HostCall::signature() const { return Text::of(task == sum_over_ranks ? "sum over ranks" : "host loss"); }

std::vector<TensorType> HostCall::output_types(const Values& inputs) const { return {inputs[0].tensor_type()}; }

Value HostCall::transpose(const Values& inputs, std::size_t which, Value cotangent) const {
  return task == sum_over_ranks ? ops::sum_over_ranks(cotangent) : Primitive::transpose(inputs, which, cotangent);
}

}  // namespace neurtran::ops
