"""What a Keras file means depends on who wrote it: its author, the release of Keras, and the back end."""

import functools

import numpy as np
import pytest
from binding import UNSUPPORTED, Error, Network, describe, refusal
from keras_models import dense, functional, layer, sequential, start, write_h5

random = np.random.default_rng(0)
X, OTHER, KERNEL, BIAS = (random.normal(size=shape).astype("float32") for shape in ((4, 3), (4, 3), (3, 3), (3,)))


@pytest.fixture
def write(tmp_path):
    return functools.partial(write_h5, tmp_path / "model.h5")


def function(name, module, registered=None):
    return {"module": module, "class_name": "function", "config": name, "registered_name": registered or name}


def activation(which, **config):
    return layer("Activation", activation=which, **config)


@pytest.mark.parametrize(
    ("version", "config", "words"),
    [
        ("3.5.0", {**layer("ReLU"), "module": None, "registered_name": "ReLU"}, "the author's own 'ReLU'"),
        ("3.5.0", {**layer("ReLU"), "module": "keras.layers", "registered_name": "mine>ReLU"}, "own 'ReLU'"),
        ("3.5.0", {**sequential(layer("ReLU")), "module": None}, "the author's own 'Sequential'"),
        ("2.4.0", {**functional(["x", 0, 0]), "class_name": "Block"}, "'Block'"),
        ("3.5.0", activation(function("swish", None)), "the author's own version of the activation 'swish'"),
        ("3.5.0", activation({**layer("LeakyReLU"), "module": "mine"}), "own version of the activation 'LeakyReLU'"),
        ("2.2.4", activation("swish"), "own version of the activation 'swish'"),
        ("2.3.0-tf", activation("gelu"), "own version of the activation 'gelu'"),
        ("2.12.0", activation("mish"), "own version of the activation 'mish'"),
        ("2.15.0", activation("Mish"), "the activation 'Mish'"),
        ("2.15.0", activation("leakyrelu"), "the activation 'leakyrelu'"),
        ("2.3.1", layer("LayerNormalization"), "the author's own 'LayerNormalization'"),
        ("2.10.0", layer("GroupNormalization"), "the author's own 'GroupNormalization'"),
        ("3.16.0", layer("DepthwiseConv3D"), "the author's own 'DepthwiseConv3D'"),
        ("2.15.0", dense(gain=2), "the setting 'gain', in 'dense'"),
        ("3.5.0", activation("tanh", dtype="int32"), "the dtype 'int32'"),
        ("3.5.0", layer("Flatten", dtype="uint8"), "the dtype 'uint8'"),
        ("2.15.0", layer("Rescaling", scale=2, offset=0, dtype="int32"), "the dtype 'int32'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_only_looks_built_in_is_refused_by_name(write, version, config, words):
    assert words in refusal(write(sequential(config), version), UNSUPPORTED)


def test_a_subclass_of_a_model_is_refused(write):
    config = {**functional(["x", 0, 0]), "class_name": "InKelvin"}
    assert "'InKelvin', whose computation is Python code" in refusal(write(config), UNSUPPORTED)


def old_number(value):
    return {"type": "ndarray", "value": value}


def new_array(kind, value):
    return {"class_name": kind, "config": {"value": value, "dtype": "float32"}}


@pytest.mark.parametrize(
    ("version", "config", "expected"),
    [
        ("2.3.0-tf", activation("swish"), X / (1 + np.exp(-X))),
        ("3.5.0", activation(function("gelu", "keras.ops")), X / 2 * (1 + np.tanh(0.79788456 * (X + 0.044715 * X**3)))),
        ("3.5.0", activation(function("hard_sigmoid", "keras._legacy.backend")), np.clip(0.2 * X + 0.5, 0, 1)),
        ("2.2.4-tf", layer("ReLU", max_value=old_number(0.5), threshold=old_number(0)), np.clip(X, 0, 0.5)),
        ("2.1.6", layer("LeakyReLU", alpha=old_number(0.1)), np.maximum(X, 0.1 * X)),
        ("2.4.0", layer("Rescaling", scale=old_number([1, 2, 3]), offset=old_number(1)), X * [1, 2, 3] + 1),
        ("3.5.0", layer("ELU", alpha=new_array("__tensor__", 0)), np.maximum(X, 0)),
        ("3.5.0", layer("Rescaling", scale=new_array("__numpy__", [1, 2, 3]), offset=0), X * [1, 2, 3]),
        ("2.10.0", layer("Normalization", axis=None, mean=1, variance=4, invert=True), (X + 1) * 2),
        ("2.11.0", layer("Normalization", axis=None, mean=1, variance=4, invert=True), X * 2 + 1),
        ("3.5.0", activation("linear", dtype="int32"), np.trunc(X)),
        ("2.15.0", activation("linear", dtype="int32"), X),
        ("2.15.0", layer("Sequential", layers=[start(dtype="int64"), activation("linear")]), np.trunc(X)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_numbers_are_those_of_the_release(write, version, config, expected):
    np.testing.assert_allclose(Network(write(sequential(config), version)).predict(X), expected, atol=1e-6)


def test_arithmetic_on_bytes_is_refused_unless_it_makes_them_real(write):
    def model(last, *tensors):
        config = functional(["layer", 0, 0], (layer("Flatten", "flat"), [[["x", 0, 0, {}]]]), (last, [list(tensors)]))
        config["config"]["layers"][0]["config"]["dtype"] = "uint8"
        return write(config)

    flat = ["flat", 0, 0, {}]
    assert "may wrap around" in refusal(model(layer("Add"), flat, flat), UNSUPPORTED)
    x = np.array([[0, 51, 255]], "float32")
    np.testing.assert_allclose(Network(model(layer("Rescaling", scale=1 / 255, offset=0), flat)).predict(x), x / 255)


T, Q, A, B = ([name, 0, 0] for name in "tqab")


@pytest.mark.parametrize(
    ("inputs", "arguments"),
    [
        ([T, Q], {"t": A, "q": B}),
        ([T, Q], {"t": A, "q": B, "extra": B}),
        ({"q": T, "t": Q}, {"q": A, "t": B}),
        ({"y": T, "z": Q}, {"x": B, "y": A, "z": B}),
        ([T, Q], [A, B]),
    ],
)
def test_a_nested_model_takes_a_dictionary_by_name(write, inputs, arguments):
    inner = functional(["less", 0, 0], (layer("Subtract", "less"), [[T, Q]]), inputs=inputs, name="inner")
    network = Network(write(functional(["inner", 1, 0], (inner, [arguments]), inputs=[A, B])))
    np.testing.assert_array_equal(network.predict_many({"a": X, "b": OTHER}, ["float32"])[0], X - OTHER)


def test_a_dictionary_passes_from_one_model_of_a_sequence_to_the_next(write):
    first = functional({"t": ["x", 0, 0], "q": ["r", 0, 0]}, (layer("ReLU", "r"), [[["x", 0, 0]]]), name="first")
    second = functional(["less", 0, 0], (layer("Subtract", "less"), [[T, Q]]), inputs=[T, Q], name="second")
    np.testing.assert_array_equal(Network(write(sequential(first, second))).predict(X), np.minimum(X, 0))


@pytest.mark.parametrize("wrap", [lambda softmax: softmax, activation])
def test_an_axis_within_time_distributed_counts_without_the_steps(write, wrap):
    x = random.normal(size=(2, 3, 4, 5)).astype("float32")
    config = sequential(layer("TimeDistributed", layer=wrap(layer("Softmax", axis=1))), shape=x.shape[1:])
    expected = np.exp(x) / np.exp(x).sum(2, keepdims=True)
    np.testing.assert_allclose(Network(write(config)).predict(x), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("version", "shape", "data_format", "scale_shape"),
    [
        ("3.5.0", (3, 4, 5), "channels_first", (3, 1, 1)),
        ("3.5.0", (3, 4, 5), None, (3, 1, 1)),
        ("3.5.0", (5, 4, 3), None, (3,)),
        ("3.5.0", (3, 4, 3), "channels_last", (3,)),
        ("2.15.0", (3, 4, 3), "channels_first", (3,)),
        ("3.5.0", (3, 4, 3), "channels_first", None),
        ("3.5.0", (3, 4, 3), None, None),
    ],
)
def test_a_vector_of_scales_finds_its_axis_or_is_refused(write, version, shape, data_format, scale_shape):
    layers = layer("Rescaling", scale=[1, 2, 3], offset=0), layer("Cropping2D", cropping=0, data_format=data_format)
    path = write(sequential(*layers, shape=shape), version)
    if scale_shape is None:
        assert "give the scale three axes" in refusal(path, UNSUPPORTED)
    else:
        x = random.normal(size=(2, *shape)).astype("float32")
        np.testing.assert_allclose(Network(path).predict(x), x * np.reshape([1, 2, 3], scale_shape), 1e-6)


SERIES = random.normal(size=(1, 8, 1)).astype("float32")


def on_theano(write, kind, weights=None, version="2.2.4", backend="theano", **config):
    model = sequential(layer(kind, use_bias=False, **config), shape=SERIES.shape[1:])
    return write(model, version, backend, **({"layer": weights} if weights else {}))


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("padding", ["valid", "same", "causal"])
def test_theano_convolves_and_pads_by_half_a_window(write, size, stride, padding):
    kernel = random.normal(size=(size, 1, 1)).astype("float32")
    full = np.convolve(SERIES.ravel(), kernel.ravel())
    first = {"valid": size - 1, "same": size - 1 - size // 2, "causal": 0}[padding]
    expected = full[first : 8 if padding == "valid" else first + 8 : stride]
    path = on_theano(write, "Conv1D", [kernel], filters=1, kernel_size=size, strides=stride, padding=padding)
    np.testing.assert_allclose(Network(path).predict(SERIES).ravel(), expected, atol=1e-6)


@pytest.mark.parametrize("padding", ["valid", "same"])
def test_a_transposed_convolution_on_theano_is_the_adjoint_of_its_convolution(write, padding):
    kernel = random.normal(size=(3, 5, 2, 3)).astype("float32")

    def network(kind, filters, shape):
        config = layer(kind, filters=filters, kernel_size=[3, 5], strides=2, padding=padding, use_bias=False)
        return Network(write(sequential(config, shape=shape), "2.2.4", "theano", layer=[kernel]))

    y = random.normal(size=(1, 4, 3, 3)).astype("float32")
    found = network("Conv2DTranspose", 2, y.shape[1:]).predict(y)
    np.testing.assert_allclose(found, network("Conv2D", 3, found.shape[1:]).adjoint(found, y), atol=1e-5)


@pytest.mark.parametrize(("size", "stride", "front"), [(2, 2, 1), (3, 2, 1), (5, 1, 3)])
def test_a_pooling_on_theano_pads_in_front(write, size, stride, front):
    expected = [SERIES[0, max(0, at - front) : at - front + size].max() for at in range(0, 8, stride)]
    path = on_theano(write, "MaxPooling1D", pool_size=size, strides=stride, padding="same")
    np.testing.assert_array_equal(Network(path).predict(SERIES).ravel(), expected)


def test_a_padding_of_another_back_end_is_not_guessed(write):
    path = on_theano(write, "MaxPooling1D", backend="cntk", pool_size=2, padding="same")
    assert "'cntk' has its own padding" in refusal(path, UNSUPPORTED)


@pytest.mark.parametrize(("kind", "name", "order"), [("Conv1D", "kernel", -1), ("SeparableConv1D", "depthwise", 1)])
def test_weights_from_theano_are_flipped_unless_they_are_depthwise(write, kind, name, order):
    kernel = random.normal(size=(4, 1, 1)).astype("float32")
    weights = {name: kernel} | ({} if order < 0 else {"pointwise": np.ones((1, 1, 1), "float32")})
    path = on_theano(write, kind, weights, filters=1, kernel_size=4)

    def by_hand(**options):
        layers = [describe("Conv", out_channels=1, kernel_shape=[size], use_bias=0, **options) for size in (4, 1)]
        network = Network([describe("Input", shape=[8, 1], layout="channels_last"), *layers[: len(weights)]])
        network.load_weights(path)
        return network

    expected = np.correlate(SERIES.ravel(), kernel.ravel()[::order])
    for network in (Network(path), by_hand()):
        np.testing.assert_allclose(network.predict(SERIES).ravel(), expected, atol=1e-6)
    with pytest.raises(Error, match="Theano puts 2 cells in front"):
        by_hand(padding="same")
