#pragma once

#include <cstdint>

#include "nn/layers/table.hpp"

namespace neurtran {

/// How many numbers the state of the layer has for each sample and direction.
std::int64_t state_size(const layers::Recurrent& layer);

}  // namespace neurtran
