// Expressions as text, as in "a = parameter(1); x + sin(a*x)**2 / a". docs/expressions.md gives the language.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/shape.hpp"
#include "graph/builder.hpp"
#include "neurtran/description.hpp"

namespace neurtran {

class Formula {
 public:
  static constexpr std::size_t max_operands = 16;
  static constexpr std::size_t max_parameters = 8;

  struct Function {
    std::string_view name;
    Value (*of_arrays)(Value a, Value b);  ///< It is null unless the form is plain.
    std::size_t arity = 1;                 ///< Of its operands that are arrays.
    enum Form : std::uint8_t { plain, power, sum, mean, component, derivative, gradient } form = plain;
  };

  struct Instruction {
    const Function* function = nullptr;  ///< Null for a number or an operand.
    std::array<std::size_t, 2> arguments{};
    std::optional<double> number = std::nullopt;  ///< Its value, or for a function the channel, from 1.
    std::size_t slot = 0;                         ///< Of an operand. The parameters follow `max_operands`.
  };

  struct Parameter {
    double start;
    bool is_per_channel;
  };

  /// `names` are those of its operands. By default they are x1 to x16, and x for the first.
  explicit Formula(std::string_view text, const std::vector<std::string_view>& names = {});

  [[nodiscard]] std::size_t operand_count() const;
  [[nodiscard]] std::span<const Parameter> parameters() const { return parameters_; }
  [[nodiscard]] bool has_derivatives() const;

  /// Its result for these operands, by slot. Those with the most axes have their channels on the given one.
  [[nodiscard]] Value evaluate(const Values& operands, Layout layout, std::size_t channels) const;

 private:
  class Parser;

  std::vector<Instruction> steps_;
  std::size_t result_ = 0;
  std::vector<Parameter> parameters_;
};

/// Whether a text that could be a name is a formula.
inline bool is_formula(std::string_view text) { return text.find_first_of("()+-*/^=") != std::string_view::npos; }

/// Makes each "#7" in an `Expression`, which stands for the result of layer 7, one of its inputs.
void resolve_layers_in_formula(Layer& layer);

}  // namespace neurtran
