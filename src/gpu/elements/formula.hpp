#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/element_program.hpp"
#include "gpu/kernel_writer.hpp"

namespace neurtran::gpu {

/// Adds a function with a parameter for each input of the program, but for those whose `constants` are given.
void add_function(Source& source, std::string_view name, const ElementProgram& program, DataType type,
                  std::span<const std::optional<double>> constants = {});

/// Adds the program of a `FusedElementwise` node to a step, as the function `formula`, and the buffers that it reads.
/// Gives its arguments for the output's row-major index `at`. For the input `given` that is the word `value`.
std::vector<std::string> add_formula(KernelWriter& step, const Emitter& emitter, const Node& node,
                                     std::optional<std::size_t> given = {});

/// The call of that function.
std::string formula_of(std::span<const std::string> arguments);

}  // namespace neurtran::gpu
