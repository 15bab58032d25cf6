"""ONNX Runtime's side of pooling.py. It writes into the row's own arrays."""

from collections.abc import Iterator
from functools import partial

import onnxruntime
from onnx import TensorProto, helper
from pooling_rows import Arrays, Call, Row


def onnxruntime_calls(row: Row, arrays: Arrays) -> Iterator[Call]:
    """With and without its blocked layout. It has no backward pass, and no float64 average."""
    layer, rank = row.layer, len(row.layer.field)
    if row.backward or layer.dtype != "float32":
        return
    ends = ["a", "b"] if row.channels_last else ["x", "y"]
    kernel, stride, pad = layer.window
    window = {"kernel_shape": kernel, "strides": stride, "pads": pad * 2}
    if layer.is_global_average:
        nodes = [helper.make_node("GlobalAveragePool", ends[:1], ends[1:])]
    elif layer.is_max:
        nodes = [helper.make_node("MaxPool", ends[:1], ends[1:], **window)]
    else:
        nodes = [helper.make_node("AveragePool", ends[:1], ends[1:], count_include_pad=layer.counts_padding, **window)]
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
