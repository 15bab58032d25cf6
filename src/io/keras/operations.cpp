// The operations that compute.
#include "io/keras/operations.hpp"

#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/masks.hpp"

namespace neurtran::io::keras {
namespace arithmetic {
namespace {

Tensors unary(const Use& use) { return {use.call.add(std::string(use.operation.op_type), {use.x()})}; }

Tensors binary(const Use& use) {
  return {use.call.add(std::string(use.operation.op_type), {use.x(), use.given.tensor("y")})};
}

Tensors named_activation(const Use& use) {
  return {use.call.add("Identity", {use.x()}, {{"activation", std::string(use.operation.op_type)}})};
}

Tensors with_alpha(const Use& use) {
  const std::string op_type(use.operation.op_type);
  return {use.call.add(op_type, {use.x()}, {{"alpha", use.given["alpha"].real_or(op_type == "LeakyRelu" ? 0.2 : 1)}})};
}

Tensors gelu(const Use& use) {
  const bool is_approximate = use.given["approximate"].flag_or(use.call.release().is_keras_3());
  return {use.call.add("Gelu", {use.x()}, {{"approximate", is_approximate ? "tanh" : "none"}})};
}

Tensors hard_sigmoid(const Use& use) { return {use.call.add("HardSigmoid", {use.x()}, {{"alpha", 1.0 / 6}})}; }

Tensor times(const Call& call, double factor, Tensor x) { return call.add("Mul", {x, call.constant(factor)}); }
Tensor plus(const Call& call, double term, Tensor x) { return call.add("Add", {x, call.constant(term)}); }
Tensor squared(const Call& call, Tensor x) { return call.add("Mul", {x, x}); }

template <int base>
Tensors logarithm(const Use& use) {
  return {times(use.call, base == 2 ? std::numbers::log2e : std::numbers::log10e, use.call.add("Log", {use.x()}))};
}

/// Near zero it is 2 atanh(x / (2 + x)), which loses no digits.
Tensors log1p(const Use& use) {
  const Call& call = use.call;
  const Tensor x = use.x();
  const Tensor is_small = compared(call, "Less", call.add("Abs", {x}), call.constant(0.5));
  const Tensor small = call.selected(is_small, x, call.constant(0.0));
  const Tensor half = call.add("Atanh", {call.add("Div", {small, plus(call, 2, small)})});
  return {call.selected(is_small, times(call, 2, half), call.add("Log", {plus(call, 1, x)}))};
}

/// It is 2 sinh(x / 2) exp(x / 2), which loses no digits, and has reached -1 well before the sinh overflows.
Tensors expm1(const Use& use) {
  const Call& call = use.call;
  const Tensor half = times(call, 0.5, call.add("Clip", {use.x()}, {{"min", -80.0}}));
  return {call.add("Mul", {times(call, 2, call.add("Sinh", {half})), call.add("Exp", {half})})};
}

/// The smaller coordinate goes over the larger, so that the derivative is finite on the axes too.
Tensors arctan2(const Use& use) {
  const Call& call = use.call;
  const Tensor y = use.given.tensor("y");
  const Tensor x = use.x();
  const Tensor zero = call.constant(0.0);
  const Tensor is_steep = compared(call, "Greater", call.add("Abs", {y}), call.add("Abs", {x}));
  const Tensor larger = call.selected(is_steep, y, x);
  const Tensor angle = call.add(
      "Atan", {call.add("Div", {call.selected(is_steep, x, y), call.selected(larger, larger, call.constant(1.0))})});
  const Tensor half_turn =
      call.selected(compared(call, "Less", y, zero), call.constant(-std::numbers::pi), call.constant(std::numbers::pi));
  return {call.selected(is_steep, call.add("Sub", {times(call, 0.5, half_turn), angle}),
                        call.add("Add", {angle, call.add("Mul", {half_turn, compared(call, "Less", x, zero)})}))};
}

Tensors rounded(const Use& use) {
  if (use.given["decimals"].integer_or(0) != 0) unsupported("it must round to whole numbers");
  return {use.call.add("Round", {use.x()})};
}

Tensors clip(const Use& use) {
  const auto bound = [&](std::string_view name) { return use.given.has(name) ? use.given.tensor(name) : Tensor{}; };
  return {use.call.add("Clip", {use.x(), bound("x_min"), bound("x_max")})};
}

Integers reduced_axes(const Use& use) {
  if (use.given["axis"].is_null()) unsupported("it works along the axis of the samples; give it an axis");
  return axes_in(use.x(), use.given["axis"]);
}

Tensor reduced(const Use& use, std::string_view op_type, Tensor x) {
  return use.call.reduced(std::string(op_type), x, reduced_axes(use), use.given["keepdims"].flag_or(false));
}

Tensors reduction(const Use& use) { return {reduced(use, use.operation.op_type, use.x())}; }

Tensor variance(const Use& use) {
  const Tensor x = use.x();
  const Tensor mean = use.call.reduced("ReduceMean", x, reduced_axes(use), true);
  return reduced(use, "ReduceMean", squared(use.call, use.call.add("Sub", {x, mean})));
}

Tensors norm(const Use& use) {
  const Json order = use.given["ord"];
  const bool is_vector = reduced_axes(use).size() == 1;
  const bool is_euclidean =
      order.is_number() ? is_vector && order.real() == 2 : is_one_of(order.text_or("fro"), {"fro", "euclidean"});
  if (!is_euclidean && (!is_vector || !order.is_number() || order.real() != 1))
    unsupported("it must be the Euclidean norm, or that of order 1 of a vector");
  return {reduced(use, is_euclidean ? "ReduceL2" : "ReduceL1", use.x())};
}

/// Keras's epsilon bounds the length, and TensorFlow's its square.
Tensors normalize(const Use& use) {
  if (use.given["order"].integer_or(2) != 2) unsupported("it must have the order 2");
  const bool is_of_keras = use.call.release().is_keras_3();
  const double epsilon = use.given["epsilon"].real_or(is_of_keras ? 1e-7 : 1e-12);
  return {of_unit_length(use.call, use.x(), reduced_axes(use), is_of_keras ? epsilon * epsilon : epsilon)};
}

Tensors softmax(const Use& use) {
  const std::int64_t axis = use.call.release().is_keras_3() ? use.axis("axis") : use.axis("axis", -1);
  return {use.call.add(std::string(use.operation.op_type), {use.x()}, {{"axis", axis}})};
}

Tensors cumulative(const Use& use) {
  const auto flag = [&](std::string_view name) { return std::int64_t{use.given[name].flag_or(false) ? 1 : 0}; };
  return {use.call.add(std::string(use.operation.op_type),
                       {use.x(), use.call.constant(static_cast<double>(use.axis("axis")))},
                       {{"exclusive", flag("exclusive")}, {"reverse", flag("reverse")}})};
}

Tensors differences(const Use& use) {
  constexpr std::int64_t most = 100;
  const std::int64_t axis = use.axis("axis", -1);
  const std::int64_t count = use.given["n"].integer_or(1);
  if (count > most) unsupported("it can take differences at most ", most, " times");
  Tensor y = use.x();
  for (std::int64_t i = 0; i < count; ++i)
    y = use.call.add("Sub", {use.call.sliced(y, axis, 1, far_end), use.call.sliced(y, axis, 0, -1)});
  return {y};
}

Tensors matrix_product(const Use& use) {
  const auto side = [&](std::string_view name, std::string_view flag) {
    const Tensor x = use.given.tensor(name);
    return use.given[flag].flag_or(false) ? use.call.transposed(x, order_ending_in(x, {x.rank - 2})) : x;
  };
  const Tensor a = side("x", "transpose_a");
  const Tensor b = side("y", "transpose_b");
  if (use.operation.names == "dot" && b.rank > 2) unsupported("its second operand must be a vector or a matrix");
  return {use.call.add("MatMul", {a, b}, {}, std::max(a.rank, b.rank) - (std::min(a.rank, b.rank) == 1 ? 1 : 0))};
}

Tensors einsum(const Use& use) {
  Tensors operands;
  for (const char* name : {"x", "x2", "x3", "x4", "x5", "x6"}) {
    if (use.given.has(name)) operands.push_back(use.given.tensor(name));
  }
  return {contracted(use.call, use.given["subscripts"].text(), operands)};
}

/// The derivatives of the network are those of its values, so only training would differ from Keras's.
Tensors stop_gradient(const Use& use) {
  return {use.call.add("Identity", {use.x()}, {{"unsupported_in_training", "a stop_gradient"}})};
}

constexpr std::string_view one = "x|features";
constexpr std::string_view two = "x|x1 y|x2";
constexpr std::string_view along_axes = "x axis keepdims";

constexpr auto table = std::to_array<Operation>({
    {"add", two, binary, "Add"},
    {"subtract", two, binary, "Sub"},
    {"multiply", two, binary, "Mul"},
    {"divide truedivide truediv", two, binary, "Div"},
    {"power pow", two, binary, "Pow"},
    {"maximum", two, binary, "Max"},
    {"minimum", two, binary, "Min"},
    {"mod floormod", two, binary, "Mod"},
    {"floordivide floordiv", two, [](const Use& use) { return Tensors{use.call.add("Floor", {binary(use)[0]})}; },
     "Div"},
    {"arctan2 atan2", "y|x1 x|x2", arctan2},
    {"negative", one, unary, "Neg"},
    {"absolute abs", one, unary, "Abs"},
    {"sign", one, unary, "Sign"},
    {"floor", one, unary, "Floor"},
    {"ceil", one, unary, "Ceil"},
    {"round", "x decimals", rounded},
    {"reciprocal", one, unary, "Reciprocal"},
    {"square", one, [](const Use& use) { return Tensors{squared(use.call, use.x())}; }},
    {"sqrt", one, unary, "Sqrt"},
    {"rsqrt", one, [](const Use& use) { return Tensors{use.call.add("Reciprocal", {unary(use)[0]})}; }, "Sqrt"},
    {"exp", one, unary, "Exp"},
    {"expm1", one, expm1},
    {"log", one, unary, "Log"},
    {"log1p", one, log1p},
    {"log2", one, logarithm<2>},
    {"log10", one, logarithm<10>},
    {"sin", one, unary, "Sin"},
    {"cos", one, unary, "Cos"},
    {"tan", one, unary, "Tan"},
    {"sinh", one, unary, "Sinh"},
    {"cosh", one, unary, "Cosh"},
    {"tanh", one, unary, "Tanh"},
    {"arcsin asin", one, unary, "Asin"},
    {"arccos acos", one, unary, "Acos"},
    {"arctan atan", one, unary, "Atan"},
    {"arcsinh asinh", one, unary, "Asinh"},
    {"arccosh acosh", one, unary, "Acosh"},
    {"arctanh atanh", one, unary, "Atanh"},
    {"erf", one, unary, "Erf"},
    {"clip clipbyvalue", "x x_min|clip_value_min x_max|clip_value_max", clip},
    {"relu", one, unary, "Relu"},
    {"selu", one, unary, "Selu"},
    {"sigmoid", one, unary, "Sigmoid"},
    {"softplus", one, unary, "Softplus"},
    {"softsign", one, unary, "Softsign"},
    {"relu6", one, named_activation, "relu6"},
    {"silu swish", one, named_activation, "silu"},
    {"hardsilu hardswish", one, named_activation, "hard_silu"},
    {"hardtanh", one, named_activation, "hard_tanh"},
    {"logsigmoid", one, named_activation, "log_sigmoid"},
    {"hardsigmoid", one, hard_sigmoid},
    {"gelu", "x approximate", gelu},
    {"leakyrelu", "x alpha|negative_slope", with_alpha, "LeakyRelu"},
    {"elu", "x alpha", with_alpha, "Elu"},
    {"celu", "x alpha", with_alpha, "Celu"},
    {"softmax", "x axis", softmax, "Softmax"},
    {"logsoftmax", "x axis", softmax, "LogSoftmax"},
    {"sum reducesum", along_axes, reduction, "ReduceSum"},
    {"mean average reducemean", along_axes, reduction, "ReduceMean"},
    {"max amax reducemax", along_axes, reduction, "ReduceMax"},
    {"min amin reducemin", along_axes, reduction, "ReduceMin"},
    {"prod reduceprod", along_axes, reduction, "ReduceProd"},
    {"logsumexp reducelogsumexp", along_axes, reduction, "ReduceLogSumExp"},
    {"var reducevariance", along_axes, [](const Use& use) { return Tensors{variance(use)}; }},
    {"std reducestd", along_axes, [](const Use& use) { return Tensors{use.call.add("Sqrt", {variance(use)})}; }},
    {"norm", "x ord axis keepdims", norm},
    {"normalize l2normalize", "x axis order epsilon", normalize},
    {"cumsum", "x axis exclusive reverse", cumulative, "CumSum"},
    {"cumprod", "x axis exclusive reverse", cumulative, "CumProd"},
    {"diff", "x n axis", differences},
    {"matmul", "x|x1 y|x2|b transpose_a transpose_b", matrix_product},
    {"dot", "x|x1 y|x2 transpose_a transpose_b", matrix_product},
    {"einsum", "x x2 x3 x4 x5 x6 subscripts", einsum},
    {"stopgradient", one, stop_gradient},
});

Tensors comparison(const Use& use) {
  return {compared(use.call, std::string(use.operation.op_type), use.x(), use.given.tensor("y"))};
}

Tensors of_truths(const Use& use) {
  return {use.call.add(std::string(use.operation.op_type),
                       {truth_in(use.call, use.x()), truth_in(use.call, use.given.tensor("y"))})};
}

Tensors test(const Use& use) { return {use.call.cast(unary(use)[0], DataType::float32)}; }

Tensors any_or_all(const Use& use) { return {reduced(use, use.operation.op_type, truth_in(use.call, use.x()))}; }

Tensors where(const Use& use) {
  return {use.call.selected(use.given.tensor("condition"), use.x(), use.given.tensor("y"))};
}

Tensors cast(const Use& use) {
  const std::string_view dtype = use.given["dtype"].text_or("float32");
  if (dtype == "bool") return {truth_in(use.call, use.x())};
  if (dtype == "int32" || dtype == "int64") return {use.call.cast(use.x(), DataType::int64)};
  if (dtype != "float32" && dtype != "float64") unsupported("it cannot cast to ", Quoted{dtype});
  return {use.x()};
}

Tensors place_of_extreme(const Use& use) {
  const bool keeps = use.given["keepdims"].flag_or(false);
  Tensor y = use.call.add(std::string(use.operation.op_type), {use.x()},
                          {{"axis", use.axis("axis")}, {"keepdims", std::int64_t{keeps ? 1 : 0}}},
                          use.x().rank - (keeps ? 0 : 1));
  y.is_integer = true;
  return {y};
}

Tensors top_k(const Use& use) {
  const Tensor values =
      use.call.add("TopK", {use.x()}, {{"k", integers_of(use.given["k"])}, {"axis", axis_in(use.x(), -1)}});
  Tensor places = use.call.add("Result", {values}, {{"index", std::int64_t{1}}});
  places.is_integer = true;
  return {values, places};
}

Tensors sort(const Use& use) {
  const std::int64_t axis = use.axis("axis");
  return {use.call.add("TopK", {use.x(), use.call.extents(use.x(), axis, axis + 1)},
                       {{"axis", axis}, {"largest", std::int64_t{0}}})};
}

/// An index that is out of range gives zeros.
Tensors one_hot(const Use& use) {
  const Call& call = use.call;
  const std::int64_t count = integers_of(use.given["num_classes"]).at(0);
  const Tensor classes =
      call.add("Range", {call.constant(0.0), call.constant(static_cast<double>(count)), call.constant(1.0)}, {}, 1);
  const Tensor y = compared(call, "Equal", call.unsqueezed(use.x(), use.x().rank), classes);
  return {call.transposed(y, inverse(order_ending_in(y, {axis_in(y, use.given["axis"].integer_or(-1))})))};
}

constexpr auto comparing_table = std::to_array<Operation>({
    {"equal", two, comparison, "Equal"},
    {"notequal", two, [](const Use& use) { return Tensors{negated(use.call, comparison(use)[0])}; }, "Equal"},
    {"greater", two, comparison, "Greater"},
    {"greaterequal", two, comparison, "GreaterOrEqual"},
    {"less", two, comparison, "Less"},
    {"lessequal", two, comparison, "LessOrEqual"},
    {"logicaland", two, of_truths, "Min"},
    {"logicalor", two, of_truths, "Max"},
    {"logicalxor", two, [](const Use& use) { return Tensors{use.call.add("Abs", {of_truths(use)[0]})}; }, "Sub"},
    {"logicalnot", one, [](const Use& use) { return Tensors{negated(use.call, truth_in(use.call, use.x()))}; }},
    {"isnan", one, test, "IsNaN"},
    {"isinf", one, test, "IsInf"},
    {"any reduceany", along_axes, any_or_all, "ReduceMax"},
    {"all reduceall", along_axes, any_or_all, "ReduceMin"},
    {"where", "condition x|x1 y|x2", where},
    {"cast converttotensor", "x dtype", cast},
    {"argmax", "x axis keepdims", place_of_extreme, "ArgMax"},
    {"argmin", "x axis keepdims", place_of_extreme, "ArgMin"},
    {"topk", "x k sorted is_stable", top_k},
    {"sort", "x axis", sort},
    {"onehot", "x num_classes|depth axis", one_hot},
});

}  // namespace
}  // namespace arithmetic

namespace {

const Operation* find_operation(const Node& node, std::span<const Operation> table) {
  const std::string_view name = std::string_view(node.kind).substr(node.kind.find(' ') + 1);
  const auto found = std::ranges::find_if(table, [&](const Operation& row) { return is_listed_in(row.names, name); });
  return node.is_operation() && found != table.end() ? &*found : nullptr;
}

const Operation* find_operation(const Node& node) {
  for (const auto table : {arithmetic_operations(), comparing_operations(), shaping_operations()}) {
    if (const Operation* const found = find_operation(node, table)) return found;
  }
  return nullptr;
}

}  // namespace

std::span<const Operation> arithmetic_operations() { return arithmetic::table; }
std::span<const Operation> comparing_operations() { return arithmetic::comparing_table; }

std::int64_t Use::axis(std::string_view name, std::optional<std::int64_t> fallback) const {
  if (given[name].is_null() && !fallback) unsupported("it works along the axis of the samples; give it an axis");
  const Integers axes = given[name].is_null() ? Integers{fallback.value_or(0)} : integers_of(given[name]);
  if (axes.size() != 1) unsupported("it must have one axis, but has ", axes.size());
  return axis_in(x(), axes[0]);
}

// The result has the letters after the arrow or, without one, those that occur once; and the axes of any ellipsis.
Tensor contracted(const Call& call, std::string_view equation, const Tensors& operands) {
  const auto is_letter = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
  };
  const std::size_t arrow = equation.find("->");
  const std::string_view terms = equation.substr(0, arrow);
  std::int64_t elided = 0;
  std::size_t start = 0;
  for (const Tensor& operand : operands) {
    const std::string_view term = terms.substr(std::min(start, terms.size()), terms.find(',', start) - start);
    elided = std::max(elided, operand.rank - std::ranges::count_if(term, is_letter));
    start += term.size() + 1;
  }
  const auto is_kept = [&](char letter) {
    return is_letter(letter) && (arrow != std::string_view::npos || terms.find(letter) == terms.rfind(letter));
  };
  const std::int64_t rank =
      elided + std::ranges::count_if(arrow == std::string_view::npos ? terms : equation.substr(arrow), is_kept);
  return call.add("Einsum", {operands.begin(), operands.end()}, {{"equation", std::string(equation)}}, rank);
}

bool is_known_operation(const Node& node) { return find_operation(node) != nullptr; }

bool is_arithmetic_operation(const Node& node) { return find_operation(node, arithmetic_operations()) != nullptr; }

Tensors convert_operation(const Call& call) {
  const Operation& operation = *find_operation(call.node);
  return operation.convert({call, operation, Parameters(call, operation.signature)});
}

}  // namespace neurtran::io::keras
