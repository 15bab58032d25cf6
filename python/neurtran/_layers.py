"""The constructors of the layers. Shapes and options for each axis are in NumPy's order."""

# Generated from src/nn/layers/layers.toml by ./run generate. Do not edit.
# fmt: off
from ._layer_options import Layer, PerAxis, batch_axis, first_of_last, init_text, padding_attribute, per_axis

__all__ = [
    "activation", "adaptive_pool", "add_layer", "avgpool1d", "avgpool2d", "avgpool3d", "batch_norm",
    "concatenate_layer", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d",
    "cosine_filter", "deeponet", "dense", "destandardize", "drop_block", "dropout", "duvenaud_conv", "edge_input",
    "edge_list", "embedding", "expression_layer", "flatten", "fourier_operator", "gaussian_noise", "global_pool",
    "graph_gather", "graph_kernel", "graph_scatter", "group_norm", "gru", "input", "instance_norm", "kipf_conv",
    "laplace_operator", "last_state", "layer_norm", "locally_connected", "lstm", "max_unpool", "maxpool1d", "maxpool2d",
    "maxpool3d", "mean_field_operator", "message_passing", "multi_head_attention", "multiply_layer", "node_graphs",
    "node_input", "orthogonal_attention", "pad_layer", "parameter_layer", "permute_layer", "reshape_layer", "rnn",
    "standardize", "upsample_layer", "window_pool",
]


def input(shape: PerAxis, layout: str | None = None, name: str | None = None) -> Layer:
    """Starts a network. `shape` is that of one sample, and -1 leaves an extent free."""
    return Layer("Input", shape=shape, layout=layout, name=name)


