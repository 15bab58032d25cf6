"""Files that Keras wrote, the same with the quirks of its other releases, and bad ones."""

import functools
import io
import json
import shutil
import struct
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from binding import FILE_ERROR, INVALID_ARGUMENT, UNSUPPORTED, Error, Network, describe, refusal
from keras_models import dense, functional, layer, sequential, write_h5

DATA = Path(__file__).parents[1] / "data"
RESULTS = np.load(DATA / "keras_results.npz")
KERAS_2, KERAS_3 = "keras2_mixed.h5", "keras3_mixed.keras"

random = np.random.default_rng(0)
X, KERNEL, BIAS = (random.normal(size=shape).astype("float32") for shape in ((4, 3), (3, 3), (3,)))


def assert_is_mixed_model(network, name):
    assert network.warnings == []
    assert network.names("output") == ["maps", "joined"]
    outputs = network.predict_many({key: RESULTS[key] for key in ("series", "field")}, ["float32"] * 2)
    for found, output in zip(outputs, ("maps", "joined"), strict=True):
        np.testing.assert_allclose(found, RESULTS[f"{name}:{output}"], atol=1e-5)


@pytest.mark.parametrize("name", ["keras2_sequences.h5", "keras3_sequences.keras"])
def test_masks_cells_attention_and_operations_give_the_results_of_keras(name, tmp_path):
    results = np.load(DATA / "keras_sequences.npz")
    network = Network(DATA / name)
    network.compile("mse", "sgd", learning_rate=1)
    network.train_step(results["ids"], np.ones((4, 4, 2), "f"))
    network.save(tmp_path / "trained.h5")
    trained = Network(tmp_path / "trained.h5")
    trained.load_weights(DATA / name)
    for one in Network(DATA / name), trained:
        np.testing.assert_allclose(one.predict_many([results["ids"]], ["float32"])[0], results[name], atol=1e-6)


@pytest.fixture
def legacy(tmp_path):
    return Path(shutil.copy(DATA / KERAS_2, tmp_path / "model.h5"))


