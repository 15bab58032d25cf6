#pragma once

#include <cstddef>
#include <utility>

#include "base/pooling_rule.hpp"
#include "ops/primitive.hpp"

namespace neurtran::ops {

/// Every pass of every pooling. The spatial axes start at `first_axis`; any may come before and after them.
///
/// | Mode         | Pass     | Operands       | Results        |
/// |--------------|----------|----------------|----------------|
/// | average, sum | forward  | input          | output         |
/// | average, sum | backward | output         | input          |
/// | max          | forward  | input          | output, places |
/// | max          | pick     | input, places  | output         |
/// | max          | backward | output, places | input          |
///
/// Only the forward pass has powers and weights, since their tangents are made of plain poolings. The weights are a
/// second operand, and a constant. They have the input's spatial extents, and on its other axes its extent or 1.
class Pool final : public Primitive, public PlacedPooling {
 public:
  /// With `positions`, a maximum's second result is their int64 positions in the whole batch, and its first is not
  /// to be used.
  Pool(PlacedPooling pooling, PoolPass which_pass, double empty_value = 0, bool positions = false)
      : PlacedPooling(std::move(pooling)), pass(which_pass), fill(empty_value), gives_positions(positions) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] Text description() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value linearize(const Values& inputs, const Values& outputs, std::size_t which,
                                Value tangent) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const PoolPass pass;
  const double fill;  ///< The result of a window with no weight.
  const bool gives_positions;
};

/// Unpooling, or its transpose. The operands are the values, and the positions in the whole unpooled batch.
class Unpool final : public Primitive {
 public:
  Unpool(Shape result, bool transposed) : shape(std::move(result)), fetches(transposed) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const Shape shape;
  const bool fetches;
};

inline Value pool(Value x, const PoolingRule& rule, std::size_t first_axis) {
  return make_node<Pool>({x}, PlacedPooling{rule, first_axis}, PoolPass::forward);
}

/// The maximum along an axis, which stays with the extent 1.
Value largest_along(Value x, std::size_t axis);

/// The positions of `maxima`, if they are the result of a max pooling.
Value positions_of(Value maxima);

}  // namespace neurtran::ops
