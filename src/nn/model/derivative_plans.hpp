// The plans for the derivatives of a network.
#pragma once

#include <bitset>
#include <cstdint>
#include <memory>
#include <vector>

#include "nn/build/architecture.hpp"
#include "runtime/executable.hpp"

namespace neurtran {

class Model;

/// Which derivative is wanted. The variables are the inputs, and after them the vector of the parameters.
struct Derivative {
  enum Mode : std::uint8_t { tangent, adjoint, hessian };
  using Places = std::bitset<max_inputs_and_outputs>;

  friend bool operator==(const Derivative&, const Derivative&) = default;

  Mode mode;
  Places moved;     ///< The variables with a tangent.
  Places outputs;   ///< Those with a cotangent, or whose tangent is wanted.
  Places examined;  ///< The variables whose cotangent, or its tangent, is wanted.
  bool folds_scales = false;
};

/// Its arguments are the weights, the inputs, the tangents, the cotangents, and the results.
struct DerivativePlan {
  DerivativePlan(const Model& model, const Specialization& shapes, const Derivative& wanted);

  Derivative derivative;
  std::vector<FieldPlace> places;  ///< Of the arguments after the weights.
  std::unique_ptr<const Executable> executable;
};

/// The tangent-linear and the adjoint model for all the real inputs and outputs, cut off from the forward pass.
struct LinearPlans {
  LinearPlans(const Model& model, std::shared_ptr<const Specialization> specialization, bool with_parameters,
              bool folds_scales);

  std::shared_ptr<const Specialization> shapes;
  Derivative::Places variables;
  Derivative::Places outputs;
  std::vector<Extent> residual_bytes;

  // After the weights, the first takes the inputs and all the outputs, and the others their seeds and their results.
  // The residuals come last.
  std::unique_ptr<const Executable> forward;
  std::unique_ptr<const Executable> tangent;
  std::unique_ptr<const Executable> adjoint;
};

/// The residuals of one forward pass.
struct Linearized {
  std::shared_ptr<const LinearPlans> plans;
  std::uint64_t model = 0;
  std::uint64_t version = 0;
  SymbolValues counts{};
  Memory memory;
  DeviceMemory device_memory;
  std::vector<void*> residuals;
};

/// Whether derivatives can be taken of an output, or by an input.
bool is_differentiable(const TensorSpec& spec);

}  // namespace neurtran
