"""Which arrays of an ONNX file train, and what happens where the file does not say."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from binding import Error, Network
from onnx_models import make_model, node, random
from parameters import get_parameters, parameter_names

TORCH = np.load(Path(__file__).parents[1] / "data" / "torch_roles.npz")

# What the error lists for the default exporter's files, by its cause.
QUESTIONS = {
    "equal": ("Equal to another", {"net.weight", "net.bias"}),
    "fresh_norms": ("Equal to another", {"0.weight", "0.bias"}),
    "tied_transposed": ("would train apart", {"net.weight", "val_0"}),
    "mask": ("Computed by the exporter", {"mul"}),
    "exponential": ("Computed by the exporter", {"exp"}),
    "batch_norm": ("Computed by the exporter", {"0.weight", "0.bias"}),
    "factor_of_one": ("Left out", {"a"}),
}


def exported(case, exporter, folder):
    (folder / "model.onnx").write_bytes(TORCH[f"{case}/{exporter}"].tobytes())
    return Network(folder / "model.onnx"), TORCH[f"{case}/x"], TORCH[f"{case}/y"]


def question(network, x, y):
    """The message with which training fails, and the arrays that it lists."""
    network.compile("mse", "sgd", learning_rate=0.05)
    with pytest.raises(Error, match="freeze or unfreeze") as raised:
        network.train_step(x, y)
    return str(raised.value), set(re.findall("[:,] '([^']*)'", str(raised.value)))


def trained(network, x, y):
    network.compile("mse", "sgd", learning_rate=0.05)
    for _ in range(3):
        network.train_step(x, y)
    return network.predict(x)


def saved(network, path):
    network.save(path)
    return Network(path)


@pytest.mark.parametrize("exporter", ["dynamo", "script"])
@pytest.mark.parametrize("case", sorted({name.split("/")[0] for name in TORCH}))
def test_a_pytorch_export_trains_as_pytorch_does_or_asks(case, exporter, tmp_path):
    network, x, y = exported(case, exporter, tmp_path)
    np.testing.assert_allclose(network.predict(x), TORCH[f"{case}/before"], atol=1e-5)
    if exporter in str(TORCH[f"{case}/settled_by"]):
        np.testing.assert_allclose(trained(network, x, y), TORCH[f"{case}/after"], atol=1e-5)
        return
    message, names = question(network, x, y)
    if exporter == "dynamo" and case in QUESTIONS:
        assert QUESTIONS[case][0] in message and names == QUESTIONS[case][1]


@pytest.mark.parametrize(
    ("case", "frozen", "thawed"),
    [("scaling", ["mean"], []), ("transposed_buffer", ["*"], []), ("any_name", [], ["W1", "*"]), ("token", [], ["*"])],
)
def test_freeze_and_unfreeze_settle_it_also_after_saving(case, frozen, thawed, tmp_path):
    first, x, y = exported(case, "script", tmp_path)
    names = question(first, x, y)[1]
    assert first.evaluate(x, y)["loss"] == pytest.approx(np.mean((TORCH[f"{case}/before"] - y) ** 2), rel=1e-5)
    for path in tmp_path / "saved.h5", tmp_path / "saved.onnx":
        network = saved(first, path)
        assert question(network, x, y)[1] == names
        for name in frozen:
            network.freeze(name)
        for name in thawed:
            network.unfreeze(name)
        np.testing.assert_allclose(trained(saved(network, path), x, y), TORCH[f"{case}/after"], atol=1e-5)


def test_a_layer_that_is_applied_twice_trains_as_one_also_if_the_file_holds_two_copies(write):
    model = onnx.load_from_string(TORCH["applied_twice/script"].tobytes())
    (alias,) = [one for one in model.graph.node if one.op_type == "Identity"]
    (matrix,) = [one for one in model.graph.initializer if one.name == alias.input[0]]
    model.graph.initializer.append(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(matrix), alias.output[0]))
    model.graph.node.remove(alias)
    x, y, after = (TORCH[f"applied_twice/{name}"] for name in ("x", "y", "after"))
    np.testing.assert_allclose(trained(Network(write(model)), x, y), after, atol=1e-5)


def test_a_parameter_that_the_exporter_dropped_can_only_be_frozen(tmp_path):
    network, x, y = exported("factor_of_one", "dynamo", tmp_path)
    with pytest.raises(Error, match="'a' is not in the model's file"):
        network.unfreeze("*")
    network.freeze("a")
    assert np.abs(trained(network, x, y) - TORCH["factor_of_one/before"]).max() > 1e-3


def test_a_path_thaws_no_fixed_data(write):
    nodes = [node("Sub", ["x", "body.mean"], ["a"]), node("MatMul", ["a", "body.w"], ["y"])]
    network = Network(write(nodes, ["n", 2], {"body.mean": random(2), "body.w": random(2, 2)}))
    network.unfreeze("body")
    assert question(network, random(3, 2), random(3, 2))[1] == {"body.mean"}
    network.freeze("body")
    network.unfreeze("body")
    trained(network, random(3, 2), random(3, 2))
    assert parameter_names(network) == ["body.w"]


def test_numbers_settings_and_statistics_draw_no_question(write):
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("BatchNormalization", ["a", "ones", "b", "mean", "ones"], ["c"]),
        node("Greater", ["c", "limits"], ["d"]),
        node("Where", ["d", "c", "half"], ["e"]),
        node("Resize", ["e", "", "scales"], ["y"]),
    ]
    arrays = {"w": random(2, 2), "ones": np.ones(2, "f"), "b": random(2), "mean": random(2), "limits": -9 + random(2)}
    network = Network(write(nodes, ["n", 2], arrays | {"half": np.float32(0.5), "scales": np.float32([1, 1])}))
    x = random(3, 2)
    y = trained(network, x, x)
    w, scale, b = (get_parameters(network, name) for name in ("w", "ones", "b"))
    assert parameter_names(network) == ["w", "ones", "b"] and np.abs(scale - 1).min() > 1e-4
    np.testing.assert_allclose(y, (x @ w - arrays["mean"]) * scale + b, atol=1e-4)  # The variance is still 1.


def test_what_tf2onnx_has_folded_is_asked_about(write):
    network = Network(
        write([node("Conv", ["x", "c_weights_fused_bn"], ["y"])], [1, 1, 2], {"c_weights_fused_bn": random(1, 1, 1)})
    )
    assert question(network, random(3, 1, 2), random(3, 1, 2))[1] == {"c_weights_fused_bn"}


@pytest.mark.parametrize("second", ["w", "alias"])
def test_an_array_with_two_uses_trains_as_one(write, second):
    nodes = [
        node("Identity", ["w"], ["alias"]),
        node("MatMul", ["x", "w"], ["a"]),
        node("ReduceSum", [second, "axes"], ["s"]),
        node("Div", ["a", "s"], ["y"]),
    ]
    network = Network(write(nodes, ["n", 3], {"w": random(3, 3) + 2, "axes": [0]}))
    trained(network, random(5, 3), 9 * random(5, 3))
    assert np.abs(get_parameters(network, "w") - random(3, 3) - 2).min() > 1e-5
    np.testing.assert_allclose(network.predict(np.ones(3, "f")), 1, rtol=1e-6)


def test_an_export_keeps_what_is_frozen_and_what_was_thawed(write, tmp_path):
    nodes = [node("MatMul", ["x", "v"], ["a"]), node("Mul", ["a", "gain"], ["b"]), node("MatMul", ["b", "w"], ["y"])]
    network = Network(write(nodes, ["n", 2], {"v": random(2, 3), "gain": random(3), "w": random(3, 2)}))
    network.freeze("v")
    network.unfreeze("gain")
    network = saved(network, tmp_path / "saved.onnx")
    trained(network, random(5, 2), random(5, 2))
    moved = [np.any(get_parameters(network, name) != random(*shape)) for name, shape in [("v", (2, 3)), ("gain", (3,))]]
    assert moved == [False, True]


def test_an_export_keeps_the_names_of_the_columns(write, tmp_path):
    model = make_model([node("Relu", ["x"], ["y"])], ["n", 2])
    names = {"neurtran input 0 column 0": "T", "neurtran input 0 column 1": "q", "neurtran output 0 column 0": "rain"}
    onnx.helper.set_model_props(model, names)
    saved(Network(write(model)), tmp_path / "saved.h5").save(tmp_path / "saved.onnx")
    assert {one.key: one.value for one in onnx.load(str(tmp_path / "saved.onnx")).metadata_props} == names
