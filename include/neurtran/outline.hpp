// What a network is made of, for programs that show it or make arrays for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "neurtran/view.hpp"

namespace neurtran {

/// Holds what a network remembers of the training data for one of its inputs or outputs.
struct Provenance {
  /// A variable of a file. Its elements are `first`, `first + step` and so on among those of a sample.
  struct Variable {
    [[nodiscard]] std::int64_t size() const {
      std::int64_t count = 1;
      for (const std::int64_t extent : shape) count *= extent < 0 ? 1 : extent;
      return count;
    }

    std::string name;
    std::string units;
    std::vector<std::string> dimensions;
    std::vector<std::int64_t> shape;  ///< With -1 for the dimensions that count samples.
    std::int64_t first = 0;
    std::int64_t step = 1;

    /// For each dimension of a sample, 1 if its coordinate rises and -1 if it falls. Other entries are 0 or missing.
    std::vector<std::int64_t> directions{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
  };

  std::vector<Variable> variables;
  std::vector<std::string> sample_dims;  ///< Empty unless they were named.

  /// The range of each element in `fit` and `adapt`; or of each channel, if a sample is large or has a free extent.
  /// An entry that has seen no value has `least` above `most`.
  std::vector<double> least;
  std::vector<double> most;
};

/// Describes a network's inputs, outputs and layers. In its shapes, an extent that may differ from call to call is -1.
struct Outline {
  /// Describes an input or an output. An input without a shape takes its shape, and whether it holds integers, from
  /// each call.
  struct Array {
    std::string name;
    DataType type = DataType::float32;
    bool is_logical = false;
    std::optional<std::vector<std::int64_t>> shape;  ///< The shape of a whole batch; none if only a call tells it.
    std::optional<std::size_t> sample_axis;          ///< None if one array is shared by the whole batch.
    std::string counts = "samples";                  ///< What that axis counts; or "nodes", or "edges".
    std::vector<std::string> columns;                ///< The names of a sample's elements, if they are known.
    Provenance trained_on;
  };

  /// Describes a layer that depends on the values of an input. The weights of other layers count for their first user.
  struct Layer {
    std::string name;
    std::string label;  ///< The name, without characters that could control a terminal.
    std::string kind;
    std::string activation;
    std::vector<std::size_t> inputs;                 ///< Positions in `layers`.
    std::optional<std::vector<std::int64_t>> shape;  ///< The shape of one sample.
    std::int64_t parameters = 0;
    std::int64_t frozen = 0;  ///< The number of its parameters that do not train.
  };

  DataType dtype = DataType::float32;
  std::vector<Array> inputs;
  std::vector<Array> outputs;
  std::vector<Layer> layers;
  std::string loss;  ///< Empty until the network is compiled.
};

}  // namespace neurtran
