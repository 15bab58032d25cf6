"""Small ONNX models, for the tests of the loader."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

node = helper.make_node


def random(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def make_model(nodes, shape, constants=None, opset=17, element_type=onnx.TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", element_type, shape)],
        [helper.make_tensor_value_info("y", element_type, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
