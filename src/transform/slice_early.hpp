#pragma once

#include "graph/graph.hpp"

namespace neurtran {

/// Where only slices use the result of a fused element-wise program, runs the program on slices of its operands. The
/// gates of a recurrent cell then have one shape from their sums on.
Graph slice_early(const Graph& graph);

}  // namespace neurtran
