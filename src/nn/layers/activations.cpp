// The activations that users call by name.
#include "nn/layers/activations.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <optional>
#include <string>
#include <string_view>

#include "nn/build/layer_context.hpp"
#include "nn/formula/formula.hpp"
#include "nn/layers/layer_kind.hpp"

namespace neurtran {
namespace {

using ops::apply;
using Onnx = layers::Activation::Operator;

struct Arguments {
  [[nodiscard]] Value node(Onnx op, Value of, const ActivationOptions& options = {}) const {
    return onnx_activation(context, op, of, options);
  }
  [[nodiscard]] Value number(double value) const { return ops::constant(x.builder(), x.type(), value); }
  [[nodiscard]] std::size_t channels() const { return axis_of(x, static_cast<std::int64_t>(context.channels)); }

  LayerContext& context;
  Value x;
  double alpha;
  double beta;
};

using Given = const Arguments&;

double positive(double value, std::string_view name) {
  if (value <= 0) invalid("the ", name, " of this activation must be positive, but is ", value);
  return value;
}

Value relu(Value x) { return apply(Function::relu, x); }
Value within(Value x, double limit) { return clamped(x, -limit, limit); }
Value bell(Value x) { return apply(Function::exp, -(x * x)); }
Value hard_swish(Given a) { return a.node(Onnx::hard_swish, a.x); }
Value swish(Given a) { return a.node(Onnx::swish, a.x, {a.alpha}); }

Value prelu(Given a) {
  const Value slopes = a.context.weight(a.context.inputs.size() - 1, {a.x.shape()[a.channels()]}, {.value = a.alpha});
  return with_slopes(a.context, a.x, along(ops::cast(slopes, a.x.type()), a.x, a.channels()));
}

Value hard_tanh(Given a) {
  if (a.alpha > a.beta) invalid("hard_tanh needs alpha to be at most beta, but they are ", a.alpha, " and ", a.beta);
  return clamped(a.x, a.alpha, a.beta);
}

Value hard_shrink(Given a) {
  const auto above = [&](Value x) { return a.node(Onnx::thresholded_relu, x, {positive(a.alpha, "alpha")}); };
  return above(a.x) - above(-a.x);
}

Value threshold(Given a) {
  return ops::select(apply(Function::less_equal, a.x, a.number(a.alpha)), a.number(a.beta), a.x);
}

Value sparse_plus(Given a) {
  const Value rise = within(a.x, 1) + 1;
  return 0.25 * (rise * rise) + relu(a.x - 1);
}

/// Where the square would overflow, it goes on as a ReLU.
Value squareplus(Given a) {
  const Value near = within(a.x, 0x1p60);
  return 0.5 * (near + apply(Function::sqrt, near * near + positive(a.alpha, "alpha"))) + relu(a.x - near);
}

Value glu(Given a) {
  const std::size_t axis = a.channels();
  const Size all = a.x.shape()[axis].size();
  const Size half = floor_divide(all, 2);
  if (!may_be_equal(2 * half, all)) invalid("glu needs an even number of channels, but has ", text_of(all));
  return ops::slice(a.x, axis, {0, half}) * apply(Function::sigmoid, ops::slice(a.x, axis, {half, 2 * half}));
}

Value gaussian_pdf(Given a) {
  const double width = std::numbers::sqrt2 * positive(a.alpha, "alpha");
  return (std::numbers::inv_sqrtpi / width) * bell((a.x - a.beta) / width);
}

Value piecewise(Given a) {
  const Value middle = within(a.x, positive(a.beta, "beta"));
  return middle + a.alpha * (a.x - middle);
}

struct NamedActivation {
  std::string_view name;
  Value (*apply)(Given);

