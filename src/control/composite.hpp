#pragma once

#include <functional>
#include <vector>

#include "graph/operator.hpp"
#include "neurtran/description.hpp"

namespace neurtran::ops {

/// An operator with a name, and with a plain definition in other operators. A back end that has a kernel for the name
/// calls that, and any other uses the definition. Derivatives always come from the definition.
class Composite final : public Operator {
 public:
  /// `given` says which of the operands of `node` there are.
  Composite(Layer node, std::vector<bool> given, Graph definition);

  [[nodiscard]] Text signature() const override { return signature_; }
  [[nodiscard]] Text description() const override { return Text::of(meaning.op_type); }
  [[nodiscard]] const Graph* body() const override { return &definition_; }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Values linearize_all(const Values& inputs, const Values& outputs,
                                     const Values& tangents) const override;
  [[nodiscard]] Values transpose_all(const Values& inputs, const std::vector<bool>& is_linear,
                                     const Values& cotangents) const override;

  const Layer meaning;  ///< The ONNX node that computes the same.
  const std::vector<bool> is_given;

 private:
  Graph definition_;
  Text signature_;
};

/// From operands to results. It may use no other value, but for constants.
using Definition = std::function<Values(const Values& operands)>;

/// Adds a composite. An empty operand is left out, and reaches `define` so.
Values composite(Layer meaning, const Values& operands, const Definition& define);

/// A text that tells any two nodes apart.
Text signature_of(const Layer& node);

}  // namespace neurtran::ops
