#pragma once

#include <span>

#include "graph/graph.hpp"
#include "split/decomposition.hpp"

namespace neurtran {

/// The same function, in the operators that can work on a part of a field: without composites, with edges as padding of
/// their own, and with plain poolings, sums and maxima in place of the other poolings.
Graph with_plain_windows(const Graph& graph);

/// Lets the padding of windows and interpolations hold the cells at the other end, along the periodic axes of a field.
/// It precedes the other.
Graph with_periodic_windows(const Graph& graph, const Decomposition& decomposition, std::span<const FieldPlace> inputs);

}  // namespace neurtran
