"""The constraints, regularisers and noise of a Keras file in training, against NumPy."""

import functools
import os

import numpy as np
import pytest
from binding import UNSUPPORTED, Error, Network, describe
from keras_models import dense, functional, layer, sequential, write_h5
from parameters import get_gradients, get_parameters, set_gradients

random = np.random.default_rng(0)
X, Y, KERNEL, BIAS = (random.normal(size=shape) for shape in ((4, 3), (4, 3), (3, 3), (3,)))
RATE = 0.125
DEVICE, NO_DEVICE = "NEURTRAN_TEST_DEVICE", 8


@pytest.fixture
def write(tmp_path):
    return functools.partial(write_h5, tmp_path / "model.h5")


def compiled(path, **options):
    """By way of a checkpoint, which must keep all the settings."""
    Network(path, dtype="float64", seed=1).save(path.with_name("checkpoint.h5"))
    network = Network(path.with_name("checkpoint.h5"))
    network.compile("mse", "sgd", learning_rate=RATE, options=options)
    return network


def rule(kind, **config):
    return {"class_name": kind, "config": config}


def limited(w, axis, least, most, rate=1):
    norms = np.sqrt(np.sum(w * w, axis, keepdims=True))
    return w * (rate * np.clip(norms, least, most) + (1 - rate) * norms) / (norms + 1e-7)


ERROR = X @ KERNEL + BIAS - Y
LOSS, SLOPE = np.mean(ERROR**2), X.T @ ERROR * 2 / Y.size
STEPPED = KERNEL - RATE * SLOPE


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        (rule("NonNeg"), np.maximum(STEPPED, 0)),
        (rule("MaxNorm", max_value=1, axis=0), limited(STEPPED, 0, 0, 1)),
        (rule("MaxNorm", max_value=1, axis=None), limited(STEPPED, None, 0, 1)),
        (rule("UnitNorm", axis=-1), limited(STEPPED, 1, 1, 1)),
        (rule("MinMaxNorm", min_value=3, max_value=4, rate=0.5, axis=[0, 1]), limited(STEPPED, None, 3, 4, 0.5)),
    ],
)
def test_a_constraint_follows_each_update(write, constraint, expected):
    network = compiled(write(sequential(dense(kernel_constraint=constraint)), dense=[KERNEL, BIAS]))
    network.train_step(X, Y)
    assert np.abs(expected - STEPPED).max() > 0.05
    np.testing.assert_allclose(get_parameters(network, "dense.weight"), expected, atol=1e-12)


@pytest.mark.parametrize("axis", [0, 2, 3, (1, 2)])
@pytest.mark.parametrize(("kind", "role"), [("Conv2D", "kernel"), ("DepthwiseConv2D", "depthwise")])
def test_the_axes_of_a_constraint_are_those_of_keras(write, kind, role, axis):
    kernel, x = random.normal(size=(2, 3, 4, 5)), random.normal(size=(1, 2, 3, 4))
    config = layer(kind, kernel_size=[2, 3], use_bias=False, **{f"{role}_constraint": rule("UnitNorm", axis=axis)})
    network = compiled(write(sequential(config, shape=x.shape[1:]), layer=[kernel]))
    network.train_step(x, network.predict(x))
    expected = np.einsum("hwc,hwcm->" + ("m" if role == "kernel" else "cm"), x[0], limited(kernel, axis, 1, 1))
    np.testing.assert_allclose(network.predict(x).ravel(), expected.ravel(), atol=1e-12)


def test_lbfgs_refuses_a_constraint_until_its_layer_is_frozen(write):
    config = sequential(dense("kept", kernel_constraint=rule("NonNeg")), dense())
    network = Network(write(config, kept=[KERNEL, BIAS], dense=[KERNEL, BIAS]), dtype="float64")
    with pytest.raises(Error, match="lbfgs cannot keep the constraint on the weights of layer 'kept'"):
        network.compile("mse", "lbfgs")
    network.freeze("kept")
    network.compile("mse", "lbfgs")
    network.train_step(X, Y)
    np.testing.assert_array_equal(get_parameters(network, "kept.weight"), KERNEL)


