"""Every kind of layer has a tangent, an adjoint and a Hessian, which agree with each other and with its values."""

import os
import re

import node_tests
import numpy as np
import pytest
from binding import INVALID_ARGUMENT, Error, Network, describe
from derivatives import (
    Linearization,
    adjoint,
    assert_close,
    check_derivatives,
    flat,
    jacobian,
    outputs_of,
    plain_input,
    random_network,
    tangent,
)
from own_networks import own_network
from parameters import get_parameters, set_parameters

WINDOW = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
POOLINGS = ["MaxPool", "AveragePool", "LpPool", "SumPool", "RmsPool"]
ACTIVATIONS = [
    "linear", "tanh", "sigmoid", "exponential", "relu", "relu6", "leaky_relu", "prelu", "elu", "celu", "selu",
    "gelu", "gelu_tanh", "silu", "mish", "softplus", "squareplus", "sparse_plus", "softsign", "log_sigmoid",
    "tanh_shrink", "hard_sigmoid", "sparse_sigmoid", "hard_swish", "hard_tanh", "hard_shrink", "soft_shrink",
    "threshold", "piecewise", "gaussian", "gaussian_pdf", "sin", "softmax", "log_softmax", "softmin", "glu",
]  # fmt: skip

# On samples of the shape (4, 6, 5).
FIELD_LAYERS = [
    *((name, WINDOW) for name in POOLINGS),
    *(("Global" + name, {}) for name in POOLINGS),
    *((name, {"output_shape": [4, 2]}) for name in POOLINGS[:2]),
    *(("Identity", {"activation": name}) for name in ACTIVATIONS),
    ("Conv", WINDOW | {"out_channels": 6, "group": 2, "edges": "periodic reflect", "activation": "tanh"}),
    ("Conv", {"kernel_shape": [3, 3], "pads": [1] * 4, "out_channels": 3, "activation": "relu"}),
    ("ConvTranspose", WINDOW | {"out_channels": 3}),
    ("LocallyConnected", {"kernel_shape": [3, 2], "out_channels": 3}),
    ("Upsampling", {"factors": [2, 3], "mode": "linear"}),
    ("Padding", {"pads": [1, 2, 2, 1], "edges": "replicate"}),
    ("Reshaping", {"shape": [3, -1]}),
    ("Permutation", {"order": [2, 0, 1]}),
    ("BatchNormalization", {}),
    ("LayerNormalization", {}),
    ("GroupNormalization", {"num_groups": 2}),
    ("InstanceNormalization", {}),
    ("Standardize", {}),
    ("Destandardize", {}),
    ("Trilu", {}),
    ("Cast", {"to": 11}),
    ("DequantizeLinear", {"scale": 0.5, "zero_point": 3}),
    ("Dropout", {"rate": 0.5}),
    ("DropBlock", {"rate": 0.2, "block_size": 2}),
    ("GaussianNoise", {"deviation": 0.1}),
]
# On samples of the shape (5, 4).
SEQUENCE_LAYERS = [
    *(("Recurrent", {"cell": cell, "hidden_size": 3, "bidirectional": 1}) for cell in ("rnn_tanh", "lstm", "gru")),
    ("MultiHeadAttention", {"num_heads": 2, "causal": 1}),
]
CASES = [((4, 6, 5), *layer) for layer in FIELD_LAYERS] + [((5, 4), *layer) for layer in SEQUENCE_LAYERS]

# The tests beside this one check these, through `check_layers`.
ELSEWHERE = node_tests.SCIENTIFIC_LAYERS | {"Input", "Output", "Result", "Embedding", "Script"}

# test_onnx_sequences.py and test_onnx_classical.py check these, which have no node tests with real outputs.
OF_FILES = {"ConcatFromSequence", "SplitToSequence"}
OF_FILES |= {"Sequence" + name for name in ("At", "Construct", "Empty", "Erase", "Insert")}
OF_FILES |= {"ai.onnx.ml." + name for name in ("FeatureVectorizer", "Imputer", "Normalizer", "Scaler", "ZipMap")}
OF_FILES |= {"ai.onnx.ml.LinearClassifier", "ai.onnx.ml.LinearRegressor"}

