"""Steps of training beside those of Keras 2 and 3, for models with constraints, regularisers and noise."""

import keras
import numpy as np
import pytest
import tf_keras
from binding import Error, Network

pytestmark = pytest.mark.filterwarnings("ignore")
both = pytest.mark.parametrize("k", [tf_keras, keras], ids=["keras2", "keras3"])
MODELS = {}


def model_of(*shape):
    def decorate(function):
        def build(k):
            x = k.Input(shape)
            return k.Model(x, function(k, k.layers, x))

        MODELS[function.__name__] = build

    return decorate


def rules(k, axis, *weights):
    """A regulariser and a constraint that bites for each of the `weights`."""
    options = {}
    for number, weight in enumerate(weights, 1):
        options[f"{weight}_regularizer"] = k.regularizers.L1L2(0.01 * number, 0.03 / number)
        is_vector = weight in ("bias", "gamma", "beta")
        options[f"{weight}_constraint"] = k.constraints.MinMaxNorm(0.6, 0.8, 0.7, 0 if is_vector else axis)
    return options


@model_of(3)
def dense(k, layers, x):
    c, r = k.constraints, k.regularizers
    for constraint, regularizer in (
        (c.MaxNorm(0.5), r.L1(0.02)),
        (c.UnitNorm(1), r.L2(0.05)),
        (c.MaxNorm(0.9, None), None),
    ):
        x = layers.Dense(4, "tanh", kernel_constraint=constraint, kernel_regularizer=regularizer)(x)
    return layers.Dense(2, kernel_constraint=c.NonNeg(), bias_constraint=c.NonNeg(), bias_regularizer="l2")(x)


@model_of(6, 5, 2)
def convolutions(k, layers, x):
    for axis in (0, [0, 1, 2], [1, -1]):
        x = layers.Conv2D(3, (3, 2), padding="same", **rules(k, axis, "kernel", "bias"))(x)
    for axis in (2, [0, 3]):
        x = layers.DepthwiseConv2D((2, 3), padding="same", depth_multiplier=2, **rules(k, axis, "depthwise"))(x)
    x = layers.SeparableConv2D(3, 2, **rules(k, 2, "depthwise", "pointwise", "bias"))(x)
    return layers.Conv2DTranspose(2, (2, 3), **rules(k, [0, 2], "kernel", "bias"))(x)


@model_of(4, 3)
def others(k, layers, x):
    x = layers.Dense(4, **rules(k, 1, "kernel", "bias"))(x)
    x = layers.PReLU(**rules(k, 1, "alpha"))(layers.BatchNormalization(momentum=0.5, **rules(k, 0, "gamma", "beta"))(x))
    return layers.LayerNormalization(**rules(k, 0, "gamma", "beta"))(x)


@model_of(3)
def embedding(k, layers, x):
    return layers.Embedding(9, 2, embeddings_regularizer="l2")(layers.ReLU()(x))


@model_of(4, 3)
def recurrent(k, layers, x):
    for kind, axis in ((layers.LSTM, 0), (layers.GRU, 1), (layers.SimpleRNN, 0)):
        x = kind(3, return_sequences=True, **rules(k, axis, "kernel", "recurrent", "bias"))(x)
    x = layers.GRU(2, reset_after=False, return_sequences=True)(x)
    return layers.Bidirectional(layers.LSTM(2, activity_regularizer=k.regularizers.L2(0.3)))(x)


@model_of(2, 3)
def activity(k, layers, x):
    x = layers.ActivityRegularization(0.02, 0.01)(layers.Dense(4, "tanh")(x))
    return layers.Dense(2, "sigmoid", activity_regularizer=k.regularizers.L1(0.05))(x)


@model_of(2, 3)
def shared(k, layers, x):
    norm = layers.BatchNormalization(momentum=0.5, **rules(k, 0, "gamma"))
    dense = layers.Dense(3, "tanh", activity_regularizer="l2", **rules(k, 1, "kernel"))
    lstm = layers.LSTM(3, return_sequences=True)
    return lstm(dense(norm(lstm(dense(norm(x))))))


@model_of(3)
def frozen(k, layers, x):
    return layers.Dense(2)(layers.Dense(3, trainable=False, **rules(k, 0, "kernel"))(x))


@model_of(2, 2, 3)
def variances(_k, layers, x):
    x = layers.Flatten()(layers.BatchNormalization(momentum=0.3)(x))
    return layers.BatchNormalization(momentum=0.3)(x)


