// What a network remembers of the data that it was trained on.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "neurtran/outline.hpp"
#include "train/data/batch_values.hpp"
#include "train/moments.hpp"

namespace neurtran {

/// By the place of a layer, what `adapt` has seen of each of its features.
using LayerMoments = std::map<std::size_t, std::vector<Moments>>;

struct DataRecord {
  /// Notes the variables of the examples, and widens the ranges by the samples of a batch that count. All the ranks
  /// call it together. Unless it `fetches`, it leaves out a batch with an array on the device.
  void note(const Architecture& architecture, const Examples& examples, const Batch& batch, const Ranks& ranks,
            bool fetches);

  /// As `Network::extrapolation`.
  void extrapolation(const Model& model, std::span<const ConstView> x, const View& distances) const;

  std::vector<Provenance> inputs;  ///< Both are empty, or have an entry for each.
  std::vector<Provenance> outputs;
  LayerMoments moments;
};

}  // namespace neurtran