  // The defaults of the parameters that it has.
  std::optional<double> alpha = std::nullopt;
  std::optional<double> beta = std::nullopt;
};

constexpr auto known_activations = std::to_array<NamedActivation>({
    {"linear", [](Given a) { return a.x; }},
    {"relu", [](Given a) { return relu(a.x); }},
    {"relu6", [](Given a) { return apply(Function::minimum, relu(a.x), a.number(6)); }},
    {"leaky_relu", [](Given a) { return a.node(Onnx::leaky_relu, a.x, {a.alpha}); }, 0.01},
    {"prelu", prelu, 0.25},
    {"elu", [](Given a) { return a.node(Onnx::elu, a.x, {a.alpha}); }, 1},
    {"selu", [](Given a) { return a.node(Onnx::selu, a.x); }},
    {"celu", [](Given a) { return a.alpha * a.node(Onnx::elu, a.x / positive(a.alpha, "alpha")); }, 1},
    {"gelu", [](Given a) { return a.node(Onnx::gelu, a.x); }},
    {"gelu_tanh", [](Given a) { return a.node(Onnx::gelu, a.x, {.by_tanh = true}); }},
    {"silu", swish, 1},
    {"swish", swish, 1},
    {"mish", [](Given a) { return a.node(Onnx::mish, a.x); }},
    {"softplus", [](Given a) { return apply(Function::softplus, positive(a.alpha, "alpha") * a.x) / a.alpha; }, 1},
    {"squareplus", squareplus, 4},
    {"sparse_plus", sparse_plus},
    {"tanh", [](Given a) { return apply(Function::tanh, a.x); }},
    {"softsign", [](Given a) { return a.node(Onnx::softsign, a.x); }},
    {"sigmoid", [](Given a) { return apply(Function::sigmoid, a.x); }},
    {"log_sigmoid", [](Given a) { return -apply(Function::softplus, -a.x); }},
    {"hard_sigmoid", [](Given a) { return a.node(Onnx::hard_sigmoid, a.x, {a.alpha, a.beta}); }, 1.0 / 6, 0.5},
    {"sparse_sigmoid", [](Given a) { return a.node(Onnx::hard_sigmoid, a.x, {0.5, 0.5}); }},
    {"hard_swish", hard_swish},
    {"hard_silu", hard_swish},
    {"hard_tanh", hard_tanh, -1, 1},
    {"hard_shrink", hard_shrink, 0.5},
    {"soft_shrink", [](Given a) { return a.x - within(a.x, positive(a.alpha, "alpha")); }, 0.5},
    {"tanh_shrink", [](Given a) { return a.x - apply(Function::tanh, a.x); }},
    {"threshold", threshold, 1, 0},
    {"step", [](Given a) { return relu(apply(Function::sign, a.x)); }},
    {"piecewise", piecewise, 0.1, 1},
    {"gaussian", [](Given a) { return bell(a.x); }},
    {"gaussian_pdf", gaussian_pdf, 1, 0},
    {"exponential", [](Given a) { return apply(Function::exp, a.x); }},
    {"sin", [](Given a) { return apply(Function::sin, a.alpha * a.x); }, 1},
    {"softmax", [](Given a) { return softmax_along(a.x, a.channels()); }},
    {"log_softmax", [](Given a) { return softmax_along(a.x, a.channels(), true); }},
    {"softmin", [](Given a) { return softmax_along(-a.x, a.channels()); }},
    {"glu", glu},
});

std::string without_underscores(std::string_view name) {
  std::string word(name);
  std::erase(word, '_');
  return word;
}

/// With the parameters that the layer gives. PyTorch and Keras differ in their underscores, so none counts.
NamedActivation find_activation(std::string_view name, const TypedLayer& layer) {
  const std::string word = without_underscores(name);
  const auto* found = std::ranges::find_if(
      known_activations, [&](const NamedActivation& one) { return is_one_of(word, {without_underscores(one.name)}); });
  if (found == known_activations.end())
    unsupported("the activation must be one of ", names_in(known_activations), ", but is ", Quoted{name});
  if (layer.activation_alpha && !found->alpha) invalid("the activation ", found->name, " has no parameter alpha");
  if (layer.activation_beta && !found->beta) invalid("the activation ", found->name, " has no parameter beta");
  return {found->name, found->apply, layer.activation_alpha ? layer.activation_alpha : found->alpha,
          layer.activation_beta ? layer.activation_beta : found->beta};
}

}  // namespace

Value activated(LayerContext& context, const TypedLayer& layer, Value y) {
  const std::string_view text = layer.activation.value_or("linear");
  const NamedActivation chosen = !layer.activation  ? known_activations[0]
                                 : is_formula(text) ? NamedActivation{}
                                                    : find_activation(text, layer);
  if (layer.kind->slots.back().name == slope_slot && context.inputs.back() && chosen.apply != prelu)
    invalid(layer.kind->name, " cannot take ", context.inputs.size(), " inputs");
  if (chosen.name == "linear") return y;
  if (is_index(y.type())) y = ops::cast(y, DataType::float64);
  if (!is_real(y.type())) unsupported(y.type(), " serves only pooling, and no activation; choose the dtype float32");
  if (chosen.apply != nullptr) return chosen.apply({context, y, chosen.alpha.value_or(0), chosen.beta.value_or(0)});
  const Formula formula(text, {"x"});
  if (!formula.parameters().empty() || formula.has_derivatives())
    unsupported("an activation with parameters or derivatives must be an expression_layer of its own");
  return formula.evaluate({y}, Layout::channels_first, context.channels);
}

}  // namespace neurtran
