#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "nn/model/model.hpp"

namespace neurtran {

/// What the input of a model is to achieve.
struct InverseProblem {
  std::span<const ConstView> fixed;    ///< The other inputs.
  std::span<const ConstView> targets;  ///< For some of the outputs.
  std::string_view loss;
};

/// Makes so many updates of the input `x`, and gives the loss after them. If it fails, `x` stays as it was.
double optimize_input(const Model& model, const View& x, const InverseProblem& problem, const Optimizer& optimizer,
                      std::int64_t steps);

}  // namespace neurtran
