// Matrix products and convolutions.
#include <algorithm>
#include <array>

#include "nn/layers/layer_kind.hpp"
#include "nn/layers/spatial.hpp"
#include "nn/layers/window_attributes.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/matmul.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;

bool is_one_matrix(Value x) { return x.rank() == 2 && product(x.shape()).is_fixed(); }

/// NumPy's product, of operands with at least two axes.
Value matrix_product(Value a, Value b) {
  const Extent inner = a.shape().back();
  if (inner.fixed() != b.shape()[b.rank() - 2].fixed())
    invalid("cannot multiply the shape ", a.shape(), " by ", b.shape());
  if (is_one_matrix(b)) return dense_product(a, transposed(b));
  if (is_one_matrix(a)) return transposed(dense_product(transposed(b), a));
  const Shape batch = ops::common_shape(axes_of(a.shape(), 0, a.rank() - 2), axes_of(b.shape(), 0, b.rank() - 2));
  const auto batched = [&](Value x) { return ops::broadcast_to(x, join(batch, axes_of(x.shape(), x.rank() - 2))); };
  return ops::matmul(batched(a), batched(b));
}

/// The operand B, which a fresh layer declares for the rows `x`. It is (inputs, outputs), or the reverse.
Value matrix_for(LayerContext& context, Value x, bool reversed) {
  if (context.inputs[1] && !context.attributes().contains("out_features")) return context.inputs[1];
  const std::int64_t inputs = x.shape()[axis_of(x, -1)].fixed();
  const std::int64_t outputs = context.size("out_features", 1, reversed ? 0 : 1);
  return context.weight(1, reversed ? Extents{outputs, inputs} : Extents{inputs, outputs},
                        Start::matrix(inputs, outputs));
}

Value build_gemm(LayerContext& context) {
  Value x = context.inputs[0];
  // Our own dense layer also takes a sequence, whose features lie last, or a field whose channels do.
  const bool is_plain = std::ranges::none_of(std::array{"alpha", "beta", "transA"},
                                             [&](const char* name) { return context.attributes().contains(name); });
  const bool takes_last = is_plain && context.attributes().contains("out_features") &&
                          (x.rank() == 3 || (x.rank() > 3 && context.channels + 1 == x.rank()));
  if (x.rank() != 2 && !takes_last)
    invalid("a dense layer needs a vector for each sample, but got the shape ", x.shape(), "; put flatten before it");
  if (context.flag("transA")) x = transposed(x);
  const Value b = matrix_for(context, x, context.flag("transB"));
  if (b.rank() != 2) invalid("the weight B must be a matrix, but has the shape ", b.shape());
  const Value y = context.real("alpha", 1) * matrix_product(x, context.flag("transB") ? transposed(b) : b);
  context.put_channels_last(y);
  if (!context.use_bias(2)) return y;
  const Value bias = context.inputs[2] ? context.inputs[2] : context.weight(2, {y.shape().back().fixed()});
  if (ops::common_shape(bias.shape(), y.shape()) != y.shape())
    invalid("the bias C, of shape ", bias.shape(), ", cannot be added to the shape ", y.shape());
  return y + context.real("beta", 1) * bias;
}

Value build_matmul(LayerContext& context) {
  const Value a = context.inputs[0];
  const Value b = matrix_for(context, a, false);
  if (a.rank() == 0 || b.rank() == 0) invalid("cannot multiply the shape ", a.shape(), " by ", b.shape());
  const Value y = matrix_product(a.rank() == 1 ? ops::reshape(a, join({1}, a.shape())) : a,
                                 b.rank() == 1 ? ops::reshape(b, join(b.shape(), {1})) : b);
  Shape shape = axes_of(y.shape(), 0, y.rank() - 2);
  if (a.rank() > 1) shape.push_back(y.shape()[y.rank() - 2]);
  context.channels = shape.size();
  if (b.rank() > 1) shape.push_back(y.shape().back());
  return ops::reshape(y, shape);
}

/// What both convolutions start from.
struct Convolving {
  explicit Convolving(LayerContext& context) : groups(context.integer("group", 1)) {
    Attributes& attributes = context.attributes();
    respell_constant_edges(attributes);
    const Value weights = context.inputs[1];
    if (weights && weights.rank() > 2 && !attributes.contains("kernel_shape")) {
      const Extents kernel = fixed_extents(axes_of(weights.shape(), 2));
      window = read_window(attributes, {kernel.begin(), kernel.end()});
    } else {
      window = read_window(attributes);
    }
    write_window(window, attributes);
    const Value given = context.inputs[0];
    if (const std::size_t rank = window.axes.size(); given.rank() != rank + 2) {
      invalid("a convolution in ", rank, "-D needs an input with samples, channels and ", rank,
              " spatial axes, but got the shape ", given.shape());
    }
    context.channels = channel_axis(context.layout, given.rank());
    x = ops::move_axis(given, context.channels, given.rank() - 1);
    channels = x.shape().back().fixed();
    require_groups(channels);
  }

  void require_groups(std::int64_t count) const {
    if (groups < 1 || count % groups != 0) invalid(count, " channels cannot form ", groups, " groups");
  }