PENALIZED = sequential(dense(kernel_regularizer=rule("L1L2", l1=0.25, l2=0.5)))
PENALTY, PULL = np.sum(0.25 * np.abs(KERNEL) + 0.5 * KERNEL**2), 0.25 * np.sign(KERNEL) + KERNEL


def test_a_regularizer_adds_to_the_penalty_of_compile(write):
    network = compiled(write(PENALIZED, dense=[KERNEL, BIAS]), l2=0.125)
    loss = LOSS + PENALTY + 0.125 * (np.sum(KERNEL**2) + np.sum(BIAS**2))
    assert network.evaluate(X, Y, batch_size=3)["loss"] == pytest.approx(loss, rel=1e-12)
    assert network.train_step(X, Y) == pytest.approx(loss, rel=1e-12)
    np.testing.assert_allclose(get_parameters(network, "dense.weight"), STEPPED - RATE * (PULL + KERNEL / 4), 1e-12)


@pytest.mark.parametrize(("version", "penalty"), [("2.15.0", PENALTY), ("3.5.0", 0)])
def test_only_keras_2_counts_the_regularizer_of_a_frozen_layer(write, version, penalty):
    network = compiled(write(PENALIZED, version, dense=[KERNEL, BIAS]))
    network.freeze("dense")
    assert network.evaluate(X, Y)["loss"] == pytest.approx(LOSS + penalty, rel=1e-12)


def test_gradients_that_are_set_get_each_penalty_once(write):
    network = compiled(write(PENALIZED, dense=[KERNEL, BIAS]), l2=0.125)

    def step(kernel, slope):
        return kernel - RATE * (slope + 0.25 * np.sign(kernel) + 1.25 * kernel)

    network.compute_gradients(X, Y)
    set_gradients(network, get_gradients(network) + 1)
    network.apply_gradients()
    expected = step(KERNEL, SLOPE + 1)
    np.testing.assert_allclose(get_parameters(network, "dense.weight"), expected, 1e-12)
    bias = get_parameters(network, "dense.bias")
    set_gradients(network, SLOPE, "dense.weight")
    for _ in range(2):
        network.apply_gradients()
        expected, bias = step(expected, SLOPE), bias * (1 - RATE / 4)
        np.testing.assert_allclose(get_parameters(network, "dense.weight"), expected, 1e-12)
        np.testing.assert_allclose(get_parameters(network, "dense.bias"), bias, 1e-12)


@pytest.mark.parametrize("copies", [1, 20_000], ids=["whole", "in_parts"])
@pytest.mark.parametrize(
    ("version", "is_mean"), [("2.2.4", False), ("2.4.0", True), ("3.13.0", False), ("3.14.0", True)]
)
def test_an_activity_regularizer_is_a_mean_or_a_sum_as_in_its_release(write, version, is_mean, copies):
    config = sequential(dense(activity_regularizer=rule("L1L2", l2=0.5)), layer("ActivityRegularization", l1=0.25))
    network = compiled(write(config, version, dense=[KERNEL, BIAS]))
    x, y = np.tile(X, (copies, 1)), np.tile(Y, (copies, 1))
    output, factor = ERROR + Y, 1 / len(X) if is_mean else copies
    loss = LOSS + factor * np.sum(0.5 * output**2 + 0.25 * np.abs(output))
    assert network.evaluate(x, y, batch_size=len(x))["loss"] == pytest.approx(loss, rel=1e-10)
    assert network.compute_gradients(x, y) == pytest.approx(loss, rel=1e-10)
    slope = SLOPE + factor * X.T @ (output + 0.25 * np.sign(output))
    np.testing.assert_allclose(get_gradients(network, "dense.weight"), slope, 1e-9)


