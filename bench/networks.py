"""The networks that the benchmarks measure, as ONNX models with random weights."""

from itertools import pairwise
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper


class Net:
    """A chain of nodes from the input "x". `last` is the value that the next one reads."""

    def __init__(self, *sample: int) -> None:
        self.sample = sample
        self.last = "x"
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[NDArray[np.float32]] = []
        self.random = np.random.default_rng(0)

    def add(self, kind: str, *operands: str, **attributes: Any) -> str:  # noqa: ANN401
        result = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, [self.last, *operands], [result], **attributes))
        self.last = result
        return result

    def parameters(self, shape: tuple[int, ...], terms: int, outputs: int) -> list[str]:
        """Weights that keep the size of the values through a ReLU, and a bias."""
        self.weights.append(self.random.normal(0, (2 / terms) ** 0.5, shape).astype(np.float32))
        self.weights.append(self.random.normal(0, 0.1, outputs).astype(np.float32))
        return [f"weight{len(self.weights) - back}" for back in (2, 1)]

    def dense(self, inputs: int, outputs: int) -> None:
        self.add("Gemm", *self.parameters((outputs, inputs), inputs, outputs), transB=1)

    def conv(self, inputs: int, outputs: int, kernel: int, pad: int) -> None:
        rank = len(self.sample) - 1
        parameters = self.parameters((outputs, inputs, *[kernel] * rank), inputs * kernel**rank, outputs)
        self.add("Conv", *parameters, kernel_shape=[kernel] * rank, pads=[pad] * 2 * rank)

    def halve(self) -> None:
        window = [2] * (len(self.sample) - 1)
        self.add("MaxPool", kernel_shape=window, strides=window)

    def model(self) -> onnx.ModelProto:
        graph = helper.make_graph(
            self.nodes,
            "network",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["samples", *self.sample])],
            [helper.make_tensor_value_info(self.last, TensorProto.FLOAT, None)],
            [numpy_helper.from_array(array, f"weight{i}") for i, array in enumerate(self.weights)],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
        return onnx.shape_inference.infer_shapes(model)


def mlp(activation: str, *widths: int) -> Net:
    net = Net(widths[0])
    for inputs, outputs in pairwise(widths):
        if net.nodes:
            net.add(activation)
        net.dense(inputs, outputs)
    return net


def tiny() -> Net:
    return mlp("Tanh", 8, 32, 32, 4)


def cell() -> Net:
    return mlp("Relu", 27, 20, 3)


def convection() -> Net:
    return mlp("Relu", 61, 128, 128, 128, 128, 148)


def climsim() -> Net:
    return mlp("Relu", 124, 768, 640, 512, 640, 640, 128)


def ocean() -> Net:
    net = Net(2, 128, 128)
    for layer, (inputs, outputs) in enumerate(pairwise((2, 128, 64, 32, 32, 32, 32, 32, 4))):
        if net.nodes:
            net.add("Relu")
        kernel = 5 if layer < 2 else 3
        net.conv(inputs, outputs, kernel, kernel // 2)
    return net


def cyclone() -> Net:
    """A U-Net of four levels on a channels-last field, which carries one channel up from each level."""
    net, width = Net(200, 200, 17), 32

    def block(*inputs: int) -> str:
        for channels in inputs:
            net.conv(channels, width, 3, 1)
            net.add("Relu")
        return net.last

    net.add("Transpose", perm=[0, 3, 1, 2])
    skipped = []
    for channels in 17, width, width:
        skipped.append(block(channels, width))
        net.halve()
    block(width, width)
    for skip in reversed(skipped):
        risen = net.add(
            "ConvTranspose", *net.parameters((width, 1, 2, 2), width, 1), kernel_shape=[2, 2], strides=[2, 2]
        )
        net.last = skip
        net.add("Concat", risen, axis=1)
        block(width + 1, width, width)
    net.conv(width, 1, 1, 0)
    net.add("Sigmoid")
    net.add("Transpose", perm=[0, 2, 3, 1])
    return net


def pooling(kind: str, channels: int, side: int, stride: int, pad: int, **attributes: int) -> Net:
    net = Net(channels, side, side)
    net.add(kind, kernel_shape=[3, 3], strides=[stride] * 2, pads=[pad] * 4, **attributes)
    return net


def classifier(rank: int, side: int) -> Net:
    net = Net(1, *[side] * rank)
    for inputs, outputs in pairwise((1, 16, 32)):
        net.conv(inputs, outputs, 3, 0)
        net.add("Relu")
        net.halve()
        side = (side - 2) // 2
    net.add("Flatten")
    net.dense(32 * side**rank, 10)
    return net
