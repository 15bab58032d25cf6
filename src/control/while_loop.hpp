#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/operator.hpp"

namespace neurtran::ops {

/// Runs a body as long as its first carry, an int64 scalar, is not zero. The inputs of the node and of the body are the
/// constants and then the carries, and their outputs are the carries. Layers build one with a `Loop`.
///
/// No memory can be set aside for its steps, so its adjoint computes the state before each step from the start. That
/// takes a time that grows with the square of their number.
class While final : public Operator {
 public:
  /// A loop that has not ended after so many steps is an error.
  static constexpr std::int64_t max_steps = 10'000'000;

  explicit While(Graph step);

  [[nodiscard]] Text signature() const override { return signature_; }
  [[nodiscard]] Text description() const override { return Text::of("while, constants ", constants()); }
  [[nodiscard]] const Graph* body() const override { return &body_; }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Values linearize_all(const Values& inputs, const Values& outputs,
                                     const Values& tangents) const override;
  [[nodiscard]] Values transpose_all(const Values& inputs, const std::vector<bool>& is_linear,
                                     const Values& cotangents) const override;

  [[nodiscard]] std::size_t constants() const { return body_.inputs.size() - body_.outputs.size(); }

 private:
  Graph body_;
  Text signature_;
};

}  // namespace neurtran::ops