# These have no slope, or take from an operand only its type.
FLAT = {"And", "Or", "Xor", "Not", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsInf", "IsNaN"}
FLAT |= {"Constant", "ConstantOfShape", "Range", "Shape", "Size", "QuantizeLinear", "CastLike"}
FLAT |= {"ArgMax", "ArgMin", "EyeLike", "NonZero", "Unique", "SequenceLength", "BlackmanWindow", "HammingWindow"}
FLAT |= {"HannWindow", "Bernoulli", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def test_no_kind_of_our_own_is_left_out():
    assert {kind for _, kind, _ in CASES} | ELSEWHERE >= node_tests.OWN_LAYERS


@pytest.mark.parametrize(("shape", "kind", "attributes"), CASES, ids=lambda value: re.sub(r"\W+", "_", str(value)))
def test_a_layer(shape, kind, attributes):
    network = random_network([plain_input("x", *shape), describe(kind, **attributes)])
    assert flat(check_derivatives(network, {"x": normal(3, *shape)})).any()


def test_an_embedding_by_its_vectors():
    network = random_network([plain_input("ids", 4), describe("Embedding", id_count=5, out_features=3)])
    assert flat(check_derivatives(network, {"ids": np.array([[0, 4, 4, 2], [1, 1, 3, 0]])})).any()


@pytest.mark.parametrize("seed", range(12))
def test_a_random_network_of_poolings_and_convolutions(seed, tmp_path):
    x = own_network(seed, tmp_path)[1]
    network = random_network(tmp_path / "typed.h5")
    check_derivatives(network, {network.names("input")[0]: np.float64(x)})


def test_each_of_onnxs_operators():
    """On its node tests, whose real inputs are moved off their ties. Those that must be whole stay as they are."""
    checked = set()
    for folder, model in node_tests.cases().items():
        rounds_its_result = "DOUBLE_to_FLOAT" in folder.name
        if node_tests.refusal_of(folder) is not None or "expanded" in folder.name or rounds_its_result:
            continue
        network = Network(folder / "model.onnx", dtype="float64")
        x = dict(zip(network.names("input"), node_tests.tensors(folder, "input"), strict=False))
        y = dict(zip(network.names("output"), node_tests.tensors(folder, "output"), strict=True))
        outputs = [name for name in y if y[name].dtype in (np.float32, np.float64) and np.isfinite(y[name]).all()]
        varied = [name for name in x if outputs and x[name].size and is_variable(network, x, name, outputs[0], y)]
        if not varied or not flat({name: y[name] for name in outputs}).size:
            continue
        x |= {
            name: np.array(x[name] + 1e-3 * (1 + np.abs(normal(*x[name].shape, i + 1)[..., 0])))
            for i, name in enumerate(varied)
        }
        if not np.isfinite(flat(outputs_of(network, x, outputs))).all():
            continue
        try:
            check_derivatives(network, x, varied, outputs)
        except (AssertionError, Error) as error:
            raise AssertionError(folder.name) from error
        checked |= node_tests.operators_in(model)
    assert len(checked) > 80
    if "ONNX_NODE_TESTS" in os.environ:
        assert (
            node_tests.supported_operators() - node_tests.CONTROL_FLOW
            <= checked | {kind for _, kind, _ in CASES} | FLAT | OF_FILES
        )


def is_variable(network, x, name, output, y):
    if x[name].dtype not in (np.float32, np.float64):
        return False
    try:
        tangent(network, x, {name: x[name]}, {output: y[output]})
    except Error as error:
        assert "decide no shape" in str(error)
        return False
    return True


def two_by_two():
    """With the inputs a and b, and the outputs p and q."""
    return random_network([
        plain_input("a", 3),
        plain_input("b", 2, 4),
        describe("Flatten"),
        describe("Concat", inputs=[0, 2]),
        describe("Gemm", out_features=5, activation="tanh", name="mix"),
        describe("Output", name="p"),
        describe("Gemm", out_features=14, activation="sin", inputs=[4]),
        describe("Output", name="q"),
    ])  # fmt: skip


@pytest.mark.parametrize("samples", [1, 2, 40])
@pytest.mark.parametrize(("of", "by"), ["pa", "pb", "qa", "qb"])
def test_a_jacobian_holds_the_central_differences(samples, of, by):
    network, x = two_by_two(), {"a": normal(samples, 3), "b": normal(samples, 2, 4)}
    steps = 1e-6 * np.eye(x[by][0].size).reshape(-1, *x[by].shape[1:])
    ahead, behind = ([outputs_of(network, x | {by: x[by] + sign * step})[of] for step in steps] for sign in (1, -1))
    expected = np.stack(np.subtract(ahead, behind), -1) / 2e-6
    assert_close(jacobian(network, x, expected.shape, of.encode(), by.encode()), expected, 1e-8)


def test_what_is_left_out_is_zero():
    network, x = two_by_two(), {"a": normal(3, 3), "b": normal(3, 2, 4)}
    y = outputs_of(network, x)
    for point in None, Linearization(network, x):
        pushed = point.tangent({"b": x["b"]}, y) if point else tangent(network, x, {"b": x["b"]}, y)
        assert_close(flat(pushed), flat(tangent(network, x, {"a": 0 * x["a"], "b": x["b"]}, y)), 1e-14)
        pulled = point.adjoint({"q": y["q"]}, x) if point else adjoint(network, x, {"q": y["q"]}, x)
        assert_close(flat(pulled), flat(adjoint(network, x, {"p": 0 * y["p"], "q": y["q"]}, x)), 1e-14)


def test_a_linearization_needs_neither_its_input_nor_other_weights():
    network, x = two_by_two(), {"a": normal(3, 3), "b": normal(3, 2, 4)}
    y = outputs_of(network, x)
    expected, point = adjoint(network, x, y, x), Linearization(network, x)
    x["a"][...] = 0
    assert_close(flat(point.adjoint(y, x)), flat(expected), 1e-14)
    with pytest.raises(Error, match="that was made with them"):
        point.adjoint(y, {"parameters": get_parameters(network)})
    with pytest.raises(Error, match="samples"):
        point.adjoint({"p": y["p"][:2]}, x)
    set_parameters(network, 2 * get_parameters(network))
    with pytest.raises(Error, match="linearise again") as refusal:
        point.adjoint(y, x)
    assert refusal.value.status == INVALID_ARGUMENT
