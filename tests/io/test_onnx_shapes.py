"""Free extents, the axis of samples, empty arrays and integers in imported models, beside NumPy."""

import numpy as np
import onnx
import pytest
from binding import Error, Network
from derivatives import check_derivatives, check_export, outputs_of
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper
from onnx_models import make_model, node, random

DOUBLE, INT32, INT64 = onnx.TensorProto.DOUBLE, onnx.TensorProto.INT32, onnx.TensorProto.INT64


@pytest.fixture
def load(write):
    def network(nodes, shape, constants=None, other=None, element_type=DOUBLE, **options):
        """`other` is the shape of a second input, z."""
        model = make_model(nodes, shape, constants, 18, element_type)
        if other:
            model.graph.input.append(helper.make_tensor_value_info("z", element_type, other))
        return Network(write(model), **options)

    return network


def doubles(*shape):
    return random(*shape).astype(float)


def test_a_model_that_crops_32_cells_from_each_side(load, tmp_path):
    nodes = [
        node("Slice", ["x", "front", "back", "axes"], ["inner"]),
        node("MaxPool", ["inner"], ["y"], kernel_shape=[1, 2]),
    ]
    network = load(nodes, ["n", 1, "height", "width"], {"front": [32, 32], "back": [-32, -32], "axes": [2, 3]})
    for x in doubles(1, 1, 65, 66), doubles(2, 1, 70, 400):
        inner = x[..., 32:-32, 32:-32]
        assert_array_equal(network.predict(x), np.maximum(inner[..., 1:], inner[..., :-1]))
        check_export(network, {"x": x}, tmp_path)


def test_a_field_is_padded_to_a_multiple_and_cropped_again(load, tmp_path):
    nodes = [
        node("Shape", ["x"], ["cells"], start=1),
        node("Neg", ["cells"], ["negative"]),
        node("Mod", ["negative", "four"], ["rest"]),
        node("Concat", ["zeros", "rest"], ["pads"], axis=0),
        node("Pad", ["x", "pads"], ["padded"], mode="edge"),
        node("Reshape", ["padded", "blocks"], ["rows"]),
        node("Softmax", ["rows"], ["weights"]),
        node("Flatten", ["weights"], ["flat"]),
        node("Slice", ["flat", "zero", "cells", "one"], ["y"]),
    ]
    network = load(
        nodes, ["n", "width"], {"four": [4], "zeros": [0, 0, 0], "blocks": [0, -1, 4], "zero": [0], "one": [1]}
    )
    for x in doubles(2, 8), doubles(3, 5), doubles(1, 1):
        rows = np.exp(np.pad(x, [(0, 0), (0, -x.shape[1] % 4)], "edge")).reshape(len(x), -1, 4)
        assert_allclose(network.predict(x), (rows / rows.sum(2, keepdims=True)).reshape(len(x), -1)[:, : x.shape[1]])
        check_export(network, {"x": x}, tmp_path)


def test_free_axes_with_different_names_are_different(load, tmp_path):
    products = [node("Transpose", ["z"], ["t"], perm=[0, 2, 1]), node("MatMul", ["x", "t"], ["y"])]
    network = load(products, ["n", "queries", 3], other=["n", "keys", 3])
    x = {"x": doubles(2, 4, 3), "z": doubles(2, 5, 3)}
    assert_allclose(outputs_of(network, x)["y"], x["x"] @ x["z"].swapaxes(1, 2))
    check_export(network, x, tmp_path)
    dimensions = onnx.load(str(tmp_path / "exported.onnx")).graph.output[0].type.tensor_type.shape.dim
    assert [one.dim_param for one in dimensions] == ["samples", "queries", "keys"]


def test_batches_with_different_names_may_have_different_extents(load):
    network = load([node("Sub", ["x", "z"], ["y"])], ["n", 3], other=["m", 3])
    for n, m in (4, 4), (4, 1), (1, 2), (4, 4):
        x = {"x": doubles(n, 3), "z": doubles(m, 3) / 2}
        assert_allclose(outputs_of(network, x)["y"], x["x"] - x["z"])
    with pytest.raises(Error, match="as many samples"):
        outputs_of(network, {"x": doubles(4, 3), "z": doubles(2, 3)})


def test_a_message_names_the_node_that_mixes_the_samples(load):
    nodes = [
        node("Tanh", ["x"], ["h"]),
        node("ReduceMean", ["h", "first"], ["mean"], "centre"),
        node("Sub", ["h", "mean"], ["y"]),
    ]
    network = load(nodes, [4, 3], {"first": [0]})
    x = doubles(4, 3)
    assert_allclose(network.predict(x), np.tanh(x) - np.tanh(x).mean(0))
    with pytest.raises(Error, match=r"across its batch .layer 'centre': this would work across the samples"):
        network.predict(doubles(5, 3))
    with pytest.raises(Error, match="layer 'centre'"):
        load(nodes, [4, 3], {"first": [0]}, sample_axis=0)


@pytest.mark.parametrize("axis", [1, -2])
def test_load_takes_the_axis_of_the_samples(load, axis):
    network = load([node("CumSum", ["x", "first"], ["y"])], [5, 1, 3], {"first": 0}, sample_axis=axis)
    x = doubles(5, 7, 3)
    assert_allclose(network.predict(x), x.cumsum(0))
    with pytest.raises(Error, match="sample_axis names no axis"):
        load([node("Neg", ["x"], ["y"])], [5, 1, 3], sample_axis=3 * axis)