def test_an_activity_regularizer_adds_to_a_loss_of_the_caller(write):
    network = compiled(write(sequential(dense(activity_regularizer=rule("L2", l2=0.5))), dense=[KERNEL, BIAS]))
    network.compile(lambda y, target: (np.mean((y - target) ** 2, 1), 2 * (y - target) / 3), "sgd", learning_rate=RATE)
    loss = LOSS + 0.5 * np.sum((ERROR + Y) ** 2) / len(X)
    assert [network.evaluate(X, Y)["loss"], network.compute_gradients(X, Y)] == pytest.approx([loss] * 2, rel=1e-12)
    np.testing.assert_allclose(get_gradients(network, "dense.weight"), SLOPE + X.T @ (ERROR + Y) / len(X), 1e-12)


NORMALIZATION = [np.ones(3), np.zeros(3), np.zeros(3), np.ones(3)]


@pytest.mark.parametrize(
    ("version", "shape", "correction"), [("3.5.0", (1, 1, 3), 0), ("2.15.0", (1, 1, 3), 1), ("2.15.0", (3,), 0)]
)
def test_the_running_variance_is_that_of_the_release(write, version, shape, correction):
    config = sequential(layer("BatchNormalization", momentum=0), shape=shape)
    network = compiled(write(config, version, layer=NORMALIZATION))
    network.train_step(X.reshape(-1, *shape), Y.reshape(-1, *shape))
    np.testing.assert_allclose(get_parameters(network, "layer.running_var"), X.var(0, ddof=correction), 1e-12)


def test_a_batch_normalization_that_is_called_twice_follows_both_batches(write):
    calls = [[["x", 0, 0, {}]], [["layer", 0, 0, {}]]]
    config = functional(["layer", 1, 0], (layer("BatchNormalization", momentum=0.5, epsilon=0), calls))
    network = compiled(write(config, layer=NORMALIZATION))
    assert network.train_step(X, Y) == pytest.approx(np.mean(((X - X.mean(0)) / X.std(0) - Y) ** 2))
    np.testing.assert_allclose(get_parameters(network, "layer.running_mean"), X.mean(0) / 4, 1e-12)
    np.testing.assert_allclose(get_parameters(network, "layer.running_var"), 0.75 + X.var(0) / 4, 1e-12)


@pytest.mark.parametrize(("version", "counts"), [("2.15.0", True), ("3.15.0", False), ("3.16.0", True)])
def test_training_false_counts_where_keras_obeys_it(write, version, counts):
    layers = layer("BatchNormalization", epsilon=0), layer("Dropout", rate=0.5), layer("GaussianNoise", stddev=1)
    config = functional(["base", 1, 0], (sequential(*layers, name="base"), [[["x", 0, 0, {"training": False}]]]))
    if version >= "3":  # Keras 3 counts no call for building a sequential model.
        config["config"]["output_layers"] = [["base", 0, 0]]
    network = compiled(write(config, version, base=NORMALIZATION))
    assert (network.train_step(X, Y) == pytest.approx(np.mean((X - Y) ** 2))) == counts
    assert (get_parameters(network, "base/layer.running_mean") == 0).all() == counts
    assert (get_parameters(network, "base/layer.scale") != 1).any()


@pytest.mark.parametrize(("version", "trains"), [("2.15.0", False), ("3.5.0", True)])
def test_a_layer_that_is_thawed_within_a_frozen_model_trains_only_in_keras_3(write, version, trains):
    base = sequential(layer("BatchNormalization", epsilon=0), name="base")
    base["config"]["trainable"] = False
    network = compiled(write(sequential(base, dense()), version, base=NORMALIZATION, dense=[np.eye(3), np.zeros(3)]))
    assert network.train_step(X, Y) == pytest.approx(np.mean(((X - X.mean(0)) / X.std(0) - Y) ** 2))
    np.testing.assert_allclose(get_parameters(network, "base/layer.running_mean"), X.mean(0) / 100, 1e-12)
    assert (get_parameters(network, "base/layer.scale") != 1).any() == trains


