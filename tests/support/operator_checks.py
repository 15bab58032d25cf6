"""What must hold of a few ONNX nodes, given a plain reference for them."""

import numpy as np
from binding import Network
from derivatives import check_derivatives
from onnx import TensorProto, helper, numpy_helper

TYPES = {"float64": TensorProto.DOUBLE, "float32": TensorProto.FLOAT, "int64": TensorProto.INT64}
TYPES |= {"int32": TensorProto.INT32, "bool": TensorProto.BOOL}


def model_of(nodes, inputs, constants=None, outputs=("y",), *, shapes=None, opset=20):
    """`inputs` has an array for each input, whose first axis is declared free unless `shapes` gives its shape."""
    shapes = {name: ["n", *x.shape[1:]] for name, x in inputs.items()} | (shapes or {})
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, TYPES[x.dtype.name], shapes[name]) for name, x in inputs.items()],
        [helper.make_tensor_value_info(name, TensorProto.UNDEFINED, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def assert_gives(network, inputs, expected):
    for y, wanted in zip(network.predict_many(inputs, [one.dtype for one in expected]), expected, strict=True):
        assert y.shape == wanted.shape
        if wanted.dtype.kind == "f":
            tolerance = 1e-11 if wanted.dtype == np.float64 else 1e-5
            np.testing.assert_allclose(y, wanted, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(y, wanted)


def check_nodes(folder, nodes, inputs, constants, expected, *, sample_axis=0, **options):
    """The nodes give the `expected` array, or dict of arrays, also from a checkpoint and from an export. They keep the
    samples apart, unless `sample_axis` is None. They have the derivatives of their values."""
    expected = expected if isinstance(expected, dict) else {"y": expected}
    expected = {name: np.asarray(y) for name, y in expected.items()}
    (folder / "given.onnx").write_bytes(model_of(nodes, inputs, constants, expected, **options).SerializeToString())
    stated = {} if sample_axis is None else {"sample_axis": sample_axis}
    network = Network(folder / "given.onnx", **stated)
    assert_gives(network, inputs, expected.values())
    for name in "saved.h5", "saved.onnx":
        network.save(folder / name)
        assert_gives(Network(folder / name, **stated if name.endswith("onnx") else {}), inputs, expected.values())
    reals = [name for name, y in expected.items() if y.dtype == np.float64]
    if reals and any(x.dtype == np.float64 for x in inputs.values()):
        check_derivatives(network, inputs, outputs=reals)
    return network
