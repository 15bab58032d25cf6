#pragma once

#include <span>

#include "graph/graph.hpp"
#include "split/decomposition.hpp"

namespace neurtran {

/// The halo that a subdomain of the field needs, and the multiples to which its ends must keep, for the outputs of a
/// graph without composites to be those of the whole field. It fails, saying why, if no halo would do.
Reach reach_in(const Graph& graph, const Extents& field, std::span<const FieldPlace> inputs);

}  // namespace neurtran
