"""The sides of pooling.py that are called from Python. Each writes into the row's own arrays."""

from collections.abc import Callable, Iterator
from functools import partial

import onnxruntime
import torch
from onnx import TensorProto, helper
from pooling_rows import Arrays, Row

Call = Callable[[], object]


def pytorch_calls(row: Row, arrays: Arrays) -> Iterator[Call]:
    """Each of PyTorch's ways to do the row. Its 1-D poolings are its 2-D ones on a single line."""
    torch.set_num_threads(row.threads)
    layer = row.layer
    lead = [1] * (len(layer.field) == 1)
    x, y, dy, dx = (
        torch.from_numpy(array).view(row.shape((*lead, *field))).movedim(-1 if row.channels_last else 1, 1)
        for array, field in zip(
            (arrays.x, arrays.y, arrays.dy, arrays.dx),
            (layer.field, layer.pooled, layer.pooled, layer.field),
            strict=True,
        )
    )
    rank = len(layer.field)
    window = lead + [layer.kernel] * rank, lead + [layer.stride] * rank, [0] * len(lead) + [layer.pad] * rank
    name = f"max_pool{x.ndim - 2}d_with_indices" if layer.is_max else f"avg_pool{x.ndim - 2}d"
    forward, backward = getattr(torch.ops.aten, name).out, getattr(torch.ops.aten, name + "_backward").grad_input
    if layer.is_max:
        indices = torch.empty_like(y, dtype=torch.int64)
        there = partial(forward, x, *window, [1], True, out=y, indices=indices)
        there()
        yield partial(backward, dy, x, *window, [1], True, indices, grad_input=dx) if row.backward else there
    elif rank == 3 and row.channels_last:  # Its forms with `out` do not write such arrays.
        there = partial(torch.ops.aten.avg_pool3d, x, *window, True, True, None)
        back = partial(torch.ops.aten.avg_pool3d_backward, dy, x, *window, True, True, None)
        yield (lambda: dx.copy_(back())) if row.backward else lambda: y.copy_(there())
    elif row.backward:
        yield partial(backward, dy, x, *window, True, True, None, grad_input=dx)
    else:
        yield partial(forward, x, *window, True, True, None, out=y)
    if layer.is_max and rank == 1 and not row.backward:
        yield lambda: y[:, :, 0].copy_(torch.max_pool1d(x[:, :, 0], layer.kernel, layer.stride, layer.pad, 1, True))
    if set(layer.pooled) == {1}:
        cells = layer.kernel**rank
        yield (lambda: dx.copy_(dy / cells)) if row.backward else partial(torch.mean, x, (2, 3), True, out=y)


def onnxruntime_calls(row: Row, arrays: Arrays) -> Iterator[Call]:
    """With and without its blocked layout. It has no backward pass, and no float64 average."""
    layer, rank = row.layer, len(row.layer.field)
    if row.backward or layer.dtype != "float32":
        return
    ends = ["a", "b"] if row.channels_last else ["x", "y"]
    window = {"kernel_shape": [layer.kernel] * rank, "strides": [layer.stride] * rank, "pads": [layer.pad] * 2 * rank}
    if set(layer.pooled) == {1}:
        nodes = [helper.make_node("GlobalAveragePool", ends[:1], ends[1:])]
    elif layer.is_max:
        nodes = [helper.make_node("MaxPool", ends[:1], ends[1:], **window)]
    else:
        nodes = [helper.make_node("AveragePool", ends[:1], ends[1:], count_include_pad=1, **window)]
    if row.channels_last:
        nodes.insert(0, helper.make_node("Transpose", ["x"], ["a"], perm=[0, rank + 1, *range(1, rank + 1)]))
        nodes.append(helper.make_node("Transpose", ["b"], ["y"], perm=[0, *range(2, rank + 2), 1]))
    x, y = arrays.x.reshape(row.shape(layer.field)), arrays.y.reshape(row.shape(layer.pooled))
    ports = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape)] for name, array in (("x", x), ("y", y))
    )
    model = helper.make_model(
        helper.make_graph(nodes, "pool", *ports), opset_imports=[helper.make_opsetid("", 18)], ir_version=8
    )
    levels = onnxruntime.GraphOptimizationLevel
    for level in levels.ORT_ENABLE_ALL, levels.ORT_ENABLE_BASIC:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = level, row.threads
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        binding = session.io_binding()
        binding.bind_input("x", "cpu", 0, x.dtype, x.shape, x.ctypes.data)
        binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
        yield partial(session.run_with_iobinding, binding)
