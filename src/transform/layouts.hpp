#pragma once

#include "graph/graph.hpp"

namespace neurtran {

/// Moves each permutation of axes past the operators that work in any layout, until it meets its inverse and both
/// vanish. A channels-first network so runs channels last from its first convolution to its last. Apply it before
/// differentiating, and the derivatives inherit the layouts. It starts with `prune_fourier`, which settles the sizes.
Graph choose_layouts(const Graph& given);

}  // namespace neurtran
