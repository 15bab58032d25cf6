// The interpreter of element-wise programs. It keeps a strip of vectors in registers, as the accumulator of a machine
// with one address, so a chain of sums and products reads each operand once and stores nothing between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/element_program.hpp"

namespace neurtran::cpu {

/// An instruction combines the accumulator with one operand.
struct MachineInstruction {
  enum Code : std::uint8_t {
    load,
    add,
    subtract,
    subtract_from,
    multiply,
    divide,
    divide_into,
    minimum,
    maximum,
    equal,
    less,
    greater,
    gate,
    gate_operand,  ///< The accumulator is the gate.
    store,
    square,
    negate,
    relu,
    fetch,  ///< Asks the caches for the operand, which is a later strip of an array.
    call,   ///< Applies `function`. A second operand lies in a temporary strip.
  };

  /// Added to a code before `store`, it says that the operand is one number for the whole block.
  static constexpr int of_scalar = call + 1;

  std::uint8_t code;
  Function function = Function::add;

  // The operand of the strip at element `at` of a block lies `(at & mask) + offset` elements past address `base`.
  std::uint16_t base = 0;
  std::int32_t mask = 0;
  std::int32_t offset = 0;
  std::int32_t ahead = 0;  ///< How many elements past the strip a fetch looks.
};

struct Machine {
  /// Runs a program on a block of `count` elements. An element's bits do not depend on its place.
  void (*run)(std::span<const MachineInstruction> program, void* const* bases, std::int64_t count);

  /// Writes `lines` lines of `count` elements one after another, and up to a vector more. In the source, the elements
  /// lie `step` apart, and the lines `line_step`.
  void (*gather)(const void* from, std::int64_t step, std::int64_t count, std::int64_t line_step, std::int64_t lines,
                 void* to);

  std::int64_t lanes;
  std::int64_t strip;  ///< In elements. It is a power of two.
};

Machine element_machine(DataType type);

}  // namespace neurtran::cpu