def entries():
    with zipfile.ZipFile(DATA / KERAS_3) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_archive(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


@pytest.fixture
def write_model(tmp_path):
    return functools.partial(write_h5, tmp_path / "model.h5")


@pytest.mark.parametrize("name", [KERAS_2, KERAS_3])
def test_a_model_gives_the_results_of_keras_also_once_saved(name, tmp_path):
    network = Network(DATA / name)
    assert_is_mixed_model(network, name)
    for path in (tmp_path / "checkpoint.h5", tmp_path / "model.onnx"):
        network.save(path)
        assert_is_mixed_model(Network(path), name)
    assert_is_mixed_model(Network(DATA / name, dtype="float64"), name)


def test_text_may_have_a_fixed_length_and_lists_may_be_split(legacy):
    with h5py.File(legacy, "r+", libver="latest") as file:
        file.attrs["model_config"] = np.bytes_(file.attrs["model_config"])
        top = file["model_weights"]
        for group, key in ((top, "layer_names"), (top["maps"], "weight_names")):
            names = np.array(list(group.attrs.pop(key)), dtype="S")
            group.attrs.update({f"{key}0": names[:3], f"{key}1": names[3:]})
    assert_is_mixed_model(Network(legacy), KERAS_2)


def test_an_architecture_may_be_long(legacy):
    with h5py.File(legacy, "r+") as file:
        file.attrs["model_config"] += " " * 200_000
    assert_is_mixed_model(Network(legacy), KERAS_2)


def test_a_file_of_weights_needs_the_architecture_beside_it(legacy, tmp_path):
    with h5py.File(legacy) as whole, h5py.File(tmp_path / "part.h5", "w") as part:
        part.attrs.update(whole["model_weights"].attrs)
        for name in whole["model_weights"]:
            whole.copy(f"model_weights/{name}", part)
        architecture = whole.attrs["model_config"]
    message = refusal(tmp_path / "part.h5", FILE_ERROR)
    assert "load_weights" in message and "'part.json'" in message
    (tmp_path / "part.json").write_text(architecture)
    assert_is_mixed_model(Network(tmp_path / "part.h5"), KERAS_2)
    assert "load the .h5 file" in refusal(tmp_path / "part.json", FILE_ERROR)


@pytest.mark.parametrize("container", ["layers", "_layer_checkpoint_dependencies"])
def test_a_compressed_archive_from_windows_loads(container, tmp_path):
    contents, image = entries(), io.BytesIO()
    with h5py.File(io.BytesIO(contents["model.weights.h5"])) as old, h5py.File(image, "w") as new:

        def move(name, item):
            if name.endswith("/vars"):
                old.copy(item, new.create_group(name[:-5].replace("/", "\\").replace("layers", container)))

        old.visititems(move)
        new.create_group("vars")
    contents["model.weights.h5"] = image.getvalue()
    assert_is_mixed_model(Network(write_archive(tmp_path / "model.keras", contents, zipfile.ZIP_DEFLATED)), KERAS_3)


def test_an_old_sequential_model_is_a_bare_list(write_model):
    config = {"class_name": "Sequential", "config": [dense(batch_input_shape=[None, 3], activation="tanh")]}
    found = Network(write_model(config, "2.0.8", dense=[KERNEL, BIAS])).predict(X)
    np.testing.assert_allclose(found, np.tanh(X @ KERNEL + BIAS), atol=1e-6)


def test_the_type_may_be_a_policy(write_model):
    policy = {"class_name": "DTypePolicy", "config": {"name": "float64"}}
    x, kernel = X.astype("float64") / 3, KERNEL.astype("float64") / 7
    network = Network(write_model(sequential(dense(dtype=policy, use_bias=False)), dense=[kernel]))
    np.testing.assert_allclose(network.predict(x), x @ kernel, atol=1e-14)


@pytest.mark.parametrize(
    ("version", "config", "expected"),
    [
        ("2.4.0", layer("Activation", activation="hard_sigmoid"), np.clip(0.2 * X + 0.5, 0, 1)),
        ("3.0.0", layer("Activation", activation="hard_sigmoid"), np.clip(X / 6 + 0.5, 0, 1)),
        ("3.0.0", layer("Activation", activation="leaky_relu"), np.maximum(X, 0.2 * X)),
        ("3.0.0", layer("LeakyReLU"), np.maximum(X, 0.3 * X)),
        ("2.4.0", {**layer("ReLU", max_value=float("inf")), "note": [float("nan"), 'a "NaN" \\']}, np.maximum(X, 0)),
        ("2.4.0", layer("Normalization", axis=[-1], mean=[1, 2, 3], variance=[4, 4, 16]), (X - [1, 2, 3]) / [2, 2, 4]),
        (
            "2.4.0",
            layer("LayerNormalization", scale=False, center=False),
            (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + 1e-3),
        ),
    ],
)
def test_defaults_are_those_of_the_release(write_model, version, config, expected):
    np.testing.assert_allclose(Network(write_model(sequential(config), version)).predict(X), expected, atol=1e-6)


def test_a_shared_layer_trains_as_one_and_the_rest_stays(write_model):
    config = functional(
        ["twice", 1, 0],
        (layer("Rescaling", "scaling", scale=0.5, offset=0), [[["x", 0, 0, {}]]]),
        (dense("twice", use_bias=False), [[["scaling", 0, 0, {}]], [["frozen", 0, 0, {}]]]),
        (dense("frozen", trainable=False), [[["twice", 0, 0, {}]]]),
    )
    network = Network(write_model(config, twice=[KERNEL], frozen=[KERNEL.T, BIAS]), dtype="float64")
    network.compile("mse", "sgd", learning_rate=0.01)
    network.train_step(X, 0 * X)

    def middle(kernel):
        return 0.5 * X @ kernel @ KERNEL.T + BIAS

    slope = 2 * middle(KERNEL) @ KERNEL / X.size
    stepped = KERNEL - 0.01 * (middle(KERNEL).T @ slope + 0.5 * X.T @ slope @ KERNEL.T @ KERNEL)
    np.testing.assert_allclose(network.predict(X), middle(stepped) @ stepped, atol=1e-5)


def cnn(layout="channels_last", hidden=4, more=()):
    return Network(
        [
            describe("Input", shape=[6, 5, 2] if layout == "channels_last" else [2, 6, 5], layout=layout),
            describe("Conv", out_channels=3, kernel_shape=[3, 2], activation="relu"),
            describe("Flatten"),
            describe("Gemm", out_features=hidden, activation="tanh", name="hidden"),
            describe("Gemm", out_features=4),
            *more,
        ]
    )


@pytest.mark.parametrize(("layout", "order"), [("channels_last", (0, 1, 2, 3)), ("channels_first", (0, 3, 1, 2))])
def test_weights_go_into_a_network_of_either_layout(layout, order):
    network = cnn(layout)
    network.load_weights(DATA / "keras3_cnn.weights.h5")
    np.testing.assert_allclose(network.predict(RESULTS["field"].transpose(order)), RESULTS["cnn"], atol=1e-5)
    assert "load_weights" in refusal(DATA / "keras3_cnn.weights.h5", FILE_ERROR)


def test_weights_from_either_keras_go_into_a_loaded_model(legacy):
    with h5py.File(legacy, "r+") as file:
        file.visititems(
            lambda _, item: item.write_direct(np.ones(item.shape)) if isinstance(item, h5py.Dataset) else None
        )
    network = Network(legacy)
    network.load_weights(DATA / KERAS_2)
    assert_is_mixed_model(network, KERAS_2)
    network.load_weights(DATA / KERAS_3)
    maps, _ = network.predict_many([RESULTS["field"], RESULTS["series"]], ["float32"] * 2)
    np.testing.assert_allclose(maps, RESULTS[f"{KERAS_3}:maps"], atol=1e-5)


@pytest.mark.parametrize(
    ("network", "words"),
    [
        ({"hidden": 5}, ["'hidden'", "'layers/dense'", "48"]),
        ({"more": [describe("Gemm", out_features=4)]}, ["4 layers with weights, but the file has 3"]),
    ],
)
def test_weights_that_do_not_fit_change_nothing(network, words):
    network = cnn(**network)
    before = network.predict(RESULTS["field"])
    with pytest.raises(Error) as caught:
        network.load_weights(DATA / "keras3_cnn.weights.h5")
    assert caught.value.status == INVALID_ARGUMENT and all(word in str(caught.value) for word in words)
    np.testing.assert_array_equal(network.predict(RESULTS["field"]), before)


def write_tree(path, kernels):
    with h5py.File(path, "w") as file:
        file.create_group("vars")
        for name, kernel in kernels.items():
            file[f"layers/{name}/vars/0"] = kernel
    layers = [describe("Gemm", out_features=3, use_bias=0) for _ in kernels]
    return Network([describe("Input", shape=[3]), *layers], dtype="float64")


def test_the_tenth_layer_comes_after_the_second(tmp_path):
    kernels = {f"dense_{i}" if i else "dense": random.normal(size=(3, 3)) for i in range(12)}
    network = write_tree(tmp_path / "a.weights.h5", kernels)
    network.load_weights(tmp_path / "a.weights.h5")
    np.testing.assert_allclose(network.predict(np.eye(3)), np.linalg.multi_dot(list(kernels.values())), atol=1e-9)


def test_an_order_that_the_file_does_not_give_is_not_guessed(tmp_path):
    network = write_tree(tmp_path / "a.weights.h5", {"dense": KERNEL, "sequential/layers/dense": KERNEL.T})
    with pytest.raises(Error, match="does not say which comes first"):
        network.load_weights(tmp_path / "a.weights.h5")


def test_all_that_is_unsupported_is_named_at_once(write_model):
    own = {**dense("mine"), "module": "my_package"}
    layers = (
        layer("Lambda", "f"),
        layer("Lambda", "g"),
        own,
        dense(activation="wiggle"),
        layer("GRU", "gru", stateful=True),
    )
    message = refusal(write_model(sequential(*layers)), UNSUPPORTED)
    for words in ("'Lambda', in 'f' 'g'", "'Dense', in 'mine'", "'wiggle', in 'dense'", "stateful=True, in 'gru'"):
        assert words in message


def nested(depth):
    return sequential(nested(depth - 1)) if depth else layer("ReLU")


def doubled(depth):
    if depth == 0:
        return layer("ReLU", "model")
    return functional(["model", 1, 0], (doubled(depth - 1), [[["x", 0, 0, {}]], [["model", 0, 0, {}]]]))


@pytest.mark.parametrize(
    ("config", "status", "words"),
    [
        (nested(40), UNSUPPORTED, "nested more than 32 deep"),
        ("[" * 100_000, UNSUPPORTED, "nested more than 200 deep"),
        (doubled(30), UNSUPPORTED, "at most 100000 layers"),
        (json.dumps(nested(2))[:-5], FILE_ERROR, "JSON is damaged"),
        (layer("MyModel"), UNSUPPORTED, "'MyModel', whose computation is Python code"),
        (layer("Sequential", layers=[layer("ReLU")]), UNSUPPORTED, "keras.Input"),
        (functional(["a", 0, 0], (layer("ReLU", "a"), [[["a", 0, 0, {}]]])), FILE_ERROR, "cycle"),
        (
            functional(["a", 0, 0], (layer("Dropout", "a"), [[["x", 0, 0, {"training": True}]]])),
            UNSUPPORTED,
            "training",
        ),
        (sequential(layer("Reshape", target_shape=[1] * 9)), UNSUPPORTED, "at most 8 axes"),
        (sequential(layer("Softmax", axis=0)), UNSUPPORTED, "axis of the samples"),
        (sequential(layer("ELU", "bent", alpha="much")), FILE_ERROR, "layer 'bent': 'alpha' must be a number"),
        (sequential(dense()), FILE_ERROR, "'dense' needs 2 arrays of weights, but the file has 0"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_a_bad_architecture_is_refused(write_model, config, status, words):
    assert words in refusal(write_model(config), status)


def test_weights_must_fit_the_architecture(write_model):
    assert "'units' is 3" in refusal(write_model(sequential(dense()), dense=[KERNEL[:, :2], BIAS[:2]]), FILE_ERROR)
    assert "no layer has a use" in refusal(write_model(sequential(layer("ReLU")), dense=[KERNEL]), FILE_ERROR)
    assert "Keras 2 or 3" in refusal(write_model(sequential(dense()), "1.2.2", dense=[KERNEL, BIAS]), UNSUPPORTED)


def spots(value, path=()):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if "izer" not in str(key):
            yield (*path, key)
            yield from spots(item, (*path, key))


def test_any_changed_setting_loads_or_is_an_error(tmp_path):
    contents = entries()
    outcomes = set()
    for path in spots(json.loads(contents["config.json"])):
        config = owner = json.loads(contents["config.json"])
        for key in path[:-1]:
            owner = owner[key]
        owner[path[-1]] = (None, -1, 0, 2**62, "x", [], [[]], {})[random.integers(8)]
        try:
            Network(write_archive(tmp_path / "model.keras", {**contents, "config.json": json.dumps(config)}))
            outcomes.add(0)
        except Error as error:
            assert error.status in (INVALID_ARGUMENT, UNSUPPORTED, FILE_ERROR), (path, str(error))
            outcomes.add(error.status)
    assert {0, UNSUPPORTED, FILE_ERROR} <= outcomes


@pytest.mark.parametrize(
    "victim", ["model_weights", "model_weights/shared/shared", "model_weights/shared/shared/bias:0"]
)
def test_no_link_leads_to_another_file(legacy, victim):
    shutil.copy(legacy, legacy.with_name("other.h5"))
    with h5py.File(legacy, "r+") as file:
        del file[victim]
        file[victim] = h5py.ExternalLink("other.h5", victim)
    assert "external link, which is not followed" in refusal(legacy, FILE_ERROR)


def test_the_architecture_cannot_lie_outside_the_folder(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "outer.json").write_text("{}")
    (tmp_path / "inner/a.json").symlink_to(tmp_path / "outer.json")
    path = shutil.copy(DATA / "keras3_cnn.weights.h5", tmp_path / "inner/a.weights.h5")
    assert "outside the model's folder" in refusal(path, FILE_ERROR)


def test_the_names_of_entries_lead_nowhere(tmp_path):
    (tmp_path / "inner").mkdir()
    path = write_archive(tmp_path / "inner/model.keras", {**entries(), "../stray": "x"})
    assert_is_mixed_model(Network(path), KERAS_3)
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_a_group_that_holds_itself_is_refused(tmp_path):
    network = write_tree(tmp_path / "a.weights.h5", {"dense": KERNEL})
    with h5py.File(tmp_path / "a.weights.h5", "r+") as file:
        file["layers/again"] = file["layers"]
    with pytest.raises(Error, match="nested more than"):
        network.load_weights(tmp_path / "a.weights.h5")


def test_one_dataset_cannot_be_read_many_times(write_model):
    path = write_model(sequential(dense()), dense=[np.ones((100, 100))])
    with h5py.File(path, "r+") as file:
        file["model_weights/dense"].attrs["weight_names"] = ["dense/w0:0"] * 100
    assert "more bytes than the file has" in refusal(path, FILE_ERROR)


def test_a_compressed_dataset_must_have_the_bytes_that_it_claims(write_model):
    path = write_model(sequential(dense()), dense=[KERNEL, BIAS])

    def replace_kernel(**options):
        with h5py.File(path, "r+") as file:
            del file["model_weights/dense/dense/w0:0"]
            dataset = file.create_dataset("model_weights/dense/dense/w0:0", compression="gzip", dtype="f4", **options)
            for row in range(0, len(dataset) if "shape" in options else 0, 1 << 14):
                dataset.id.write_direct_chunk((row, 0), b"few bytes")

    replace_kernel(data=KERNEL)
    np.testing.assert_allclose(Network(path).predict(X), X @ KERNEL + BIAS, atol=1e-6)
    replace_kernel(shape=(1 << 20, 1 << 14), chunks=(1 << 14, 1 << 14))
    assert f"it claims {1 << 36} bytes" in refusal(path, FILE_ERROR)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    ("name", "size", "status", "words"),
    [
        ("model.weights.h5", 1 << 31, FILE_ERROR, f"it claims {1 << 31} bytes"),
        ("model.weights.h5", 100, FILE_ERROR, "damaged"),
        ("config.json", 1 << 31, UNSUPPORTED, f"at most {64 << 20} bytes"),
    ],
)
def test_an_entry_must_have_the_bytes_that_it_claims(compression, name, size, status, words, tmp_path):
    path = write_archive(tmp_path / "model.keras", entries(), compression)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(name.encode()) - 22, size)  # In the archive's directory.
    path.write_bytes(data)
    assert words in refusal(path, status)


def test_a_damaged_archive_is_refused(tmp_path):
    path = tmp_path / "model.keras"
    data = bytearray((DATA / KERAS_3).read_bytes())
    path.write_bytes(data[:-100])
    assert "truncated" in refusal(path, FILE_ERROR)
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    assert "damaged" in refusal(path, FILE_ERROR)
    contents = entries()
    del contents["model.weights.h5"]
    assert "'model.weights.h5': it is missing" in refusal(write_archive(path, contents), FILE_ERROR)
