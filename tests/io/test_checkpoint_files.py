"""Checkpoints as h5py reads, writes and edits them."""

import shutil
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from binding import FILE_ERROR, INVALID_ARGUMENT, UNSUPPORTED, Network, describe, refusal

VERSION_1 = Path(__file__).parents[1] / "data" / "checkpoint_v1.h5"
X = np.sin(np.arange(48.0)).reshape(3, 2, 8)
LABELS = np.array([2, 0, 1])


@pytest.fixture
def path(tmp_path):
    return shutil.copy(VERSION_1, tmp_path / "model.h5")


def by_numpy(weights):
    """The logits of the network in the file of version 1, from its flat weights."""
    w, b, matrix, c = np.split(weights, [24, 28, 52])
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(X, [(0, 0), (0, 0), (1, 1)]), 3, axis=2)
    h = np.tanh(np.einsum("ncxk,ock->nox", windows, w.reshape(4, 2, 3)) + b[:, None])
    h = h.reshape(3, 4, 4, 2).max(-1).reshape(3, 4, 2, 2).mean(-1)
    return h.reshape(3, 8) @ matrix.reshape(3, 8).T + c


def flat_weights(path):
    with h5py.File(path) as file:
        return np.concatenate([file["layers"][name][...].ravel() for name in ("1/W", "1/B", "5/B", "5/C")])


def test_version_1_opens_whole(tmp_path):
    network = Network(VERSION_1)
    assert network.warnings == []
    weights = flat_weights(VERSION_1)
    np.testing.assert_allclose(network.predict(X), by_numpy(weights), rtol=1e-13)

    def loss(at):
        logits = by_numpy(at)
        return np.mean(np.log(np.exp(logits).sum(1)) - logits[range(3), LABELS])

    # The third step of Adam shows that its settings, its moments and its step count were all read.
    gradient = np.array([(loss(weights + step) - loss(weights - step)) / 2e-6 for step in 1e-6 * np.eye(len(weights))])
    with h5py.File(VERSION_1) as file:
        first = 0.8 * file["optimizer/first_moment"][...] + 0.2 * gradient
        second = 0.99 * file["optimizer/second_moment"][...] + 0.01 * gradient**2
    expected = weights - 0.02 * first / (1 - 0.8**3) / (np.sqrt(second / (1 - 0.99**3)) + 1e-4)
    assert network.train_step(X, LABELS) == pytest.approx(loss(weights), rel=1e-13)
    network.save(tmp_path / "next.h5")
    np.testing.assert_allclose(flat_weights(tmp_path / "next.h5"), expected, atol=1e-7)


