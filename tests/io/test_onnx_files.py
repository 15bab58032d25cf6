"""ONNX files: PyTorch's exports, and files made here for each way of going wrong."""

from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest
from binding import FILE_ERROR, INVALID_ARGUMENT, UNSUPPORTED, Network, describe, refusal
from onnx import helper, numpy_helper
from onnx_models import make_model, node, random

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("exporter", ["script", "dynamo"])
def test_a_pytorch_export_predicts_and_trains_as_in_pytorch(exporter):
    expected = np.load(DATA / "torch_cnn.npz")
    network = Network(DATA / f"torch_cnn_{exporter}.onnx", dtype="float64")
    assert network.warnings == []
    np.testing.assert_allclose(network.predict(expected["x"]), expected["before"], rtol=1e-12)
    network.compile("cross_entropy", "adam", learning_rate=0.01)
    losses = [network.train_step(expected["x"], expected["labels"]) for _ in expected["losses"]]
    np.testing.assert_allclose(losses, expected["losses"], rtol=1e-10)
    np.testing.assert_allclose(network.predict(expected["x"]), expected["after"], rtol=1e-8)


def test_a_loaded_network_trains_and_saves_like_one_built_by_hand(write, tmp_path):
    conv = {"kernel_shape": [3, 2], "strides": [1, 2], "pads": [1, 0, 0, 1]}
    pool = {"kernel_shape": [2, 2], "ceil_mode": 1, "strides": [2, 2]}
    built = Network(
        [
            describe("Input", shape=[2, 6, 7]),
            describe("Conv", out_channels=3, activation="relu", **conv),
            describe("AveragePool", **pool),
            describe("Flatten"),
            describe("Gemm", out_features=4, transB=1),
        ]
    )
    built.save(tmp_path / "built.h5")
    with h5py.File(tmp_path / "built.h5") as file:
        weights = {name: file["layers"][name][...] for name in ("1/W", "1/B", "4/B", "4/C")}
    nodes = [
        node("Conv", ["x", "1/W", "1/B"], ["a"], **conv),
        node("Relu", ["a"], ["b"]),
        node("AveragePool", ["b"], ["c"], **pool),
        node("Flatten", ["c"], ["d"]),
        node("Gemm", ["d", "4/B", "4/C"], ["y"], transB=1),
    ]
    Network(write(nodes, ["batch", 2, 6, 7], weights)).save(tmp_path / "loaded.h5")
    loaded = Network(tmp_path / "loaded.h5")
    x, y = random(5, 2, 6, 7), random(5, 4)
    for network in built, loaded:
        network.compile("mse", "adam", learning_rate=0.01)
    assert [built.train_step(x, y) for _ in range(5)] == [loaded.train_step(x, y) for _ in range(5)]
    np.testing.assert_array_equal(loaded.predict(x), built.predict(x))


def test_matmul_add_and_skip_connections(write):
    w, b, x = random(4, 4), random(1, 4), random(5, 3, 4)
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("Identity", ["b"], ["c"]),
        node("Add", ["c", "a"], ["d"]),
        node("Add", ["d", "x"], ["y"]),
        node("Tanh", ["a"], ["unused"]),
    ]
    np.testing.assert_allclose(Network(write(nodes, [1, 3, 4], {"w": w, "b": b})).predict(x), x @ w + b + x, atol=1e-6)


@pytest.mark.parametrize(("batch", "shape"), [(1, [1, 12]), (2, [2, -1]), ("n", [-1, 12]), ("n", [0, -1])])
def test_reshape_keeps_the_batch_free(write, batch, shape):
    nodes = [
        node("Constant", [], ["s"], value=numpy_helper.from_array(np.array(shape))),
        node("Reshape", ["x", "s"], ["y"]),
    ]
    x = random(5, 3, 4)
    np.testing.assert_array_equal(Network(write(nodes, [batch, 3, 4])).predict(x), x.reshape(5, 12))


