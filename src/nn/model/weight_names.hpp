#pragma once

#include <string>
#include <string_view>

#include "nn/build/architecture.hpp"

namespace neurtran {

/// "LAYER.ARRAY", or the name of a `Constant` layer alone. Where several weights share that, "#1", "#2" and so on
/// follow.
std::string full_name(const Architecture& architecture, const Weight& weight);

/// The weights that are no statistics, in their order in the vector of the parameters.
std::vector<const Weight*> parameters_of(const Architecture& architecture);

/// The one weight with this full name, or else with this usual one, such as "LAYER.bias".
const Weight& weight_named(const Architecture& architecture, std::string_view name);

}  // namespace neurtran
