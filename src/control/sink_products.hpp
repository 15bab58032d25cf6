#pragma once

#include "graph/graph.hpp"

namespace neurtran {

/// Moves a dense layer that widens a sequence into the scan that takes its result, in a graph that `fuse` has made. One
/// step's result then stays in the cache, where that of all the steps would not.
Graph sink_products(const Graph& graph);

}  // namespace neurtran
