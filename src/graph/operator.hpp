#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/data_type.hpp"
#include "graph/builder.hpp"

namespace neurtran {

/// A primitive of the graph, with its attributes. Only its first output can be differentiated.
class Operator : public std::enable_shared_from_this<Operator> {
 public:
  Operator() = default;
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  /// The name and every attribute. Nodes with the same signature and inputs are one node.
  [[nodiscard]] virtual Text signature() const = 0;

  /// Fails, naming the shapes, if the inputs do not suit the operator.
  [[nodiscard]] virtual std::vector<TensorType> output_types(const Values& inputs) const = 0;

  /// The part of the output's tangent that comes from the tangent of input `which`. It is linear in `tangent`.
  /// The default is right for an operator that is linear in each input: it applies the operator to the tangent.
  [[nodiscard]] virtual Value linearize(const Values& inputs, const Values& /*outputs*/, std::size_t which,
                                        Value tangent) const {
    Values changed = inputs;
    changed[which] = tangent;
    return tangent.builder().apply(shared_from_this(), changed)[0];
  }

  /// For an operator that is linear in input `which`, that input's cotangent. The rule may use the type of that
  /// input, but not its value.
  [[nodiscard]] virtual Value transpose(const Values& /*inputs*/, std::size_t which, Value /*cotangent*/) const {
    fail(Status::internal_error, signature(), " is not linear in its input ", which);
  }
};

/// An operator that fusion makes, after all differentiation.
class FusedOperator : public Operator {
 public:
  [[nodiscard]] Value linearize(const Values& /*inputs*/, const Values& /*outputs*/, std::size_t /*which*/,
                                Value /*tangent*/) const final {
    fail(Status::internal_error, signature(), " must be differentiated before it is fused");
  }
};

/// Adds a node with a new operator `Op`, and gives its first output.
template <class Op, class... Arguments>
Value make_node(const Values& inputs, Arguments&&... arguments) {
  return inputs[0].builder().apply(std::make_shared<Op>(std::forward<Arguments>(arguments)...), inputs)[0];
}

/// The operator that computed `value`, if it is an `Op`.
template <class Op>
const Op* made_by(Value value) {
  const Node* node = value.producer();
  return node == nullptr ? nullptr : dynamic_cast<const Op*>(node->op.get());
}

}  // namespace neurtran
