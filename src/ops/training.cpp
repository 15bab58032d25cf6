#include "ops/training.hpp"

#include <algorithm>

namespace neurtran::ops {

Text Noise::signature() const {
  Text text = Text::of(chance ? "bernoulli " : "uniform ", type, " ", count, " ", bound(), " ", stream);
  if (places.size() > 1 || places[0].begin > 0) {
    const std::string_view bytes(reinterpret_cast<const char*>(places.data()), places.size() * sizeof(Range));
    text << " in " << places.size() << " runs, with the hash " << std::hash<std::string_view>()(bytes);
  }
  return text;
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
