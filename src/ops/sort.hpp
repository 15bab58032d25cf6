#pragma once

#include <cstddef>

#include "ops/primitive.hpp"

namespace neurtran::ops {

/// The int64 positions of the first `count` entries of a stable sort along an axis, of reals or of int64. Of equal
/// entries the lower position comes first, in both directions. A NaN is the largest number, and -0 equals +0.
class ArgSort final : public Primitive {
 public:
  ArgSort(std::size_t along, bool descending, Size first) : axis(along), is_descending(descending), count(first) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value linearize(const Values& /*inputs*/, const Values& /*outputs*/, std::size_t /*which*/,
                                Value /*tangent*/) const override {
    return {};
  }

  const std::size_t axis;
  const bool is_descending;
  const Size count;
};

/// A `count` of 1 gives the arg-max or the arg-min. The sorted values come from `gather_elements`.
inline Value argsort(Value x, std::size_t axis, bool is_descending, Size count) {
  return make_node<ArgSort>({x}, axis, is_descending, count);
}

}  // namespace neurtran::ops
