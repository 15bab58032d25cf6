// The inputs of a network whose samples are graphs.
#pragma once

#include <memory>
#include <span>

#include "nn/build/specialization.hpp"
#include "nn/layers/table.hpp"

namespace neurtran {

/// As in `TensorSpec`.
struct GraphPart {
  Symbol rows = Symbol::samples;
  Symbol points_to = Symbol::one;
};

GraphPart graph_part_of(const layers::Input& input);

/// An input that points to nodes or graphs always holds integers.
ElementKind element_kind_of(const layers::Input& input);

/// Refuses `inputs` that describe no batch of graphs.
void check_graph_parts(std::span<const std::unique_ptr<TypedLayer>> inputs);

}  // namespace neurtran
