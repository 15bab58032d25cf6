#pragma once

#include "graph/graph.hpp"

namespace neurtran {

/// Joins the scans that go through the same carries, as a forward pass does with the one that keeps values for its
/// derivative. Then it takes the carries and the results that nothing needs out of each scan. No result changes by a
/// bit.
Graph simplify_loops(Graph graph);

}  // namespace neurtran
