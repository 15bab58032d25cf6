"""Whole models: where their samples lie, free extents, names, what trains, and saving."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest
from binding import UNSUPPORTED, Error, Network, call, refusal, views
from onnx import TensorProto, helper, numpy_helper
from onnx_models import make_model, node, random
from own_networks import own_network

TORCH = Path(__file__).parents[1] / "data" / "torch"
EXPORTS = pytest.mark.parametrize("path", sorted(TORCH.glob("*.onnx")), ids=lambda path: path.stem)


def example_for(path):
    arrays = np.load(TORCH / f"{path.stem.rsplit('_', 1)[0]}.npz")
    return *([arrays[name] for name in sorted(arrays) if name[0] == kind] for kind in "xy"), arrays["parameters"]


def with_input(model, name, shape, element_type=TensorProto.FLOAT):
    model.graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
    return model


def weights_in(network, path):
    network.save(path)
    with h5py.File(path) as file:
        return {layer.attrs["name"].decode(): layer["value"][...] for layer in file["layers"].values() if len(layer)}


@EXPORTS
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_pytorch_export_agrees_also_after_saving(path, dtype, tmp_path):
    inputs, expected, parameters = example_for(path)
    network = Network(path, dtype=dtype)
    network.save(tmp_path / "saved.h5")
    network.save(tmp_path / "saved.onnx")
    for one in network, Network(tmp_path / "saved.h5"), Network(tmp_path / "saved.onnx"):
        assert (one.warnings, one.parameter_count()) == ([], parameters)
        for y, wanted in zip(one.predict_many(inputs, ["float32"] * len(expected)), expected, strict=True):
            assert y.shape == wanted.shape
            np.testing.assert_allclose(y, wanted, rtol=0, atol=3e-6)


@EXPORTS
def test_a_sample_has_the_same_bits_alone_and_in_a_large_batch(path):
    inputs, expected, _ = example_for(path)
    samples = 5
    axes = [1 if path.stem.startswith("gru") or x.shape[0] != samples else 0 for x in inputs + expected]
    network, types = Network(path, device="cpu"), ["float32"] * len(expected)
    many = network.predict_many([x.repeat(90, axis) for x, axis in zip(inputs, axes, strict=False)], types)
    for sample in range(samples):
        alone = network.predict_many([x.take(sample, axis) for x, axis in zip(inputs, axes, strict=False)], types)
        for y, batch, axis in zip(alone, many, axes[len(inputs) :], strict=True):
            np.testing.assert_array_equal(y, batch.take(90 * sample + 17, axis), strict=True)


@pytest.mark.parametrize("name", ["mlp", "unet", "gru", "transformer"])
def test_the_derivatives_of_an_export_match_finite_differences(name):
    (x,), (y,), _ = example_for(TORCH / f"{name}_dynamo.onnx")
    network, step = Network(TORCH / f"{name}_dynamo.onnx", dtype="float64"), 1e-7
    x, dx, dy = np.float64(x), np.float64(random(*x.shape)), np.float64(random(*y.shape))
    pushed = network.tangent(x, dx)
    slope = (network.predict(x + step * dx) - network.predict(x - step * dx)) / (2 * step)
    np.testing.assert_allclose(pushed, slope, atol=1e-7)
    assert np.vdot(network.adjoint(x, dy), dx) == pytest.approx(np.vdot(dy, pushed), rel=1e-12)


def test_threads_share_a_network_while_more_shapes_pass_than_it_keeps_plans_for():
    fields = [random(2, 2, 4 + 2 * (number % 5), 4 + 2 * (number // 5)) for number in range(25)]
    expected = list(map(Network(TORCH / "unet_script.onnx").predict, fields))
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(Network(TORCH / "unet_script.onnx").predict, 8 * fields)
    for y, wanted in zip(found, 8 * expected, strict=True):
        np.testing.assert_array_equal(y, wanted)


def test_a_free_extent_that_does_not_suit_is_an_error_of_that_call_alone():
    network = Network(TORCH / "unet_script.onnx")
    with pytest.raises(Error, match="Concat"):
        network.predict(random(1, 2, 7, 8))
    with pytest.raises(Error, match=r"'x0' must have the shape \(-1, 2, -1, -1\)"):
        network.predict(random(1, 3, 8, 8))
    network.compile("mse", "adam", learning_rate=0.01)
    for shape in (6, 8), (10, 4):
        x, y = random(3, 2, *shape), np.ones((3, 1, *shape))
        before = np.mean((network.predict(x) - y) ** 2)
        assert network.train_step(x, y) == pytest.approx(before, rel=1e-5)
        assert network.train_step(x, y) < before


def test_arrays_go_by_name_and_outputs_may_be_left_out():
    (x, h, c), (_, _, expected), _ = example_for(TORCH / "stateful_script.onnx")
    network, last = Network(TORCH / "stateful_script.onnx"), np.empty_like(expected)
    outputs = {network.names("output")[2]: last}
    call("network_predict_many", network.handle, *views({"x2": c, "x0": x, "x1": h}), *views(outputs), None)
    np.testing.assert_allclose(last, expected, atol=1e-6)
    for inputs, message in [
        ({"x0": x, "x1": h}, "no array for the input 'x2'"),
        ({"x0": x, "h": h}, "no input 'h', but only 'x0', 'x1', 'x2'"),
        ({"x0": x, "x1": h, "x2": c[:, :3]}, "x2 must have as many samples as x0"),
    ]:
        with pytest.raises(Error, match=message):
            call("network_predict_many", network.handle, *views(inputs), *views(outputs), None)


def test_an_index_outside_an_embedding_is_an_error():
    (x, kinds), _, _ = example_for(TORCH / "embedding_script.onnx")
    kinds[3, 1] = 11
    with pytest.raises(Error, match="the index 11 lies outside an axis of the extent 11"):
        Network(TORCH / "embedding_script.onnx").predict_many([x, kinds], ["float32"])


def test_an_input_without_samples_serves_them_all(write):
    network = Network(write(with_input(make_model([node("Mul", ["x", "dt"], ["y"])], ["n", 3]), "dt", [])))
    x, dt = random(500, 3), np.array(0.25)
    np.testing.assert_array_equal(network.predict_many([x, dt], ["float32"])[0], x / 4)
    y = np.empty((3, 500))
    inputs, outputs = views([x.T, dt]), views([y])
    for struct in *inputs[0], *outputs[0]:
        struct.samples_last = 1
    call("network_predict_many", network.handle, *inputs, *outputs, None)
    np.testing.assert_array_equal(y, x.T / 4)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([node("ReduceMean", ["x"], ["m"], axes=[0]), node("Sub", ["x", "m"], ["y"])], lambda x: x - x.mean(0)),
        (
            [node("Transpose", ["x"], ["t"]), node("Shape", ["x"], ["s"]), node("Reshape", ["t", "s"], ["y"])],
            lambda x: x.T.reshape(x.shape),
        ),
        (
            [node("Size", ["x"], ["s"]), node("Cast", ["s"], ["n"], to=1), node("Div", ["x", "n"], ["y"])],
            lambda x: x / x.size,
        ),
        ([node("Transpose", ["x"], ["t"]), node("MatMul", ["x", "t"], ["y"])], lambda x: x @ x.T),
    ],
)
def test_a_model_that_works_across_its_batch_gets_all_of_it(write, nodes, expected):
    network = Network(write(nodes, ["n", 3]))
    for samples in 1, 4, 700:
        x = random(samples, 3)
        np.testing.assert_allclose(network.predict(x), expected(x), atol=1e-6)


def test_such_a_model_with_a_fixed_batch_takes_no_other(write):
    with pytest.raises(Error, match="works across its batch"):
        Network(write([node("Softmax", ["x"], ["y"], axis=0)], [2, 3])).predict(random(4, 3))


@pytest.mark.parametrize("exporter", ["script", "dynamo"])
def test_weights_train_but_scalings_and_frozen_layers_do_not(exporter, tmp_path):
    network = Network(TORCH / f"mlp_{exporter}.onnx")
    network.freeze("*")
    network.compile("mse", "adam")

    def changed_by_a_step():
        before = weights_in(network, tmp_path / "saved.h5")
        network.train_step(random(8, 7), random(8, 3))
        return {name for name, now in weights_in(network, tmp_path / "saved.h5").items() if np.any(now != before[name])}

    layers = "body.0", "body.2", "body.3", "head"
    everything = {f"{layer}.{part}" for layer in layers for part in ("weight", "bias")}
    assert changed_by_a_step() == everything
    network.freeze("body")  # Adam's moments would still move them.
    assert changed_by_a_step() == {"head.weight", "head.bias"}
    network = Network(tmp_path / "saved.h5")
    network.unfreeze("body.2")
    assert changed_by_a_step() == {"head.weight", "head.bias", "body.2.weight", "body.2.bias"}
    with pytest.raises(Error, match="no layer with weights has the name 'bod'"):
        network.freeze("bod")
    for name in "head", "body":
        network.freeze(name)
    with pytest.raises(Error, match="all the weights of this network are frozen"):
        changed_by_a_step()


def test_a_shared_weight_trains_as_one_and_freezes_with_its_node(write, tmp_path):
    nodes = [
        node("MatMul", ["x", "w"], ["a"], "first"),
        node("MatMul", ["a", "w"], ["b"]),
        node("Add", ["b", "c"], ["y"]),
    ]
    network = Network(write(nodes, [1, 1], {"w": np.float32([[3]]), "c": np.float32([0])}))
    network.compile("mse", "sgd", learning_rate=1 / 128)
    network.train_step(np.ones((1, 1)), np.ones((1, 1)))  # The loss is (w^2 + c - 1)^2.
    assert weights_in(network, tmp_path / "saved.h5") == {"w": 3 - 96 / 128, "c": -16 / 128}
    network.freeze("first")
    network.train_step(np.ones((1, 1)), np.ones((1, 1)))
    assert weights_in(network, tmp_path / "saved.h5")["w"] == 3 - 96 / 128


def test_an_offset_after_a_bias_and_a_constant_node_do_not_train(write):
    nodes = [
        node("Gemm", ["x", "w", "b"], ["a"]),
        node("Add", ["a", "mean"], ["c"]),
        node("Constant", [], ["fixed"], value=numpy_helper.from_array(random(2, 5))),
        node("MatMul", ["c", "fixed"], ["y"]),
    ]
    assert Network(write(nodes, [1, 2], {"w": random(2, 2), "b": random(2), "mean": random(2)})).parameter_count() == 6


@pytest.mark.parametrize(("scale", "size", "cells"), [(1 / 3, 10, [0, 3, 6]), (1 / 3, 9, [0, 3, 6]), (0.2, 11, [0, 5])])
def test_a_scale_that_float32_rounds_up_picks_the_cells_that_were_meant(write, scale, size, cells):
    nodes = [node("Resize", ["x", "", "s"], ["y"], coordinate_transformation_mode="asymmetric", nearest_mode="floor")]
    network = Network(write(nodes, [1, size], {"s": np.float32([1, scale])}))
    assert network.predict(np.arange(float(size))).tolist() == cells


def test_float64_weights_behind_a_cast_keep_their_precision(write):
    nodes = [node("Cast", ["x"], ["a"], to=11), node("MatMul", ["a", "w"], ["b"]), node("Cast", ["b"], ["y"], to=1)]
    network = Network(write(nodes, [1, 2], {"w": [[1 + 2**-30], [-1]]}))
    assert network.predict(np.ones(2, np.float32)).item() == 2**-30


def test_a_free_axis_may_suit_only_one_extent(write):
    network = Network(write([node("Add", ["x", "table"], ["y"])], ["time", 4], {"table": random(10, 4)}))
    np.testing.assert_array_equal(network.predict(random(10, 4)), 2 * random(10, 4))


@pytest.mark.parametrize("seed", range(60))
def test_our_own_layers_export_to_a_valid_file_that_loads_alike(seed, tmp_path):
    network, x = own_network(seed, tmp_path)
    network.save(tmp_path / "saved.onnx")
    model = onnx.load(str(tmp_path / "saved.onnx"))
    assert {one.domain for one in model.graph.node} == {""}
    np.testing.assert_allclose(Network(tmp_path / "saved.onnx").predict(x), network.predict(x), rtol=1e-4, atol=1e-5)


def test_an_imported_model_in_a_checkpoint_of_version_1_opens_whole(tmp_path):
    (x,), (y,), parameters = example_for(TORCH / "gru_dynamo.onnx")
    network = Network(TORCH.parent / "checkpoint_v1_imported.h5")
    np.testing.assert_allclose(network.predict(x), y, atol=3e-6)
    before = weights_in(network, tmp_path / "saved.h5")
    network.train_step(x, y + 1)
    after = weights_in(network, tmp_path / "saved.h5")
    assert network.parameter_count() == parameters
    assert sum(np.any(after[name] != before[name]) for name in before) == 3  # The GRU's, and not the head's.


@pytest.mark.parametrize("exporter", ["script", "dynamo"])
def test_freezing_a_module_finds_the_weights_that_lost_its_name(exporter, tmp_path):
    (x,), (y,), _ = example_for(TORCH / f"gru_{exporter}.onnx")
    network = Network(TORCH / f"gru_{exporter}.onnx")
    network.compile("mse", "adam")
    network.freeze("head")
    before = weights_in(network, tmp_path / "saved.h5")
    network.train_step(x, y + 1)
    after = weights_in(network, tmp_path / "saved.h5")
    changed = sorted(before[name].shape for name in before if np.any(after[name] != before[name]))
    assert changed == [(2, 18, 5), (2, 18, 6), (2, 36)]


@pytest.mark.parametrize("count", [7499, 7500, 9000])
def test_a_checkpoint_holds_a_node_with_any_number_of_inputs(write, tmp_path, count):
    Network(write([node("Concat", ["x"] * count, ["y"], axis=1)], [1, 1])).save(tmp_path / "saved.h5")
    assert Network(tmp_path / "saved.h5").predict(np.full((1, 1), 3, "f")).tolist() == [[3] * count]


def test_what_is_past_a_limit_is_refused(write):
    chain = [node("Relu", ["x"], ["y"])] * 100_001
    assert "at most 100000 nodes" in refusal(write(chain, [1, 2]), UNSUPPORTED)
    nodes = [node("ConstantOfShape", ["huge"], ["s"]), node("Reshape", ["x", "s"], ["y"])]
    assert "at most 16777216 elements" in refusal(write(nodes, [1, 2], {"huge": [2**40]}), UNSUPPORTED)
