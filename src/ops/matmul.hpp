#pragma once

#include <cstddef>

#include "ops/primitive.hpp"

namespace neurtran::ops {

/// `[batch..., m, k]` times `[batch..., k, n]`. Only the batch axes, which are equal, can count samples.
class Matmul final : public Primitive {
 public:
  [[nodiscard]] Text signature() const override { return Text::of("matmul"); }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;
};

inline Value matmul(Value a, Value b) { return make_node<Matmul>({a, b}); }

}  // namespace neurtran::ops
