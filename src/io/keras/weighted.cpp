// The Keras layers that have variables.
#include <algorithm>
#include <array>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/arrays.hpp"
#include "io/keras/masks.hpp"

namespace neurtran::io::keras {
namespace {

constexpr std::int64_t yes = 1;

std::size_t one_if(const Json& flag) { return flag.flag_or(true) ? 1 : 0; }

template <std::size_t kernels>
VariableCount kernels_and_bias(const Json& config) {
  return {kernels + one_if(config["use_bias"])};
}

template <std::size_t statistics>
VariableCount scale_and_center(const Json& config) {
  return {one_if(config["scale"]) + one_if(config["center"]), statistics};
}

VariableCount one_variable(const Json& /*config*/) { return {1}; }

VariableCount adapted_statistics(const Json& config) { return {0, config["mean"].is_null() ? 3U : 0U}; }

Tensors dense(const Call& call) {
  const Tensor x = call.x();
  const Variable kernel{"B", call.variable(0, 2), "kernel"};
  call.require_setting("units", kernel.values.extents()[1]);
  if (call.node.variables.size() > 1) call.require_setting("units", call.variable(1, 1).size());
  Tensor y = x.rank == 2 ? call.add("Gemm", {x, kernel, call.bias("C", 1)}) : call.add("MatMul", {x, kernel});
  if (x.rank != 2 && call.node.variables.size() > 1) y = call.add("Add", {y, call.bias("B", 1)});
  return {activated(call, call["activation"], y)};
}

/// The attributes of a convolution but its padding, and the cells that its window spans.
struct Footprint {
  Footprint(const Call& call, const ConstView& kernel)
      : strides(call.per_axis(call["strides"])), spans(call.per_axis(call["kernel_size"])) {
    if (!std::ranges::equal(spans, kernel.extents().first(spans.size())))
      bad_file("'kernel_size' is ", std::span<const std::int64_t>(spans), ", but its kernel has the shape ",
               kernel.extents());
    const Integers dilations = call.per_axis(call["dilation_rate"]);
    attributes = {{"kernel_shape", spans}, {"strides", strides}, {"dilations", dilations}, {"layout", call.layout()}};
    for (std::size_t axis = 0; axis < spans.size(); ++axis) spans[axis] = (spans[axis] - 1) * dilations[axis] + 1;
    padding = call["padding"].text_or("valid");
    if (padding != "valid" && padding != "same" && (padding != "causal" || call.node.kind == "ConvNDTranspose"))
      unsupported("the padding cannot be ", Quoted{padding});
    if (padding == "same") require_known_padding(call, spans, strides);
  }

