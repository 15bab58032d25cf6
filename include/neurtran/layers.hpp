// Generated from src/nn/layers/layers.toml by ./run generate. Do not edit.
// Per-axis numbers are in row-major order. Adjust a layer with the chained calls of `Layer`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "neurtran/description.hpp"

namespace neurtran {

struct RecurrentOptions {
  bool return_sequences = false;
  bool bidirectional = false;
  std::string state{};  // NOLINT(readability-redundant-member-init): it can be left out.
};

struct AttentionOptions {
  bool causal = false;
};

struct NormOptions {
  double epsilon = 1e-05;
  bool affine = true;
};

/// Starts a network. `shape` is that of one sample, and -1 leaves an extent free.
inline Layer input(const PerAxis& shape) { return {"Input", {{"shape", shape.values}}}; }

/// Computes `W x + b` along the innermost axis: on a vector, on each step of a sequence, or on each cell of a field
/// with its channels last.
inline Layer dense(std::int64_t units) { return {"Gemm", {{"transB", 1}, {"out_features", units}}}; }

/// A cross-correlation. The stride is 1 by default. The channels fall into `groups` that do not mix.
inline Layer conv1d(std::int64_t filters, const PerAxis& kernel) {
  return {"Conv", {{"out_channels", filters}, {"kernel_shape", kernel.for_axes(1)}}};
}

/// A cross-correlation. The stride is 1 by default. The channels fall into `groups` that do not mix.
inline Layer conv2d(std::int64_t filters, const PerAxis& kernel) {
  return {"Conv", {{"out_channels", filters}, {"kernel_shape", kernel.for_axes(2)}}};
}

/// A cross-correlation. The stride is 1 by default. The channels fall into `groups` that do not mix.
inline Layer conv3d(std::int64_t filters, const PerAxis& kernel) {
  return {"Conv", {{"out_channels", filters}, {"kernel_shape", kernel.for_axes(3)}}};
}

/// The transpose of the convolution with the same options. `output_padding`, which is less than the stride, adds cells
/// at the trailing ends. With the padding "same", each extent grows by its stride.
inline Layer conv_transpose1d(std::int64_t filters, const PerAxis& kernel) {
  return {"ConvTranspose", {{"out_channels", filters}, {"kernel_shape", kernel.for_axes(1)}}};
}

/// The transpose of the convolution with the same options. `output_padding`, which is less than the stride, adds cells
/// at the trailing ends. With the padding "same", each extent grows by its stride.
inline Layer conv_transpose2d(std::int64_t filters, const PerAxis& kernel) {
  return {"ConvTranspose", {{"out_channels", filters}, {"kernel_shape", kernel.for_axes(2)}}};
}

/// The transpose of the convolution with the same options. `output_padding`, which is less than the stride, adds cells
/// at the trailing ends. With the padding "same", each extent grows by its stride.
inline Layer conv_transpose3d(std::int64_t filters, const PerAxis& kernel) {
  return {"ConvTranspose", {{"out_channels", filters}, {"kernel_shape", kernel.for_axes(3)}}};
}

/// A convolution without padding, in 1 to 3 dimensions, in which each cell of the result has its own weights and
/// biases.
inline Layer locally_connected(std::int64_t filters, const PerAxis& kernel) {
  return {"LocallyConnected", {{"out_channels", filters}, {"kernel_shape", kernel.values}}};
}

/// Makes each spatial axis a whole `factor` times as long. `mode` is "nearest" or "linear". The latter keeps the outer
/// edges of the field in place or, with `align_corners`, the centres of its corner cells.
inline Layer upsample_layer(const PerAxis& factor, std::string_view mode = "nearest") {
  return {"Upsampling", {{"factors", factor.values}, {"mode", std::string(mode)}}};
}

/// Adds cells round the spatial axes. With the default edges they hold `fill`.
inline Layer pad_layer(const PerAxis& padding, double fill = 0) {
  return {"Padding", {{"pads", padding.values}, {"fill", fill}}};
}

/// The maximum of each window. The stride is the kernel by default.
inline Layer maxpool1d(const PerAxis& kernel) {
  return {"MaxPool", {{"strides", kernel.values}, {"kernel_shape", kernel.for_axes(1)}}};
}

/// The maximum of each window. The stride is the kernel by default.
inline Layer maxpool2d(const PerAxis& kernel) {
  return {"MaxPool", {{"strides", kernel.values}, {"kernel_shape", kernel.for_axes(2)}}};
}

/// The maximum of each window. The stride is the kernel by default.
inline Layer maxpool3d(const PerAxis& kernel) {
  return {"MaxPool", {{"strides", kernel.values}, {"kernel_shape", kernel.for_axes(3)}}};
}

/// The mean of each window, which counts the padding only with `count_include_pad`. The stride is the kernel by
/// default.
inline Layer avgpool1d(const PerAxis& kernel) {
  return {"AveragePool", {{"strides", kernel.values}, {"kernel_shape", kernel.for_axes(1)}}};
}

/// The mean of each window, which counts the padding only with `count_include_pad`. The stride is the kernel by
/// default.
inline Layer avgpool2d(const PerAxis& kernel) {
  return {"AveragePool", {{"strides", kernel.values}, {"kernel_shape", kernel.for_axes(2)}}};
}

/// The mean of each window, which counts the padding only with `count_include_pad`. The stride is the kernel by
/// default.
inline Layer avgpool3d(const PerAxis& kernel) {
  return {"AveragePool", {{"strides", kernel.values}, {"kernel_shape", kernel.for_axes(3)}}};
}

/// A pooling with as many axes as `kernel` has numbers. `mode` is "max", "average", "sum", "lp" (with the exponent `p`,
/// by default 2) or "rms".
inline Layer window_pool(std::string_view mode, const PerAxis& kernel) {
  return {std::string(mode) + "Pool", {{"strides", kernel.values}, {"kernel_shape", kernel.values}}};
}

/// Divides the spatial axes as evenly as it can into windows, so that the result has the given spatial extents.
inline Layer adaptive_pool(std::string_view mode, const PerAxis& output_shape) {
  return {std::string(mode) + "Pool", {{"output_shape", output_shape.values}}};
}

/// Pools every spatial axis to the extent 1. On its own too, it takes an array to have an axis of samples and one of
/// channels. For a field that lacks them, use `adaptive_pool`.
inline Layer global_pool(std::string_view mode) { return {"Global" + std::string(mode) + "Pool", {}}; }

/// Puts each value where the max pooling of that name found its maximum, and zeros elsewhere.
inline Layer max_unpool(std::string_view pooling) { return {"MaxUnpool", {{"pooling", std::string(pooling)}}}; }

/// Makes each sample a vector, in the order of memory.
inline Layer flatten() { return {"Flatten", {}}; }

/// Gives each sample this shape, in the order of memory. One extent may be -1, for whatever is left.
inline Layer reshape_layer(const PerAxis& shape) { return {"Reshaping", {{"shape", shape.values}}}; }

/// The axes of each sample of the result are those of the input, in this `order`. They count from 1 in Fortran, and
/// else from 0.
inline Layer permute_layer(const PerAxis& order) { return {"Permutation", {{"order", order.values}}}; }

/// An activation on its own, with its parameters if it has any.
inline Layer activation(std::string_view which, const std::optional<double>& alpha = {},
                        const std::optional<double>& beta = {}) {
  Layer layer{"Identity", {{"activation", std::string(which)}}};
  if (alpha) layer.set("activation_alpha", (*alpha));
  if (beta) layer.set("activation_beta", (*beta));
  return layer;
}

/// The sum of any number of inputs. An extent of 1 is repeated, and so is an input with fewer axes: it lines up with
/// the channels, and then with the innermost spatial axes.
inline Layer add_layer() { return {"Sum", {{"per_sample", 1}}}; }

/// The product of any number of inputs, element by element. They line up as for `add_layer`.
inline Layer multiply_layer() { return {"Mul", {{"per_sample", 1}}}; }

/// Joins its inputs along the channels, or along that `axis` of a sample. It counts from 1 in Fortran, and else from 0,
/// or from the end if it is negative.
inline Layer concatenate_layer(const std::optional<std::int64_t>& axis = {}) {
  Layer layer{"Concat", {}};
  if (axis) layer.set("axis", detail::batch_axis(*axis));
  return layer;
}

/// A formula in its inputs x1, x2 and so on, as in "a = parameter(1); x + sin(a*x)**2 / a".
inline Layer expression_layer(std::string_view formula) { return {"Expression", {{"formula", std::string(formula)}}}; }

/// An array that trains, and takes no input. It starts at `init`, by default as zeros.
inline Layer parameter_layer(const PerAxis& shape = 1) { return {"Constant", {{"shape", shape.values}}}; }

/// In training it normalises each channel over the batch, and its running statistics keep the part `momentum` of their
/// old values. Otherwise, and while it is frozen, it uses those.
inline Layer batch_norm(double momentum = 0.9, double epsilon = 1e-05) {
  return {"BatchNormalization", {{"momentum", momentum}, {"epsilon", epsilon}}};
}

/// In training it clears each element, or each whole channel, with the chance `rate`, and scales up the rest.
inline Layer dropout(double rate, bool per_channel = false) {
  return {"Dropout", {{"rate", rate}, {"per_channel", std::int64_t{per_channel ? 1 : 0}}}};
}

/// In training and in `sample`, it adds normal numbers with this standard deviation.
inline Layer gaussian_noise(double deviation) { return {"GaussianNoise", {{"deviation", deviation}}}; }

/// A dropout of blocks of `block_size` cells along each spatial axis.
inline Layer drop_block(double rate, std::int64_t block_size) {
  return {"DropBlock", {{"rate", rate}, {"block_size", block_size}}};
}

/// Subtracts the mean of each channel, or of each element, and divides by its standard deviation. `adapt` finds those,
/// or else the first call that trains.
inline Layer standardize(bool per_element = false) {
  return {"Standardize", {{"per_element", std::int64_t{per_element ? 1 : 0}}}};
}

/// Ends a network. It multiplies each element, or each channel, by the standard deviation of its targets, and adds
/// their mean. The loss is taken in its units. `adapt` finds those, or else the first call that trains.
inline Layer destandardize(bool per_element = true) {
  return {"Destandardize", {{"per_element", std::int64_t{per_element ? 1 : 0}}}};
}

/// A vector of `features` numbers for each id. Ids count from 1 in Fortran, and else from 0. It comes straight after an
/// input.
inline Layer embedding(std::int64_t id_count, std::int64_t features) {
  return {"Embedding", {{"id_count", id_count}, {"out_features", features}}};
}

/// A plain recurrent layer, whose `activation` is "tanh" or "relu". It gives the output of the last step or, with
/// `return_sequences`, of every step. `state` gives the network an input of that name for the first state, and an
/// output with "next_" in front for the last. In a graph, a second input is the first state.
inline Layer rnn(std::int64_t units, std::string_view activation = "tanh", const RecurrentOptions& options = {}) {
  Layer layer{"Recurrent",
              {{"hidden_size", units},
               {"cell", "rnn_" + std::string(activation)},
               {"return_sequences", std::int64_t{options.return_sequences ? 1 : 0}},
               {"bidirectional", std::int64_t{options.bidirectional ? 1 : 0}}}};
  if (!options.state.empty()) layer.set("state", std::string(options.state));
  return layer;
}

/// A long short-term memory, with the options of `rnn`.
inline Layer lstm(std::int64_t units, const RecurrentOptions& options = {}) {
  Layer layer{"Recurrent",
              {{"cell", "lstm"},
               {"hidden_size", units},
               {"return_sequences", std::int64_t{options.return_sequences ? 1 : 0}},
               {"bidirectional", std::int64_t{options.bidirectional ? 1 : 0}}}};
  if (!options.state.empty()) layer.set("state", std::string(options.state));
  return layer;
}

/// A gated recurrent unit, with the options of `rnn`.
inline Layer gru(std::int64_t units, const RecurrentOptions& options = {}) {
  Layer layer{"Recurrent",
              {{"cell", "gru"},
               {"hidden_size", units},
               {"return_sequences", std::int64_t{options.return_sequences ? 1 : 0}},
               {"bidirectional", std::int64_t{options.bidirectional ? 1 : 0}}}};
  if (!options.state.empty()) layer.set("state", std::string(options.state));
  return layer;
}

/// The state in which the recurrent layer that it is applied to ends.
inline Layer last_state() { return {"Result", {{"index", 1}, {"of", "Recurrent"}}}; }

/// Self-attention. In a graph, a second input gives the keys and the values, or a third the values. If it is `causal`,
/// no step sees a later one.
inline Layer multi_head_attention(std::int64_t heads, const AttentionOptions& options = {}) {
  return {"MultiHeadAttention", {{"num_heads", heads}, {"causal", std::int64_t{options.causal ? 1 : 0}}}};
}

/// Normalises over the innermost `axis_count` axes. If it is `affine`, it learns a scale and a bias.
inline Layer layer_norm(std::int64_t axis_count = 1, const NormOptions& options = {}) {
  return {"LayerNormalization",
          {{"axis", detail::first_of_last(axis_count)},
           {"epsilon", options.epsilon},
           {"affine", std::int64_t{options.affine ? 1 : 0}}}};
}

/// Normalises over the cells of each group of channels.
inline Layer group_norm(std::int64_t groups, const NormOptions& options = {}) {
  return {"GroupNormalization",
          {{"num_groups", groups}, {"epsilon", options.epsilon}, {"affine", std::int64_t{options.affine ? 1 : 0}}}};
}

/// Normalises over the cells of each channel.
inline Layer instance_norm(const NormOptions& options = {}) {
  return {"InstanceNormalization", {{"epsilon", options.epsilon}, {"affine", std::int64_t{options.affine ? 1 : 0}}}};
}

/// An input with an entry of this shape for each node.
inline Layer node_input(const PerAxis& shape) { return {"Input", {{"graph_part", "nodes"}, {"shape", shape.values}}}; }

/// An input with an entry of this shape for each edge.
inline Layer edge_input(const PerAxis& shape) { return {"Input", {{"graph_part", "edges"}, {"shape", shape.values}}}; }

/// The input with two integers for each edge: the node that it comes from, and the one that it goes to.
inline Layer edge_list() { return {"Input", {{"graph_part", "edge_list"}}}; }

/// The input with the graph of each node. A network without it takes one graph.
inline Layer node_graphs() { return {"Input", {{"graph_part", "node_graphs"}}}; }

/// With the `edge_list` as its second input, it gives each edge the entry of the node at its `end`, "from" or "to".
/// With the `node_graphs`, it gives each node that of its graph.
inline Layer graph_gather(std::string_view end = "from") { return {"GraphGather", {{"end", std::string(end)}}}; }

/// The "sum", "mean" or "max" of each graph's nodes, or of the edges whose `end` is a node.
inline Layer graph_scatter(std::string_view aggregate = "sum", std::string_view end = "to") {
  return {"GraphScatter", {{"aggregate", std::string(aggregate)}, {"end", std::string(end)}}};
}

/// The graph convolution of Kipf and Welling, on the nodes' features and the `edge_list`.
inline Layer kipf_conv(std::int64_t features) { return {"KipfConv", {{"out_features", features}}}; }

/// A graph convolution with weights for each degree, on the nodes' features, the `edge_list` and perhaps the edges'
/// features.
inline Layer duvenaud_conv(std::int64_t features, std::int64_t max_degree) {
  return {"DuvenaudConv", {{"out_features", features}, {"max_degree", max_degree}}};
}

/// Passes the messages of a small network of the width `hidden`, by default `features`, along the edges.
inline Layer message_passing(std::int64_t features, const std::optional<std::int64_t>& hidden = {},
                             std::string_view aggregate = "sum") {
  Layer layer{"MessagePassing", {{"out_features", features}, {"aggregate", std::string(aggregate)}}};
  if (hidden) layer.set("hidden_size", (*hidden));
  return layer;
}

/// A convolution whose matrix for each edge comes from a small network on the edge's features.
inline Layer graph_kernel(std::int64_t features, const std::optional<std::int64_t>& hidden = {},
                          std::string_view aggregate = "sum") {
  Layer layer{"GraphKernel", {{"out_features", features}, {"aggregate", std::string(aggregate)}}};
  if (hidden) layer.set("hidden_size", (*hidden));
  return layer;
}

/// A layer of a Fourier neural operator, with a number of modes for each of one to three spatial axes.
inline Layer fourier_operator(std::int64_t channels, const PerAxis& modes) {
  return {"Fourier", {{"out_features", channels}, {"modes", modes.values}}};
}

/// Joins the results of a branch and of a trunk.
inline Layer deeponet(std::int64_t outputs = 1) { return {"DeepONet", {{"out_features", outputs}}}; }

/// Takes a function's values along the innermost axis to as many `points`, through a dense layer and through their
/// mean.
inline Layer mean_field_operator(std::int64_t points) { return {"MeanField", {{"out_features", points}}}; }

/// As `mean_field_operator`, but through a filter of cosine modes.
inline Layer cosine_filter(std::int64_t points, std::int64_t modes) {
  return {"CosineFilter", {{"out_features", points}, {"modes", modes}}};
}

/// As `mean_field_operator`, but through decaying exponentials.
inline Layer laplace_operator(std::int64_t points, std::int64_t modes, bool learn_poles = true) {
  return {"Laplace", {{"out_features", points}, {"modes", modes}, {"learn_poles", std::int64_t{learn_poles ? 1 : 0}}}};
}

/// As `mean_field_operator`, but through attention on an orthonormal basis that trains.
inline Layer orthogonal_attention(std::int64_t points, std::int64_t modes) {
  return {"OrthogonalAttention", {{"out_features", points}, {"modes", modes}}};
}

}  // namespace neurtran