def test_a_checkpoint_reads_as_documented(tmp_path):
    network = Network(
        [describe("Input", shape=[2, 6, 5]), describe("Conv", kernel_shape="3 2", out_channels=4, pads=1, name="edge")],
        seed=9,
    )
    network.compile("mse", "sgd", learning_rate=0.5, momentum=0.25)
    network.save(tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5") as file:
        assert dict(file.attrs) == {
            "format": b"neurtran",
            "format_version": 2,
            "dtype": b"float32",
            "seed": 9,
            "layer_count": 2,
            "parameter_count": 52,
            "loss": b"mse",
            "steps": 0,
            "epochs": 0,
            "has_training": 1,
        }
        conv = file["layers/1"]
        assert {key: np.asarray(value).tolist() for key, value in conv.attrs.items()} == {
            "op_type": b"Conv",
            "name": b"edge",
            "kernel_shape": [3, 2],
            "pads": [1],
            "out_channels": 4,
        }
        assert (conv["W"].shape, conv["W"].dtype, conv["B"].shape) == ((4, 2, 3, 2), np.float32, (4,))
        assert conv["W"].attrs["crc32"] == zlib.crc32(conv["W"][...].tobytes())
        assert dict(file["optimizer"].attrs) == {"name": b"sgd", "learning_rate": 0.5, "momentum": 0.25, "nesterov": 0}
        assert file["optimizer/velocity"].shape == (52,)


def write_layers(path, layers, first=0):
    with h5py.File(path, "w") as file:
        for number, attributes in enumerate(layers, first):
            file.create_group(f"layers/{number}").attrs.update(attributes)


@pytest.mark.parametrize("first", [0, 1, 8])
@pytest.mark.parametrize("text", [str, np.bytes_])
@pytest.mark.parametrize("numbers", [list, str, np.int32, np.float32, np.uint8])
def test_layers_without_weights_are_a_fresh_network(tmp_path, first, text, numbers):
    layers = [
        {"op_type": "Input", "shape": [2, 9]},
        {"op_type": "Conv", "out_channels": 3, "kernel_shape": [2], "auto_pad": "SAME_UPPER"},
        {"op_type": "Relu"},
        {"op_type": "MaxPool", "kernel_shape": [2], "strides": [2], "ceil_mode": True},
        {"op_type": "Flatten"},
        {"op_type": "Gemm", "out_features": 4},
    ]
    spell = {str: text, list: numbers}
    write_layers(
        tmp_path / "fresh.h5",
        [{k: spell.get(type(v), type(v))(v) for k, v in layer.items()} for layer in layers],
        first,
    )
    loaded = Network(tmp_path / "fresh.h5", seed=3)
    built = Network([describe(layer.pop("op_type"), **layer) for layer in layers], seed=3)
    x = np.cos(np.arange(36.0)).reshape(2, 2, 9)
    assert loaded.warnings == []
    assert np.abs(loaded.predict(x)).min() > 0
    np.testing.assert_array_equal(loaded.predict(x), built.predict(x))


@pytest.mark.parametrize("storage", [{}, {"dtype": ">f4"}, {"dtype": "i2"}, {"compression": "gzip", "chunks": (1, 2)}])
def test_weights_written_by_hand_give_the_sizes(tmp_path, storage):
    write_layers(tmp_path / "dense.h5", [{"op_type": "Input", "shape": 2}, {"op_type": "Gemm"}])
    with h5py.File(tmp_path / "dense.h5", "a") as file:
        file["layers/1"].create_dataset("B", data=[[1.0, 2, 3], [4, 5, 6]], **storage)
    network = Network(tmp_path / "dense.h5")
    assert network.predict(np.array([[1.0, 10]])).tolist() == [[41, 52, 63]]


def test_a_misspelt_attribute_in_a_file_written_by_hand_is_an_error(tmp_path):
    write_layers(tmp_path / "typed.h5", [{"op_type": "Input", "shape": 2}, {"op_type": "Elu", "alhpa": 2}])
    assert "'alhpa' is unknown" in refusal(tmp_path / "typed.h5", INVALID_ARGUMENT)


@pytest.mark.parametrize(
    ("lost", "reason"),
    [
        (["layers/1/W"], "layer 'Conv_1': the weight W, of shape (4, 2, 3), is missing"),
        (["layers/5/C"], "the weight C, of shape (3), is missing"),
        (["layers/1/W", "layers/1/B", "layers/5/B", "layers/5/C"], "is missing"),
        (["layers/5"], "layer_count is 6, but it holds 5"),
        (["optimizer/second_moment"], "'second_moment' is missing"),
        (["optimizer/first_moment", "optimizer/second_moment"], "'first_moment' is missing"),
        (["optimizer"], "'optimizer' is missing"),
    ],
)
def test_a_lost_part_is_an_error(path, lost, reason):
    with h5py.File(path, "a") as file:
        for name in lost:
            del file[name]
    assert reason in refusal(path, FILE_ERROR)


def test_a_changed_weight_is_an_error_until_its_checksum_goes(path):
    with h5py.File(path, "a") as file:
        file["layers/5/C"][...] += 1
    assert "/layers/5: dataset 'C': it is damaged" in refusal(path, FILE_ERROR)
    with h5py.File(path, "a") as file:
        del file["layers/5/C"].attrs["crc32"]
    np.testing.assert_allclose(Network(path).predict(X), Network(VERSION_1).predict(X) + 1)


@pytest.mark.parametrize(
    ("replace", "status", "reason"),
    [
        (lambda group: group.create_dataset("C", (3,), "f8"), FILE_ERROR, "never written"),
        (
            lambda group: group.create_dataset("C", (3,), "f8", chunks=(2,)).__setitem__(0, 1),
            FILE_ERROR,
            "never written",
        ),
        (lambda group: group.create_dataset("C", (2**40,), "f4", chunks=(2**20,)), FILE_ERROR, "never written"),
        (lambda group: group.create_dataset("C", data="three"), FILE_ERROR, "must hold numbers"),
        (lambda group: group.create_group("C"), FILE_ERROR, "must be a dataset"),
        (lambda group: group.update(C=h5py.ExternalLink("other.h5", "/C")), FILE_ERROR, "not followed"),
        (lambda group: group.create_dataset("C", (3,), "f8", external="other.bin"), FILE_ERROR, "another file"),
        (lambda group: group.update(C=np.ones(4)), INVALID_ARGUMENT, "(4)"),
        (lambda group: group.update(C=np.ones(3), D=np.ones(3)), INVALID_ARGUMENT, "no use for the weight 'D'"),
    ],
)
def test_a_wrong_dataset_is_an_error(path, replace, status, reason):
    with h5py.File(path, "a") as file:
        del file["layers/5/C"]
        replace(file["layers/5"])
    assert reason in refusal(path, status)


def test_other_hdf5_files_and_later_versions_are_refused(path):
    with h5py.File(path, "a") as file:
        file.attrs["format_version"] = 3
    assert "version 3, but this release reads only up to 2" in refusal(path, UNSUPPORTED)
    with h5py.File(path, "w") as file:
        file["temperature"] = np.zeros(3)
        file.attrs["history"] = ["made", "changed"]
    assert "not a neurtran checkpoint" in refusal(path, FILE_ERROR)
    with h5py.File(path, "w") as file:
        file.create_group("layers/dense/vars")
    assert "'dense'" in refusal(path, FILE_ERROR)


def test_annotations_do_no_harm(path):
    with h5py.File(path, "a") as file:
        file.attrs["variables"] = ["T", "q"]
        file["layers/1"].attrs["mean"] = np.zeros(7800)
        file["layers/5/B"].dims[0].label = "class"
    network = Network(path)
    assert ["'variables'" in network.warnings[0], "'mean'" in network.warnings[1]] == [True, True]
    np.testing.assert_array_equal(network.predict(X), Network(VERSION_1).predict(X))


def test_moments_without_their_step_are_an_error(path):
    with h5py.File(path, "a") as file:
        del file.attrs["steps"]
    assert "steps is missing" in refusal(path, FILE_ERROR)


def test_the_manuals_file_loads(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "checkpoints.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].split("```")[0])
    assert Network("fresh.h5").predict(np.zeros((2, 1, 28, 28))).shape == (2, 10)


@pytest.mark.parametrize("name", ["recurrent", "expressions", "free_extents"])
def test_other_networks_of_version_1_predict_and_go_on_training_as_they_did(name):
    with np.load(VERSION_1.with_name("checkpoint_v1_results.npz")) as results:
        x, y, before, after = (results[f"{name} {part}"] for part in ("x", "y", "before", "after"))
    network = Network(VERSION_1.with_name(f"checkpoint_v1_{name}.h5"))
    assert network.warnings == []
    np.testing.assert_allclose(network.predict_many([x], [np.float64])[0], before, rtol=1e-12)
    for _ in range(2):
        network.train_step(x, y)
    np.testing.assert_allclose(network.predict_many([x], [np.float64])[0], after, rtol=1e-7)
