// What `x + y`, `x[:, :3]` and the like leave in a functional model.
#include <algorithm>
#include <array>
#include <limits>

#include "io/files.hpp"
#include "io/keras/emitter.hpp"

namespace neurtran::io::keras {
namespace {

struct Operation {
  std::string_view name;  ///< In Keras 3 or in TensorFlow, as `bare_word` gives it.
  std::string_view op_type;
  std::size_t operands;  ///< 0 for any number.
};

constexpr auto operations = std::to_array<Operation>({
    {"add", "Add", 2},
    {"subtract", "Sub", 2},
    {"multiply", "Mul", 2},
    {"divide", "Div", 2},
    {"truedivide", "Div", 2},
    {"truediv", "Div", 2},
    {"power", "Pow", 2},
    {"pow", "Pow", 2},
    {"maximum", "Max", 2},
    {"minimum", "Min", 2},
    {"negative", "Neg", 1},
    {"absolute", "Abs", 1},
    {"abs", "Abs", 1},
    {"exp", "Exp", 1},
    {"log", "Log", 1},
    {"sqrt", "Sqrt", 1},
    {"sin", "Sin", 1},
    {"cos", "Cos", 1},
    {"tanh", "Tanh", 1},
    {"sigmoid", "Sigmoid", 1},
    {"softplus", "Softplus", 1},
    {"square", "Mul", 1},
    {"concatenate", "Concat", 0},
    {"concat", "Concat", 0},
    {"getitem", "Slice", 2},
});

const Operation* find_operation(const Node& node) {
  constexpr std::string_view prefix = "op ";
  if (!node.kind.starts_with(prefix)) return nullptr;
  const auto* found =
      std::ranges::find(operations, std::string_view(node.kind).substr(prefix.size()), &Operation::name);
  return found == operations.end() ? nullptr : found;
}

Tensor subscripted(const Call& call, const Json& key) {
  constexpr std::int64_t far = std::numeric_limits<std::int64_t>::max();
  const std::vector<Json> subscripts = key.is_list() ? key.items() : std::vector{key};
  const std::int64_t named = std::ranges::count_if(subscripts, [](const Json& one) { return !one.is_null(); });
  Tensor y = call.x();
  std::int64_t axis = 0;
  for (const Json& subscript : subscripts) {
    const std::string_view kind = subscript["class_name"].text_or("");
    if (kind == "__ellipsis__") {
      axis += std::max<std::int64_t>(0, call.x().rank - (named - 1));
    } else if (subscript.is_null()) {
      if (axis == 0) unsupported("it puts an axis before the samples");
      y = call.unsqueezed(y, axis++);
    } else if (subscript.is_number()) {
      const std::int64_t index = integers_of(subscript)[0];
      const Attributes one{{"starts", Integers{index}},
                           {"ends", Integers{index == -1 ? far : index + 1}},
                           {"axes", Integers{axis_in(y, axis)}}};
      y = call.squeezed(call.add("Slice", {y}, one), axis);
    } else if (subscript.is_object() && (kind.empty() || kind == "__slice__")) {
      const Json slice = subscript["config"].otherwise(subscript);
      const std::int64_t step = slice["step"].integer_or(1);
      const std::int64_t start = slice["start"].integer_or(step < 0 ? -1 : 0);
      const std::int64_t stop = slice["stop"].integer_or(step < 0 ? -far : far);
      if (start != 0 || stop != far || step != 1) {
        y = call.add("Slice", {y},
                     {{"starts", Integers{start}},
                      {"ends", Integers{stop}},
                      {"axes", Integers{axis_in(y, axis)}},
                      {"steps", Integers{step}}});
      }
      ++axis;
    } else {
      unsupported("a subscript must be a number, a slice, None or an ellipsis");
    }
  }
  return y;
}

}  // namespace

bool is_known_operation(const Node& node) { return find_operation(node) != nullptr; }

Tensors convert_operation(const Call& call) {
  const Operation& operation = *find_operation(call.node);
  if (call.invocation == nullptr) bad_file("an operation can only be a part of a functional model");
  const std::vector<Argument>& arguments = call.invocation->arguments;
  if (operation.operands != 0 && arguments.size() != operation.operands)
    unsupported("it must have ", operation.operands, " arguments, but has ", arguments.size());
  Json axis = call["axis"];
  for (const Json& option : call.invocation->options) {
    if (option.key() != "axis" || operation.op_type != "Concat")
      unsupported("it has the argument ", Quoted{option.key()});
    axis = option;
  }
  if (operation.op_type == "Slice") return {subscripted(call, unwrapped(arguments[1].constant))};

  std::vector<Operand> operands;
  auto input = call.inputs.begin();
  for (const Argument& argument : arguments)
    operands.emplace_back(argument.tensor ? *input++ : call.constant(array_of(argument.constant)));
  if (operation.name == "square") operands.push_back(operands[0]);
  Attributes attributes;
  if (operation.op_type == "Concat") attributes["axis"] = axis_in(call.inputs[0], axis.integer_or(0));
  return {call.add(std::string(operation.op_type), operands, attributes)};
}

}  // namespace neurtran::io::keras