  /// The operand W, which takes `inputs` channels to `outputs`.
  [[nodiscard]] Value weights(LayerContext& context, std::int64_t outputs, std::int64_t inputs,
                              const Placement& placement) const {
    Extents extents{outputs, inputs / groups};
    for (const PlacedAxis& axis : placement) extents.push_back(axis.kernel);
    const auto fan = [&](std::int64_t count) { return checked_product(count / groups, tap_count(placement)); };
    Start start = Start::matrix(fan(channels), fan(inputs + outputs - channels));
    start.blocks = groups;
    start.kernel_axes = placement.size();
    return context.weight(1, extents, start);
  }

  static Value finished(LayerContext& context, Value y) {
    if (context.use_bias(2)) y = y + context.weight(2, {y.shape().back().fixed()});
    return ops::move_axis(y, y.rank() - 1, context.channels);
  }

  std::int64_t groups;
  Window window;
  Value x;  ///< Channels last.
  std::int64_t channels = 0;
};

Value build_conv(LayerContext& context) {
  const Convolving c(context);
  const Placement& placement = context.placement =
      place(c.window, context.inputs[0].shape(), context.channels == 1 ? 2 : 1);
  const std::int64_t outputs = context.size("out_channels", 1, 0);
  c.require_groups(outputs);
  return Convolving::finished(
      context, ops::convolve(c.x, c.weights(context, outputs, c.channels, placement), placement, c.groups));
}

/// The window of the convolution that takes the result back to `x`.
Placement place_transposed(const LayerContext& context, const Convolving& c) {
  const std::size_t rank = c.window.axes.size();
  IntegerList extra = read_integers(context.attributes(), "output_padding").value_or(IntegerList(rank, 0));
  if (extra.size() == 1 && rank > 1) {
    extra.resize(rank, extra[0]);
    context.attributes()["output_padding"] = std::vector(rank, extra[0]);
  }
  const auto wanted = read_integers(context.attributes(), "output_shape");
  if (extra.size() != rank || (wanted && wanted->size() != rank && wanted->size() != rank + 2))
    invalid("output_padding and output_shape need a number for each of the ", rank, " spatial axes");
  const bool is_same = c.window.padding == Padding::same_upper || c.window.padding == Padding::same_lower;
  Placement placement;
  for (std::size_t i = 0; i < rank; ++i) {
    PlacedAxis axis{c.window.axes[i], 0, c.x.shape()[i + 1].fixed()};
    if (extra[i] < 0 || extra[i] > max_window_reach) invalid("output_padding cannot be ", extra[i]);
    if (!context.inputs[1] && extra[i] >= axis.stride)
      invalid("output_padding must be less than the stride, but is ", extra[i], " where that is ", axis.stride);
    const std::int64_t reach = checked_product(axis.output - 1, axis.stride) + axis.span();
    axis.input = reach + extra[i] - axis.before - axis.after;
    if (wanted || is_same)
      axis.input = wanted ? (*wanted)[wanted->size() - rank + i] : checked_product(axis.output, axis.stride);
    if (axis.input < 1 || axis.input > max_elements)
      invalid("a spatial axis of its output would have the extent ", axis.input);
    if (wanted || is_same) {
      const std::int64_t total = std::max<std::int64_t>(0, reach + extra[i] - axis.input);
      axis.before = c.window.padding == Padding::same_upper ? total / 2 : total - total / 2;
    }
    axis.after = reach - axis.before - axis.input;
    placement.push_back(axis);
  }
  return placement;
}

Value build_conv_transpose(LayerContext& context) {
  if (context.attributes().contains("edges")) unsupported("a transposed convolution has no edges");
  const Convolving c(context);
  const Placement& placement = context.placement = place_transposed(context, c);
  const bool is_stated = context.attributes().contains("out_channels");
  const std::int64_t outputs = checked_product(context.size("out_channels", 1, 1), is_stated ? 1 : c.groups);
  c.require_groups(outputs);
  const Value weights = c.weights(context, c.channels, outputs, placement);
  return Convolving::finished(context, ops::convolve_transposed(c.x, weights, placement, c.groups));
}

}  // namespace

Value dense_product(Value x, Value weights) {
  const Shape rows = axes_of(x.shape(), 0, x.rank() - 1);
  return ops::reshape(ops::convolve(ops::reshape(x, {product(rows), x.shape().back()}), weights, {}),
                      join(rows, {weights.shape()[0]}));
}

LayerKinds linear_kinds() {
  const auto weight = [](const char* name) { return Slot(name, Slot::weight); };
  const Rules trained{{"activation", text}, {"use_bias", flag}};
  const Rules convolution =
      trained + window_rules() + Rules{{"out_channels", integer}, {"edges", text}, {"group", integer, in_onnx}};
  return {
      {"Conv", build_conv, {"X", weight("W"), weight("B")}, convolution},
      {"ConvTranspose",
       build_conv_transpose,
       {"X", weight("W"), weight("B")},
       convolution + Rules{{"output_padding", integers, in_onnx}, {"output_shape", integers, in_onnx}}},
      {"Gemm",
       build_gemm,
       {weight("A"), weight("B"), weight("C")},
       trained + Rules{{"out_features", integer},
                       {"alpha", real, in_onnx},
                       {"beta", real, in_onnx},
                       {"transA", flag, in_onnx},
                       {"transB", flag, in_onnx}}},
      {"MatMul", build_matmul, {weight("A"), weight("B")}, {{"out_features", integer}}},
  };
}

}  // namespace neurtran
