// The loop of the graph. Layers build one with a `Loop`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/operator.hpp"

namespace neurtran::ops {

/// Runs a body a number of times. Each step reads the constants, the carries that the step before has left, and its
/// own entry of each sequence. It gives the next carries, and an entry of each stacked result. Sequences and stacked
/// results have the steps on their first axis.
///
/// |          | Inputs                                  | Outputs                       |
/// |----------|-----------------------------------------|-------------------------------|
/// | The node | constants, first carries, sequences     | last carries, stacked results |
/// | The body | constants, carries, entries             | next carries, entries         |
///
/// Its tangent and its adjoint are scans too.
class Scan final : public Operator {
 public:
  struct Form {
    friend bool operator==(const Form&, const Form&) = default;

    [[nodiscard]] std::size_t first_sequence() const { return constants + carries; }

    Extent steps;      ///< At least 1.
    bool is_reversed;  ///< The first step takes the last entries.
    bool recomputes;   ///< Derivatives keep only the carries of each step, and run the body again for the rest.
    std::size_t constants = 0;
    std::size_t carries = 0;
  };

  Scan(const Form& of_form, Graph step);

  [[nodiscard]] Text signature() const override { return signature_; }
  [[nodiscard]] Text description() const override;
  [[nodiscard]] const Graph* body() const override { return &body_; }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Values linearize_all(const Values& inputs, const Values& outputs,
                                     const Values& tangents) const override;

  /// The scan must be linear in all its carries, as a tangent is.
  [[nodiscard]] Values transpose_all(const Values& inputs, const std::vector<bool>& is_linear,
                                     const Values& cotangents) const override;

  const Form form;

 private:
  Graph body_;
  Text signature_;
};

}  // namespace neurtran::ops
