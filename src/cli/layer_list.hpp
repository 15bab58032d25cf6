// A network as a line of text, such as "standardize dense(64, relu) dense(outputs) destandardize".
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace neurtran::cli {

/// Whether an operand is such a line, and not the name of a file.
bool is_layer_list(const std::string& operand);

/// The shapes that the data have. Each is asked for only if the line leaves it open.
struct DataShapes {
  std::function<std::vector<std::int64_t>()> input;  ///< Of a sample.
  std::function<std::int64_t()> outputs;             ///< What the word "outputs" stands for.
};

/// The calls are those of docs/layer_reference.md. Unless the first is `input`, that is put in front.
std::vector<Layer> layers_in(const std::string& text, const DataShapes& shapes);

}  // namespace neurtran::cli
