// The inputs of a network whose samples are graphs.
#pragma once

#include <span>

#include "base/shape.hpp"
#include "neurtran/description.hpp"

namespace neurtran {

/// As in `TensorSpec`.
struct GraphPart {
  Symbol rows = Symbol::samples;
  Symbol points_to = Symbol::one;
};

/// From an input's attribute `graph_part`.
GraphPart read_graph_part(const Attributes& attributes);

/// Refuses inputs that describe no batch of graphs.
void check_graph_parts(std::span<const Layer> layers);

}  // namespace neurtran