@model_of(2, 3)
def inference(k, layers, x):
    noise = layers.Dropout(0.5), layers.GaussianNoise(1.0), layers.GRU(3, dropout=0.5, return_sequences=True)
    x = k.Sequential([k.Input((2, 3)), layers.BatchNormalization(), *noise])(x, training=False)
    x = layers.Dropout(0.5)(layers.BatchNormalization()(x, training=False), training=False)
    # Keras 3.16 lets the argument leak to the layers behind, against its own rule.
    return x if k is keras else layers.BatchNormalization(momentum=0.5)(x)


@model_of(3)
def thawed_within_a_frozen_model(k, layers, x):
    inner = k.Input((3,))
    base = k.Model(inner, layers.Dense(3)(layers.BatchNormalization(momentum=0.5)(layers.Dense(3)(inner))))
    base.trainable = False
    for part in base.layers[2:]:
        part.trainable = True
    return layers.Dense(2)(base(x))


def loaded(k, model, path):
    random = np.random.default_rng(1)
    for weight in model.weights:
        weight.assign(random.uniform(0.3 if "variance" in weight.name else -0.7, 0.7, weight.shape).astype("float32"))
    model.save(str(path))
    model.compile(k.optimizers.SGD(0.1), "mse")
    network = Network(path)
    network.compile("mse", "sgd", learning_rate=0.1)
    return network


@both
@pytest.mark.parametrize("name", MODELS)
def test_steps_are_those_of_keras_also_from_a_checkpoint(k, name, tmp_path):
    model = MODELS[name](k)
    network = loaded(k, model, tmp_path / ("model.keras" if k is keras else "model.h5"))
    random = np.random.default_rng(2)
    x, y = (random.normal(size=(5, *shape[1:])).astype("float32") for shape in (model.input_shape, model.output_shape))
    for _ in range(3):
        model.reset_metrics()
        assert network.train_step(x, y) == pytest.approx(model.train_on_batch(x, y), rel=2e-5)
        network.save(tmp_path / "checkpoint.h5")
        network = Network(tmp_path / "checkpoint.h5")
    np.testing.assert_allclose(network.predict(x), model(x), atol=3e-5)
    assert network.evaluate(x, y)["loss"] == pytest.approx(model.evaluate(x, y, verbose=0), rel=2e-5)


NOISE = {
    "gaussian_noise": lambda layers: layers.GaussianNoise(0.7),
    "gaussian_dropout": lambda layers: layers.GaussianDropout(0.3),
    "alpha_dropout": lambda layers: layers.AlphaDropout(0.3),
    "noise_shape": lambda layers: layers.Dropout(0.4, noise_shape=(None, 1, 3)),
    "lstm_input": lambda layers: layers.LSTM(3, dropout=0.6, return_sequences=True),
    "gru_input": lambda layers: layers.GRU(3, "softsign", dropout=0.6, return_sequences=True),
    "lstm_both": lambda layers: layers.LSTM(3, dropout=0.6, recurrent_dropout=0.7, return_sequences=True),
    "gru_state": lambda layers: layers.GRU(3, recurrent_dropout=0.7, return_sequences=True),
    "rnn_both": lambda layers: layers.SimpleRNN(3, dropout=0.3, recurrent_dropout=0.6, return_sequences=True),
}


@both
@pytest.mark.parametrize("name", NOISE)
def test_noise_has_the_mean_and_the_covariance_of_that_of_keras(k, name, tmp_path):
    model = k.Sequential([k.Input((4, 3)), NOISE[name](k.layers)])
    model.add(k.layers.Dense(3))
    network = loaded(k, model, tmp_path / "model.keras")
    x = np.tile(np.random.default_rng(3).normal(1, 1, (4, 3)).astype("float32"), (40_000, 1, 1))
    found = np.empty_like(x)
    network.train_step(x, x, outputs=[found])
    found, wanted = (np.reshape(y, (len(x), -1)) for y in (found, model(x, training=True)))
    spread = wanted.std(0).max()
    np.testing.assert_allclose(found.mean(0), wanted.mean(0), atol=0.04 * spread)
    np.testing.assert_allclose(np.cov(found.T), np.cov(wanted.T), atol=0.06 * spread**2)


@both
@pytest.mark.parametrize("file", ["model.keras", "model.h5"])
def test_a_constraint_of_the_author_stops_only_training(k, file, tmp_path):
    class Positive(k.constraints.Constraint):
        def __call__(self, w):
            return w * w

    model = k.Sequential([k.Input((3,)), k.layers.Dense(3, kernel_constraint=Positive(), name="own")])
    network, x = loaded(k, model, tmp_path / file), np.eye(3, dtype="float32")
    np.testing.assert_allclose(network.predict(x), model(x), atol=1e-6)
    with pytest.raises(Error, match=r"layer 'own' has the .*kernel_constraint 'Positive'"):
        network.train_step(x, x)