@pytest.mark.parametrize(("opset", "axes"), [(11, (1, 2)), (13, 2)])
def test_softmax_means_what_its_opset_says(write, opset, axes):
    x = random(2, 3, 4)
    y = Network(write([node("Softmax", ["x"], ["y"])], [2, 3, 4], opset=opset)).predict(x)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axes, keepdims=True), rtol=1e-6)


def test_weights_may_be_listed_and_not_raw(write):
    model = make_model([node("MatMul", ["x", "w"], ["y"])], [1, 2])
    model.graph.initializer.append(helper.make_tensor("w", onnx.TensorProto.FLOAT, [2, 1], [3, 4]))
    assert Network(write(model)).predict(np.array([[1.0, 10]])).tolist() == [[43]]


def test_every_unsupported_operator_is_listed_with_its_nodes(write):
    nodes = [
        node("RoiAlign", ["x"], ["a"], "first"),
        node("Relu", ["a"], ["b"]),
        node("StringSplit", ["b"], ["c"], "memory"),
        node("RoiAlign", ["c"], ["d"]),
        node("Relu", ["d"], ["y"], "odd", domain="com.example"),
    ]
    assert refusal(write(nodes, [1, 3]), UNSUPPORTED).endswith(
        "unsupported operators: 'RoiAlign' at nodes 'first', 'd'; 'StringSplit' at node 'memory'; "
        "'com.example.Relu' at node 'odd'"
    )


def test_an_unknown_attribute_is_an_error(write):
    path = write([node("Gemm", ["x", "w"], ["y"], "fc", activation="relu")], [1, 1], {"w": np.float32([[-2]])})
    assert "node 'fc': neurtran knows no attribute 'activation'" in refusal(path, UNSUPPORTED)


@pytest.mark.parametrize(
    ("nodes", "shape", "status", "reason"),
    [
        (
            [node("MaxPool", ["x"], ["y"], "p")],
            [1, 2, 4],
            INVALID_ARGUMENT,
            "'p': the attribute kernel_shape is missing",
        ),
        ([node("MaxPool", ["x"], ["y"], kernel_shape=[5])], [1, 2, 4], INVALID_ARGUMENT, "spans 5 cells, but only 4"),
        ([node("Conv", ["x", "w"], ["y"])], [1, 5, 4], INVALID_ARGUMENT, "(3, 5, 2), but has the shape (3, 2, 2)"),
        ([node("Conv", ["x", "w"], ["y"], group=2)], [1, 4, 4], INVALID_ARGUMENT, "3 channels cannot form 2 groups"),
        ([node("Conv", ["x"], ["y"], kernel_shape=[1])], [1, 2, 4], INVALID_ARGUMENT, "missing"),
        ([node("Add", ["x", "w"], ["y"])], ["n", 3, 2, 5], INVALID_ARGUMENT, "do not broadcast"),
        ([node("Relu", ["z"], ["y"])], [1, 2], FILE_ERROR, "no earlier node computes 'z'"),
        ([node("Relu", ["x"], ["y"]), node("Tanh", ["x"], ["y"])], [1, 2], FILE_ERROR, "'y', which exists already"),
        ([node("Relu", ["x"], ["y"])], [1] * 9, UNSUPPORTED, "at most 8 axes"),
        ([node("Relu", ["x", "x"], ["y"])], [1, 2], INVALID_ARGUMENT, "cannot take 2 inputs"),
        ([node("Cast", ["x"], ["y"], to=10)], [1, 2], UNSUPPORTED, "element type 10"),
    ],
)
def test_a_wrong_graph_is_refused_with_its_cause(write, nodes, shape, status, reason):
    assert reason in refusal(write(nodes, shape, {"w": random(3, 2, 2)}), status)


def test_a_weight_must_have_the_bytes_that_its_shape_says(write):
    model = make_model([node("MatMul", ["x", "w"], ["y"])], [1, 2], {"w": random(2, 2)})
    model.graph.initializer[0].dims[1] = 2**40
    assert "but it has 16" in refusal(write(model), FILE_ERROR)


