#pragma once

#include <vector>

#include "train/optimizers/vectors.hpp"

namespace neurtran {

/// All that the weights add to the loss: the penalty of `compile`, and those of single weights.
class Penalties {
 public:
  Penalties(const Architecture& architecture, Penalty on_all);

  [[nodiscard]] bool has_gradient() const { return !on_trained_.empty(); }

  /// The vectors lie where `target` runs its plans.
  [[nodiscard]] double value(const ConstView& parameters, const Target& target) const;
  void add_gradient(const ConstView& parameters, const View& gradient, const Target& target) const;

 private:
  // Each entry serves all the weights with the same factors.
  std::vector<Vectors> on_trained_;
  std::vector<Vectors> on_frozen_;
};

}  // namespace neurtran
