// The activations that work on one element at a time.
#include <cmath>
#include <numbers>

#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;
using ops::apply;

Value is_positive(const LayerContext& context) { return apply(Function::less, context.number(0), context.inputs[0]); }

Value leaky(const LayerContext& context, Value slope) {
  return ops::select(is_positive(context), context.inputs[0], slope * context.inputs[0]);
}

Value build_leaky_relu(LayerContext& context) {
  const double slope = context.real("alpha", 0.01);
  if (slope <= 0 || slope >= 1) return leaky(context, context.number(slope));
  return apply(Function::maximum, slope * context.inputs[0], context.inputs[0]);
}

/// Before opset 7, the slopes are those of the channels, which `axis` then says.
Value build_prelu(LayerContext& context) {
  const Value x = context.inputs[0];
  const Value slope = context.need(1);
  const auto axis = read_integer(context.attributes(), "axis");
  return leaky(context, axis && slope.rank() == 1 && x.rank() > 1 ? along(slope, x, axis_of(x, *axis)) : slope);
}

/// `x` where it is positive, and else `alpha * (exp(x / width) - 1)`.
Value exponential_linear(const LayerContext& context, double alpha, double width = 1) {
  const Value x = context.inputs[0];
  const Value rest = apply(Function::gate, x, 1 - is_positive(context));
  return apply(Function::relu, x) + alpha * apply(Function::expm1, width == 1 ? rest : rest / width);
}

// NOLINTBEGIN(misc-const-correctness): all builders have one type.
Value build_selu(LayerContext& context) {
  return context.real("gamma", 1.0507009873554805) *
         exponential_linear(context, context.real("alpha", 1.6732632423543772));
}

Value build_celu(LayerContext& context) {
  const double alpha = context.real("alpha", 1);
  if (alpha <= 0) unsupported("alpha must be positive, but is ", alpha);
  return exponential_linear(context, alpha, alpha);
}
// NOLINTEND(misc-const-correctness)

Value build_gelu(LayerContext& context) {
  const Value x = context.inputs[0];
  if (context.choice("approximate", {"none", "tanh"}) == 0)
    return (0.5 * x) * (apply(Function::erf, (1 / std::numbers::sqrt2) * x) + 1.0);
  // Half of one plus a tanh is a sigmoid, which does not cancel below zero.
  // It is exactly 0 or 1 beyond 30, where the cube would at last overflow and make the derivatives NaN.
  const Value z = apply(Function::minimum, apply(Function::maximum, x, context.number(-30)), context.number(30));
  return x * apply(Function::sigmoid, std::sqrt(8 / std::numbers::pi) * (z * (0.044715 * (z * z) + 1.0)));
}

Value hard_sigmoid(const LayerContext& context, double alpha, double beta) {
  return apply(Function::minimum, apply(Function::relu, alpha * context.inputs[0] + beta), context.number(1));
}

Value build_thresholded_relu(LayerContext& context) {
  const Value x = context.inputs[0];
  return apply(Function::gate, x, 1 - apply(Function::less_equal, x, context.number(context.real("alpha", 1))));
}

}  // namespace

LayerKinds activation_kinds() {
  const std::vector<Slot> x{"X"};
  const Rules alpha{{"alpha", real, in_onnx}};
  using Context = LayerContext&;
  return {
      {"Celu", build_celu, x, alpha},
      {"Elu", [](Context c) { return exponential_linear(c, c.real("alpha", 1)); }, x, alpha},
      {"Gelu", build_gelu, x, {{"approximate", text, in_onnx}}},
      {"HardSigmoid", [](Context c) { return hard_sigmoid(c, c.real("alpha", 0.2), c.real("beta", 0.5)); }, x,
       alpha + Rules{{"beta", real, in_onnx}}},
      {"HardSwish", [](Context c) { return c.inputs[0] * hard_sigmoid(c, 1.0 / 6, 0.5); }, x},
      {"LeakyRelu", build_leaky_relu, x, alpha},
      {"Mish", [](Context c) { return c.inputs[0] * apply(Function::tanh, apply(Function::softplus, c.inputs[0])); },
       x},
      {"PRelu", build_prelu, {"X", {"slope", Slot::weight}}, {{"axis", integer}}},
      {"Relu", build_function<Function::relu>, x},
      {"Selu", build_selu, x, alpha + Rules{{"gamma", real, in_onnx}}},
      {"Sigmoid", build_function<Function::sigmoid>, x},
      {"Softplus", build_function<Function::softplus>, x},
      {"Softsign", [](Context c) { return c.inputs[0] / (apply(Function::abs, c.inputs[0]) + 1.0); }, x},
      {"Swish", [](Context c) { return c.inputs[0] * apply(Function::sigmoid, c.real("alpha", 1) * c.inputs[0]); }, x,
       alpha},
      {"Tanh", build_function<Function::tanh>, x},
      {"ThresholdedRelu", build_thresholded_relu, x, alpha},
  };
}

}  // namespace neurtran
