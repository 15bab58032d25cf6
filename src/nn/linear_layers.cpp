// The layers that have weights.
#include <algorithm>

#include "nn/layer_kind.hpp"
#include "nn/window_attributes.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

/// The last axis of `x` times the weight B, which is (inputs, outputs), or the reverse if `transposed`.
Value times_weights(LayerContext& context, Value x, bool transposed) {
  const Shape rows = axes_of(x.shape(), 0, x.rank() - 1);
  const std::int64_t inputs = x.shape().back().fixed();
  const std::int64_t outputs = context.size("out_features", "B", transposed ? 0 : 1);
  const Value weights =
      context.weight("B", transposed ? Extents{outputs, inputs} : Extents{inputs, outputs}, inputs + outputs);
  const Value y =
      ops::convolve(ops::reshape(x, {product(rows), inputs}), transposed ? weights : ops::permute(weights, {1, 0}), {});
  context.channels = rows.size();
  return ops::reshape(y, join(rows, {outputs}));
}

/// A weight that is broadcast to the shape of `x`. A file may give it any shape that allows that.
Value bias_for(LayerContext& context, std::string_view name, Value x) {
  const Extents extents = context.stored_extents(name).value_or(Extents{x.shape().back().fixed()});
  const Value bias = context.weight(name, extents);
  if (ops::common_shape(bias.shape(), x.shape()) != x.shape()) {
    invalid("the bias ", name, ", of shape ", extents, ", cannot be added to the shape ", x.shape());
  }
  return bias;
}

}  // namespace

Value build_gemm(LayerContext& context) {
  const Attributes& attributes = context.attributes();
  const Value x = context.inputs[0];
  if (x.rank() != 2)
    invalid("a dense layer needs a vector for each sample, but got the shape ", x.shape(), "; put flatten before it");
  if (read_flag(attributes, "transA").value_or(false)) unsupported("transA would sum over the samples of a batch");
  const Value y = read_real(attributes, "alpha").value_or(1) *
                  times_weights(context, x, read_flag(attributes, "transB").value_or(false));
  return context.use_bias("C") ? y + read_real(attributes, "beta").value_or(1) * bias_for(context, "C", y) : y;
}

Value build_matmul(LayerContext& context) { return times_weights(context, context.inputs[0], false); }

Value build_add(LayerContext& context) {
  const Value x = context.inputs[0];
  const Value y = x + (context.inputs.size() == 2 ? context.inputs[1] : bias_for(context, "B", x));
  context.channels += y.rank() - x.rank();
  return y;
}

Value build_conv(LayerContext& context) {
  Attributes& attributes = context.attributes();
  if (const std::int64_t groups = read_integer(attributes, "group").value_or(1); groups != 1) {
    unsupported("a convolution must have one group, but this one has ", groups);
  }
  if (const auto stored = context.stored_extents("W"); stored && stored->size() > 2) {
    attributes.try_emplace("kernel_shape", std::vector<std::int64_t>(stored->begin() + 2, stored->end()));
  }
  const Window window = read_window(attributes);
  write_window(window, attributes);

  const Value x = context.inputs[0];
  const std::size_t rank = window.axes.size();
  if (x.rank() != rank + 2) {
    invalid("a convolution in ", rank, "-D needs an input with samples, channels and ", rank,
            " spatial axes, but got the shape ", x.shape());
  }
  const std::size_t channels = context.channels = channel_axis(context.layout, x.rank());
  const Placement placement = place(window, x.shape(), channels == 1 ? 2 : 1);
  const std::int64_t inputs = x.shape()[channels].fixed();
  const std::int64_t outputs = context.size("out_channels", "W", 0);
  Extents extents{outputs, inputs};
  for (const PlacedAxis& axis : placement) extents.push_back(axis.kernel);

  const Value weights = context.weight("W", extents, checked_product(inputs + outputs, tap_count(placement)));
  Value y = ops::convolve(ops::move_axis(x, channels, rank + 1), weights, placement);
  if (context.use_bias("B")) y = y + context.weight("B", {outputs});
  return ops::move_axis(y, rank + 1, channels);
}

}  // namespace neurtran
