"""Integers on their way into and out of an ONNX model."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import neurtran as nt


@pytest.mark.parametrize("has_shape", [False, True])
def test_indices_stay_integers_also_where_an_input_decides_a_shape(has_shape, tmp_path):
    declare = helper.make_tensor_value_info
    inputs = [declare("x", TensorProto.FLOAT, [1, 1, 2]), declare("i", TensorProto.INT64, [1, 1, 2])]
    inputs += [declare("shape", TensorProto.INT64, [3])] * has_shape
    nodes = [
        helper.make_node("MaxUnpool", [one.name for one in inputs], ["y"], kernel_shape=[2], strides=[2]),
        helper.make_node("MaxPool", ["y"], ["z", "again"], kernel_shape=[2], strides=[2]),
    ]
    outputs = [declare("y", TensorProto.FLOAT, None), declare("again", TensorProto.INT64, None)]
    onnx.save(helper.make_model(helper.make_graph(nodes, "unpool", inputs, outputs)), str(tmp_path / "model.onnx"))
    given = np.float32([[[5, 6]]]), np.int64([[[1, 2]]]), np.int64([1, 1, 4])
    y, again = nt.load(tmp_path / "model.onnx").predict(given[: len(inputs)])
    assert (y.tolist(), again.tolist(), again.dtype) == ([[[0, 5, 6, 0]]], [[[1, 2]]], np.int64)