  Integers strides;
  Integers spans;
  std::string_view padding;
  Attributes attributes;
};

Tensor convolve(const Call& call, const Variable& kernel, std::int64_t groups, const Operand& added) {
  Footprint window(call, kernel.values);
  window.attributes["group"] = groups;
  const bool is_theano = call.release().ran_on_theano();
  if (window.padding == "same" && std::ranges::max(window.strides) > 1 && !is_theano) {
    window.attributes["auto_pad"] = "SAME_UPPER";
  } else if (window.padding != "valid") {
    const std::size_t rank = window.spans.size();
    Integers pads(2 * rank);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const std::int64_t span = window.spans[axis];
      // Theano centres the first window on the first cell, whatever the stride, and has an odd cell in front.
      pads[axis] = window.padding == "causal" ? span - 1 : is_theano ? span / 2 : (span - 1) / 2;
      pads[rank + axis] = span - 1 - pads[axis];
    }
    window.attributes["pads"] = pads;
  }
  return call.add("Conv", {call.field(), kernel, added}, window.attributes);
}

ConstView kernel_at(const Call& call, std::size_t index) { return call.variable(index, call.node.spatial_rank + 2); }

Tensors convolution(const Call& call) {
  const ConstView kernel = kernel_at(call, 0);
  call.require_setting("filters", kernel.extents().back());
  return {activated(call, call["activation"],
                    convolve(call, {"W", kernel, "kernel"}, call["groups"].integer_or(1), call.bias("B", 1)))};
}

Tensor convolve_each_channel(const Call& call, const Operand& added) {
  const ConstView kernel = kernel_at(call, 0);
  call.require_setting("depth_multiplier", kernel.extents().back());
  return convolve(call, {"W", as_grouped(kernel), "depthwise"}, kernel.extents()[call.node.spatial_rank], added);
}

Tensors depthwise(const Call& call) {
  return {activated(call, call["activation"], convolve_each_channel(call, call.bias("B", 1)))};
}

Tensors separable(const Call& call) {
  const Variable pointwise{"W", kernel_at(call, 1), "pointwise"};
  call.require_setting("filters", pointwise.values.extents().back());
  const Tensor y = call.add("Conv", {convolve_each_channel(call, Tensor{}), pointwise, call.bias("B", 2)},
                            {{"kernel_shape", Integers(call.node.spatial_rank, 1)}, {"layout", call.layout()}});
  return {activated(call, call["activation"], y)};
}

Tensors transposed_convolution(const Call& call) {
  const std::size_t rank = call.node.spatial_rank;
  const ConstView kernel = kernel_at(call, 0);
  call.require_setting("filters", kernel.extents()[rank]);
  Footprint window(call, kernel);
  const Json given = call["output_padding"];
  Integers extra = given.is_null() ? Integers{0} : integers_of(given);
  if (extra.size() == 1) extra.resize(rank, extra[0]);
  if (extra.size() != rank) bad_file("'output_padding' must be ", rank, " numbers");
  Integers pads(2 * rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::int64_t span = window.spans[axis];
    const std::int64_t stride = window.strides[axis];
    const bool is_same = window.padding == "same";
    // The output has `(n - 1) * stride + last` cells.
    const std::int64_t last =
        given.is_null() ? (is_same ? stride : std::max(span, stride)) : (is_same ? span % 2 : span) + extra[axis];
    pads[axis] = is_same && call.release().ran_on_theano() ? span / 2 : std::max<std::int64_t>(span - last, 0) / 2;
    const std::int64_t cut_after = span - last - pads[axis];
    pads[rank + axis] = std::max<std::int64_t>(cut_after, 0);
    extra[axis] = std::max<std::int64_t>(-cut_after, 0);
  }
  window.attributes["pads"] = pads;
  window.attributes["output_padding"] = extra;
  const Tensor y =
      call.add("ConvTranspose", {call.field(), Variable{"W", kernel, "kernel"}, call.bias("B", 1)}, window.attributes);
  return {activated(call, call["activation"], y)};
}

/// Applies a normalisation whose first operands are the input, a scale and a shift. Where Keras has left one of those
/// out, it is a constant.
Tensor normalized(const Call& call, std::string op_type, Tensor x, std::array<std::string_view, 2> names,
                  Attributes attributes) {
  const std::vector<Array>& variables = call.node.variables;
  std::size_t next = 0;
  const auto weight = [&](std::string_view flag, std::string_view operand, double neutral) -> Operand {
    if (call[flag].flag_or(true)) return Variable{operand, call.variable(next++), flag == "scale" ? "gamma" : "beta"};
    const Extents extents = variables.empty() ? Extents{1} : variables[0].extents();
    const Extents strides(extents.size(), 0);
    return call.constant(
        Array::from({&neutral, DataType::float64, span_of(extents), span_of(strides)}, DataType::float64));
  };
  std::vector<Operand> operands{x, weight("scale", names[0], 1), weight("center", names[1], 0)};
  if (next < variables.size()) {
    operands.emplace_back(Variable{"input_mean", call.variable(next)});
    operands.emplace_back(Variable{"input_var", call.variable(next + 1)});
  }
  attributes["epsilon"] = call["epsilon"].real_or(1e-3);
  return call.add(std::move(op_type), operands, std::move(attributes), x.rank);
}

Tensors normalized_by_channel(const Call& call, std::string op_type, std::string_view shift, Attributes attributes) {
  const Integers axes = axes_in(call.x(), call["axis"]);
  if (axes.size() != 1) unsupported("it must have one axis of channels, but has ", axes.size());
  const bool is_first = axes[0] == 1 && call.x().rank > 2;
  attributes["layout"] = is_first ? "channels_first" : "channels_last";
  const Integers order = order_ending_in(call.x(), is_first ? Integers() : axes);
  const Tensor y =
      normalized(call, std::move(op_type), call.transposed(call.x(), order), {"scale", shift}, std::move(attributes));
  return {call.transposed(y, inverse(order))};
}

Tensors batch_normalization(const Call& call) {
  const Release& release = call.release();
  Attributes attributes{{"momentum", call["momentum"].real_or(0.99)}};
  // In TensorFlow's Keras 2, only the fused kernel for images and volumes keeps the unbiased variance.
  const std::int64_t rank = call.x().rank;
  const std::int64_t axis = axes_in(call.x(), call["axis"])[0];
  const bool is_fused = !release.is_keras_3() && (rank == 4 || rank == 5) && (axis == 1 || axis == rank - 1) &&
                        type_name(call.node.config) != "float64";
  if (release.is_standalone() ? !release.is_at_least(2, 1, 3) : !is_fused) attributes["biased_variance"] = yes;
  if (call.is_inference) {
    attributes["fixed_statistics"] = yes;
  } else if (!call["virtual_batch_size"].is_null()) {
    attributes["unsupported_in_training"] = "a virtual_batch_size";
  } else if (call.x().mask().is_given() && release.is_at_least(2, 12) && !call.node.is_frozen) {
    attributes["unsupported_in_training"] = "statistics under a mask";
  } else if (call.is_time_distributed && release.is_keras_3()) {
    attributes["unsupported_in_training"] = "statistics for each step of a TimeDistributed";
  } else if (call.is_frozen && !call.node.is_frozen) {
    attributes["fixed_statistics"] = std::int64_t{0};  // Keras asks only the layer's own flag for that.
  }
  return normalized_by_channel(call, "BatchNormalization", "B", std::move(attributes));
}

Tensors group_normalization(const Call& call) {
  if (call.node.variables.empty()) unsupported("it needs a scale or a center");
  if (call.x().mask().is_given() && !call.release().is_keras_3())
    unsupported("releases of Keras 2 differ in whether it heeds the mask of its input");
  const std::int64_t groups = call["groups"].integer_or(32);
  return normalized_by_channel(call, "GroupNormalization", "bias",
                               {{"num_groups", groups == -1 ? call.variable(0).size() : groups}});
}

Tensors layer_normalization(const Call& call) {
  const Integers axes = axes_in(call.x(), call["axis"]);
  const Integers order = order_ending_in(call.x(), axes);
  const Tensor x = call.transposed(call.x(), order);
  const Attributes over{{"axis", x.rank - std::ssize(axes)}};
  if (call.node.kind == "LayerNormalization")
    return {call.transposed(normalized(call, "LayerNormalization", x, {"Scale", "B"}, over), inverse(order))};
  // Keras multiplies by this scale without moving it to its axes.
  if (!std::ranges::is_sorted(order)) unsupported("it must work on the last axes");
  Attributes attributes = over;
  attributes["epsilon"] = call["epsilon"].real_or(1e-6);
  return {call.add("RMSNormalization", {x, Variable{"scale", call.variable(0)}}, attributes)};
}

/// A statistic of a Normalization, with its axes where the input has them.
Array spread(const Call& call, const ConstView& statistic) {
  const Json axis = call["axis"];
  const bool is_scalar = statistic.size() == 1;
  const Integers axes = is_scalar ? Integers() : axes_in(call.x(), axis);
  Extents extents(is_scalar ? 0 : static_cast<std::size_t>(call.x().rank - axes[0]), 1);
  const std::span<const std::int64_t> given = statistic.extents();
  for (std::size_t back = 1; back <= std::min(axes.size(), given.size()); ++back)
    extents[static_cast<std::size_t>(axes[axes.size() - back] - axes[0])] = given[given.size() - back];
  if (checked_product(span_of(extents)) != statistic.size())
    bad_file("its statistics, of the shape ", given, ", do not fit its axes");
  return Array::from({statistic.data(), statistic.type(), span_of(extents)}, statistic.type());
}

Tensors normalization(const Call& call) {
  const bool is_adapted = !call.node.variables.empty();
  const auto statistic = [&](std::size_t index, std::string_view key, std::string_view suffix) {
    const void* const place = is_adapted ? call.variable(index).data() : nullptr;
    if (const auto found = call.network.shared.find(place); found != call.network.shared.end())
      return Tensor{found->second};
    Array values = is_adapted ? spread(call, call.variable(index)) : spread(call, array_of(call[key]).view());
    const Tensor result =
        call.constant(index == 0 ? std::move(values) : deviation_from(values.view()), is_adapted ? suffix : "");
    if (is_adapted) call.network.shared[place] = result.layer;
    return result;
  };
  const Tensor mean = statistic(0, "mean", mean_suffix);
  const Tensor deviation = statistic(1, "variance", deviation_suffix);
  if (!call["invert"].flag_or(false)) return {call.add("Div", {call.add("Sub", {call.x(), mean}), deviation})};
  if (call.release().is_at_least(2, 10) && !call.release().is_at_least(2, 11))  // That release adds the mean first.
    return {call.add("Mul", {call.add("Add", {call.x(), mean}), deviation})};
  return {call.add("Add", {call.add("Mul", {call.x(), deviation}), mean})};
}

Tensors prelu(const Call& call) {
  return {call.add("PRelu", {call.x(), Variable{"slope", call.variable(0, call.x().rank - 1), "alpha"}})};
}

Tensors embedding(const Call& call) {
  const Variable table{"data", call.variable(0, 2), "embeddings"};
  call.require_setting("input_dim", table.values.extents()[0]);
  call.require_setting("output_dim", table.values.extents()[1]);
  const Tensor x = call.x().is_integer ? call.x() : call.cast(call.x(), DataType::int64);
  const Tensor y = call.add("Gather", {table, x}, {{"axis", std::int64_t{0}}}, x.rank + 1);
  return {call["mask_zero"].flag_or(false) ? y.with_mask(truth_in(call, call.as_real(call.x()))) : y};
}

constexpr std::array<Rule, 12> weighted_table{{
    {"Dense", dense, kernels_and_bias<1>},
    {"ConvND", convolution, kernels_and_bias<1>},
    {"ConvNDTranspose", transposed_convolution, kernels_and_bias<1>},
    {"DepthwiseConvND", depthwise, kernels_and_bias<1>},
    {"SeparableConvND", separable, kernels_and_bias<2>},
    {"BatchNormalization", batch_normalization, scale_and_center<2>},
    {"LayerNormalization", layer_normalization, scale_and_center<0>},
    {"RMSNormalization", layer_normalization, one_variable},
    {"GroupNormalization", group_normalization, scale_and_center<0>},
    {"Normalization", normalization, adapted_statistics},
    {"PReLU", prelu, one_variable},
    {"Embedding", embedding, one_variable},
}};

}  // namespace

std::span<const Rule> weighted_rules() { return weighted_table; }

}  // namespace neurtran::io::keras
