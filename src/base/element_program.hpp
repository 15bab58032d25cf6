#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "neurtran/view.hpp"

namespace neurtran {

/// The element-wise functions. Those up to `gate` take two operands, the others one.
enum class Function : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  power,          ///< `|a|^b`, where `b` is the same for all elements. It is 0 for `a` = 0, unless `b` is 0.
  odd_power,      ///< The same, times the sign of `a`.
  general_power,  ///< C's `pow`.
  remainder,      ///< C's `fmod`.
  atan2,          ///< C's `atan2`.
  minimum,        ///< NaN if either is. -0 lies below +0.
  maximum,
  less,  ///< 1 or 0, as are the next two.
  less_equal,
  equal,
  keep,    ///< The first operand, but where the second is zero -0, which changes no sum.
  gate,    ///< The first operand, but zero where the second is zero or negative.
  detach,  ///< Its operand, with a derivative of zero.
  negate,
  abs,
  sign,  ///< Zeros and NaNs stay as they are.
  floor,
  round,  ///< Ties go to even.
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  erf,
  sin,
  cos,
  softplus,
  relu,
  tanh,
  sigmoid,
};

inline constexpr std::size_t function_count = static_cast<std::size_t>(Function::sigmoid) + 1;

constexpr std::string_view name_of(Function function) {
  constexpr std::array<std::string_view, function_count> names{
      "add",     "subtract", "multiply", "divide",     "power", "odd_power", "general_power", "remainder", "atan2",
      "minimum", "maximum",  "less",     "less_equal", "equal", "keep",      "gate",          "detach",    "negate",
      "abs",     "sign",     "floor",    "round",      "sqrt",  "exp",       "expm1",         "log",       "log1p",
      "erf",     "sin",      "cos",      "softplus",   "relu",  "tanh",      "sigmoid"};
  static_assert(names.back() == "sigmoid");
  return names[static_cast<std::size_t>(function)];
}

constexpr std::size_t arity(Function function) { return function <= Function::gate ? 2 : 1; }

/// Whether a function also takes int64. Sums and products wrap round, a quotient is rounded towards zero, and division
/// by zero gives 0.
constexpr bool takes_integers(Function function) {
  return (function <= Function::round && function != Function::power && function != Function::odd_power &&
          function != Function::atan2) ||
         function == Function::relu;
}

using AxisSet = std::bitset<max_rank>;

/// Several element-wise functions that run as one pass over memory. The slots are the inputs, and then the
/// result of each instruction. The last slot is the output.
struct ElementProgram {
  static constexpr std::size_t max_slots = 20;

  struct Instruction {
    Function function;
    std::size_t first;
    std::size_t second;  ///< Equal to `first` for a function of one operand.
  };

  std::vector<AxisSet> inputs;  ///< For each, the axes of the output that it lacks, and along which it repeats.
  std::vector<Instruction> instructions;

  [[nodiscard]] std::size_t slots() const { return inputs.size() + instructions.size(); }
};

}  // namespace neurtran
