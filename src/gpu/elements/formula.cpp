#include "gpu/elements/formula.hpp"

#include "gpu/product/tensor_cores.hpp"

namespace neurtran::gpu {
namespace {

// The exponent is mostly a constant, and the compiler then keeps one branch.
constexpr std::string_view power_function = R"(
FUNCTION operand_type power_of(operand_type x, operand_type exponent) {
  if (exponent == 0) return 1;
  const operand_type size = fabs(exponent);
  operand_type result = x;
  if (size * 2 == 1) {
    result = sqrt(x);
  } else if (size <= 64 && floor(size) == size) {
    operand_type square = x;
    for (int left = (int)size - 1; left > 0; left /= 2, square *= square) result = left % 2 == 1 ? result * square : result;
  } else {
    result = pow(x, size);
  }
  return exponent > 0 ? result : x == 0 ? 0 : 1 / result;
}
)";

constexpr std::string_view integer_power_function = R"(
FUNCTION i64 raised(i64 base, i64 exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  u64 result = 1, square = base;
  for (u64 left = exponent; left > 0; left /= 2, square *= square) result *= left % 2 == 1 ? square : 1;
  return (i64)result;
}
)";

// The polynomial is fitted to a relative error of 6e-5. Beyond 4 the result is 1.
constexpr std::string_view quick_erf = R"(
FUNCTION f32 quick_erf(f32 x) {
  const f32 square = fmin(x * x, 16.0F);
  return quick_tanh(x * fma(fma(-0.00161516F, square, 0.10364081F), square, 1.12831392F));
}
)";

/// Empty for the functions that have no quicker form.
std::string_view quick_expression_of(Function function, bool by_scalar) {
  switch (function) {
    case Function::divide: return by_scalar ? "a * (1 / b)" : "";
    case Function::exp: return "quick_exp(a)";
    case Function::erf: return "quick_erf(a)";
    case Function::tanh: return "quick_tanh(a)";
    case Function::sigmoid: return "quick_inverse(1 + quick_exp(-a))";
    default: return {};
  }
}

/// The functions that differ for int64. Empty for the others.
std::string_view integer_expression_of(Function function) {
  switch (function) {
    case Function::add: return "(i64)((u64)a + (u64)b)";
    case Function::subtract: return "(i64)((u64)a - (u64)b)";
    case Function::multiply: return "(i64)((u64)a * (u64)b)";
    case Function::divide: return "b == 0 ? 0 : b == -1 ? (i64)(0 - (u64)a) : a / b";
    case Function::general_power: return "raised(a, b)";
    case Function::remainder: return "b == 0 || b == -1 ? 0 : a % b";
    case Function::minimum: return "a < b ? a : b";
    case Function::maximum: return "a > b ? a : b";
    case Function::negate: return "(i64)(0 - (u64)a)";
    case Function::abs: return "a < 0 ? (i64)(0 - (u64)a) : a";
    case Function::floor:
    case Function::round: return "a";
    default: return {};
  }
}

/// In terms of the operands `a` and `b`.
std::string expression_of(Function function, DataType type) {
  if (type == DataType::int64 && !integer_expression_of(function).empty()) return cat(integer_expression_of(function));
  const auto on_bits = [&](std::string_view operation) {
    return cat("as_", type, "(bits_of_", type, "(a) ", operation, " bits_of_", type, "(b))");
  };
  switch (function) {
    case Function::add: return "a + b";
    case Function::subtract: return "a - b";
    case Function::multiply: return "a * b";
    case Function::divide: return "a / b";
    case Function::power: return "power_of(fabs(a), b)";
    case Function::odd_power: return "a == 0 || a != a ? a : copysign(power_of(fabs(a), b), a)";
    case Function::general_power: return "b == 2 ? a * a : b == 1 ? a : pow(a, b)";
    case Function::remainder: return "fmod(a, b)";
    case Function::atan2: return "atan2(a, b)";
    case Function::detach: return "a";
    case Function::minimum: return cat("a == b ? ", on_bits("|"), " : a < b || a != a ? a : b");
    case Function::maximum: return cat("a == b ? ", on_bits("&"), " : a > b || a != a ? a : b");
    case Function::less: return "a < b ? 1 : 0";
    case Function::less_equal: return "a <= b ? 1 : 0";
    case Function::equal: return "a == b ? 1 : 0";
    case Function::keep: return cat("b == 0 ? ", literal(-0.0, type), " : a");
    case Function::gate: return "b <= 0 ? 0 : a";
    case Function::negate: return "-a";
    case Function::abs: return "fabs(a)";
    case Function::sign: return "a > 0 ? 1 : a < 0 ? -1 : a";
    case Function::floor: return "floor(a)";
    case Function::round: return "rint(a)";
    case Function::sqrt: return "sqrt(a)";
    case Function::exp: return "exp(a)";
    case Function::expm1: return "expm1(a)";
    case Function::log: return "log(a)";
    case Function::log1p: return "log1p(a)";
    case Function::erf: return "erf(a)";
    case Function::sin: return "sin(a)";
    case Function::cos: return "cos(a)";
    case Function::softplus: return "(a < 0 ? 0 : a) + log1p(exp(-fabs(a)))";
    case Function::relu: return "a < 0 ? 0 : a";
    case Function::tanh: return "tanh(a)";
    case Function::sigmoid: return "(a < 0 ? exp(-fabs(a)) : 1) / (1 + exp(-fabs(a)))";
  }
  fail(Status::internal_error, "there is no function number ", static_cast<int>(function));
}

}  // namespace

void add_function(Source& source, std::string_view name, const ElementProgram& program, DataType type,
                  Accuracy accuracy, std::span<const std::size_t> results) {
  std::string parameters = results.empty() ? "" : cat(type, "* results");
  std::string statements;
  std::size_t slot = 0;
  for (; slot < program.inputs.size(); ++slot) parameters += cat(parameters.empty() ? "" : ", ", type, " v", slot);
  for (const auto& [function, first, second] : program.instructions) {
    const bool by_scalar = second < program.inputs.size() && program.inputs[second].all();
    const std::string_view quick = accuracy == Accuracy::quick ? quick_expression_of(function, by_scalar) : "";
    statements += cat("a = v", first, ", b = v", second, "; const ", type, " v", slot++, " = ",
                      quick.empty() ? expression_of(function, type) : cat(quick), ";\n");
  }
  const auto calls = [&](std::string_view helper) { return statements.find(helper) != std::string::npos; };
  if (calls("raised(")) source.include(integer_power_function);
  if (calls("power_of(")) source.include(cat("typedef ", type, " operand_type;", power_function));
  if (calls("quick_")) add_tensor_core_words(source);
  if (calls("quick_erf(")) source.include(quick_erf);
  for (std::size_t i = 0; i < results.size(); ++i) statements += cat("results[", i, "] = v", results[i], ";\n");
  if (results.empty()) statements += cat("return v", slot - 1, ";\n");
  source.head += cat("FUNCTION ", results.empty() ? type_name(type) : "void", " ", name, "(", parameters, ") {\n", type,
                     " a, b;\n", statements, "}\n");
}

}  // namespace neurtran::gpu
