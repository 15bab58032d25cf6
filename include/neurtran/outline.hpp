// What a network is made of, for programs that show it or make arrays for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "neurtran/view.hpp"

namespace neurtran {

/// In its shapes, an extent that may differ from call to call is -1.
struct Outline {
  /// An input or an output. An input without a shape takes that, and whether it holds integers, from each call.
  struct Array {
    std::string name;
    DataType type = DataType::float32;
    bool is_logical = false;
    std::optional<std::vector<std::int64_t>> shape;  ///< Of a whole batch. There is none if only a call tells it.
    std::optional<std::size_t> sample_axis;          ///< None if one array serves the whole batch.
    std::string counts = "samples";                  ///< What that axis counts; or "nodes", or "edges".
    std::vector<std::string> columns;                ///< The names of a sample's elements, if they are known.
  };

  /// A layer that depends on the values of an input. The weights of the others count for their first user.
  struct Layer {
    std::string name;
    std::string label;  ///< The name, without what could steer a terminal.
    std::string kind;
    std::string activation;
    std::vector<std::size_t> inputs;                 ///< Places in `layers`.
    std::optional<std::vector<std::int64_t>> shape;  ///< Of one sample.
    std::int64_t parameters = 0;
    std::int64_t frozen = 0;  ///< Those of its parameters that do not train.
  };

  DataType dtype = DataType::float32;
  std::vector<Array> inputs;
  std::vector<Array> outputs;
  std::vector<Layer> layers;
  std::string loss;  ///< Empty until the network is compiled.
};

}  // namespace neurtran
