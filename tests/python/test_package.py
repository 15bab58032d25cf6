"""Building networks, derivatives and pooling from Python. The arithmetic itself is tested on the core."""

import copy
import inspect
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurtran as nt
from neurtran.expressions import component, derivative, gradient, sin

RANDOM = np.random.default_rng(0)

# A layer, the shape of a sample, that of its result, and its number of parameters.
LAYERS = [
    (nt.dense(4, activation="relu", use_bias=False, init=0.5), [3], (4,), 12),
    (nt.conv1d(4, 3, stride=2, padding=1, padding_after=3, edges="periodic"), [2, 9], (4, 6), 28),
    (nt.conv2d(4, (3, 2), dilation=(2, 1), groups=2), [2, 9, 8], (4, 5, 7), 28),
    (nt.conv3d(1, 3, padding="same"), [2, 4, 5, 6], (1, 4, 5, 6), 55),
    (nt.conv_transpose1d(3, 2, stride=2, output_padding=1), [2, 4], (3, 9), 15),
    (nt.conv_transpose2d(1, 2), [2, 4, 3], (1, 5, 4), 9),
    (nt.conv_transpose3d(1, 2), [1, 2, 3, 4], (1, 3, 4, 5), 9),
    (nt.locally_connected(3, [2], stride=2), [1, 4], (3, 2), 18),
    (nt.maxpool1d(2, ceil_mode=True), [2, 5], (2, 3), 0),
    (nt.maxpool2d((2, 3)), [2, 4, 9], (2, 2, 3), 0),
    (nt.maxpool3d(2, stride=1), [1, 3, 4, 5], (1, 2, 3, 4), 0),
    (nt.avgpool1d(3, padding=1, count_include_pad=True), [2, 7], (2, 3), 0),
    (nt.avgpool2d(2, layout="nhwc"), [4, 6, 3], (2, 3, 3), 0),
    (nt.avgpool3d(2), [1, 2, 4, 6], (1, 1, 2, 3), 0),
    (nt.window_pool("lp", [2], p=3), [2, 6], (2, 3), 0),
    (nt.adaptive_pool("rms", [3]), [2, 7], (2, 3), 0),
    (nt.global_pool("sum"), [2, 7], (2, 1), 0),
    (nt.onnx_pool("MaxPool", {"kernel_shape": "3", "strides": [2]}), [2, 7], (2, 3), 0),
    (nt.upsample_layer(2, "linear", align_corners=True), [2, 3], (2, 6), 0),
    (nt.pad_layer(1, 2, edges="reflect"), [2, 4], (2, 7), 0),
    (nt.flatten(), [2, 3], (6,), 0),
    (nt.reshape_layer([3, -1]), [6], (3, 2), 0),
    (nt.permute_layer([1, 0]), [2, 3], (3, 2), 0),
    (nt.activation("prelu", 0.1), [3], (3,), 3),
    (nt.batch_norm(), [3], (3,), 6),
    (nt.dropout(0.5), [3], (3,), 0),
    (nt.drop_block(0.1, 2), [1, 4], (1, 4), 0),
    (nt.standardize(), [3], (3,), 0),
    (nt.expression_layer("parameter(2)*sum(x)"), [3], (1,), 1),
    (nt.embedding(7, 2), [3], (3, 2), 14),
    (nt.rnn(2, "relu"), [5, 3], (2,), 14),
    (nt.lstm(2, return_sequences=True, recurrent_init="identity"), [5, 3], (5, 2), 56),
    (nt.gru(2, bidirectional=True), [5, 3], (4,), 84),
    (nt.multi_head_attention(2, causal=True), [5, 4], (5, 4), 80),
    (nt.layer_norm(2), [2, 3], (2, 3), 12),
    (nt.group_norm(2, affine=False), [4, 3], (4, 3), 0),
    (nt.instance_norm(), [4, 3], (4, 3), 8),
    (nt.fourier_operator(2, [3]), [1, 8], (2, 8), 16),
    (nt.mean_field_operator(2), [3], (2,), 10),
    (nt.cosine_filter(2, 3), [4], (2,), 13),
    (nt.laplace_operator(2, 3, learn_poles=False), [4], (2,), 19),
    (nt.orthogonal_attention(2, 3), [4], (2,), 54),
]


@pytest.fixture(autouse=True)
def no_warnings():
    messages = []
    nt.set_message_handler(lambda *message: messages.append(message))
    yield
    nt.set_message_handler(None)
    assert messages == []


@pytest.mark.parametrize(
    ("layer", "sample", "result", "parameters"), LAYERS, ids=lambda value: getattr(value, "kind", "")
)
def test_a_layer_has_its_shape_and_size(layer, sample, result, parameters):
    net = nt.Network([nt.input(sample), layer])
    assert (net.input_shape(), net.output_shape(), net.parameter_count()) == (tuple(sample), result, parameters)
    assert net.predict(np.zeros((2, *sample))).shape == (2, *result)


