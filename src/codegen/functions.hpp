#pragma once

#include <optional>
#include <string>

#include "base/element_program.hpp"
#include "codegen/writer.hpp"

namespace neurtran::codegen {

/// The element-wise functions of one type, as statements. They call no procedure of the module, so loops over them
/// vectorise. For finite operands none raises an exception of overflow in a function, of division by zero, or of an
/// invalid operation: it gives the infinity or the NaN without.
class Functions {
 public:
  /// A variable, or a number.
  struct Operand {
    std::string text;
    std::optional<double> value = std::nullopt;
  };

  Functions(Writer& writer, DataType type) : writer_(writer), language_(writer.language), type_(type) {}

  /// The element of a tensor.
  Operand load(const Tensor& scalar);

  /// Gives an expression that is no operand of another without parentheses.
  std::string apply(Function function, Operand a, Operand b);
  std::string apply(Function function, const std::string& a) { return apply(function, {a}, {a}); }

  /// As `ops::Cast`, from this type.
  std::string cast(const std::string& a, DataType to);

  // Conditions. Compilers warn of `==` between reals.
  [[nodiscard]] std::string equal(const std::string& a, const std::string& b) const;
  [[nodiscard]] std::string is_nan(const std::string& a) const;
  std::string is_zero(const std::string& a);

  /// Whether `a` comes before `b` in ascending order, in which a NaN is the largest number.
  [[nodiscard]] std::string precedes(const std::string& a, const std::string& b) const;

 private:
  std::string let(const std::string& value) { return writer_.let(type_, value); }
  std::string number(double value) { return writer_.number(value, type_); }
  [[nodiscard]] std::string call(std::string_view function, const std::string& arguments) const {
    return language_.call(function, type_, arguments);
  }
  [[nodiscard]] std::string select(const std::string& condition, const std::string& yes, const std::string& no) const {
    return language_.select(condition, yes, no);
  }

  std::string size_or_one(const std::string& a);
  std::string clamped(const std::string& a, double bound);
  std::string quotient(const std::string& a, const Operand& b);
  std::string exponential(const std::string& a);
  std::string logarithm(const std::string& a);
  std::string log1p(const std::string& a);
  std::string tanh(const std::string& a);
  std::string power_of_size(const std::string& a, const Operand& b);
  std::string general_power(const std::string& a, const Operand& b);
  std::string of_two_reals(Function function, const std::string& a, const Operand& b);
  std::string of_one_real(Function function, const std::string& a);

  Writer& writer_;
  Language& language_;
  DataType type_;
};

}  // namespace neurtran::codegen
