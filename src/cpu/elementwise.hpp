#pragma once

#include "base/element_program.hpp"
#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// Runs `program` on the given elements. The output may be one of the inputs.
using ElementwiseKernel = void (*)(const ElementProgram& program, const void* const* inputs, void* output,
                                   Range elements);

ElementwiseKernel elementwise_kernel(DataType type);

}  // namespace neurtran::cpu
