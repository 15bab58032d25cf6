#pragma once

#include <cstddef>

#include "ops/primitive.hpp"

namespace neurtran::ops {

/// The softmax along one axis, or its logarithm.
class Softmax final : public Primitive {
 public:
  Softmax(std::size_t along, bool as_logarithm) : axis(along), logarithm(as_logarithm) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value linearize(const Values& inputs, const Values& outputs, std::size_t which,
                                Value tangent) const override;

  const std::size_t axis;
  const bool logarithm;
};

inline Value softmax(Value x, std::size_t axis, bool logarithm = false) {
  return make_node<Softmax>({x}, axis, logarithm);
}

}  // namespace neurtran::ops
