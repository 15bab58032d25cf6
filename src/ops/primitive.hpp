#pragma once

#include <cstddef>
#include <vector>

#include "graph/operator.hpp"

namespace neurtran::ops {

/// An operator of which only the first output can be differentiated. Its rules take one input at a time.
class Primitive : public Operator {
 public:
  /// The part of the output's tangent that comes from the tangent of input `which`. It is linear in `tangent`.
  /// The default is right for an operator that is linear in each input: it applies the operator to the tangent.
  [[nodiscard]] virtual Value linearize(const Values& inputs, const Values& outputs, std::size_t which,
                                        Value tangent) const;

  /// For an operator that is linear in input `which`, this gives that input's cotangent. The rule may use the type of
  /// that input, but not its value.
  [[nodiscard]] virtual Value transpose(const Values& inputs, std::size_t which, Value cotangent) const;

  [[nodiscard]] Values linearize_all(const Values& inputs, const Values& outputs, const Values& tangents) const final;
  [[nodiscard]] Values transpose_all(const Values& inputs, const std::vector<bool>& is_linear,
                                     const Values& cotangents) const final;
};

/// An operator that fusion makes, after all differentiation.
class FusedOperator : public Primitive {
 public:
  [[nodiscard]] Value linearize(const Values& /*inputs*/, const Values& /*outputs*/, std::size_t /*which*/,
                                Value /*tangent*/) const final {
    fail(Status::internal_error, signature(), " must be differentiated before it is fused");
  }
};

}  // namespace neurtran::ops
