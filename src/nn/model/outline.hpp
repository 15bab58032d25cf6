#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "neurtran/outline.hpp"
#include "nn/build/architecture.hpp"

namespace neurtran {

/// All but the loss.
Outline outline_of(const Architecture& architecture);

std::vector<Outline::Layer> outlined_layers(const Architecture& architecture);

/// The layers that an outline shows.
std::vector<std::size_t> shown_layers(const Architecture& architecture);

/// With a question mark for what could steer a terminal or break a line: controls, the block of Unicode that holds
/// its separators and changes of direction, and bytes that are not UTF-8.
std::string harmless(std::string_view text);

}  // namespace neurtran
