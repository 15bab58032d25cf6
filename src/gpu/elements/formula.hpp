#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/element_program.hpp"
#include "gpu/source.hpp"

namespace neurtran::gpu {

/// Behind a product of bfloat16, whose sums have about eight good bits, some functions keep only eleven or more.
enum class Accuracy : std::uint8_t { full, quick };

/// Adds a function with a parameter for each input of the program. It returns the last slot, unless there are
/// `results`: those slots it writes to an array, which is its first parameter.
void add_function(Source& source, std::string_view name, const ElementProgram& program, DataType type,
                  Accuracy accuracy, std::span<const std::size_t> results = {});

}  // namespace neurtran::gpu