def test_every_public_function_has_types():
    for name in nt.__all__:
        if inspect.isfunction(function := getattr(nt, name)):
            assert function.__annotations__.keys() == {*inspect.signature(function).parameters, "return"}


def test_a_graph_with_shared_layers_and_several_arrays():
    g = nt.LayerGraph()
    a, b = g.add(nt.input(3, name="a")), g.add(nt.input(3, name="b"))
    h = g.add(nt.dense(3, use_bias=False, name="shared"), a)
    g.output(g.add(nt.concatenate_layer(0), [g.add(nt.add_layer(), [a, h]), g.again(h, b)]), "both")
    g.output(np.float64(2) ** -g.add(nt.multiply_layer(), [a, b]) / g.add(nt.parameter_layer(init=4)), "power")
    net = nt.Network(g, dtype=np.float64)
    x, w = RANDOM.normal(size=(2, 5, 3)), net.get_parameters("shared.weight")
    for given in {"b": x[1], "a": x[0]}, tuple(x), list(x):
        both, power = net.predict(given)
        assert_allclose(both, np.hstack([x[0] + x[0] @ w.T, x[1] @ w.T]))
        assert_allclose(power, 2 ** -(x[0] * x[1]) / 4)
    by_b, by_weights = net.adjoint(tuple(x), {"power": np.ones((5, 3))}, by=["b", "parameters"])
    assert_allclose(by_b, -np.log(2) * x[0] * power)
    assert_allclose(by_weights, [0] * 9 + [-power.sum() / 4])


def test_the_layers_that_need_a_graph():
    g = nt.LayerGraph()
    x, edges, e, graphs = map(g.add, [nt.node_input(1), nt.edge_list(), nt.edge_input(2), nt.node_graphs()])
    g.output(
        g.add(
            nt.graph_scatter("max"), [g.add(nt.graph_scatter(), [g.add(nt.graph_gather(), [x, edges]), edges]), graphs]
        )
    )
    h = g.add(nt.kipf_conv(2), [x, edges])
    for layer in nt.duvenaud_conv(3, 2), nt.message_passing(2, 4, "mean"), nt.graph_kernel(4):
        h = g.add(layer, [h, edges, e])
    g.output(g.add(nt.deeponet(), [h, h]))
    largest, mixed = nt.Network(g).predict(([[1], [2], [4]], [[0, 1], [1, 1]], np.ones((2, 2)), [0, 0, 1]))
    assert largest.tolist() == [[3], [0]] and mixed.shape == (3, 1)

    unpooled = nt.Network([nt.input([1, 4]), nt.maxpool1d(2, name="pool"), nt.max_unpool("pool")])
    assert unpooled.predict([[1, 3, 4, 2]]).tolist() == [[0, 3, 4, 0]]
    assert nt.Network([nt.input([5, 3]), nt.lstm(2), nt.last_state()]).output_shape() == (4,)


def test_derivatives_of_a_known_function():
    g = nt.LayerGraph()
    p = g.add(nt.input(2))
    g.output(derivative(component(p, 1) ** 2 / 2, p, 1) * gradient(-nt.expressions.cos(p), p) + 0 * sin(p))
    net = nt.Network(g, dtype="float64")  # y[i] = x[1] sin x[i]
    x, dx, dy = RANDOM.normal(size=(3, 4, 2))
    matrices = x[:, 1, None, None] * np.cos(x)[:, None] * np.eye(2) + np.sin(x)[..., None] * [0, 1]
    assert_allclose(net.jacobian(x), matrices)
    assert_allclose(net.jacobian(x[0]), matrices[0])
    point = net.linearize(x)
    assert_allclose(point.y, x[:, 1:] * np.sin(x))
    for at in x, point:
        assert_allclose(net.tangent(at, dx), np.einsum("nij,nj->ni", matrices, dx))
        assert_allclose(net.adjoint(at, dy), np.einsum("nij,ni->nj", matrices, dy))
    difference = (net.adjoint(x + 1e-6 * dx, dy) - net.adjoint(x - 1e-6 * dx, dy)) / 2e-6
    assert_allclose(net.hessian_product(x, dy, dx), difference, atol=1e-8)
    start = np.array([0.5, 1.0])
    found, loss = net.optimize_input(start, net.predict([0.3, 1.2]), "mse", nt.LBFGS(), 5)
    assert_allclose(found, [0.3, 1.2], atol=1e-3)
    assert loss < 1e-7 and start.tolist() == [0.5, 1]