def test_the_one_bias_of_a_recurrent_layer_moves_by_one_step(write):
    config = sequential(layer("SimpleRNN", units=3, activation="linear"), shape=(1, 3))
    network = compiled(write(config, layer=[KERNEL, np.eye(3), BIAS]))
    network.train_step(X[:, None], Y)
    bias = BIAS - RATE * ERROR.sum(0) * 2 / Y.size
    np.testing.assert_allclose(network.predict(X[:, None]), X @ STEPPED + bias, 1e-12)


def noisy(write, config, version="3.16.0", **weights):
    """What the layer makes of ones in training, as (samples, 2 steps, 3 features)."""
    model = sequential(config, dense(), shape=(2, 3))
    network = compiled(write(model, version, **weights, dense=[np.eye(3), np.zeros(3)]))
    x = np.ones((10_000, 2, 3))
    found = np.empty_like(x)
    network.train_step(x, x, outputs=[found])
    return found


@pytest.mark.parametrize(
    ("config", "deviation"), [(layer("GaussianNoise", stddev=0.3), 0.3), (layer("GaussianDropout", rate=0.2), 0.5)]
)
def test_gaussian_noise_is_normal_and_independent(write, config, deviation):
    noise = (noisy(write, config).reshape(-1, 6) - 1) / deviation
    np.testing.assert_allclose(noise.T @ noise / len(noise), np.eye(6), atol=0.05)
    np.testing.assert_allclose([np.mean(noise < at) for at in (-2, 0, 1)], [0.0228, 0.5, 0.8413], atol=0.008)


def test_alpha_dropout_drops_to_the_limit_of_selu(write):
    values, counts = np.unique(noisy(write, layer("AlphaDropout", rate=0.25)).round(9), return_counts=True)
    limit = -1.0507009873554805 * 1.6732632423543772
    np.testing.assert_allclose(values, (np.array([limit, 1]) - limit / 4) / np.sqrt(0.75 * (1 + limit**2 / 4)), 1e-8)
    assert counts[0] / counts.sum() == pytest.approx(0.25, abs=0.01)


def test_a_noise_shape_shares_the_mask_along_its_axes(write):
    found = noisy(write, layer("Dropout", rate=0.75, noise_shape=[None, 1, 3]))
    np.testing.assert_array_equal(found[:, 0], found[:, 1])
    np.testing.assert_allclose(np.cov(found[:, 0].T), 3 * np.eye(3), atol=0.2)


def test_a_recurrent_layer_drops_its_input_and_its_state(write):
    config = layer("SimpleRNN", activation="linear", return_sequences=True, dropout=0.5, recurrent_dropout=0.75)
    first, second = noisy(write, config, layer=[np.eye(3), np.eye(3), np.zeros(3)]).transpose(1, 0, 2)
    pairs, counts = np.unique([first.ravel(), second.ravel()], axis=1, return_counts=True)
    np.testing.assert_array_equal(pairs.T, [[0, 0], [2, 2], [2, 10]])
    np.testing.assert_allclose(counts / first.size, [0.5, 0.375, 0.125], atol=0.015)


@pytest.mark.parametrize(("config", "masks"), [({}, 1), ({"recurrent_dropout": 0.1}, 2)])
def test_the_gates_have_masks_of_their_own_only_with_recurrent_dropout(write, config, masks):
    """The result is `(1 - z) h`, where `z` and `h` are 0 or 2 as the mask of each falls."""
    gates = {"activation": "linear", "recurrent_activation": "linear", "use_bias": False}
    gru = layer("GRU", return_sequences=True, dropout=0.5, **gates, **config)
    found = noisy(write, gru, layer=[np.tile(np.eye(3), 3), np.zeros((3, 9))])[:, 0]
    np.testing.assert_array_equal(np.unique(found), [-2, 0, 2][: masks + 1])


