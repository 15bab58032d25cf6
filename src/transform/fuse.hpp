#pragma once

#include "graph/graph.hpp"

namespace neurtran {

/// Folds bias and ReLU into the convolutions before them, and turns every element-wise node, with the chains that
/// only it uses, into a `FusedElementwise`. No result changes by a bit. The graph can no longer be differentiated.
Graph fuse(const Graph& graph);

}  // namespace neurtran
