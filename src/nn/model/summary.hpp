#pragma once

#include <cstdint>
#include <string>

#include "nn/build/architecture.hpp"

namespace neurtran {

enum class AxisOrder : std::uint8_t { row_major, fortran };

/// A table of the layers of the outline.
std::string summary_of(const Architecture& architecture, AxisOrder order);

}  // namespace neurtran
