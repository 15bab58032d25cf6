#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "graph/operator.hpp"
#include "neurtran/description.hpp"

namespace neurtran::ops {

/// An operator with a name, and with a plain definition in other operators. A back end that has a kernel for the name
/// calls that, and any other uses the definition.
///
/// A composite may have one result and then *notes*, in which its kernel leaves statistics for the kernels of its
/// derivatives. Its tangent and its adjoint are then composites too. Their operands are the original ones, the result,
/// the notes, and then the tangents or the cotangent. Their definitions read neither the result nor the notes, which
/// are zeros by definition. All other derivatives come from the definitions.
class Composite final : public Operator {
 public:
  enum class Pass : std::uint8_t { value, tangent, adjoint };

  /// `given` says which of the operands of `node` there are.
  Composite(Layer node, std::vector<bool> given, Graph definition, bool with_notes);

  /// A derivative of `of`, by the operands that `by` marks.
  Composite(const std::shared_ptr<const Composite>& of, Pass derivative, std::vector<bool> by);

  [[nodiscard]] Text signature() const override { return signature_; }
  [[nodiscard]] Text description() const override;
  [[nodiscard]] const Graph* body() const override { return &definition_; }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Values linearize_all(const Values& inputs, const Values& outputs,
                                     const Values& tangents) const override;
  [[nodiscard]] Values transpose_all(const Values& inputs, const std::vector<bool>& is_linear,
                                     const Values& cotangents) const override;

  const Layer meaning;  ///< The ONNX node that computes the same, or a name of our own.
  const std::vector<bool> is_given;
  const Pass pass = Pass::value;
  const std::vector<bool> is_varied;  ///< For each original operand, whether it has a tangent or gets a cotangent.

 private:
  bool has_notes_ = false;
  std::shared_ptr<const Composite> origin_;
  Graph definition_;
  Text signature_;
};

/// From operands to results. It may use no other value, but for constants.
using Definition = std::function<Values(const Values& operands)>;

/// Adds a composite, perhaps with `notes` of that shape. An empty operand is left out, and reaches `define` so.
Values composite(Layer meaning, const Values& operands, const Definition& define,
                 const std::optional<Shape>& notes = {});

/// A text that tells any two nodes apart.
Text signature_of(const Layer& node);

}  // namespace neurtran::ops
