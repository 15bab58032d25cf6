#pragma once

#include "graph/graph.hpp"

namespace neurtran {

/// Restricts each Fourier transform to the outputs that are used, and to the inputs that are not known to be zero. The
/// slices, concatenations, permutations, reshapes and element-wise nodes around it shrink with it. So a neural operator
/// that slices a few modes out of a spectrum, and writes them into zeros, never holds a whole spectrum. A zero that is
/// left out loses its sign.
Graph prune_fourier(const Graph& graph);

}  // namespace neurtran
