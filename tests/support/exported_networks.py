"""Networks with free extents, for the tests of exports. Each comes with a batch for two sizes of those extents."""

import numpy as np
from binding import describe
from derivatives import plain_input

RANDOM = np.random.default_rng(0)
SAME = {"padding": "same"}


def on_fields(*layers, layout="nchw", rank=2):
    shape = [2, *[-1] * rank] if layout == "nchw" else [*[-1] * rank, 2]
    sizes = [[2, *cells[:rank]] if layout == "nchw" else [*cells[:rank], 2] for cells in ([9, 12], [14, 11])]
    batches = [{"x": RANDOM.normal(size=(samples, *size))} for samples, size in zip((1, 3), sizes, strict=True)]
    return [plain_input("x", *shape, layout=layout), *layers], batches


def on_graphs(*layers):
    inputs = [
        plain_input("x", 3, graph_part="nodes"),
        describe("Input", name="edges", graph_part="edge_list"),
        plain_input("e", 2, graph_part="edges"),
        describe("Input", name="graphs", graph_part="node_graphs"),
    ]
    batches = [
        {
            "x": RANDOM.normal(size=(nodes, 3)),
            "edges": RANDOM.integers(0, nodes, (edges, 2)),
            "e": RANDOM.normal(size=(edges, 2)),
            "graphs": np.arange(nodes) // 3,
        }
        for nodes, edges in ((5, 4), (8, 17))
    ]
    return [*inputs, *layers], batches


def conv(kernel=3, **options):
    return describe("Conv", out_channels=2, kernel_shape=[kernel] * 2, **options)


def pool(mode, **options):
    return describe(f"{mode}Pool", kernel_shape=[3, 2], **options)


def forces(last):
    """The gradient of the layer at that place by the input."""
    return describe("Expression", formula="gradient(sin(x1), x2)", inputs=[last, 0])


def recurrent(cell, **options):
    return describe("Recurrent", cell=cell, hidden_size=3, **options)


WINDOWS = {
    "same": [conv(strides=2, **SAME)],
    "same_lower_dilated": [conv(strides=2, dilations=2, padding="same_lower")],
    "edges": [conv(strides=2, edges="periodic reflect", **SAME)],
    "groups": [conv(2, group=2, pads=[0, 1, 2, 1], edges="replicate zero")],
    "transposed": [describe("ConvTranspose", out_channels=2, kernel_shape=[3, 2], strides=[2, 3], **SAME)],
    "max_ceil": [pool("Max", strides=2, ceil_mode=1, pads=1)],
    "max_same": [pool("Max", strides=2, **SAME)],
    "max_edges": [pool("Max", pads=1, edges="periodic replicate")],
    "average_ceil": [pool("Average", strides=2, ceil_mode=1, pads=1, count_include_pad=1)],
    "average_same": [pool("Average", strides=[2, 4], **SAME)],
    "sum": [pool("Sum", dilations=2)],
    "rms": [pool("Rms", strides=2, pads=1, edges="reflect")],
    "lp": [pool("Lp", p=3)],
    "adaptive_max": [describe("MaxPool", output_shape=[4, 1])],
    "adaptive_average": [describe("AveragePool", output_shape=[5, 7])],
    "global_max": [describe("GlobalMaxPool")],
    "global_rms": [describe("GlobalRmsPool")],
    "unpooling": [pool("Max", strides=[3, 2], name="p"), describe("MaxUnpool", pooling="p")],
    "padding": [describe("Padding", pads=[2, 1], edges="periodic zero", fill=0.5)],
    "nearest": [describe("Upsampling", factors=[2, 3])],
    "linear": [describe("Upsampling", factors=2, mode="linear", align_corners=1)],
    "fourier": [describe("Fourier", out_features=3, modes=[2, 3], activation="gelu")],
    "norms": [
        describe("GroupNormalization", num_groups=1),
        describe("BatchNormalization"),
        describe("InstanceNormalization", affine=0),
        describe("LayerNormalization", axis=-2, affine=0),
    ],
}

NETWORKS = {
    f"{name}_{layout}{'_forces' * derived}": on_fields(*layers, *[forces(len(layers))] * derived, layout=layout)
    for name, layers in WINDOWS.items()
    for layout in ("nchw", "nhwc")
    for derived in (False, True)
}

SEQUENCES = {
    "lstm": [recurrent("lstm", bidirectional=1, return_sequences=1)],
    "gru": [recurrent("gru")],
    "rnn": [recurrent("rnn_relu", bidirectional=1)],
    "attention": [describe("MultiHeadAttention", num_heads=2, causal=1)],
    "dense": [describe("Gemm", out_features=4, transB=1, activation="prelu"), describe("Identity", activation="glu")],
    "reshaped": [describe("Reshaping", shape=[-1, 1, 2]), describe("Permutation", order=[2, 0, 1])],
}
for name, layers in SEQUENCES.items():
    NETWORKS[name] = on_fields(*layers, layout="nhwc", rank=1)
    NETWORKS[f"{name}_forces"] = on_fields(*layers, forces(len(layers)), layout="nhwc", rank=1)

NETWORKS["laplacian"] = on_fields(
    describe("Gemm", out_features=1, transB=1, activation="tanh"),
    describe("Expression", formula="derivative(derivative(x1, x2, 1), x2, 1) + derivative(x1, x2, 2)", inputs=[1, 0]),
    layout="nhwc",
    rank=1,
)

for kind, aggregate in ("MessagePassing", "max"), ("GraphKernel", "mean"):
    passing = describe(kind, out_features=3, aggregate=aggregate, inputs=[0, 1, 2])
    readout = [describe("KipfConv", out_features=2, inputs=[4, 1]), describe("GraphScatter", inputs=[5, 3])]
    NETWORKS[kind] = on_graphs(passing, *readout)
    NETWORKS[f"{kind}_forces"] = on_graphs(passing, *readout, forces(6))
