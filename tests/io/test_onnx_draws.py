"""ONNX's random nodes draw from their distributions, with other numbers for each sample."""

import math

import numpy as np
import pytest
from binding import Error, Network
from onnx import TensorProto, helper
from onnx_models import node
from operator_checks import model_of

X = np.zeros((400, 50))
ZEROS = [node("Shape", ["x"], ["shape"]), node("ConstantOfShape", ["shape"], ["zeros"])]
NORMAL, UNIFORM = {"mean": 3.0, "scale": 2.0}, {"low": -1.0, "high": 4.0}
normal_share = np.vectorize(lambda y: (1 + math.erf((y - 3) / 8**0.5)) / 2)


def uniform_share(y):
    return (y + 1) / 5


@pytest.mark.parametrize(
    ("nodes", "declared", "share_below"),
    [
        ([node("RandomNormalLike", ["x"], ["y"], **NORMAL)], "n", normal_share),
        ([node("RandomNormal", [], ["y"], shape=[1, 50], seed=3.0, **NORMAL)], 1, normal_share),
        ([*ZEROS, node("RandomUniformLike", ["zeros"], ["y"], **UNIFORM)], "n", uniform_share),
        ([node("RandomUniform", [], ["y"], shape=[4, 50], dtype=TensorProto.DOUBLE, **UNIFORM)], 4, uniform_share),
    ],
)
def test_the_numbers_have_their_distribution(nodes, declared, share_below, write):
    path = write(model_of(nodes, {"x": X}, shapes={"x": [declared, 50]}))
    y = Network(path, seed=1, sample_axis=0).predict(X)
    assert y.shape == X.shape and len(np.unique(y, axis=0)) == len(X)
    # Kolmogorov's distance exceeds this with a chance below 1e-5.
    assert abs(share_below(np.sort(y.ravel())) - np.linspace(0, 1, y.size)).max() < 2.5 / y.size**0.5
    assert np.array_equal(Network(path, seed=1).predict(X), y)
    assert not np.array_equal(Network(path, seed=2).predict(X), y)


def test_two_nodes_draw_other_numbers(write):
    nodes = [node("RandomNormalLike", ["x"], [name]) for name in "ab"]
    a, b = Network(write(model_of(nodes, {"x": X}, outputs="ab")), seed=0).predict_many([X], [np.float64] * 2)
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4.5 / a.size**0.5


def test_numbers_without_samples_serve_them_all(write):
    nodes = [node("RandomUniform", [], ["noise"], shape=[50]), node("Add", ["x", "noise"], ["y"])]
    y = Network(write(model_of(nodes, {"x": X})), seed=0).predict(X)
    assert len(np.unique(y, axis=0)) == 1 and len(np.unique(y)) == 50


def test_bernoulli_hits_by_its_chances(write):
    chances = np.tile([0, 0.25, 0.9, 1], (5000, 1))
    nodes = [node("Bernoulli", ["x"], ["y"], dtype=TensorProto.BOOL)]
    hits = Network(write(model_of(nodes, {"x": chances})), seed=0).predict(chances)
    assert set(np.unique(hits)) == {0, 1}
    assert np.all(abs(hits.mean(0) - chances[0]) <= 4.5 * np.sqrt(chances[0] * (1 - chances[0]) / len(hits)))


def test_a_loop_that_draws_is_refused(write):
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.UNDEFINED, None) for name in names]
        for names in (["i", "go", "h"], ["go", "next"])
    )
    body = [node("RandomNormalLike", ["x"], ["noise"]), node("Add", ["h", "noise"], ["next"])]
    nodes = [node("Loop", ["steps", "", "x"], ["y"], body=helper.make_graph(body, "body", inputs, outputs))]
    with pytest.raises(Error, match="a loop cannot draw"):
        Network(write(model_of(nodes, {"x": X}, {"steps": 3})))
