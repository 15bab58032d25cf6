#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace neurtran {

/// The element-wise functions. Those up to `gate` take two operands, the others one.
enum class Function : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  power,      ///< `|a|^b`, where `b` is the same for all elements. It is 0 for `a` = 0, unless `b` is 0.
  odd_power,  ///< The same, times the sign of `a`.
  gate,       ///< The first operand, but zero where the second is zero or negative.
  negate,
  round,  ///< Ties go to even.
  sqrt,
  exp,
  relu,
  tanh,
  sigmoid,
};

inline constexpr std::size_t function_count = static_cast<std::size_t>(Function::sigmoid) + 1;

constexpr std::size_t arity(Function function) { return function <= Function::gate ? 2 : 1; }

/// Several element-wise functions that run as one pass over memory. The slots are the inputs, and then the
/// result of each instruction. The last slot is the output.
struct ElementProgram {
  static constexpr std::size_t max_slots = 20;

  struct Instruction {
    Function function;
    std::size_t first;
    std::size_t second;  ///< Equal to `first` for a function of one operand.
  };

  std::vector<bool> scalar_inputs;  ///< For each input, whether it is one number that serves every element.
  std::vector<Instruction> instructions;

  [[nodiscard]] std::size_t slots() const { return scalar_inputs.size() + instructions.size(); }
};

}  // namespace neurtran
