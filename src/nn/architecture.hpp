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
inline constexpr std::size_t max_terminals = 16;

/// A trained array of a layer, and its place in the flat buffer of parameters.
struct Weight {
  std::size_t layer;
  std::string name;  ///< That of the ONNX operator's input: "W", "B" or "C".
  Extents extents;
  std::int64_t offset;
  double initial_bound;  ///< Fresh values are uniform within this distance of zero.
};

/// An array of a layer that does not train.
struct Constant {
  std::size_t layer;
  std::string name;
  Array values;
};

/// An input or an output of a network.
struct Terminal {
  Extents extents;       ///< Of one sample.
  DataType type;         ///< The network's, or int64 for the indices of a pooling.
  std::size_t channels;  ///< The axis of a batch that holds the channels, or the classes.
};

/// For each layer, the weights and constants that a file holds for it. Empty if the file holds none at all.
using StoredWeights = std::vector<std::map<std::string, Array, std::less<>>>;

/// Everything about a network but the values of its weights.
struct Architecture {
  /// Checks the layers, and builds their graph. `stored` supplies the sizes that attributes leave out, and must
  /// then fit the result exactly.
  Architecture(std::vector<Layer> description, DataType element_type, const StoredWeights& stored);

  /// Derivatives need a real type, one input and one output.
  void require_differentiable() const;

  std::vector<Layer> layers;  ///< With their attributes checked and spelled out.
  DataType type;
  std::vector<Weight> weights;
  std::int64_t parameter_count = 0;
  std::vector<Constant> constants;
  Graph graph;  ///< From the inputs and then the weights to the outputs.
  std::vector<Terminal> inputs;
  std::vector<Terminal> outputs;
  std::vector<std::string> disagreements;  ///< Where another implementation of ONNX may give other results.
};

}  // namespace neurtran
