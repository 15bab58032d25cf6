#include "gpu/elements/formula.hpp"

#include "gpu/elements/conversion.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/fusion.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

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

/// The element of an input that lacks some axes of `shape`. A scalar in float32 is converted here, which saves a
/// launch.
std::string load(KernelWriter& step, const Emitter& emitter, const std::string& name, ValueId input, const Shape& shape,
                 AxisSet lacking) {
  const TensorType type = emitter.type_of(input);
  const Node* const origin = origin_of(input, emitter.lowering);
  if (operator_of<ops::Cast>(origin) != nullptr && type.type == DataType::float32 && product(type.shape) == 1 &&
      !is_left_to_another(*origin, emitter.lowering)) {
    step.read(name, origin->inputs[0], KernelWriter::stored);
    return converted(name + "[0]", emitter.type_of(origin->inputs[0]).type, type.type, step.source);
  }
  step.read(name, input);
  std::vector<Axis<Extent>> axes(shape.size());
  Extent size;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    axes[axis] = {shape[axis], lacking[axis] ? 0 : size, {}};
    if (!lacking[axis]) size = shape[axis] * size;
  }
  return cat(name, "[", offset_along(as_usize(simplified(axes)), &Axis<std::string>::from), "]");
}

}  // namespace

void add_function(Source& source, std::string_view name, const ElementProgram& program, DataType type,
                  std::span<const std::optional<double>> constants) {
  std::string parameters;
  std::string statements;
  std::size_t slot = 0;
  for (; slot < program.inputs.size(); ++slot) {
    if (const std::optional<double> constant = slot < constants.size() ? constants[slot] : std::nullopt) {
      statements += cat("const ", type, " v", slot, " = ", literal(*constant, type), ";\n");
    } else {
      parameters += cat(parameters.empty() ? "" : ", ", type, " v", slot);
    }
  }
  for (const auto& [function, first, second] : program.instructions) {
    statements += cat("a = v", first, ", b = v", second, "; const ", type, " v", slot++, " = ",
                      expression_of(function, type), ";\n");
  }
  const auto lacks = [&](std::string_view helper) {
    return statements.find(helper) != std::string::npos && source.head.find(helper) == std::string::npos;
  };
  if (lacks("raised(")) source.head += integer_power_function;
  if (lacks("power_of(")) source.head += cat("typedef ", type, " operand_type;", power_function);
  source.head += cat("FUNCTION ", type, " ", name, "(", parameters, ") {\n", type, " a, b;\n", statements, "return v",
                     slot - 1, ";\n}\n");
}

std::vector<std::string> add_formula(KernelWriter& step, const Emitter& emitter, const Node& node,
                                     std::optional<std::size_t> given) {
  const auto& op = dynamic_cast<const ops::FusedElementwise&>(*node.op);
  std::vector<std::string> arguments;
  std::vector<std::optional<double>> constants(node.inputs.size());
  for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (const auto* constant = operator_of<ops::Constant>(origin_of(node.inputs[slot], emitter.lowering))) {
      constants[slot] = constant->value;
      continue;
    }
    arguments.push_back(slot == given ? "(value)"
                                      : load(step, emitter, cat("formula_input", slot), node.inputs[slot], op.shape,
                                             op.program.inputs[slot]));
  }
  add_function(step.source, "formula", op.program, emitter.type_of(node.outputs[0]).type, constants);
  return arguments;
}

std::string formula_of(std::span<const std::string> arguments) {
  std::string list;
  for (const std::string& argument : arguments) list += (list.empty() ? "" : ", ") + argument;
  return cat("formula(", list, ")");
}

}  // namespace neurtran::gpu
