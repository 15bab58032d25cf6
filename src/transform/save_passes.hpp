#pragma once

#include "graph/graph.hpp"

namespace neurtran {

/// Rewrites three patterns so that fused loops pass over fewer arrays:
/// - A scaling between a slice or a permutation and another permutation moves behind both, as that of an attention's
/// keys.
/// - A permutation moves before the concatenation of two halves, whose loop then reads them in that order.
/// - Where a graph sums arrays of one shape for each sample and also over all samples, as the gradients of a group
///   normalisation do, the latter sums go through those of each sample. One loop can then do both.
Graph save_passes(const Graph& graph);

}  // namespace neurtran
