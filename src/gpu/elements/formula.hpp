#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/kernel_writer.hpp"

namespace neurtran::gpu {

/// Adds the program of a `FusedElementwise` node to a step, as the function `formula`, and the buffers that it reads.
/// Gives its arguments for the output's row-major index `at`. For the input `given` that is the word `value`.
std::vector<std::string> add_formula(KernelWriter& step, const Emitter& emitter, const Node& node,
                                     std::optional<std::size_t> given = {});

/// The call of that function.
std::string formula_of(std::span<const std::string> arguments);

}  // namespace neurtran::gpu