def test_pooling_on_its_own():
    x, layer = RANDOM.normal(size=(3, 4, 6)), nt.maxpool2d(2)
    y, indices = nt.pool_forward(layer, x, return_indices=True)
    assert_array_equal(y, x.reshape(3, 2, 2, 3, 2).max((2, 4)))
    assert_array_equal(x.ravel()[indices], y)
    assert nt.pool_output_shape(layer, x.shape) == y.shape
    kept = np.where(np.isin(x, y), x, 0)
    for found in (
        nt.pool_backward(layer, y, x),
        nt.pool_backward(layer, y, shape=x.shape, indices=indices),
        nt.unpool_forward(layer, y, indices, x.shape),
    ):
        assert_array_equal(found, kept)
    assert_array_equal(nt.unpool_backward(layer, x, indices), y)
    assert nt.pool_forward(nt.avgpool1d(2), np.float16([1, 3, 5, 9]), mask=[1, 1, 0, 0], fill=-1).tolist() == [2, -1]
    quantized = nt.quantized_pool(nt.avgpool1d(2), 0.5, 100, y_scale=1)
    assert nt.pool_forward(quantized, np.uint8([120, 160])).tolist() == [120]
    net = nt.Network([nt.input([1, 2]), nt.avgpool1d(2, name="mean")])
    net.set_cells("mean", weights=[1, 3])
    assert net.predict([[4, 8]]).tolist() == [[7]]


def test_a_copy_is_independent_and_a_file_gives_the_same(tmp_path):
    net = nt.Network([nt.input(3), nt.dense(2, name="out")], seed=1)
    twin, x = copy.deepcopy(net), RANDOM.normal(size=(4, 3))
    net.set_parameters([1, 2], "out.bias")
    assert_allclose(net.predict(x), twin.predict(x) + np.array([1, 2]), rtol=1e-6)
    for name in "model.h5", "model.onnx":
        net.save(tmp_path / name)
        assert_array_equal(nt.load(tmp_path / name).predict(x), net.predict(x))
    assert nt.load(str(tmp_path / name), dtype="float64").predict(x).dtype == np.float64
    assert net.parameter_names() == ["out.B", "out.C"] and "8 parameters" in net.summary()
    assert net.parameter_shape("out.weight") == (2, 3)


@pytest.mark.parametrize(
    ("attempt", "kind", "phrase"),
    [
        (lambda net: nt.load("missing.onnx"), nt.Error, "missing.onnx"),
        (lambda net: net.predict(np.zeros((2, 4))), nt.Error, r"\(2, 4\)"),
        (lambda net: net.predict({"t": np.zeros(3)}), nt.Error, "'t'"),
        (lambda net: net.predict(np.zeros(3, complex)), nt.Error, "complex128"),
        (lambda net: net.predict(np.ma.masked_equal([1.0, 2, 3], 2)), nt.Error, "masked values"),
        (lambda net: net.predict(None), nt.Error, "1 inputs"),
        (lambda net: net.adjoint(np.zeros(3), np.zeros(2), by="t"), nt.Error, "'t'"),
        (lambda net: net.compile("mse", "adam"), TypeError, "Optimizer"),
        (lambda net: nt.dense(2, activaton="relu"), TypeError, "activaton"),
        (lambda net: nt.maxpool2d(2, count_include_pad=True), TypeError, "count_include_pad"),
        (lambda net: nt.Network([nt.input(3)], dtype="float33"), nt.Error, "float33"),
        (lambda net: nt.Network([nt.input(3)], device="tpu"), nt.Error, "tpu"),
    ],
)
def test_a_mistake_is_named(attempt, kind, phrase):
    with pytest.raises(kind, match=phrase):
        attempt(nt.Network([nt.input(3), nt.dense(2)]))


@pytest.mark.parametrize("order", ["neurtran, h5py, onnx", "onnx, h5py, neurtran"])
def test_it_lives_beside_other_packages(order, tmp_path):
    script = f"""import {order}
net = neurtran.Network([neurtran.input(3), neurtran.dense(2)])
net.save("a.h5"), net.save("a.onnx")
assert h5py.File("a.h5").attrs["parameter_count"] == 8 == neurtran.load("a.h5").parameter_count()
onnx.checker.check_model("a.onnx")"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.skipif("NEURTRAN_WHEEL" not in os.environ, reason="./run ports wheel runs this")
def test_the_wheel_needs_only_the_c_and_cpp_libraries():
    package = Path(nt.__file__).parent
    assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
    for program in *package.glob("_core*.so"), package / "bin" / "neurtran":
        found = [line.split() for line in subprocess.check_output(["ldd", program], text=True).splitlines()]
        outside = {words[0].split(".")[0] for words in found if "=>" in words and "site-packages" not in words[2]}
        assert outside <= {"libc", "libm", "libgcc_s", "libstdc++", "libz", "libresolv", "libdl", "libpthread", "librt"}


def test_normalisations_have_the_defaults_and_bounds_of_the_other_languages():
    x = np.array([[[-1e-3, 1e-3]]])
    for layer in nt.layer_norm(), nt.group_norm(1), nt.instance_norm():
        y = nt.Network([nt.input([1, 2]), layer], dtype="float64").predict(x)
        assert np.abs(y - x / np.sqrt(1e-6 + 1e-5)).max() < 1e-14
    with pytest.raises(nt.Error, match="axis_count must be at least 1"):
        nt.layer_norm(-1)