def test_a_formula_in_a_free_extent_may_be_a_number_in_the_data(load, tmp_path):
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "one"], ["steps"]),
        node("Range", ["zero", "steps", "one"], ["places"]),
        node("Cast", ["places"], ["times"], to=DOUBLE),
        node("Cast", ["steps"], ["count"], to=DOUBLE),
        node("Sqrt", ["count"], ["root"]),
        node("Add", ["x", "times"], ["sum"]),
        node("Div", ["sum", "root"], ["y"]),
    ]
    network = load(nodes, ["n", "steps"], {"zero": 0, "one": 1})
    for x in doubles(2, 3), doubles(5, 8):
        assert_allclose(network.predict(x), (x + np.arange(x.shape[1])) / np.sqrt(x.shape[1]))
        check_export(network, {"x": x}, tmp_path)


def test_arrays_may_be_empty(load):
    nodes = [
        node("MatMul", ["x", "w"], ["p"]),
        node("Tanh", ["p"], ["h"]),
        node("ReduceSum", ["h", "one"], ["y"], keepdims=0),
    ]
    network = load(nodes, ["n", "points", 3], {"w": doubles(3, 2), "one": [1]})
    for shape in (2, 0, 3), (0, 4, 3), (2, 4, 3):
        x = doubles(*shape)
        assert_allclose(network.predict(x), np.tanh(x @ doubles(3, 2)).sum(1))
        assert network.adjoint(x, np.ones((len(x), 2))).shape == shape


@pytest.mark.parametrize(
    ("op_type", "function"),
    [
        ("Add", np.add),
        ("Mul", np.multiply),
        ("Div", lambda a, b: np.sign(a) * (abs(a) // b)),
        ("Mod", np.mod),
        ("Max", np.maximum),
    ],
)
@pytest.mark.parametrize(("element_type", "dtype"), [(INT64, np.int64), (INT32, np.int32)])
def test_integers_are_exact_and_wrap_round(load, op_type, function, element_type, dtype, tmp_path):
    most = np.iinfo(dtype).max
    x = np.array([[most, most - 2, -most], [most // 3, 7, -7]], dtype)
    other = np.array([most // 2 + 2, 3, 2], dtype)
    network = load([node(op_type, ["x", "c"], ["y"])], ["n", 3], {"c": other}, element_type=element_type)
    for name in "saved.h5", "saved.onnx":
        network.save(tmp_path / name)
        assert_array_equal(Network(tmp_path / name).predict(x), function(x, other))


@pytest.mark.parametrize("reduction", ["none", "add", "max", "min"])
def test_scatter_elements(load, reduction):
    indices = np.array([[1, 0, -1], [1, 2, 2]])
    nodes = [node("ScatterElements", ["x", "i", "z"], ["y"], axis=0, reduction=reduction)]
    network = load(nodes, [3, 4], {"i": indices}, other=[2, 3])
    x = {"x": doubles(3, 4), "z": doubles(2, 3)}
    expected = x["x"].copy()
    for (row, column), index in np.ndenumerate(indices):
        pair = expected[index, column], x["z"][row, column]
        expected[index, column] = {"none": pair[1], "add": sum(pair), "max": max(pair), "min": min(pair)}[reduction]
    assert_allclose(outputs_of(network, x)["y"], expected)
    check_derivatives(network, x)


@pytest.mark.parametrize("expands", [False, True])
def test_a_first_state_that_was_written_out_for_one_batch(load, expands):
    """It serves any batch if it is one number throughout. Otherwise the samples have states of their own."""
    nodes = [node("Shape", ["x"], ["extents"], start=1), node("Expand", ["given", "extents"], ["expanded"])]
    nodes.append(node("RNN", ["x", "w", "r", "", "", "expanded" if expands else "given"], ["", "y"], hidden_size=2))
    w, r = doubles(1, 2, 2), doubles(2, 2, 1).reshape(1, 2, 2)

    def expected(x, h):
        for step in x:
            h = np.tanh(step @ w[0].T + h @ r[0].T)
        return h

    def network(state, **options):
        given = node("Constant", [], ["given"], value=numpy_helper.from_array(state))
        return load([given, *nodes], [4, 3, 2], {"w": w, "r": r}, **options)

    x = doubles(4, 7, 2)
    assert_allclose(network(np.full((1, 3, 2), 0.5), sample_axis=1).predict(x), expected(x, np.full((1, 7, 2), 0.5)))
    assert_allclose(network(doubles(1, 3, 2)).predict(x[:, :3]), expected(x[:, :3], doubles(1, 3, 2)))
    with pytest.raises(Error, match="do not broadcast"):
        network(doubles(1, 3, 2), sample_axis=1)


@pytest.mark.parametrize("groups", [1, 2, 4, 6])
def test_an_instance_normalisation_between_reshapes(load, groups):
    """That is PyTorch's group normalisation, unless the groups cut through channels, as four do."""
    nodes = [node("Reshape", ["x", "grouped"], ["g"]), node("InstanceNormalization", ["g", "s", "b"], ["y"])]
    scale, bias = doubles(groups, 1), doubles(1, groups).T
    network = load(nodes, ["n", 6, 2, 5], {"grouped": [0, groups, -1], "s": scale[:, 0], "b": bias[:, 0]})
    x = doubles(3, 6, 2, 5)
    g = x.reshape(3, groups, -1)
    expected = (g - g.mean(2, keepdims=True)) / np.sqrt(g.var(2, keepdims=True) + 1e-5) * scale + bias
    assert_allclose(network.predict(x), expected, atol=1e-9)
