// The element-wise operators with PyTorch's promotion of types, and the operators that make tensors or read numbers.
#include <algorithm>
#include <array>
#include <utility>

#include "nn/script/operators.hpp"
#include "transform/differentiate.hpp"

namespace neurtran::script {
namespace {

/// The first two arguments in one type. Truth values may have been held in any, and reals are the quicker.
std::pair<Data, Data> pair_in(const Call& call, Type type, std::size_t first = 0) {
  Data a = call.tracer.data_of(call[first], type);
  Data b = call.tracer.data_of(call[first + 1], type);
  const DataType held = std::min(a.real.type(), b.real.type());
  a.real = ops::cast(a.real, held);
  b.real = ops::cast(b.real, held);
  return {a, b};
}

Type at_least_real(const Call& call, Type type) {
  return is_inexact(type) ? type : call.tracer.conventions.default_type;
}

/// A result of arithmetic. One on integers wraps round within its type.
Object arithmetic_result(const Call& call, Value real, Value imag, Type type) {
  if (is_inexact(type)) return call.give({real, imag ? ops::broadcast_to(imag, real.shape()) : imag, type});
  return call.give(call.tracer.converted({real, {}, Type::int64}, type));
}

/// `a + sign * b`, either of which may be empty for zero.
Value signed_sum(Value a, int sign, Value b) { return !b ? a : !a ? (sign > 0 ? b : -b) : sign > 0 ? a + b : a - b; }
Value product_or_zero(Value a, Value b) { return a && b ? a * b : Value(); }

Object sum_of_tensors(const Call& call) {
  const Type type = call.tracer.promoted({call[0], call[1]});
  auto [a, b] = pair_in(call, type);
  if (call.size(2, 1) != 1) {
    const Value alpha = call.tracer.data_of(call[2], real_type(type)).real;
    b = b.map([&](Value part) { return alpha * part; });
  }
  const int sign = call.name == "add" ? 1 : -1;
  return arithmetic_result(call, signed_sum(a.real, sign, b.real), signed_sum(a.imag, sign, b.imag), type);
}

Object product_of_tensors(const Call& call) {
  const Type type = call.tracer.promoted({call[0], call[1]});
  const auto [a, b] = pair_in(call, type);
  return arithmetic_result(call, signed_sum(a.real * b.real, -1, product_or_zero(a.imag, b.imag)),
                           signed_sum(product_or_zero(a.real, b.imag), 1, product_or_zero(a.imag, b.real)), type);
}

Function function_named(std::string_view name) {
  for (std::size_t i = 0; i < function_count; ++i) {
    if (name_of(static_cast<Function>(i)) == name) return static_cast<Function>(i);
  }
  fail(Status::internal_error, "there is no element-wise function ", name);
}

/// One of our element-wise functions, of the arguments from `first` on.
Object elementwise(const Call& call, Function function, std::size_t first) {
  const bool is_binary = arity(function) == 2;
  Type type = call.tracer.promoted({call[first], is_binary ? call[first + 1] : Object()});
  if (is_complex(type)) unsupported("it takes no complex numbers");
  if (!takes_integers(function)) type = at_least_real(call, type);
  if (!is_binary)
    return arithmetic_result(call, ops::apply(function, call.tracer.data_of(call[first], type).real), {}, type);
  const auto [a, b] = pair_in(call, type, first);
  const Value y = ops::apply(function, a.real, b.real);
  const bool compares = function == Function::less || function == Function::less_equal || function == Function::equal;
  return compares || type == Type::boolean ? call.give({y, {}, Type::boolean}) : arithmetic_result(call, y, {}, type);
}

Object power_of_tensors(const Call& call) {
  const Type type = call.tracer.promoted({call[0], call[1]});
  const auto [x, exponents] = pair_in(call, type);
  const bool is_known = call[1].is<Number>() && call.size(1).is_number();
  return arithmetic_result(
      call, raised(x.real, exponents.real, is_known ? std::optional(call.size(1).number()) : std::nullopt), {}, type);
}

Object choice_of_tensors(const Call& call) {
  const auto [a, b] = pair_in(call, call.tracer.promoted({call[1], call[2]}), 1);
  const Data result = chosen(call.tracer.data_of(call[0], Type::boolean).real, a, b);
  return call.give(result.map([&](Value part) { return ops::broadcast_to(part, result.shape()); }));
}

Object complex_from_parts(const Call& call) {
  const auto [real, imag] = pair_in(call, at_least_real(call, call.tracer.promoted({call[0], call[1]})));
  const Shape shape = ops::common_shape(real.shape(), imag.shape());
  return call.give({ops::broadcast_to(real.real, shape), ops::broadcast_to(imag.real, shape), complex_type(real.type)});
}

/// `item()`, `int()`, `float()` and `bool()`.
Object number_in_tensor(const Call& call) {
  const Data given = call.data();
  if (product(given.shape()) != 1) invalid("it needs one number, but got a tensor of the shape ", given.shape());
  const Type type = call.name == "bool"                                ? Type::boolean
                    : call.name == "int" || call.name == "IntImplicit" ? Type::int64
                    : call.name == "float" || call.name == "FloatImplicit"
                        ? (is_inexact(given.type) ? given.type : call.tracer.conventions.file_type)
                        : given.type;
  const Data data = call.tracer.converted(given, type);
  if (call.tracer.context().depends_on_data(data.real) || is_complex(type)) return call.tracer.number_from(data);
  return call.tracer.number_of(call.give(data));
}

Object filled(const Call& call) {
  const Shape shape = call.tracer.shape_of(call[0]);
  const Data value = call.tracer.data_of(call[1], call.type(2, call.tracer.promoted({call[1]})));
  return call.give(value.map([&](Value part) { return ops::broadcast_to(part, shape); }));
}

Object counted_from_zero(const Call& call) {
  const Shape shape = call.tracer.shape_of(call[0]);
  if (shape.size() != 1) invalid("it needs one extent, but got ", shape);
  return call.give({ops::iota(call.tracer.context().builder(), shape[0]), {}, Type::int64});
}

Object folded_tensor(const Call& call) {
  const Data x = call.data();
  call.tracer.spend(static_cast<std::size_t>(product(x.shape()).factor) / 64);
  return call.give(x.map(folded));
}

Object drawn(const Call& call) {
  Tracer& tracer = call.tracer;
  const Shape shape = tracer.shape_of(call[0]);
  const Type type = call.type(1, tracer.conventions.default_type);
  if (category_of(type) != Category::real) unsupported("it draws only real numbers");
  const std::size_t number = tracer.facts.draws++;
  const std::optional<std::size_t> first = tracer.conventions.first_draw;
  if (!first) {
    LayerContext& context = tracer.context();
    return call.give(
        {ops::cast(call.flag(2) ? context.normal_numbers(shape) : context.next_random_numbers(shape, std::nullopt),
                   tracer.graph_type(type)),
         {},
         type});
  }
  if (*first + number >= tracer.context().inputs.size())
    unsupported("it draws random numbers in a loop whose steps depend on a shape, so these cannot be inputs");
  const Object given = tracer.operand(*first + number, type, false);
  if (!ops::shared_shape(given.tensor().shape(), shape))
    invalid("the input random_", number + 1, " must have the shape ", shape, ", but has the shape ",
            given.tensor().shape());
  return call.give(given.tensor().read());
}

/// `torch.autograd.grad`.
Object gradients(const Call& call) {
  Values outputs;
  Values seeds;
  for (const Object& output : call.items(0)) {
    const Data y = output.tensor().read();
    const Object seed = call.has(2) && outputs.size() < call.items(2).size() ? call.items(2)[outputs.size()] : Object();
    if (category_of(y.type) != Category::real) unsupported("it differentiates only real numbers");
    outputs.push_back(y.real);
    seeds.push_back(ops::broadcast_to(call.tracer.data_of(seed.is_none() ? real(1) : seed, y.type).real, y.shape()));
  }
  Objects results;
  for (const Object& input : call.items(1)) {
    const Data x = input.tensor().read();
    // The builder may have led the users of any other value around it.
    if (x.real.producer() != nullptr && made_by<ops::Elementwise>(x.real) == nullptr)
      unsupported("it can differentiate only by a tensor on which the model has called requires_grad_()");
    const Data slope{pull_back(outputs, {x.real}, seeds)[0], {}, x.type};
    results.push_back(call.give(call.flag(4) ? slope : without_gradient(slope)));
  }
  return call.tracer.list(std::move(results));
}

Object as_variable(const Call& call) {
  const Data x = call.tensor().read();
  if (call.size(1, 1) == 0 || category_of(x.type) != Category::real || call.tracer.persists(call.tensor()))
    return call[0];
  // A factor of its own keeps the builder from sharing this node with any other.
  const double one = 1;
  const Value factor = ops::literal(x.real.builder(), std::make_shared<Array>(Array::from({&one, {}}, x.real.type())));
  call.tensor().replace({ops::apply(Function::multiply, x.real, factor), {}, x.type});
  return call[0];
}

using Given = const Call&;

constexpr auto arithmetic_table = std::to_array<Native>({
    {"add sub", "self other alpha", sum_of_tensors},
    {"mul", "self other", product_of_tensors},
    {"erf expm1 floor log1p relu sigmoid sign tanh", "self",
     [](Given c) { return elementwise(c, function_named(c.name), 0); }},
    {"our_apply", "function a b", [](Given c) { return elementwise(c, function_named(c[0].text()), 1); }},
    {"our_power", "self exponent", power_of_tensors},
    {"our_choose", "condition a b", choice_of_tensors},
    {"complex", "real imag", complex_from_parts},
    {"item int float bool _local_scalar_dense IntImplicit FloatImplicit ScalarImplicit", "self", number_in_tensor},
    {"dtype", "self", [](Given c) { return whole(c.tracer.promoted({c[0]})); }},
    {"our_common_type", "*", [](Given c) { return whole(c.tracer.promoted(c.arguments)); }},
    {"our_category", "self", [](Given c) { return whole(static_cast<int>(category_of(c.tracer.promoted({c[0]})))); }},
    {"our_is_fixed", "self",
     [](Given c) { return truth(!c[0].is<Tensor*>() || !c.tracer.context().depends_on_data(c.tensor().read().real)); }},
    {"our_cast", "self dtype",
     [](Given c) {
       const Type type = c.type(1, c.tracer.promoted({c[0]}));
       return c[0].is<Tensor*>() && c.tensor().type() == type ? c[0] : c.give(c.tracer.data_of(c[0], type));
     },
     Native::views},
    {"our_fill", "size value dtype", filled},
    {"our_iota", "count", counted_from_zero},
    {"our_fold", "self", folded_tensor},
    {"our_draw", "size dtype is_normal", drawn},
    {"our_mask", "size dtype chance",
     [](Given c) {
       const Type type = real_type(c.type(1, Type::float32));
       const Value mask = c.tracer.context().next_random_numbers(
           c.tracer.shape_of(c[0]), c.has(2) ? std::optional(c.size(2).number()) : std::nullopt);
       return c.give({ops::cast(mask, c.tracer.graph_type(type)), {}, type});
     }},
    {"autograd.grad", "outputs inputs grad_outputs retain_graph create_graph allow_unused", gradients},
    {"requires_grad_", "self requires_grad", as_variable, Native::views},
});

}  // namespace

Natives arithmetic_operators() { return arithmetic_table; }

}  // namespace neurtran::script
