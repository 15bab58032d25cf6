#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "neurtran/description.hpp"

namespace neurtran::io {

/// Applies the option `input_shapes` of `load`, which has a shape for each `Input` among the layers, or none at all. An
/// input that declares no shape takes its own, and any other must declare just that.
void declare_input_shapes(std::span<Layer> layers, const std::vector<std::vector<std::int64_t>>& shapes);

}  // namespace neurtran::io
