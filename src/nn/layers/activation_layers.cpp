// ONNX's activations.
#include <cmath>
#include <cstddef>
#include <numbers>
#include <utility>

#include "nn/build/layer_context.hpp"
#include "nn/layers/activations.hpp"

namespace neurtran {
namespace {

using ops::apply;

Value number_like(Value x, double number) { return ops::constant(x.builder(), x.type(), number); }

Value is_positive(Value x) { return apply(Function::less, number_like(x, 0), x); }

Value leaky(Value x, Value slope) { return ops::select(is_positive(x), x, slope * x); }

/// `x` where it is positive, and else `alpha * (exp(x / width) - 1)`.
Value exponential_linear(Value x, double alpha, double width = 1) {
  return apply(Function::relu, x) +
         alpha * apply(Function::expm1, apply(Function::gate, x, 1 - is_positive(x)) / width);
}

// Half of one plus a tanh is a sigmoid, which does not cancel below zero. It is exactly 0 or 1 beyond 30, where the
// cube would at last overflow and make the derivatives NaN.
Value gelu_by_tanh(Value x) {
  const Value z = clamped(x, -30, 30);
  return x * apply(Function::sigmoid, std::sqrt(8 / std::numbers::pi) * (z * (0.044715 * (z * z) + 1.0)));
}

Value ramp(Value x, double alpha, double beta) {
  return apply(Function::minimum, apply(Function::relu, alpha * x + beta), number_like(x, 1));
}

Value definition_of(layers::Activation::Operator op, Value x, const ActivationOptions& options) {
  using enum layers::Activation::Operator;
  const double alpha = options.alpha.value_or(op == leaky_relu     ? 0.01
                                              : op == hard_sigmoid ? 0.2
                                              : op == selu         ? 1.6732632423543772
                                                                   : 1);
  switch (op) {
    case celu:
      if (alpha <= 0) unsupported("alpha must be positive, but is ", alpha);
      return exponential_linear(x, alpha, alpha);
    case elu: return exponential_linear(x, alpha);
    case gelu:
      return options.by_tanh ? gelu_by_tanh(x)
                             : (0.5 * x) * (apply(Function::erf, (1 / std::numbers::sqrt2) * x) + 1.0);
    case hard_sigmoid: return ramp(x, alpha, options.beta.value_or(0.5));
    case hard_swish: return x * ramp(x, 1.0 / 6, 0.5);
    case leaky_relu:
      return alpha <= 0 || alpha >= 1 ? leaky(x, number_like(x, alpha)) : apply(Function::maximum, alpha * x, x);
    case mish: return x * apply(Function::tanh, apply(Function::softplus, x));
    case relu: return apply(Function::relu, x);
    case selu: return options.gamma.value_or(1.0507009873554805) * exponential_linear(x, alpha);
    case sigmoid: return apply(Function::sigmoid, x);
    case softplus: return apply(Function::softplus, x);
    case softsign: return x / (apply(Function::abs, x) + 1.0);
    case swish: return x * apply(Function::sigmoid, alpha * x);
    case tanh: return apply(Function::tanh, x);
    case thresholded_relu: break;
  }
  return apply(Function::gate, x, 1 - apply(Function::less_equal, x, number_like(x, alpha)));
}

}  // namespace

Value onnx_activation(const LayerContext& context, layers::Activation::Operator op, Value x,
                      const ActivationOptions& options) {
  if (op == layers::Activation::Operator::swish) return definition_of(op, x, options);  // Its node needs opset 24.
  Layer node{layers::Activation::names[static_cast<std::size_t>(op)]};
  if (options.alpha) node.set("alpha", *options.alpha);
  if (options.beta) node.set("beta", *options.beta);
  if (options.gamma) node.set("gamma", *options.gamma);
  if (options.by_tanh) node.set("approximate", "tanh");
  return context.as_onnx_node(std::move(node), {x},
                              [&](const Values& given) { return Values{definition_of(op, given[0], options)}; })[0];
}

Value with_slopes(const LayerContext& context, Value x, Value slopes) {
  if (ops::common_shape(x.shape(), slopes.shape()) != x.shape()) return leaky(x, slopes);
  return context.as_onnx_node({"PRelu"}, {x, slopes},
                              [](const Values& given) { return Values{leaky(given[0], given[1])}; })[0];
}

Value layers::Activation::build(LayerContext& context) const {
  return onnx_activation(context, op, context.inputs[0], {alpha, beta, gamma, approximate == Approximate::tanh});
}

Value layers::PRelu::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const Value slopes = context.need(1);
  return with_slopes(context, x,
                     axis && slopes.rank() == 1 && x.rank() > 1 ? along(slopes, x, axis_of(x, *axis)) : slopes);
}

}  // namespace neurtran