OWN = {"module": None, "registered_name": "NonNeg", **rule("NonNeg")}


@pytest.mark.parametrize(
    ("config", "cause", "is_in_loss"),
    [
        (dense("odd", kernel_constraint=OWN), "the author's own kernel_constraint 'NonNeg'", False),
        (dense("odd", bias_constraint=rule("RadialConstraint")), "the bias_constraint 'RadialConstraint'", False),
        (dense("odd", kernel_regularizer=rule("OrthogonalRegularizer")), "the kernel_regularizer 'Orthogonal", True),
        (dense("odd", activity_regularizer=rule("Sparse", p=0.1)), "the activity_regularizer 'Sparse'", True),
        (dense("odd", lora_rank=2), "a low-rank adaptation", False),
        (layer("Dropout", "odd", rate=0.5, noise_shape=[1, 3]), "a noise_shape that gives all the samples", False),
    ],
)
def test_what_cannot_be_applied_stops_training_and_not_prediction(write, config, cause, is_in_loss):
    weights = {"odd": [np.eye(3), np.zeros(3)]} if config["class_name"] == "Dense" else {}
    network = compiled(write(sequential(config, dense()), "3.5.0", **weights, dense=[KERNEL, BIAS]))
    set_gradients(network, np.ones(network.parameter_count()))
    calls = [lambda: network.fit(X, Y), lambda: network.compute_gradients(X, Y), network.apply_gradients]
    if is_in_loss:
        calls.append(lambda: network.evaluate(X, Y))
    else:
        assert network.evaluate(X, Y)["loss"] == pytest.approx(LOSS)
    for call in calls:
        with pytest.raises(Error, match=f"layer 'odd' has {cause}") as caught:
            call()
        assert caught.value.status == UNSUPPORTED
    np.testing.assert_allclose(network.predict(X), X @ KERNEL + BIAS, 1e-12)
    if "freeze that layer" in str(caught.value):
        network.freeze("odd")
        assert network.train_step(X, Y) == pytest.approx(LOSS)


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"B_penalty": 1}, "B_penalty must be two finite numbers"),
        ({"B_norm_limits": [2, 1, 1], "B_norm_axes": 0}, "B_norm_limits must be"),
        ({"B_norm_limits": [0, 1, 1], "B_norm_axes": 2}, "B_norm_axes must be axes"),
        ({"B_norm_limits": [0, 1, 1], "B_norm_axes": 0, "B_norm_shape": [2, 2]}, "B_norm_shape must have as many"),
        ({"C_trained_count": 3}, "C_trained_count must be"),
    ],
)
def test_a_bad_rule_of_a_layer_is_an_error(attributes, words):
    network = Network([describe("Input", shape=[3]), describe("Gemm", out_features=3, name="bad", **attributes)])
    with pytest.raises(Error, match=f"layer 'bad': {words}"):
        network.compile("mse", "sgd")


def test_a_device_trains_as_the_cpu_does(write):
    rules = {"kernel_constraint": rule("MaxNorm", max_value=1), "bias_constraint": rule("NonNeg")}
    penalties = {"kernel_regularizer": rule("L2", l2=0.1), "activity_regularizer": rule("L1", l1=0.1)}
    path = write(sequential(layer("GaussianNoise", stddev=0.5), dense(**rules, **penalties)), dense=[KERNEL, BIAS])
    try:
        networks = [Network(path, seed=1, device=name) for name in (os.environ.get(DEVICE, "opencl"), "cpu")]
    except Error as error:
        if DEVICE in os.environ or error.status != NO_DEVICE:
            raise
        pytest.skip(str(error))
    results = []
    for network in networks:
        network.compile("mse", "sgd", learning_rate=RATE)
        loss = network.train_step(X, Y)
        set_gradients(network, np.ones(12))
        network.apply_gradients()
        results.append([loss, network.evaluate(X, Y)["loss"], *get_parameters(network)])
    np.testing.assert_allclose(*results, atol=1e-5)
