#pragma once

#include <span>

#include "graph/graph.hpp"
#include "split/decomposition.hpp"

namespace neurtran {

/// From a graph on a whole field to the one that this rank runs. The inputs and the outputs that have a place hold just
/// its box, and the others are whole on every rank. One more output follows, which only keeps the exchanges.
///
/// The graph must have no composites, and is already differentiated. So an adjoint fetches the halos of its cotangents
/// as a prediction fetches those of its inputs, nothing is added across a cut, and the results have the bits of
/// `with_fixed_sums(graph)`. Only the gradients of weights differ from those, and are the same for every decomposition.
Graph partition(const Graph& graph, const Decomposition& decomposition, std::span<const FieldPlace> inputs,
                std::span<const FieldPlace> outputs);

}  // namespace neurtran
