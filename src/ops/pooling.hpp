#pragma once

#include <cstddef>
#include <utility>

#include "base/pooling_rule.hpp"
#include "graph/operator.hpp"

namespace neurtran::ops {

/// Every pass of every pooling. The spatial axes start at `first_axis`; any may come before and after them.
///
/// | Mode    | Pass     | Operands       | Results        |
/// |---------|----------|----------------|----------------|
/// | average | forward  | input          | output         |
/// | average | backward | output         | input          |
/// | sum     | the same |                |                |
/// | max     | forward  | input          | output, places |
/// | max     | pick     | input, places  | output         |
/// | max     | backward | output, places | input          |
class Pool final : public Operator {
 public:
  Pool(PoolingRule pooling, std::size_t first_spatial_axis, PoolPass which_pass)
      : rule(std::move(pooling)), first_axis(first_spatial_axis), pass(which_pass) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value linearize(const Values& inputs, const Values& outputs, std::size_t which,
                                Value tangent) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const PoolingRule rule;
  const std::size_t first_axis;
  const PoolPass pass;
};

inline Value pool(Value x, const PoolingRule& rule, std::size_t first_axis) {
  return make_node<Pool>({x}, rule, first_axis, PoolPass::forward);
}

}  // namespace neurtran::ops
