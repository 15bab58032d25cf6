#pragma once

// Arithmetic on int64. Networks compute few integers, so these are plain loops.

#include "base/element_program.hpp"
#include "base/range.hpp"
#include "base/shape.hpp"
#include "cpu/reduce.hpp"

namespace neurtran::cpu {

/// Runs a program on int64, for the given elements of an output of these extents. `operands` are the inputs and then
/// the output.
void run_on_integers(const ElementProgram& program, const Extents& extents, void* const* operands, Range elements);

/// The sums of a `Reduction` of int64.
void sum_integers(const Reduction& reduction, Share share);

}  // namespace neurtran::cpu
