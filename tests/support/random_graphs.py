"""Random valid ONNX graphs, each with a NumPy function that says what it must give.

A shape is a tuple whose entries are numbers, "n" for the batch, or a `Length` for the free axis.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

LEAST_LENGTH = 14


@dataclass(frozen=True)
class Length:
    """The free length of the input, plus `offset`."""

    offset: int = 0


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple


def least(extent):
    return LEAST_LENGTH + extent.offset if isinstance(extent, Length) else extent


def longer(extent, by):
    return Length(extent.offset + by) if isinstance(extent, Length) else extent + by


def replaced(shape, axis, *extents):
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def along(x, axis, index):
    return x[(slice(None),) * axis + (index,)]


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


class RandomGraph:
    """Each method whose name starts with `add_` applies some nodes to a value, or gives None if they do not suit it."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.steps, self.arrays = [], [], {}
        self.inputs = [Value("x", ("n", self.choose([2, 3, 4]), Length())), Value("z", ("n", 3))]
        self.values = list(self.inputs)
        kinds = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        for _ in range(self.random.integers(3, 25)):
            recent = self.values[-3:] if self.random.random() < 0.7 else self.values
            if made := self.choose(kinds)(self.choose(recent)):
                self.values.append(made)
        used = {name for node in self.nodes for name in node.input}
        self.outputs = [value for value in self.values if value.name not in used and value not in self.inputs]
        self.outputs.append(self.node("Tanh", [self.choose(self.values)], np.tanh))

    def model(self):
        def info(value):
            dims = [f"length{one.offset:+}" if isinstance(one, Length) else one for one in value.shape]
            return helper.make_tensor_value_info(value.name, onnx.TensorProto.DOUBLE, dims)

        arrays = [numpy_helper.from_array(array, name) for name, array in self.arrays.items()]
        graph = helper.make_graph(self.nodes, "random", [*map(info, self.inputs)], [*map(info, self.outputs)], arrays)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])

    def random_inputs(self, samples, length):
        shapes = {"x": (samples, self.inputs[0].shape[1], length), "z": (samples, 3)}
        return {name: self.random.uniform(-1, 1, shape) for name, shape in shapes.items()}

    def reference(self, inputs):
        known = self.arrays | inputs
        for name, function, operands in self.steps:
            known[name] = function(*(known[operand] for operand in operands))
        return {output.name: known[output.name] for output in self.outputs}

    def choose(self, choices):
        return choices[self.random.integers(len(choices))]

    def axis_of(self, x, suits=lambda extent: extent != "n"):
        axes = [axis for axis, extent in enumerate(x.shape) if suits(extent)]
        return self.choose(axes) if axes else None

    def fixed_axis_of(self, x):
        return self.axis_of(x, lambda extent: isinstance(extent, int))

    def signed(self, x, axis):
        return axis - len(x.shape) * int(self.random.integers(2))

    def array(self, values):
        self.arrays[name := f"c{len(self.arrays)}"] = np.asarray(values)
        return Value(name, self.arrays[name].shape)

    def weight(self, *shape):
        """It is mostly one that is there already, if there is one of that shape."""
        alike = [name for name, array in self.arrays.items() if array.shape == shape and array.dtype == np.float64]
        if alike and self.random.random() < 0.7:
            return Value(self.choose(alike), shape)
        return self.array(self.random.uniform(-0.7, 0.7, shape))

    def node(self, op_type, operands, function, shape=None, **attributes):
        name, names = f"v{len(self.steps)}", [operand.name for operand in operands]
        self.nodes.append(helper.make_node(op_type, names, [name], **attributes))
        self.steps.append((name, function, names))
        return Value(name, operands[0].shape if shape is None else shape)

    def add_function(self, x):
        functions = {"Tanh": np.tanh, "Sin": np.sin, "Neg": np.negative, "Identity": np.copy}
        functions["Sigmoid"] = lambda a: 1 / (1 + np.exp(-a))
        return self.node(name := self.choose(list(functions)), [x], functions[name])

    def add_arithmetic(self, x):
        def broadcasts(other):
            same_rank = len(other.shape) == len(x.shape)
            return same_rank and all(b in (a, 1) for a, b in zip(x.shape, other.shape, strict=True))

        tail = [one if isinstance(one, int) else 1 for one in x.shape[self.random.integers(len(x.shape) + 1) :]]
        other = self.choose([*filter(broadcasts, self.values), self.weight(*tail)])
        name, function = self.choose([("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply)])
        return self.node(name, [x, other][:: self.choose([1, -1])], function, x.shape)

    def add_transpose(self, x):
        order = self.random.permutation(len(x.shape)).tolist()
        return self.node("Transpose", [x], lambda a: a.transpose(order), tuple(x.shape[i] for i in order), perm=order)

    def add_unsqueeze(self, x):
        if len(x.shape) > 4:
            return None
        axis = int(self.random.integers(len(x.shape) + 1))
        shape = (*x.shape[:axis], 1, *x.shape[axis:])
        return self.node("Unsqueeze", [x, self.array([axis])], lambda a, _: np.expand_dims(a, axis), shape)

    def add_squeeze(self, x):
        if (axis := self.axis_of(x, lambda extent: extent == 1)) is None:
            return None
        axes = self.array([self.signed(x, axis)])
        return self.node("Squeeze", [x, axes], lambda a, _: a.squeeze(axis), replaced(x.shape, axis))

    def add_join_of_the_last_axes(self, x):
        if len(x.shape) < 3 or not all(isinstance(extent, int) for extent in x.shape[-2:]):
            return None
        wanted = self.array([0] * (len(x.shape) - 2) + [-1])
        shape = (*x.shape[:-2], x.shape[-2] * x.shape[-1])
        return self.node("Reshape", [x, wanted], lambda a, _: a.reshape(*a.shape[:-2], -1), shape)

    def add_rows_and_back(self, x):
        """It folds all the leading axes into one, as exporters do around a dense layer."""
        if not isinstance(width := x.shape[-1], int):
            return None
        rows = self.node("Reshape", [x, self.array([-1, width])], np.reshape)
        rows = self.node("Gemm", [rows, self.weight(width, width), self.weight(width)], lambda a, w, b: a @ w + b)
        return self.node("Reshape", [rows, self.node("Shape", [x], np.shape)], np.reshape, x.shape)

    def add_expand(self, x):
        if (axis := self.axis_of(x)) is None:
            return None
        mean = self.node("ReduceMean", [x], lambda a: a.mean(axis, keepdims=True), axes=[axis])
        return self.node("Expand", [mean, self.node("Shape", [x], np.shape)], np.broadcast_to, x.shape)

    def add_crop(self, x):
        if (axis := self.axis_of(x)) is None or least(x.shape[axis]) < 4:
            return None
        front, back = self.choose([(0, 1), (1, 1), (2, 1)])
        limits = [self.array([number]) for number in (front, -back, self.signed(x, axis))]
        shape = replaced(x.shape, axis, longer(x.shape[axis], -front - back))
        return self.node("Slice", [x, *limits], lambda a, *_: along(a, axis, slice(front, -back)), shape)

    def add_flip(self, x):
        if (axis := self.axis_of(x)) is None:
            return None
        limits = [self.array([number]) for number in (-1, -(2**63) + 1, axis, -1)]
        return self.node("Slice", [x, *limits], lambda a, *_: np.flip(a, axis))

    def add_pad(self, x):
        if (axis := self.axis_of(x)) is None or least(x.shape[axis]) < 3:
            return None
        mode = self.choose(["constant", "edge", "reflect"])
        pads = np.zeros((2, len(x.shape)), np.int64)
        pads[:, axis] = self.random.integers(0, 3, 2)
        shape = replaced(x.shape, axis, longer(x.shape[axis], int(pads.sum())))
        return self.node("Pad", [x, self.array(pads.ravel())], lambda a, _: np.pad(a, pads.T, mode), shape, mode=mode)

    def add_concatenation(self, x):
        if (axis := self.fixed_axis_of(x)) is None or x.shape[axis] > 20:
            return None
        fitting = [one for one in self.values if one.shape[axis:] and isinstance(one.shape[axis], int)]
        other = self.choose([one for one in fitting if replaced(one.shape, axis) == replaced(x.shape, axis)])
        shape = replaced(x.shape, axis, x.shape[axis] + other.shape[axis])
        return self.node("Concat", [x, other], lambda *both: np.concatenate(both, axis), shape, axis=axis)

    def add_gather(self, x):
        if (axis := self.axis_of(x)) is None:
            return None
        extent = least(x.shape[axis])
        indices = self.array(self.random.integers(-extent, extent, self.choose([(), (3,)])))
        shape = replaced(x.shape, axis, *indices.shape)
        return self.node("Gather", [x, indices], lambda a, i: a.take(i, axis), shape, axis=self.signed(x, axis))

    def add_product(self, x):
        if len(x.shape) < 2 or not isinstance(x.shape[-1], int):
            return None
        weight = self.weight(x.shape[-1], self.choose([1, 3, 4]))
        return self.node("MatMul", [x, weight], np.matmul, (*x.shape[:-1], weight.shape[1]))

    def add_convolution(self, x):
        if len(x.shape) != 3 or x.shape[0] != "n" or not isinstance(x.shape[1], int) or least(x.shape[2]) < 3:
            return None

        def convolve(a, w):
            return np.einsum("nclk,ock->nol", np.lib.stride_tricks.sliding_window_view(a, 3, axis=2), w)

        return self.node("Conv", [x, self.weight(3, x.shape[1], 3)], convolve, ("n", 3, longer(x.shape[2], -2)))

    def add_mean(self, x):
        if (axis := self.axis_of(x)) is None:
            return None
        keeps = self.choose([0, 1])
        shape, axes = replaced(x.shape, axis, *[1] * keeps), [self.signed(x, axis)]
        return self.node("ReduceMean", [x], lambda a: a.mean(axis, keepdims=keeps), shape, axes=axes, keepdims=keeps)

    def add_softmax(self, x):
        if (axis := self.axis_of(x)) is None:
            return None
        return self.node("Softmax", [x], lambda a: softmax(a, axis), axis=self.signed(x, axis))

    def add_running_sum(self, x):
        if (axis := self.axis_of(x)) is None:
            return None
        exclusive, reverse = self.choose([0, 1]), self.choose([0, 1])

        def running_sum(a, _):
            sums = np.flip(np.flip(a, axis).cumsum(axis), axis) if reverse else a.cumsum(axis)
            return sums - exclusive * a

        sums = self.node("CumSum", [x, self.array(axis)], running_sum, exclusive=exclusive, reverse=reverse)
        return self.node("Sin", [sums], np.sin)

    def add_einsum(self, x):
        """It contracts a fixed axis with a weight, which may differ along another one."""
        if (axis := self.fixed_axis_of(x)) is None:
            return None
        letters, other = "abcdefgh"[: len(x.shape)], self.fixed_axis_of(x)
        axes = sorted({axis, other})
        result = self.random.permutation(len(x.shape)).tolist()
        equation = f"{letters},z{''.join(letters[i] for i in axes)}->"
        equation += "".join("z" if i == axis else letters[i] for i in result)
        shape = tuple(replaced(x.shape, axis, 3)[i] for i in result)
        weight = self.weight(3, *(x.shape[i] for i in axes))
        return self.node("Einsum", [x, weight], lambda a, w: np.einsum(equation, a, w), shape, equation=equation)

    def add_assignment(self, x):
        """It writes some entries of the first axis, as PyTorch's exporter does after a transpose."""
        if not x.shape or x.shape[0] == "n":
            return None
        places = self.array(self.random.permutation(least(x.shape[0]))[:3, None])
        entries = self.node("Sin", [self.node("GatherND", [x, places], lambda a, i: a[i[:, 0]])], np.sin)

        def assign(a, i, new):
            a = a.copy()
            a[i[:, 0]] = new
            return a

        return self.node("ScatterND", [x, places, entries], assign)

    def add_largest_by_its_place(self, x):
        if (axis := self.axis_of(x)) is None:
            return None
        place = self.node("ArgMax", [x], lambda a: a.argmax(axis, keepdims=True), axis=self.signed(x, axis))
        shape = replaced(x.shape, axis, 1)
        return self.node("GatherElements", [x, place], lambda a, i: np.take_along_axis(a, i, axis), shape, axis=axis)

    def add_inverse_function(self, x):
        name, function = self.choose([("Atan", np.arctan), ("Asinh", np.arcsinh)])
        return self.node(name, [x], function)