def test_every_truncation_is_refused(write):
    path = write([node("MatMul", ["x", "w"], ["y"])], [1, 2], {"w": random(2, 2)})
    whole = path.read_bytes()
    for size in range(1, len(whole)):
        path.write_bytes(whole[:size])
        assert "truncated" in refusal(path, FILE_ERROR)


def test_external_weights_come_from_the_models_folder_only(write, tmp_path):
    def with_data_at(location, offset="4"):
        model = make_model([node("MatMul", ["x", "w"], ["y"])], [1, 2], {"w": random(2, 1)})
        weight = model.graph.initializer[0]
        weight.ClearField("raw_data")
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=location)
        weight.external_data.add(key="offset", value=offset)
        return write(model).rename(tmp_path / "inner" / "model.onnx")

    (tmp_path / "inner").mkdir()
    for path in tmp_path / "outside.data", tmp_path / "inner" / "model.data":
        path.write_bytes(np.float32([0, 3, 4]).tobytes())
    assert Network(with_data_at("model.data")).predict(np.array([[1.0, 10]])).item() == 43
    assert "truncated" in refusal(with_data_at("model.data", "8"), FILE_ERROR)
    assert "'lost.data', which must be kept beside the model" in refusal(with_data_at("lost.data"), FILE_ERROR)
    for location in "../outside.data", str(tmp_path / "outside.data"):
        assert "outside the model's folder" in refusal(with_data_at(location), FILE_ERROR)
    for name in "model.onnx", "model.data":  # As run folders are often made.
        with_data_at("model.data")
        (tmp_path / "run").mkdir(exist_ok=True)
        (tmp_path / "run" / name).symlink_to(tmp_path / "inner" / name)
        assert Network(tmp_path / "run" / "model.onnx").predict(np.array([[1.0, 10]])).item() == 43


def test_the_classes_follow_the_channels_through_a_transpose(write):
    w, b, x, labels = random(3, 2, 1, 1), random(3), random(2, 4, 5, 2), np.arange(40).reshape(2, 4, 5) % 3
    nodes = [
        node("Transpose", ["x"], ["a"], perm=[0, 3, 1, 2]),
        node("Conv", ["a", "w"], ["c"]),
        node("Transpose", ["c"], ["d"], perm=[0, 2, 3, 1]),
        node("Add", ["d", "b"], ["y"]),
    ]
    network = Network(write(nodes, ["n", 4, 5, 2], {"w": w, "b": b}))
    network.compile("cross_entropy", "sgd")
    logits = x @ w[:, :, 0, 0].T + b
    expected = np.log(np.exp(logits).sum(-1)) - np.take_along_axis(logits, labels[..., None], -1)[..., 0]
    assert network.train_step(x, labels) == pytest.approx(expected.mean(), rel=1e-6)


@pytest.mark.parametrize("form", ["raw", "listed"])
def test_a_large_array_serves_several_uses_and_survives_saving(form, tmp_path):
    """Its bytes in the file are given up after the first use, and saving does not copy it."""
    size = 300_000
    x, scale = random(2, size), random(size) + 2
    nodes = [node("BatchNormalization", ["x", "s", "s", "s", "s"], ["y"], epsilon=0.0)]
    model = make_model(nodes, ["n", size], {"s": scale})
    if form == "listed":
        model.graph.initializer[0].CopyFrom(helper.make_tensor("s", onnx.TensorProto.FLOAT, [size], scale))
    onnx.save(model, tmp_path / "given.onnx")
    network = Network(tmp_path / "given.onnx")
    for name in ("saved.h5", "saved.onnx"):
        network.save(tmp_path / name)
    for name in ("given.onnx", "saved.h5", "saved.onnx"):
        found = Network(tmp_path / name).predict(x)
        np.testing.assert_allclose(found, (x - scale) * np.sqrt(scale) + scale, atol=1e-5, err_msg=name)


def test_an_input_without_a_shape_takes_its_axes_from_each_call(write):
    network = Network(write([node("MatMul", ["x", "w"], ["y"])], None, {"w": random(3, 2)}))
    for x in random(5, 3), random(2, 4, 3):
        np.testing.assert_allclose(network.predict(x), x @ random(3, 2), rtol=1e-5)
