#pragma once

#include <map>
#include <memory>

#include "nn/model/model.hpp"
#include "train/feature_moments.hpp"

namespace neurtran {

/// Whether a `Standardize` layer has never been fitted, or still has features that have never varied. It refuses a
/// layer that was frozen before it was fitted.
bool needs_adapting(const Model& model);

/// Refuses a `Standardize` layer that has never been fitted.
void require_adapted(const Model& model);

/// In the host's memory, to go back to.
Array copy_of_statistics(const Model& model);

/// Fits the `Standardize` layers of one model. It keeps its plans for the next call.
class Adapter {
 public:
  enum class Occasion : std::uint8_t {
    request,  ///< The user calls the data typical, so they replace any statistics.
    fit,      ///< The data are all that training will see.
    step,     ///< The data are one batch, so a feature that does not vary may still do so later.
  };

  /// Fits the layers that are not frozen, in their order. It changes nothing if it fails.
  void adapt(Model& model, const FittingData& data, Occasion occasion);

 private:
  std::shared_ptr<const Specialization> shapes_;
  std::map<std::size_t, FeatureProbe> probes_;  ///< By the place among the findings.
};

}  // namespace neurtran
