#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/array.hpp"
#include "graph/graph.hpp"
#include "neurtran/description.hpp"

namespace neurtran {

inline constexpr std::size_t max_layers = 100'000;

/// A trained array of a layer, and its place in the flat buffer of parameters.
struct Weight {
  std::size_t layer;
  std::string name;  ///< That of the ONNX operator's input: "W", "B" or "C".
  Extents extents;
  std::int64_t offset;
  double initial_bound;  ///< Fresh values are uniform within this distance of zero.
};

/// For each layer, the weights that a file holds for it. Empty if the file holds none at all.
using StoredWeights = std::vector<std::map<std::string, Array, std::less<>>>;

/// Everything about a network but the values of its weights.
struct Architecture {
  /// Checks the layers, and builds their graph. `stored` supplies the sizes that attributes leave out, and must
  /// then fit the result exactly.
  Architecture(std::vector<Layer> description, DataType real_type, const StoredWeights& stored);

  std::vector<Layer> layers;  ///< With their attributes checked and spelled out.
  DataType type;
  std::vector<Weight> weights;
  std::int64_t parameter_count = 0;
  Graph graph;                             ///< From the input and then the weights to the output.
  Extents input;                           ///< Of one sample.
  Extents output;                          ///< Of one sample.
  std::size_t output_channels = 1;         ///< The axis of a batch of outputs that holds the channels, or the classes.
  std::vector<std::string> disagreements;  ///< Where another implementation of ONNX may give other results.
};

}  // namespace neurtran
