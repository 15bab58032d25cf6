// The scale of the targets: the `Destandardize` layer that an output ends in, and what it is fitted to.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "train/feature_moments.hpp"

namespace neurtran {

class Trainer;

/// The place of the layer, which only reshapes may follow.
std::optional<std::size_t> destandardize_of(const Architecture& architecture, std::size_t output);

/// Takes values of an output into the units of its layer. An element whose targets never varied is 0 in those.
class OutputUnits {
 public:
  /// `weights` are those of the network, in a graph that has its output `y`.
  OutputUnits(const Architecture& architecture, const Specialization& shapes, std::size_t layer, Value y,
              const Values& weights);

  [[nodiscard]] Value of_output(Value y) const;

  /// With a `spread_axis`, the target is like the first half of the output along that.
  [[nodiscard]] Value of_target(Value target, std::optional<std::size_t> spread_axis) const;

 private:
  Value mean_;
  Value inverse_;
};

struct TargetMoments {
  std::vector<Moments> moments;                     ///< For each feature of the layer.
  std::vector<std::optional<std::size_t>> mean_of;  ///< For one that is the logarithm of a spread, that of its mean.
  Text first_fault;                                 ///< Where the targets held a NaN or an infinity, if they did.
};

TargetMoments measure_targets(const Model& model, const std::shared_ptr<const Specialization>& shapes,
                              const FittingData& data, std::size_t output, std::size_t layer);

/// Refuses targets that are so small that the gradient of their loss is lost beside the optimiser's epsilon. It reads
/// only as many as show that they are not.
void require_trainable_targets(const Model& model, const Trainer& trainer, const Examples& examples,
                               const Ranks& ranks);

}  // namespace neurtran
