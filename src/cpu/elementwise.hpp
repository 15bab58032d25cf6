#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/element_program.hpp"
#include "base/range.hpp"
#include "base/shape.hpp"

namespace neurtran::cpu {

/// The bytes of each slot that a program works on at a time.
inline constexpr std::int64_t element_block_bytes = 1024;

/// A program, made ready for the shape and the type of its output.
struct ElementLoop {
  /// The output's axes as one input sees them: the innermost first, and joined so that the input has every other one.
  struct Input {
    Shape runs;                  ///< None if the input has all axes.
    bool repeats_first = false;  ///< Whether it lacks the innermost.
    bool is_steady = false;      ///< Whether every block reads the same elements of it.
  };

  /// An instruction. A sum or a difference takes in the products that only it uses, with each still rounded.
  struct FusedInstruction : ElementProgram::Instruction {
    std::size_t result;
    std::array<std::size_t, 2> factors{none, none};  ///< The slots that `first` and `second` are multiplied by.
  };
  static constexpr std::size_t none = ElementProgram::max_slots;

  ElementLoop(const ElementProgram& program, const Shape& shape, DataType type);

  std::vector<Input> inputs;
  std::vector<FusedInstruction> instructions;
  std::int64_t block;  ///< In elements.
  bool is_plain;       ///< Whether it is one instruction, and no input repeats.
};

/// Computes the given elements. `operands` are the inputs and then the output, which may be an input of its size.
using ElementwiseKernel = void (*)(const ElementLoop& loop, void* const* operands, const SymbolValues& symbols,
                                   Range elements);

ElementwiseKernel elementwise_kernel(DataType type);

}  // namespace neurtran::cpu
