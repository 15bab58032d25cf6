// From the layers of a new network as a user lists them to those of its architecture.
#pragma once

#include <vector>

#include "nn/build/architecture.hpp"

namespace neurtran {

/// Spells out each `Again` as layers that share weights, gives each `state` an input and an output, marks the inputs
/// of embeddings as ids, and moves the inputs to the front.
std::vector<Layer> wired(std::vector<Layer> layers);

/// Refuses a layer that leads to no output, and two inputs or two outputs of one name.
void check_wiring(const Architecture& architecture);

/// Once a new network has its shapes, refuses what its layers could compute, but what nobody who writes them means.
void check_sources(const Architecture& architecture);

}  // namespace neurtran
