#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "graph/graph.hpp"

namespace neurtran {

/// Gives the name under which a layer is shown.
using LayerLabels = std::function<std::string(std::size_t layer)>;

/// Prints as "float32(samples, 3)".
Text& operator<<(Text& text, const TensorType& type);

/// A line for each input and each node, and one for the outputs. The body of a node follows it, indented. A comment
/// marks where the nodes of each layer begin.
std::string listing_of(const Graph& graph, const LayerLabels& labels);

/// A text that tells any two graphs with the same inputs apart, for the signature of an operator that runs one.
Text signature_of(const Graph& graph);

/// `lines`, each moved to the right.
std::string indented(const std::string& lines);

}  // namespace neurtran
