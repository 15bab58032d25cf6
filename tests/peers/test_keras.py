"""Models that Keras 2 and 3 build, save and run, in every form of file."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from binding import UNSUPPORTED, Error, Network, describe, refusal

pytestmark = pytest.mark.filterwarnings("ignore")
both = pytest.mark.parametrize("k", [tf_keras, keras], ids=["keras2", "keras3"])


def layer(kind, *arguments, **options):
    """A layer that is made later, for either Keras."""

    def make(k):
        if not hasattr(k.layers, kind):
            pytest.skip(f"this Keras has no {kind}")
        return getattr(k.layers, kind)(*(one(k) if callable(one) else one for one in arguments), **options)

    return make


def chain(shape, *layers):
    return lambda k: k.Sequential([k.Input(shape), *(make(k) for make in layers)])


def graph(*shapes, dtype="float32"):
    def decorate(function):
        def build(k):
            inputs = [k.Input(shape, dtype=dtype) for shape in shapes]
            return k.Model(inputs if len(inputs) > 1 else inputs[0], function(k, k.layers, *inputs))

        MODELS[function.__name__] = build

    return decorate


FIELDS = {1: (9, 4), 2: (7, 8, 4), 3: (5, 6, 7, 4)}
FIRST = {"data_format": "channels_first"}
MODELS = {
    "mlp": chain((5,), *(layer("Dense", 3 + i % 2, "tanh", use_bias=i != 3) for i in range(12))),
    "dense_on_fields": chain((3, 4, 5), layer("Dense", 6, "relu"), layer("Dense", 2, "softmax", use_bias=False)),
    "noise": chain(
        (4, 3),
        *(
            layer(kind, 0.3)
            for kind in ("Dropout", "SpatialDropout1D", "GaussianNoise", "GaussianDropout", "AlphaDropout")
        ),
        layer("ActivityRegularization", 0.1),
        layer("Dense", 2),
    ),
    "causal": chain(
        (9, 2), layer("Conv1D", 3, 3, padding="causal", dilation_rate=2), layer("Conv1D", 2, 2, 2, "causal")
    ),
    "dilated": chain(FIELDS[2], layer("Conv2D", 3, (2, 3), padding="same", dilation_rate=(3, 2), use_bias=False)),
    "grouped": chain(FIELDS[2], layer("Conv2D", 6, 3, groups=2), layer("Conv2D", 6, 1, groups=6)),
    "transposed_wide_stride": chain(
        FIELDS[2], layer("Conv2DTranspose", 2, 2, 3), layer("Conv2DTranspose", 2, (1, 2), 3, "same")
    ),
    "transposed_dilated": chain(FIELDS[2], layer("Conv2DTranspose", 2, 3, padding="same", dilation_rate=2)),
    "transposed_output_padding": chain(
        FIELDS[2],
        layer("Conv2DTranspose", 2, (3, 4), 2, "same", output_padding=1),
        layer("Conv2DTranspose", 2, 3, (2, 3), output_padding=(1, 2)),
    ),
    "sparse_pooling": chain(FIELDS[2], layer("MaxPooling2D", 1, 3, "same"), layer("AveragePooling2D", 2, 3, "same")),
    "adaptive_pooling": chain(
        (9, 8, 2), layer("AdaptiveAveragePooling2D", (6, 3)), layer("AdaptiveMaxPooling2D", (4, 2))
    ),
    "channels_first": chain(
        (3, 7, 8),
        layer("ZeroPadding2D", ((1, 0), (2, 1)), **FIRST),
        layer("Conv2D", 4, (2, 3), padding="same", activation="softmax", **FIRST),
        layer("BatchNormalization", axis=1),
        layer("DepthwiseConv2D", 2, **FIRST),
        layer("SeparableConv2D", 5, 2, **FIRST),
        layer("MaxPooling2D", 2, **FIRST),
        layer("Conv2DTranspose", 2, 3, 2, **FIRST),
        layer("UpSampling2D", (1, 2), **FIRST),
        layer("Cropping2D", (1, 2), **FIRST),
        layer("Flatten", **FIRST),
        layer("Dense", 3),
    ),
    "channels_first_plainly_flattened": chain(
        (3, 4, 5), layer("Conv2D", 4, 2, **FIRST), layer("Flatten"), layer("Dense", 2)
    ),
    "channels_first_global": chain((3, 4, 5), layer("GlobalAveragePooling2D", **FIRST)),
    "batch_normalization": chain(
        (3, 4, 5),
        *(layer("BatchNormalization", axis=axis, scale=axis != 1, center=axis != 2) for axis in (-1, 1, 2)),
        layer("BatchNormalization", scale=False, center=False, epsilon=0.1),
        layer("Flatten"),
        layer("BatchNormalization"),
    ),
    "layer_normalization": chain(
        (3, 4, 5),
        *(layer("LayerNormalization", axis=axis) for axis in (-1, [2, 3], 1, [1, 3])),
        layer("LayerNormalization", scale=False),
        layer("LayerNormalization", axis=2, scale=False, center=False),
    ),
    "group_normalization": chain(
        (6, 5, 4),
        layer("GroupNormalization", 2),
        layer("GroupNormalization", -1, center=False),
        layer("GroupNormalization", 3, axis=1),
    ),
    "rms_normalization": chain((3, 4), layer("RMSNormalization")),
    "unit_normalization": chain((3, 4), layer("UnitNormalization"), layer("UnitNormalization", axis=[1, 2])),
    "scaling": chain(
        (2, 3),
        layer("Rescaling", 0.5, offset=-1.0),
        layer("Normalization"),
        layer("Normalization", axis=1),
        layer("Normalization", axis=None),
        layer("Normalization", axis=(1, 2), invert=True),
        layer("Normalization", mean=[1.0, 2.0, 3.0], variance=[4.0, 0.5, 2.0]),
        layer("Normalization", axis=None, mean=1.0, variance=3.0),
        layer("Dense", 2),
    ),
    "reshaping": chain(
        (3, 4),
        layer("Permute", (2, 1)),
        layer("Reshape", (2, -1, 2)),
        layer("Flatten"),
        layer("RepeatVector", 3),
        layer("Dense", 2),
    ),
    "bilinear": chain((3, 4, 2), layer("UpSampling2D", (2, 3), interpolation="bilinear")),
    "bicubic": chain((5, 4, 2), layer("UpSampling2D", (2, 4), interpolation="bicubic")),
    "free_extents": chain(
        (None, None, 2),
        layer("Conv2D", 3, 3, 2, "same"),
        layer("Conv2DTranspose", 2, 3, 2, "same"),
        layer("UpSampling2D"),
        layer("Cropping2D", 1),
    ),
    "free_steps": chain((None, 3), layer("GRU", 2, return_sequences=True, go_backwards=True), layer("LSTM", 2)),
    "prelu": chain((3, 4, 2), layer("PReLU"), layer("PReLU", shared_axes=[1, 2])),
    "gates": chain(
        (4, 3),
        layer("LSTM", 3, activation="elu", recurrent_activation="hard_sigmoid", return_sequences=True),
        layer("GRU", 3, activation=None, recurrent_activation="hard_sigmoid", return_sequences=True),
        layer("GRU", 2, reset_after=False, return_sequences=True),
        layer("SimpleRNN", 2, activation="softsign"),
    ),
    "time_distributed": chain(
        (3, 6, 5, 2),
        layer("TimeDistributed", layer("Conv2D", 3, 2)),
        layer("TimeDistributed", layer("BatchNormalization")),
        layer("TimeDistributed", chain((5, 4, 3), layer("MaxPooling2D"), layer("Flatten"), layer("Dense", 4))),
        layer("TimeDistributed", layer("Dense", 2, "softmax")),
    ),
    "float64": chain((3,), layer("Dense", 2, "tanh", dtype="float64")),
}
for rank, field in FIELDS.items():
    kernel = (3, 2, 4)[:rank]
    for padding in ("valid", "same"):
        for stride in (1, 2):
            kinds = {"Conv": (3,), "ConvTranspose": (3,), "MaxPooling": (), "AveragePooling": ()}
            kinds |= {"DepthwiseConv": (), "SeparableConv": (3,)} if rank < 3 else {}
            for kind, filters in kinds.items():
                name = f"Conv{rank}DTranspose" if kind == "ConvTranspose" else f"{kind}{rank}D"
                options = {"depth_multiplier": 2} if kind.endswith("eConv") else {}
                MODELS[f"{name}_{padding}_{stride}"] = chain(
                    field, layer(name, *filters, kernel, stride, padding, **options)
                )
    margins = ((1, 2), (0, 1), (2, 0))[:rank] if rank > 1 else (1, 2)
    MODELS[f"margins_{rank}"] = chain(
        field,
        layer(f"Cropping{rank}D", margins),
        layer(f"UpSampling{rank}D", kernel if rank > 1 else 3),
        layer(f"ZeroPadding{rank}D", margins),
    )
    for kind in ("Max", "Average"):
        MODELS[f"global_{kind}_{rank}"] = chain(field, layer(f"Global{kind}Pooling{rank}D", keepdims=rank == 2))
for kind in ("SimpleRNN", "LSTM", "GRU"):
    MODELS[kind] = chain(
        (5, 3),
        layer(kind, 4, return_sequences=True),
        layer(kind, 3, return_sequences=True, go_backwards=True, use_bias=False),
        layer(kind, 2, go_backwards=True),
    )
for mode in ("concat", "sum", "ave", "mul"):
    MODELS[f"bidirectional_{mode}"] = chain(
        (5, 3),
        layer("Bidirectional", layer("GRU", 2, return_sequences=True), merge_mode=mode),
        layer("Bidirectional", layer("LSTM", 3), merge_mode=mode),
    )


@graph((3, 7))
def activations(k, layers, x):
    names = "relu tanh sigmoid hard_sigmoid elu selu gelu softplus softsign swish mish exponential softmax"
    if k is keras:
        names += (
            " leaky_relu relu6 celu hard_silu hard_tanh hard_shrink soft_shrink tanh_shrink log_sigmoid log_softmax"
        )
        names += " squareplus sparse_sigmoid"
    kinds = [layers.Activation(name) for name in names.split()]
    kinds += [layers.LeakyReLU(), layers.LeakyReLU(0.1), layers.ELU(0.7), layers.Softmax(1), layers.Softmax([1, 2])]
    kinds += [layers.ReLU(), layers.ReLU(6.0), layers.ReLU(None, 0.2), layers.ReLU(2.0, 0.1, 0.5)]
    kinds += [layers.Dense(7, layers.LeakyReLU(0.4)), *([] if k is keras else [layers.ThresholdedReLU(0.4)])]
    x = layers.Rescaling(3.0)(x)
    return [kind(x) for kind in kinds]


@graph((3, 4), (3, 4), (4,))
def merging(_k, layers, a, b, c):
    kinds = layers.Add, layers.Multiply, layers.Average, layers.Maximum, layers.Minimum
    return [
        *(kind()([a, b, c]) for kind in kinds),
        layers.Subtract()([a, b]),
        *(layers.Concatenate(axis)([a, b, a]) for axis in (1, -1)),
        *(layers.Dot(axes)([a, b]) for axes in (1, 2)),
        layers.Dot((2, 1), normalize=True)([a, c]),
        layers.Dot(-1)([c, a]),
        layers.Dot(1)([c, layers.Dense(4)(c)]),
    ]


@graph((3, 4), (3, 4))
def operations(k, layers, x, y):
    ops = keras.ops if k is keras else tf
    joined = ops.concatenate([x, y], axis=-1) if k is keras else tf.concat([x, y], axis=-1)
    scaled = layers.Dense(4)(2.0 * x + y) * np.arange(4, dtype="float32") - 1.0 / (ops.square(y) + 2.0)
    return [
        scaled,
        ops.exp(-ops.abs(x)) ** 2.0,
        ops.maximum(x, 0.5),
        joined,
        x[:, 1:, ::-2],
        x[..., -1] if k is keras else x[:, :, -1],
        x[:, 0, None, :2],
    ]


@graph((5, 3), (2, 3))
def states(_k, layers, source, target):
    _, h, c = layers.LSTM(4, return_state=True)(source)
    sequence, state = layers.GRU(4, return_sequences=True, return_state=True)(target, initial_state=h)
    decoded = layers.LSTM(4, return_sequences=True)(target, initial_state=[state, c])
    backward = layers.LSTM(4, "sigmoid", return_sequences=True, return_state=True, go_backwards=True)
    forward = layers.LSTM(4, return_sequences=True, return_state=True)
    both_ways = layers.Bidirectional(forward, None, backward_layer=backward)(source, initial_state=[h, c, c, state])
    return [sequence, decoded, *both_ways]


@graph((5,), dtype="int32")
def embedding(_k, layers, x):
    return layers.Dense(2)(layers.GlobalAveragePooling1D()(layers.Embedding(7, 3)(x)))


@graph((4, 3), (4, 3))
def shared(_k, layers, a, b):
    dense, norm, gru, scale = (
        layers.Dense(3, "tanh"),
        layers.BatchNormalization(),
        layers.GRU(3),
        layers.Normalization(),
    )
    left = gru(norm(dense(layers.Dense(3)(dense(scale(a))))))
    return layers.Dense(2)(layers.Add()([dense(left), gru(norm(scale(b)))]))


def block(k, **options):
    x = k.Input((3,))
    y = k.layers.Dense(3, "tanh", **options)(k.layers.BatchNormalization()(k.layers.Normalization()(x)))
    return k.Model(x, k.layers.Dense(3)(k.layers.BatchNormalization(**options)(y)))


@graph((3,))
def nested(k, layers, x):
    twice, stack = block(k), k.Sequential([layers.Dense(3), block(k), layers.BatchNormalization()])
    a, b = k.Input((3,)), k.Input((3,))
    pair = k.Model([a, b], [layers.Dense(3)(a), stack(stack(b))])
    left, right = pair([twice(twice(x)), layers.Dense(3)(x)])
    return [layers.Subtract()([left, right]), twice(right)]


@graph((3,))
def frozen(k, _layers, x):
    partly, wholly = block(k, trainable=False), block(k)
    wholly.trainable = False
    return wholly(partly(x))


@graph((3,), (3,))
def dictionaries(k, layers, a, b):
    t, q = k.Input((3,), name="t"), k.Input((3,), name="q")
    by_name = k.Model([t, q], {"z": layers.Subtract()([t, q]), "a": layers.Dense(3)(q)})
    u, v = k.Input((3,), name="u"), k.Input((3,), name="v")
    by_key = k.Model({"v": u, "u": v}, layers.Subtract()([u, v]))
    first = by_name({"q": a, "t": b})
    return by_key({"v": first["z"], "u": first["a"]})


@graph((2, 3, 4))
def softmax_of_each_step(_k, layers, x):
    kinds = layers.Softmax(1), layers.Activation(layers.Softmax(1)), layers.Dense(4, layers.Softmax(1))
    return [layers.TimeDistributed(kind)(x) for kind in kinds]


@graph((4, 4, 2))
def layers_of_integers(k, layers, x):
    x = layers.Rescaling(3.0)(x)
    kinds = [layers.Identity, layers.Flatten, layers.ZeroPadding2D, layers.Cropping2D, layers.UpSampling2D]
    results = [kind(dtype="int32")(x) for kind in kinds]
    results += [kind(dtype="int64")([x, x]) for kind in (layers.Add, layers.Multiply, layers.Concatenate)]
    results += [layers.Activation("relu", dtype="int32")(x), layers.Reshape((-1,), dtype="int32")(x)]
    results += [k.Sequential([k.Input((4, 4, 2), dtype="int32"), layers.Flatten()])(x)]
    return [layers.Rescaling(0.5)(y) for y in results]


def randomize(model, seed):
    random = np.random.default_rng(seed)
    for weight in model.weights:
        if "count" not in weight.name:
            least = 0.3 if "variance" in weight.name else -0.7
            weight.assign(random.uniform(least, 0.7, weight.shape).astype("float32").astype(weight.numpy().dtype))
    for part in model._flatten_layers():
        if type(part).__name__ == "Normalization":
            part.finalize_state()


def inputs_for(model):
    random = np.random.default_rng(7)
    shapes = [[3, *(extent or 5 + axis for axis, extent in enumerate(x.shape[1:]))] for x in model.inputs]
    if "int" in str(model.inputs[0].dtype):
        return [random.integers(0, 7, shape) for shape in shapes]
    return [random.normal(size=shape).astype("float32") for shape in shapes]


def results_of(model, inputs):
    def run():
        return model(inputs if len(inputs) > 1 else inputs[0], training=False)

    try:
        results = run()
    except tf.errors.OpError:  # On a CPU, only XLA has channels first and dilated transposed convolutions.
        results = tf.function(run, jit_compile=True)()
    return [np.asarray(y) for y in tf.nest.flatten(results)]


def assert_agrees(network, inputs, expected):
    assert network.warnings == []
    for found, wanted in zip(network.predict_many(inputs, [y.dtype for y in expected]), expected, strict=True):
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=2e-5)


def save_everything(k, model, folder):
    folder.mkdir()
    paths = [folder / name for name in ("whole.keras", "whole.h5", "tree.weights.h5")]
    model.save(str(paths[0]))
    model.save(str(paths[1]))
    model.save_weights(str(paths[2]))
    (folder / "tree.json").write_text(model.to_json())
    if k is tf_keras:
        paths.append(folder / "listed.h5")
        model.save_weights(str(paths[3]))
        (folder / "listed.json").write_text(model.to_json())
    return paths


@both
@pytest.mark.parametrize("name", MODELS)
def test_every_file_gives_the_results_of_keras(k, name, tmp_path):
    model = MODELS[name](k)
    randomize(model, 1)
    model.save(str(tmp_path / "other.keras"))
    randomize(model, 2)
    inputs = inputs_for(model)
    expected = results_of(model, inputs)
    for path in save_everything(k, model, tmp_path / "files"):
        assert_agrees(Network(path), inputs, expected)
        network = Network(tmp_path / "other.keras")
        if k is tf_keras and name in ("nested", "states") and path.name in ("whole.keras", "tree.weights.h5"):
            with pytest.raises(Error, match="does not say which comes first"):  # Keras 2 leaves the names out.
                network.load_weights(path)
        else:
            network.load_weights(path)
            assert_agrees(network, inputs, expected)


@both
def test_weights_go_into_a_channels_first_network_that_was_built_by_hand(k, tmp_path):
    convolutions = layer("Conv2D", 4, (3, 2), activation="relu"), layer("MaxPooling2D"), layer("Conv2D", 5, 2)
    model = chain((10, 9, 3), *convolutions, layer("Flatten"), layer("Dense", 6, "tanh"), layer("Dense", 6))(k)
    randomize(model, 1)
    (x,) = inputs_for(model)
    for path in save_everything(k, model, tmp_path / "files"):
        network = Network(
            [
                describe("Input", shape=[3, 10, 9]),
                describe("Conv", out_channels=4, kernel_shape=[3, 2], activation="relu"),
                describe("MaxPool", kernel_shape=[2, 2], strides=[2, 2]),
                describe("Conv", out_channels=5, kernel_shape=[2, 2]),
                describe("Flatten"),
                describe("Gemm", out_features=6, activation="tanh"),
                describe("Gemm", out_features=6),
            ]
        )
        network.load_weights(path)
        assert_agrees(network, [x.transpose(0, 3, 1, 2)], results_of(model, [x]))


@both
def test_a_step_of_training_is_that_of_keras(k, tmp_path):
    """A shared layer gets the sum of its gradients; frozen layers and statistics stay."""
    x = k.Input((3,))
    dense = k.layers.Dense(3, "tanh")
    y = dense(k.layers.Dense(3, trainable=False)(dense(k.layers.Normalization()(k.layers.Rescaling(0.7, 0.1)(x)))))
    model = k.Model(x, k.layers.Dense(2)(k.layers.LayerNormalization(center=False)(y)))
    randomize(model, 1)
    model.compile(k.optimizers.SGD(0.3), "mse")
    model.save(str(tmp_path / "model.keras"))
    (x,) = inputs_for(model)
    network = Network(tmp_path / "model.keras")
    network.compile("mse", "sgd", learning_rate=0.3)
    assert network.train_step(x, x[:, :2]) == pytest.approx(model.train_on_batch(x, x[:, :2]), rel=1e-5)
    assert_agrees(network, [x], results_of(model, [x]))
    for path in save_everything(k, model, tmp_path / "with_optimizer"):
        assert_agrees(Network(path), [x], results_of(model, [x]))


@both
def test_batch_normalization_and_dropout_train_as_in_keras(k, tmp_path):
    def loaded(*layers):
        model = k.Sequential([k.Input((5, 4, 3)), *layers])
        randomize(model, 1)
        model.compile(k.optimizers.SGD(0.1), "mse")
        model.save(str(tmp_path / "model.keras"))
        network = Network(tmp_path / "model.keras")
        network.compile("mse", "sgd", learning_rate=0.1)
        return model, network

    x = np.random.default_rng(1).normal(2, 3, (2000, 5, 4, 3)).astype(np.float32)
    model, network = loaded(k.layers.BatchNormalization(momentum=0.5), k.layers.Dense(3))
    assert network.train_step(x, x) == pytest.approx(model.train_on_batch(x, x), rel=1e-4)
    np.testing.assert_allclose(network.predict(x), model(x), atol=1e-3)
    for dropout in (k.layers.Dropout(0.4), k.layers.SpatialDropout2D(0.4)):
        model, network = loaded(dropout, k.layers.Dense(3))
        assert network.train_step(x, 0 * x) == pytest.approx(model.train_on_batch(x, 0 * x), rel=0.1)


@both
def test_one_layer_may_be_in_two_models(k, tmp_path):
    x, dense = k.Input((3,)), k.layers.Dense(3, "tanh")
    model = k.Model(x, k.layers.Dense(3)(k.Sequential([k.Input((3,)), dense, k.layers.Dense(3)])(dense(x))))
    inputs = inputs_for(model)
    for path in save_everything(k, model, tmp_path / "files")[:2]:  # to_json does not say that the two are one.
        assert_agrees(Network(path), inputs, results_of(model, inputs))


def test_the_functions_of_keras_ops_keep_their_own_defaults(tmp_path):
    names = "gelu relu6 leaky_relu elu celu selu silu hard_silu hard_sigmoid hard_tanh hard_shrink soft_shrink"
    names += " squareplus softmax log_softmax softsign softplus sigmoid tanh"
    x = keras.Input((9,))
    model = keras.Model(x, [keras.layers.Activation(getattr(keras.ops, name))(x) for name in names.split()])
    inputs = [3 * inputs_for(model)[0]]
    for path in save_everything(keras, model, tmp_path / "files"):
        assert_agrees(Network(path), inputs, results_of(model, inputs))


def test_a_vector_scales_the_channels_if_they_come_first(tmp_path):
    keras.config.set_image_data_format("channels_first")
    try:
        model = chain((3, 4, 5), layer("Rescaling", [1.0, 2.0, 3.0], 0.5), layer("Flatten"))(keras)
        inputs = inputs_for(model)
        expected = results_of(model, inputs)
    finally:
        keras.config.set_image_data_format("channels_last")
    for path in save_everything(keras, model, tmp_path / "files"):
        assert_agrees(Network(path), inputs, expected)


@both
def test_a_sequential_model_needs_no_input_layer(k, tmp_path):
    model = k.Sequential([k.layers.Dense(3, "tanh"), k.layers.Dense(2)])
    model.build((None, 4))
    x = np.random.default_rng(0).normal(size=(3, 4)).astype("float32")
    for path in save_everything(k, model, tmp_path / "files"):
        assert_agrees(Network(path), [x], results_of(model, [x]))


def test_a_model_that_was_saved_unzipped_loads(tmp_path):
    model = MODELS["mlp"](keras)
    model.save(str(tmp_path / "folder"), zipped=False)
    inputs = inputs_for(model)
    assert_agrees(Network(tmp_path / "folder"), inputs, results_of(model, inputs))


@both
@pytest.mark.parametrize("name", ["MobileNetV2", "ResNet50", "EfficientNetB0"])
def test_the_applications_agree(k, name, tmp_path):
    k.utils.set_random_seed(0)
    model = getattr(k.applications, name)(weights=None, input_shape=(64, 64, 3), include_top=False)
    inputs = inputs_for(model)
    for part in model.layers:
        part.momentum = 0.0
    model(inputs[0], training=True)  # With its own statistics, each layer's values are of the order of 1.
    (expected,) = results_of(model, inputs)
    model.save(str(tmp_path / "model.keras"))
    assert expected.std() > 0.05
    single, double = (Network(tmp_path / "model.keras", dtype=t).predict(inputs[0]) for t in ("float32", "float64"))
    rounding = np.abs(single - double).max()
    assert np.abs(double - expected).max() < 10 * rounding < 1e-2 * np.abs(expected).max()


@both
@pytest.mark.parametrize("file", ["model.keras", "model.h5"])
def test_all_python_code_is_refused_in_one_message(k, file, tmp_path):
    class Twice(k.layers.Layer):
        def call(self, x):
            return 2 * x

    def wiggle(x):
        return x * x

    parts = k.layers.Lambda(wiggle, name="square"), Twice(name="double"), k.layers.Dense(2, wiggle, name="last")
    k.Sequential([k.Input((3,)), *parts]).save(str(tmp_path / file))
    message = refusal(tmp_path / file, UNSUPPORTED)
    for words in ("'Lambda', in 'square'", "'Twice', in 'double'", "the activation 'wiggle', in 'last'"):
        assert words in message


@both
@pytest.mark.parametrize(
    ("apply", "words"),
    [
        (lambda layers, x: layers.GRU(2, stateful=True)(x), "stateful=True"),
        (lambda layers, x: layers.Dropout(0.5)(x, training=True), "training=True"),
        (lambda layers, x: layers.LSTM(2, "gelu")(x), "the activation 'gelu'"),
    ],
)
def test_what_would_give_other_results_is_refused(k, apply, words, tmp_path):
    x = k.Input((4, 3), batch_size=2)
    k.Model(x, apply(k.layers, x)).save(str(tmp_path / "model.keras"))
    assert words in refusal(tmp_path / "model.keras", UNSUPPORTED)