def dense(
    units: int, activation: str | None = None, use_bias: bool | None = None, init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """Computes `W x + b` along the innermost axis: on a vector, on each step of a sequence, or on each cell of a field
    with its channels last."""
    return Layer(
        "Gemm", transB=1, out_features=units, activation=activation, use_bias=use_bias, init=init_text(init),
        bias_init=init_text(bias_init), name=name,
    )


def conv1d(
    filters: int, kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, activation: str | None = None,
    use_bias: bool | None = None, groups: int | None = None, edges: str | None = None, init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """A cross-correlation. The stride is 1 by default. The channels fall into `groups` that do not mix."""
    return Layer(
        "Conv", out_channels=filters, kernel_shape=per_axis(kernel, 1), strides=stride, pads_after=padding_after,
        dilations=dilation, activation=activation, use_bias=use_bias, group=groups, edges=edges, init=init_text(init),
        bias_init=init_text(bias_init), name=name, **padding_attribute(padding),
    )


def conv2d(
    filters: int, kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, activation: str | None = None,
    use_bias: bool | None = None, groups: int | None = None, edges: str | None = None, init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """A cross-correlation. The stride is 1 by default. The channels fall into `groups` that do not mix."""
    return Layer(
        "Conv", out_channels=filters, kernel_shape=per_axis(kernel, 2), strides=stride, pads_after=padding_after,
        dilations=dilation, activation=activation, use_bias=use_bias, group=groups, edges=edges, init=init_text(init),
        bias_init=init_text(bias_init), name=name, **padding_attribute(padding),
    )


def conv3d(
    filters: int, kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, activation: str | None = None,
    use_bias: bool | None = None, groups: int | None = None, edges: str | None = None, init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """A cross-correlation. The stride is 1 by default. The channels fall into `groups` that do not mix."""
    return Layer(
        "Conv", out_channels=filters, kernel_shape=per_axis(kernel, 3), strides=stride, pads_after=padding_after,
        dilations=dilation, activation=activation, use_bias=use_bias, group=groups, edges=edges, init=init_text(init),
        bias_init=init_text(bias_init), name=name, **padding_attribute(padding),
    )


def conv_transpose1d(
    filters: int, kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, activation: str | None = None,
    use_bias: bool | None = None, groups: int | None = None, output_padding: PerAxis | None = None,
    init: str | float | None = None, bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """The transpose of the convolution with the same options. `output_padding`, which is less than the stride, adds
    cells at the trailing ends. With the padding "same", each extent grows by its stride."""
    return Layer(
        "ConvTranspose", out_channels=filters, kernel_shape=per_axis(kernel, 1), strides=stride,
        pads_after=padding_after, dilations=dilation, activation=activation, use_bias=use_bias, group=groups,
        output_padding=output_padding, init=init_text(init), bias_init=init_text(bias_init), name=name,
        **padding_attribute(padding),
    )


def conv_transpose2d(
    filters: int, kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, activation: str | None = None,
    use_bias: bool | None = None, groups: int | None = None, output_padding: PerAxis | None = None,
    init: str | float | None = None, bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """The transpose of the convolution with the same options. `output_padding`, which is less than the stride, adds
    cells at the trailing ends. With the padding "same", each extent grows by its stride."""
    return Layer(
        "ConvTranspose", out_channels=filters, kernel_shape=per_axis(kernel, 2), strides=stride,
        pads_after=padding_after, dilations=dilation, activation=activation, use_bias=use_bias, group=groups,
        output_padding=output_padding, init=init_text(init), bias_init=init_text(bias_init), name=name,
        **padding_attribute(padding),
    )


def conv_transpose3d(
    filters: int, kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, activation: str | None = None,
    use_bias: bool | None = None, groups: int | None = None, output_padding: PerAxis | None = None,
    init: str | float | None = None, bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """The transpose of the convolution with the same options. `output_padding`, which is less than the stride, adds
    cells at the trailing ends. With the padding "same", each extent grows by its stride."""
    return Layer(
        "ConvTranspose", out_channels=filters, kernel_shape=per_axis(kernel, 3), strides=stride,
        pads_after=padding_after, dilations=dilation, activation=activation, use_bias=use_bias, group=groups,
        output_padding=output_padding, init=init_text(init), bias_init=init_text(bias_init), name=name,
        **padding_attribute(padding),
    )


def locally_connected(
    filters: int, kernel: PerAxis, stride: PerAxis | None = None, dilation: PerAxis | None = None,
    activation: str | None = None, use_bias: bool | None = None, init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """A convolution without padding, in 1 to 3 dimensions, in which each cell of the result has its own weights and
    biases."""
    return Layer(
        "LocallyConnected", out_channels=filters, kernel_shape=kernel, strides=stride, dilations=dilation,
        activation=activation, use_bias=use_bias, init=init_text(init), bias_init=init_text(bias_init), name=name,
    )


def upsample_layer(
    factor: PerAxis, mode: str = "nearest", align_corners: bool | None = None, name: str | None = None,
) -> Layer:
    """Makes each spatial axis a whole `factor` times as long. `mode` is "nearest" or "linear". The latter keeps the
    outer edges of the field in place or, with `align_corners`, the centres of its corner cells."""
    return Layer("Upsampling", factors=factor, mode=mode, align_corners=align_corners, name=name)


def pad_layer(
    padding: PerAxis, padding_after: PerAxis | None = None, edges: str | None = None, fill: float = 0,
    name: str | None = None,
) -> Layer:
    """Adds cells round the spatial axes. With the default edges they hold `fill`."""
    return Layer("Padding", pads=padding, pads_after=padding_after, edges=edges, fill=fill, name=name)


def maxpool1d(
    kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, ceil_mode: bool | None = None,
    edges: str | None = None, layout: str | None = None, name: str | None = None,
) -> Layer:
    """The maximum of each window. The stride is the kernel by default."""
    return Layer(
        "MaxPool", kernel_shape=per_axis(kernel, 1), strides=kernel if stride is None else stride,
        pads_after=padding_after, dilations=dilation, ceil_mode=ceil_mode, edges=edges, layout=layout, name=name,
        **padding_attribute(padding),
    )


def maxpool2d(
    kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, ceil_mode: bool | None = None,
    edges: str | None = None, layout: str | None = None, name: str | None = None,
) -> Layer:
    """The maximum of each window. The stride is the kernel by default."""
    return Layer(
        "MaxPool", kernel_shape=per_axis(kernel, 2), strides=kernel if stride is None else stride,
        pads_after=padding_after, dilations=dilation, ceil_mode=ceil_mode, edges=edges, layout=layout, name=name,
        **padding_attribute(padding),
    )


def maxpool3d(
    kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, ceil_mode: bool | None = None,
    edges: str | None = None, layout: str | None = None, name: str | None = None,
) -> Layer:
    """The maximum of each window. The stride is the kernel by default."""
    return Layer(
        "MaxPool", kernel_shape=per_axis(kernel, 3), strides=kernel if stride is None else stride,
        pads_after=padding_after, dilations=dilation, ceil_mode=ceil_mode, edges=edges, layout=layout, name=name,
        **padding_attribute(padding),
    )


def avgpool1d(
    kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, ceil_mode: bool | None = None,
    count_include_pad: bool | None = None, edges: str | None = None, layout: str | None = None, name: str | None = None,
) -> Layer:
    """The mean of each window, which counts the padding only with `count_include_pad`. The stride is the kernel by
    default."""
    return Layer(
        "AveragePool", kernel_shape=per_axis(kernel, 1), strides=kernel if stride is None else stride,
        pads_after=padding_after, dilations=dilation, ceil_mode=ceil_mode, count_include_pad=count_include_pad,
        edges=edges, layout=layout, name=name, **padding_attribute(padding),
    )


def avgpool2d(
    kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, ceil_mode: bool | None = None,
    count_include_pad: bool | None = None, edges: str | None = None, layout: str | None = None, name: str | None = None,
) -> Layer:
    """The mean of each window, which counts the padding only with `count_include_pad`. The stride is the kernel by
    default."""
    return Layer(
        "AveragePool", kernel_shape=per_axis(kernel, 2), strides=kernel if stride is None else stride,
        pads_after=padding_after, dilations=dilation, ceil_mode=ceil_mode, count_include_pad=count_include_pad,
        edges=edges, layout=layout, name=name, **padding_attribute(padding),
    )


def avgpool3d(
    kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, ceil_mode: bool | None = None,
    count_include_pad: bool | None = None, edges: str | None = None, layout: str | None = None, name: str | None = None,
) -> Layer:
    """The mean of each window, which counts the padding only with `count_include_pad`. The stride is the kernel by
    default."""
    return Layer(
        "AveragePool", kernel_shape=per_axis(kernel, 3), strides=kernel if stride is None else stride,
        pads_after=padding_after, dilations=dilation, ceil_mode=ceil_mode, count_include_pad=count_include_pad,
        edges=edges, layout=layout, name=name, **padding_attribute(padding),
    )


def window_pool(
    mode: str, kernel: PerAxis, stride: PerAxis | None = None, padding: str | PerAxis | None = None,
    padding_after: PerAxis | None = None, dilation: PerAxis | None = None, ceil_mode: bool | None = None,
    count_include_pad: bool | None = None, edges: str | None = None, p: float | None = None, layout: str | None = None,
    name: str | None = None,
) -> Layer:
    """A pooling with as many axes as `kernel` has numbers. `mode` is "max", "average", "sum", "lp" (with the exponent
    `p`, by default 2) or "rms"."""
    return Layer(
        f"{mode}Pool", kernel_shape=kernel, strides=kernel if stride is None else stride, pads_after=padding_after,
        dilations=dilation, ceil_mode=ceil_mode, count_include_pad=count_include_pad, edges=edges, p=p, layout=layout,
        name=name, **padding_attribute(padding),
    )


def adaptive_pool(
    mode: str, output_shape: PerAxis, p: float | None = None, layout: str | None = None, name: str | None = None,
) -> Layer:
    """Divides the spatial axes as evenly as it can into windows, so that the result has the given spatial extents."""
    return Layer(f"{mode}Pool", output_shape=output_shape, p=p, layout=layout, name=name)


def global_pool(mode: str, p: float | None = None, layout: str | None = None, name: str | None = None) -> Layer:
    """Pools every spatial axis to the extent 1. On its own too, it takes an array to have an axis of samples and one of
    channels. For a field that lacks them, use `adaptive_pool`."""
    return Layer(f"Global{mode}Pool", p=p, layout=layout, name=name)


def max_unpool(pooling: str, name: str | None = None) -> Layer:
    """Puts each value where the max pooling of that name found its maximum, and zeros elsewhere."""
    return Layer("MaxUnpool", pooling=pooling, name=name)


def flatten(name: str | None = None) -> Layer:
    """Makes each sample a vector, in the order of memory."""
    return Layer("Flatten", name=name)


def reshape_layer(shape: PerAxis, layout: str | None = None, name: str | None = None) -> Layer:
    """Gives each sample this shape, in the order of memory. One extent may be -1, for whatever is left."""
    return Layer("Reshaping", shape=shape, layout=layout, name=name)


def permute_layer(order: PerAxis, layout: str | None = None, name: str | None = None) -> Layer:
    """The axes of each sample of the result are those of the input, in this `order`. They count from 1 in Fortran, and
    else from 0."""
    return Layer("Permutation", order=order, layout=layout, name=name)


def activation(which: str, alpha: float | None = None, beta: float | None = None, name: str | None = None) -> Layer:
    """An activation on its own, with its parameters if it has any."""
    return Layer("Identity", activation=which, activation_alpha=alpha, activation_beta=beta, name=name)


def add_layer(name: str | None = None) -> Layer:
    """The sum of any number of inputs. An extent of 1 is repeated, and so is an input with fewer axes: it lines up with
    the channels, and then with the innermost spatial axes."""
    return Layer("Sum", per_sample=1, name=name)


def multiply_layer(name: str | None = None) -> Layer:
    """The product of any number of inputs, element by element. They line up as for `add_layer`."""
    return Layer("Mul", per_sample=1, name=name)


def concatenate_layer(axis: int | None = None, name: str | None = None) -> Layer:
    """Joins its inputs along the channels, or along that `axis` of a sample. It counts from 1 in Fortran, and else from
    0, or from the end if it is negative."""
    return Layer("Concat", axis=batch_axis(axis), name=name)


def expression_layer(formula: str, name: str | None = None) -> Layer:
    """A formula in its inputs x1, x2 and so on, as in "a = parameter(1); x + sin(a*x)**2 / a"."""
    return Layer("Expression", formula=formula, name=name)


def parameter_layer(shape: PerAxis = 1, init: str | float | None = None, name: str | None = None) -> Layer:
    """An array that trains, and takes no input. It starts at `init`, by default as zeros."""
    return Layer("Constant", shape=shape, init=init_text(init), name=name)


def batch_norm(
    momentum: float = 0.9, epsilon: float = 1e-05, name: str | None = None, init: str | float | None = None,
    bias_init: str | float | None = None,
) -> Layer:
    """In training it normalises each channel over the batch, and its running statistics keep the part `momentum` of
    their old values. Otherwise, and while it is frozen, it uses those."""
    return Layer(
        "BatchNormalization", momentum=momentum, epsilon=epsilon, name=name, init=init_text(init),
        bias_init=init_text(bias_init),
    )


def dropout(rate: float, per_channel: bool = False, name: str | None = None) -> Layer:
    """In training it clears each element, or each whole channel, with the chance `rate`, and scales up the rest."""
    return Layer("Dropout", rate=rate, per_channel=per_channel, name=name)


def gaussian_noise(deviation: float, name: str | None = None) -> Layer:
    """In training and in `sample`, it adds normal numbers with this standard deviation."""
    return Layer("GaussianNoise", deviation=deviation, name=name)


def drop_block(rate: float, block_size: int, name: str | None = None) -> Layer:
    """A dropout of blocks of `block_size` cells along each spatial axis."""
    return Layer("DropBlock", rate=rate, block_size=block_size, name=name)


def standardize(per_element: bool = False, name: str | None = None) -> Layer:
    """Subtracts the mean of each channel, or of each element, and divides by its standard deviation. `adapt` finds
    those, or else the first call that trains."""
    return Layer("Standardize", per_element=per_element, name=name)


def destandardize(per_element: bool = True, name: str | None = None) -> Layer:
    """Ends a network. It multiplies each element, or each channel, by the standard deviation of its targets, and adds
    their mean. The loss is taken in its units. `adapt` finds those, or else the first call that trains."""
    return Layer("Destandardize", per_element=per_element, name=name)


def embedding(id_count: int, features: int, init: str | float | None = None, name: str | None = None) -> Layer:
    """A vector of `features` numbers for each id. Ids count from 1 in Fortran, and else from 0. It comes straight after
    an input."""
    return Layer("Embedding", id_count=id_count, out_features=features, init=init_text(init), name=name)


def rnn(
    units: int, activation: str = "tanh", return_sequences: bool = False, bidirectional: bool = False,
    state: str | None = None, use_bias: bool | None = None, init: str | float | None = None,
    recurrent_init: str | float | None = None, bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """A plain recurrent layer, whose `activation` is "tanh" or "relu". It gives the output of the last step or, with
    `return_sequences`, of every step. `state` gives the network an input of that name for the first state, and an
    output with "next_" in front for the last. In a graph, a second input is the first state."""
    return Layer(
        "Recurrent", hidden_size=units, cell="rnn_" + activation, return_sequences=return_sequences,
        bidirectional=bidirectional, state=state, use_bias=use_bias, init=init_text(init),
        recurrent_init=init_text(recurrent_init), bias_init=init_text(bias_init), name=name,
    )


def lstm(
    units: int, return_sequences: bool = False, bidirectional: bool = False, state: str | None = None,
    use_bias: bool | None = None, init: str | float | None = None, recurrent_init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """A long short-term memory, with the options of `rnn`."""
    return Layer(
        "Recurrent", cell="lstm", hidden_size=units, return_sequences=return_sequences, bidirectional=bidirectional,
        state=state, use_bias=use_bias, init=init_text(init), recurrent_init=init_text(recurrent_init),
        bias_init=init_text(bias_init), name=name,
    )


def gru(
    units: int, return_sequences: bool = False, bidirectional: bool = False, state: str | None = None,
    use_bias: bool | None = None, init: str | float | None = None, recurrent_init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """A gated recurrent unit, with the options of `rnn`."""
    return Layer(
        "Recurrent", cell="gru", hidden_size=units, return_sequences=return_sequences, bidirectional=bidirectional,
        state=state, use_bias=use_bias, init=init_text(init), recurrent_init=init_text(recurrent_init),
        bias_init=init_text(bias_init), name=name,
    )


def last_state(name: str | None = None) -> Layer:
    """The state in which the recurrent layer that it is applied to ends."""
    return Layer("Result", index=1, of="Recurrent", name=name)


def multi_head_attention(
    heads: int, causal: bool = False, use_bias: bool | None = None, init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """Self-attention. In a graph, a second input gives the keys and the values, or a third the values. If it is
    `causal`, no step sees a later one."""
    return Layer(
        "MultiHeadAttention", num_heads=heads, causal=causal, use_bias=use_bias, init=init_text(init),
        bias_init=init_text(bias_init), name=name,
    )


def layer_norm(axis_count: int = 1, epsilon: float = 1e-05, affine: bool = True, name: str | None = None) -> Layer:
    """Normalises over the innermost `axis_count` axes. If it is `affine`, it learns a scale and a bias."""
    return Layer("LayerNormalization", axis=first_of_last(axis_count), epsilon=epsilon, affine=affine, name=name)


def group_norm(groups: int, epsilon: float = 1e-05, affine: bool = True, name: str | None = None) -> Layer:
    """Normalises over the cells of each group of channels."""
    return Layer("GroupNormalization", num_groups=groups, epsilon=epsilon, affine=affine, name=name)


def instance_norm(epsilon: float = 1e-05, affine: bool = True, name: str | None = None) -> Layer:
    """Normalises over the cells of each channel."""
    return Layer("InstanceNormalization", epsilon=epsilon, affine=affine, name=name)


def node_input(shape: PerAxis, name: str | None = None) -> Layer:
    """An input with an entry of this shape for each node."""
    return Layer("Input", graph_part="nodes", shape=shape, name=name)


def edge_input(shape: PerAxis, name: str | None = None) -> Layer:
    """An input with an entry of this shape for each edge."""
    return Layer("Input", graph_part="edges", shape=shape, name=name)


def edge_list(name: str | None = None) -> Layer:
    """The input with two integers for each edge: the node that it comes from, and the one that it goes to."""
    return Layer("Input", graph_part="edge_list", name=name)


def node_graphs(name: str | None = None) -> Layer:
    """The input with the graph of each node. A network without it takes one graph."""
    return Layer("Input", graph_part="node_graphs", name=name)


def graph_gather(end: str = "from", name: str | None = None) -> Layer:
    """With the `edge_list` as its second input, it gives each edge the entry of the node at its `end`, "from" or "to".
    With the `node_graphs`, it gives each node that of its graph."""
    return Layer("GraphGather", end=end, name=name)


def graph_scatter(aggregate: str = "sum", end: str = "to", name: str | None = None) -> Layer:
    """The "sum", "mean" or "max" of each graph's nodes, or of the edges whose `end` is a node."""
    return Layer("GraphScatter", aggregate=aggregate, end=end, name=name)


def kipf_conv(
    features: int, activation: str | None = None, use_bias: bool | None = None, init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """The graph convolution of Kipf and Welling, on the nodes' features and the `edge_list`."""
    return Layer(
        "KipfConv", out_features=features, activation=activation, use_bias=use_bias, init=init_text(init),
        bias_init=init_text(bias_init), name=name,
    )


def duvenaud_conv(
    features: int, max_degree: int, activation: str | None = None, use_bias: bool | None = None,
    init: str | float | None = None, bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """A graph convolution with weights for each degree, on the nodes' features, the `edge_list` and perhaps the edges'
    features."""
    return Layer(
        "DuvenaudConv", out_features=features, max_degree=max_degree, activation=activation, use_bias=use_bias,
        init=init_text(init), bias_init=init_text(bias_init), name=name,
    )


def message_passing(
    features: int, hidden: int | None = None, aggregate: str = "sum", activation: str | None = None,
    use_bias: bool | None = None, init: str | float | None = None, bias_init: str | float | None = None,
    name: str | None = None,
) -> Layer:
    """Passes the messages of a small network of the width `hidden`, by default `features`, along the edges."""
    return Layer(
        "MessagePassing", out_features=features, hidden_size=hidden, aggregate=aggregate, activation=activation,
        use_bias=use_bias, init=init_text(init), bias_init=init_text(bias_init), name=name,
    )


def graph_kernel(
    features: int, hidden: int | None = None, aggregate: str = "sum", activation: str | None = None,
    use_bias: bool | None = None, init: str | float | None = None, bias_init: str | float | None = None,
    name: str | None = None,
) -> Layer:
    """A convolution whose matrix for each edge comes from a small network on the edge's features."""
    return Layer(
        "GraphKernel", out_features=features, hidden_size=hidden, aggregate=aggregate, activation=activation,
        use_bias=use_bias, init=init_text(init), bias_init=init_text(bias_init), name=name,
    )


def fourier_operator(
    channels: int, modes: PerAxis, activation: str | None = None, use_bias: bool | None = None,
    init: str | float | None = None, bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """A layer of a Fourier neural operator, with a number of modes for each of one to three spatial axes."""
    return Layer(
        "Fourier", out_features=channels, modes=modes, activation=activation, use_bias=use_bias, init=init_text(init),
        bias_init=init_text(bias_init), name=name,
    )


def deeponet(
    outputs: int = 1, activation: str | None = None, use_bias: bool | None = None, init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """Joins the results of a branch and of a trunk."""
    return Layer(
        "DeepONet", out_features=outputs, activation=activation, use_bias=use_bias, init=init_text(init),
        bias_init=init_text(bias_init), name=name,
    )


def mean_field_operator(
    points: int, activation: str | None = None, use_bias: bool | None = None, init: str | float | None = None,
    bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """Takes a function's values along the innermost axis to as many `points`, through a dense layer and through their
    mean."""
    return Layer(
        "MeanField", out_features=points, activation=activation, use_bias=use_bias, init=init_text(init),
        bias_init=init_text(bias_init), name=name,
    )


def cosine_filter(
    points: int, modes: int, activation: str | None = None, use_bias: bool | None = None,
    init: str | float | None = None, bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """As `mean_field_operator`, but through a filter of cosine modes."""
    return Layer(
        "CosineFilter", out_features=points, modes=modes, activation=activation, use_bias=use_bias,
        init=init_text(init), bias_init=init_text(bias_init), name=name,
    )


def laplace_operator(
    points: int, modes: int, learn_poles: bool = True, activation: str | None = None, use_bias: bool | None = None,
    init: str | float | None = None, bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """As `mean_field_operator`, but through decaying exponentials."""
    return Layer(
        "Laplace", out_features=points, modes=modes, learn_poles=learn_poles, activation=activation, use_bias=use_bias,
        init=init_text(init), bias_init=init_text(bias_init), name=name,
    )


def orthogonal_attention(
    points: int, modes: int, activation: str | None = None, use_bias: bool | None = None,
    init: str | float | None = None, bias_init: str | float | None = None, name: str | None = None,
) -> Layer:
    """As `mean_field_operator`, but through attention on an orthonormal basis that trains."""
    return Layer(
        "OrthogonalAttention", out_features=points, modes=modes, activation=activation, use_bias=use_bias,
        init=init_text(init), bias_init=init_text(bias_init), name=name,
    )
