"""Attention, cells, masks and operations, beside Keras 2 and 3."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from binding import UNSUPPORTED, Error, Network, refusal
from test_keras import assert_agrees, both, randomize, results_of, save_everything

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = {}
PATTERNS = np.array(
    [[1, 1, 1, 1, 1], [1, 1, 1, 0, 0], [0, 0, 1, 1, 1], [1, 0, 1, 0, 1], [0, 0, 0, 0, 0], [0, 1, 0, 0, 0]]
)


def model_of(*shapes, dtype="float32"):
    def decorate(function):
        def build(k):
            inputs = [k.Input(shape, dtype=dtype) for shape in shapes]
            return k.Model(inputs if len(inputs) > 1 else inputs[0], tf.nest.flatten(function(k.layers, *inputs)))

        MODELS[function.__name__] = build

    return decorate


def inputs_for(model):
    """Their steps are zero in every pattern. Those of five by five are masks themselves."""
    random, inputs = np.random.default_rng(7), []
    for number, x in enumerate(model.inputs):
        shape = [len(PATTERNS), *(extent or 5 for extent in x.shape[1:])]
        array = random.integers(1, 7, shape) if "int" in str(x.dtype) else random.normal(size=shape).astype("float32")
        array[np.roll(PATTERNS, number, 0)[:, : shape[1]] == 0] = 0
        inputs.append((array > 0).astype("float32") if shape[1:] == [5, 5] else array)
    return inputs


def is_new(layers):
    return layers is keras.layers


def seen(layers, x):
    """`x`, and something that shows its mask."""
    return x, layers.SimpleRNN(2)(x)


@model_of((None, 4), (None, 3), (None, 2))
def heads(layers, q, v, k):
    attention = layers.MultiHeadAttention
    shared = attention(2, 3)
    return (
        shared(shared(q, q), q, use_causal_mask=True),
        attention(3, 2, value_dim=4, use_bias=False, output_shape=(2, 3))(query=q, value=v, key=k),
        attention(1, 2, dropout=0.5, output_shape=5)(q, v, return_attention_scores=True, use_causal_mask=True),
    )


@model_of((5, 3, 4), (4, 2, 3))
def heads_on_fields(layers, x, other):
    along = [layers.MultiHeadAttention(2, 3, attention_axes=axes) for axes in (None, (1,), (2,), (2, 1))]
    return [one(x, x, return_attention_scores=True) for one in along], layers.MultiHeadAttention(2, 2)(x, other)


@model_of((5, 4), (5, 5))
def stated_masks(layers, x, mask):
    constant = np.tril(np.ones((5, 5), bool), 1)
    return (
        layers.MultiHeadAttention(2, 3)(x, x, attention_mask=mask),
        layers.MultiHeadAttention(2, 3)(x, x, attention_mask=mask, use_causal_mask=True, return_attention_scores=True),
        layers.MultiHeadAttention(2, 3)(x, x, attention_mask=constant) if is_new(layers) else [],
        layers.Softmax()(layers.Dense(5)(x), mask=mask),
        layers.GRU(2, return_sequences=True)(x, mask=mask[:, 2] > 0),
        layers.Attention()([x, x], mask=[mask[:, 1] > 0, mask[:, 2] > 0]),
    )


@model_of((5, 4), (4, 3))
def masked_heads(layers, x, other):
    def masked():
        return layers.Dense(4)(layers.Masking()(x)), layers.Masking()(other)

    results = [seen(layers, layers.MultiHeadAttention(2, 3, dropout=rate)(*masked())) for rate in (0, 0.2)]
    y, _ = masked()
    block = layers.LayerNormalization()(layers.Add()([y, layers.MultiHeadAttention(2, 3)(y, y, use_causal_mask=True)]))
    return results, seen(layers, block)


@model_of((5, 4), (4, 4))
def grouped_heads(layers, x, other):
    if not is_new(layers):
        pytest.skip("only Keras 3 has these")
    grouped = layers.GroupQueryAttention
    return (
        grouped(3, 4, 2)(x, other),
        seen(layers, grouped(2, 3, 1, use_bias=False)(layers.Masking()(x), layers.Masking()(other))),
        grouped(2, 2, 2, use_gate=True, sliding_window=2)(x, x, use_causal_mask=True, return_attention_scores=True),
        layers.MultiHeadAttention(2, 3, use_gate=True, sliding_window=3)(x, other),
    )


@model_of((5, 4), (4, 4), (4, 4))
def plain_attention(layers, q, k, v):
    kinds = [
        layers.Attention(use_scale=scale, score_mode=mode) for scale in (False, True) for mode in ("dot", "concat")
    ]
    kinds += [layers.AdditiveAttention(), layers.AdditiveAttention(use_scale=False)]
    masked = [layers.Masking()(q), layers.Masking()(k)]
    return (
        [kind([q, v, k]) for kind in kinds],
        kinds[2]([q, q], use_causal_mask=True),
        layers.Attention()([q, v], return_attention_scores=True),
        seen(layers, kinds[0](masked)),
        kinds[4](masked, use_causal_mask=True),
    )


@model_of((5, 4))
def einsum_dense(layers, x):
    y = layers.EinsumDense("abc,cde->abde", (5, 2, 3), "tanh", bias_axes="d")(x)
    return (
        layers.EinsumDense("abde,bec->acd", (2, 2), bias_axes="cd")(y),
        layers.EinsumDense("...x,xy->...y", 3, bias_axes="y")(y),
        layers.EinsumDense("ab...,bc->ac...", 3)(y),
    )


def cells_of(layers):
    return [layers.LSTMCell(3), layers.GRUCell(2), layers.SimpleRNNCell(3, use_bias=False), layers.LSTMCell(3)]


@model_of((None, 4))
def cells(layers, x):
    y, *states = layers.RNN(cells_of(layers), return_sequences=True, return_state=True)(x)
    return (
        y,
        states,
        [layers.RNN(cell, go_backwards=True, return_sequences=True)(x) for cell in cells_of(layers)[:3]],
        layers.RNN(layers.LSTMCell(3))(x, initial_state=states[0]),
        layers.RNN(layers.StackedRNNCells(cells_of(layers)), go_backwards=True)(x),
        layers.Bidirectional(layers.RNN(cells_of(layers)[:2], return_sequences=True))(x),
    )


@model_of((None, 4))
def masked_recurrences(layers, x):
    x = layers.Masking()(x)
    results = [
        kind(3, return_sequences=whole, go_backwards=backwards, zero_output_for_mask=clears, return_state=True)(x)
        for kind, whole, backwards, clears in [
            (layers.LSTM, True, False, False),
            (layers.GRU, True, True, False),
            (layers.SimpleRNN, True, True, True),
            (layers.SimpleRNN, False, False, True),
            (layers.GRU, False, True, False),
        ]
    ]
    state = layers.Dense(2)(layers.GlobalMaxPooling1D()(x))
    return (
        results,
        layers.GRU(2, return_state=True)(x, initial_state=state),
        layers.RNN(cells_of(layers), return_sequences=True, return_state=True)(x),
        seen(layers, layers.LSTM(2, return_sequences=True, go_backwards=True)(x)),
    )


@model_of((5,), dtype="int32")
def masked_ids(layers, ids):
    x = layers.Embedding(7, 3, mask_zero=True)(ids)
    halves = layers.Bidirectional(layers.GRU(2, return_sequences=True), merge_mode=None)(x)
    return (
        seen(layers, layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x)),
        [seen(layers, half) for half in halves],
        layers.Bidirectional(layers.GRU(2), merge_mode="ave")(x),
        layers.GlobalAveragePooling1D()(x),
        layers.GlobalAveragePooling1D(keepdims=True)(layers.Dropout(0.5)(layers.BatchNormalization()(x))),
    )


@model_of((5, 4))
def masks_pass_some_layers(layers, x):
    k = keras if is_new(layers) else tf_keras
    x = layers.Masking()(x)
    kinds = layers.Conv1D(2, 1), layers.Rescaling(2.0), layers.Identity(), layers.PReLU(), layers.UnitNormalization()
    nested = k.Sequential([k.Input((5, 4)), layers.Dense(3), layers.GRU(2, return_sequences=True)])
    kinds += nested, layers.TimeDistributed(layers.Dense(2)), layers.TimeDistributed(layers.LayerNormalization())
    return [layers.SimpleRNN(2)(kind(x)) for kind in (*kinds, lambda x: 2 * x, layers.SpatialDropout1D(0.1))]


@model_of((5, 4), (5, 4))
def merged_masks(layers, x, y):
    a, b = (layers.Dense(4)(layers.Masking()(one)) for one in (x, y))
    kinds = layers.Add, layers.Multiply, layers.Maximum, layers.Minimum, layers.Concatenate
    along_steps = layers.Concatenate(1)([a, b])
    return [seen(layers, kind()(parts)) for kind in kinds for parts in ([a, b], [y, a, b])], seen(layers, along_steps)


@model_of((5, 3), dtype="int32")
def masks_within_steps(layers, ids):
    x = layers.TimeDistributed(layers.GRU(2))(layers.Embedding(7, 3, mask_zero=True)(ids))
    return seen(layers, x)


@both
@pytest.mark.parametrize("name", MODELS)
def test_every_file_gives_the_results_of_keras(k, name, tmp_path):
    model = MODELS[name](k)
    model.save(str(tmp_path / "other.keras"))
    randomize(model, 2)
    inputs = inputs_for(model)
    expected = results_of(model, inputs)
    for path in save_everything(k, model, tmp_path / "files"):
        assert_agrees(Network(path), inputs, expected)
    network = Network(tmp_path / "other.keras")
    network.load_weights(tmp_path / "files/whole.h5")
    assert_agrees(network, inputs, expected)
    Network(path).save(tmp_path / "model.onnx")
    assert_agrees(Network(tmp_path / "model.onnx"), inputs, expected)


@both
def test_a_masked_transformer_trains_as_in_keras(k, tmp_path):
    layers, rules = k.layers, {"kernel_regularizer": "l2", "kernel_constraint": k.constraints.MaxNorm(0.8, 1)}
    ids = k.Input((5,), dtype="int32")
    x = layers.RNN([layers.LSTMCell(3), layers.GRUCell(4)], return_sequences=True)(
        layers.Embedding(7, 3, mask_zero=True)(ids)
    )
    x = layers.MultiHeadAttention(2, 3, **rules)(x, x)
    x = layers.AdditiveAttention()([x, layers.Dense(4)(x)])
    model = k.Model(ids, layers.EinsumDense("ab,bc->ac", 2, bias_axes="c")(layers.GRU(3)(x)))
    randomize(model, 1)
    model.compile(k.optimizers.SGD(0.3), "mse")
    model.save(str(tmp_path / "model.keras"))
    network = Network(tmp_path / "model.keras")
    network.compile("mse", "sgd", learning_rate=0.3)
    (x,) = inputs_for(model)
    y = x[:, :2].astype("float32")
    for _ in range(3):
        model.reset_metrics()
        assert network.train_step(x, y) == pytest.approx(model.train_on_batch(x, y), rel=1e-4)
    assert_agrees(network, [x], results_of(model, [x]))
    model.save_weights(str(tmp_path / "later.weights.h5"))
    network = Network(tmp_path / "model.keras")
    network.load_weights(tmp_path / "later.weights.h5")
    assert_agrees(network, [x], results_of(model, [x]))


def keras_operations(x, y):
    o, matrix = keras.ops, np.arange(8, dtype="f").reshape(4, 2)
    plain = (
        "negative abs sign floor ceil round square exp expm1 sin cos tan sinh cosh tanh arctan arcsinh erf relu relu6"
    )
    plain += (
        " selu sigmoid softplus softsign silu hard_silu hard_tanh log_sigmoid hard_sigmoid gelu leaky_relu elu celu"
    )
    plain += (
        " softmax log_softmax sort zeros_like ones_like stop_gradient normalize tril triu isnan isinf logical_not diff"
    )
    pairs = "add subtract multiply maximum minimum arctan2 equal not_equal greater greater_equal less less_equal"
    pairs += " logical_and logical_or logical_xor"
    reductions = "sum mean max amax min amin prod logsumexp var std norm any all"
    ids = o.argmax(y, -1, keepdims=True)
    return (
        [getattr(o, name)(x) for name in plain.split()],
        [getattr(o, name)(x * x + 1) for name in ["sqrt", "rsqrt", "reciprocal", "log", "log2", "log10", "arccosh"]],
        [getattr(o, name)(o.sin(x) / 2) for name in ["arcsin", "arccos", "arctanh"]],
        [getattr(o, name)(x, y) for name in pairs.split()],
        [getattr(o, name)(x, axis=1, keepdims=keeps) for name in reductions.split() for keeps in (False, True)],
        [
            getattr(o, name)(x, axis=1)
            for name in ["cumsum", "cumprod", "flip", "sort", "softmax", "argmin", "expand_dims"]
        ],
        [1e9 * o.log1p(1e-9 * x), 1e9 * o.expm1(1e-9 * x), o.log1p(x * x), o.expm1(-200 * o.abs(x))],
        [x % 0.7, x // 0.7, 2**x, o.average(x, (1, 2)), o.norm(x, 1, -1), o.gelu(x, False), o.leaky_relu(x, 0.4)],
        [o.where(x > y, x, 0.5), o.clip(x, -0.5, 1), o.cast(3 * x, "int32"), o.cast(o.cast(x, "bool"), "float32")],
        [o.matmul(x, matrix), o.dot(x, matrix[:, 0]), x @ o.swapaxes(y, 1, 2), o.einsum("atc,asc->ats", x, y)],
        [o.einsum("...c,cd->...d", x, matrix), o.reshape(o.reshape(x, (-1, 4)) @ matrix, (-1, 2, 5))],
        [o.transpose(x, (0, 2, 1)), o.moveaxis(x[..., None], -1, 1), o.squeeze(x[:, :1], 1), o.squeeze(x[..., :1])],
        [o.split(x, 2, -1), o.split(x, [1, 3], 1), o.unstack(x, axis=2), o.stack([x, y], -1), o.concatenate([x, y], 1)],
        [o.tile(x, (1, 2, 1)), o.repeat(x, 3, 1), o.roll(x, (7, -1), (1, 2)), o.slice(x, (0, 1, 0), (-1, 2, 3))],
        [o.pad(x, ((0, 0), (1, 2), (0, 1)), constant_values=3), o.pad(x, ((0, 0), (2, 0), (1, 1)), "reflect")],
        [o.take(x, [3, 0, -1], 1), o.take(x, 2, 2), o.take_along_axis(x, ids, -1), o.one_hot(ids, 3), o.top_k(y, 2)[0]],
    )


def tensorflow_operations(x, y):
    reductions = "sum mean max min prod logsumexp variance std"
    return (
        [
            getattr(tf.nn, name)(x)
            for name in ["relu", "relu6", "gelu", "leaky_relu", "elu", "silu", "softmax", "log_softmax", "softsign"]
        ],
        [getattr(tf.math, f"reduce_{name}")(x, 1, True) for name in reductions.split()],
        [
            1 - x,
            tf.atan2(x, y),
            tf.where(x > y, x, 0.5),
            tf.clip_by_value(x, -0.5, 1),
            tf.cast(tf.equal(x, y), tf.float32),
        ],
        [tf.norm(x, axis=-1), tf.math.l2_normalize(x, -1), tf.cumsum(x, 1, True, True), tf.argmax(y, -1)],
        [tf.matmul(x, y, transpose_b=True), tf.reshape(x, (-1, 20)), tf.transpose(x, (0, 2, 1)), tf.expand_dims(x, 1)],
        [
            tf.squeeze(x[:, :1], 1),
            tf.split(x, 2, -1),
            tf.split(x, [1, -1, 2], 1),
            tf.unstack(x, axis=2),
            tf.zeros_like(x),
        ],
        [tf.stack([x, y], 1), tf.concat([x, y], -1), tf.tile(x, (1, 2, 1)), tf.repeat(x, 2, 1), tf.roll(x, 2, 1)],
        [
            tf.reverse(x, [1]),
            tf.pad(x, ((0, 0), (1, 2), (0, 1)), "REFLECT"),
            tf.gather(x, [2, 0], axis=1),
            tf.identity(x),
        ],
    )


@pytest.mark.parametrize(("k", "operations"), [(keras, keras_operations), (tf_keras, tensorflow_operations)])
def test_operations_give_the_results_of_keras(k, operations, tmp_path):
    given = [k.Input((5, 4)), k.Input((5, 4))]
    results = tf.nest.flatten(operations(*given))
    for first in range(0, len(results), 100):  # A network has a limit on its outputs.
        part = results[first : first + 100]
        model = k.Model(given, [*part, given[0] + given[1]])
        inputs = inputs_for(model)
        expected = [y.astype("float32") for y in results_of(model, inputs)]
        for name in "model.keras", "model.h5":
            model.save(str(tmp_path / name))
            assert_agrees(Network(tmp_path / name), inputs, expected)


@pytest.mark.parametrize(
    ("apply", "words"),
    [
        (lambda x: x - keras.ops.mean(x), "axis of the samples"),
        (lambda x: keras.ops.cumsum(x, 0), "axis of the samples"),
        (lambda x: keras.ops.transpose(x), "axis of the samples"),
        (lambda x: keras.ops.max(x, 1, initial=2.0), "the argument 'initial'"),
        (lambda x: keras.ops.pad(x, ((0, 0), (1, 1), (0, 0)), "symmetric"), "'symmetric'"),
        (lambda x: keras.ops.cast(x, "float16"), "'float16'"),
        (lambda x: keras.ops.median(x, 1), "'Median'"),
    ],
)
def test_other_operations_are_refused(apply, words, tmp_path):
    x = keras.Input((4, 3))
    keras.Model(x, apply(x)).save(str(tmp_path / "model.keras"))
    assert words in refusal(tmp_path / "model.keras", UNSUPPORTED)


@pytest.mark.parametrize(
    ("apply", "words"),
    [
        (keras.ops.stop_gradient, "stop_gradient"),
        (lambda x: keras.layers.BatchNormalization()(keras.layers.Masking()(x)), "under a mask"),
    ],
)
def test_what_would_train_otherwise_does_not_train(apply, words, tmp_path):
    x = keras.Input((4, 3))
    keras.Model(x, apply(keras.layers.Dense(3)(x))).save(str(tmp_path / "model.keras"))
    network, ones = Network(tmp_path / "model.keras"), np.ones((2, 4, 3), "f")
    with pytest.raises(Error, match=words):
        network.compile("mse", "sgd")
        network.train_step(ones, ones)
