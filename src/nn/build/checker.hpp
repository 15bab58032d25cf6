#pragma once

#include "nn/build/architecture.hpp"

namespace neurtran {

/// Names and parses each layer, checks what needs no shapes, and notes the inputs, the outputs and the `stored` arrays.
void check_layers(Architecture& architecture, const StoredWeights& stored);

}  // namespace neurtran
