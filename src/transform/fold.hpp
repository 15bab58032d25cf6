#pragma once

#include <cstddef>
#include <optional>

#include "graph/graph.hpp"

namespace neurtran {

/// Turns a convolution, and the sums, products and quotients with a number for each of its output channels that alone
/// follow it, into a convolution with other weights, plus one bias. A batch normalisation then costs a prediction
/// nothing, since a plan computes what depends only on weights once. Results change by rounding, if the weights pass
/// `folding_hazards`. The inputs of the graph before `first_weight` are data, and the others weights.
Graph fold_scales(const Graph& graph, std::size_t first_weight = 0);

/// The same for the sums alone, which suits any weights.
Graph fold_biases(const Graph& graph);

/// A graph from the weights to a float64 scalar. That is 0 unless `fold_scales` would overflow or underflow with them,
/// as with a scale of 1e38 or a divisor of 0. There is none if no scale is folded.
std::optional<Graph> folding_hazards(const Graph& graph, std::size_t first_weight);

}  // namespace neurtran
