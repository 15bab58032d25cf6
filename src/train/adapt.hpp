#pragma once

#include <map>
#include <memory>

#include "nn/model/model.hpp"
#include "train/data_record.hpp"
#include "train/feature_moments.hpp"

namespace neurtran {

/// Whether a `Standardize` or `Destandardize` layer has never been fitted, or still has features that have never
/// varied. It refuses a layer that was frozen before it was fitted.
bool needs_adapting(const Model& model);

/// Refuses such a layer that has never been fitted.
void require_adapted(const Model& model);

/// In the host's memory, to go back to.
Array copy_of_statistics(const Model& model);

/// Fits those layers of one model. It keeps its plans for the next call.
class Adapter {
 public:
  enum class Occasion : std::uint8_t {
    request,  ///< The user calls the data typical, so they replace any statistics.
    fit,      ///< The data are all that training will see.
    step,     ///< The data are one batch, so a feature that does not vary may still do so later.
  };

  /// Fits the layers that are not frozen, in their order. It changes nothing if it fails. The data join those
  /// that a layer has `seen`.
  void adapt(Model& model, const FittingData& data, Occasion occasion, LayerMoments* seen = nullptr);

  /// The same for the user's own call, whose data the `record` also notes.
  void adapt_on_request(Model& model, const FittingData& data, DataRecord& record);

 private:
  void specialize(const Model& model, const FeedLists& lists);

  std::shared_ptr<const Specialization> shapes_;
  std::map<std::size_t, FeatureProbe> probes_;  ///< By the place among the statistics.
};

}  // namespace neurtran
