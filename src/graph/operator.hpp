#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/data_type.hpp"
#include "graph/builder.hpp"

namespace neurtran {

/// What a node of a graph does, with its attributes. In the rules for derivatives, an empty value stands for zeros.
class Operator : public std::enable_shared_from_this<Operator> {
 public:
  Operator() = default;
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  /// The name and every attribute. Nodes with the same signature and inputs are one node.
  [[nodiscard]] virtual Text signature() const = 0;

  /// What a listing shows.
  [[nodiscard]] virtual Text description() const { return signature(); }

  /// The graph that the operator runs, if it has one.
  [[nodiscard]] virtual const Graph* body() const { return nullptr; }

  /// Fails, naming the shapes, if the inputs do not suit the operator.
  [[nodiscard]] virtual std::vector<TensorType> output_types(const Values& inputs) const = 0;

  /// The tangent of each output, given that of each input. At least one of those is not empty.
  [[nodiscard]] virtual Values linearize_all(const Values& inputs, const Values& outputs,
                                             const Values& tangents) const = 0;

  /// The cotangent of each input in which the operator `is_linear`, given that of each output. The rule may use the
  /// types of those inputs, but not their values.
  [[nodiscard]] virtual Values transpose_all(const Values& inputs, const std::vector<bool>& is_linear,
                                             const Values& cotangents) const = 0;
};

/// Adds a node with a new operator `Op`, and gives its first output.
template <class Op, class... Arguments>
Value make_node(const Values& inputs, Arguments&&... arguments) {
  return inputs[0].builder().apply(std::make_shared<Op>(std::forward<Arguments>(arguments)...), inputs)[0];
}

/// The operator of `node`, if it is an `Op`.
template <class Op>
const Op* operator_of(const Node& node) {
  return dynamic_cast<const Op*>(node.op.get());
}

/// The operator that computed `value`, if it is an `Op`.
template <class Op>
const Op* made_by(Value value) {
  const Node* node = value.producer();
  return node == nullptr ? nullptr : operator_of<Op>(*node);
}

}  // namespace neurtran
