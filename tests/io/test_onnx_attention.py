"""Attention as exporters write it, which the CPU runs as one kernel, beside NumPy."""

import numpy as np
import pytest
from binding import Network
from derivatives import check_derivatives, check_export
from numpy.testing import assert_allclose
from onnx import TensorProto, numpy_helper
from onnx_models import make_model, node, random

LENGTH, DEPTH = 80, 3
LATER = np.triu(np.ones((LENGTH, LENGTH), bool), 1)

# From the product "raw" to the "scores": the nodes, their constants, and the same in NumPy.
FORMS = {
    "bare": ([node("Identity", ["raw"], ["scores"])], {}, lambda raw: raw),
    "divided": ([node("Div", ["raw", "c"], ["scores"])], {"c": np.array(3.0)}, lambda raw: raw / 3),
    "scaled": ([node("Mul", ["c", "raw"], ["scores"])], {"c": np.array([0.3])}, lambda raw: 0.3 * raw),
    "too_large_for_exp": ([node("Mul", ["raw", "c"], ["scores"])], {"c": np.array(300.0)}, lambda raw: 300 * raw),
    "causal": (
        [node("Div", ["raw", "c"], ["scaled"]), node("Add", ["mask", "scaled"], ["scores"])],
        {"c": np.array(2.0), "mask": np.where(LATER, -np.inf, 0)},
        lambda raw: np.where(LATER, -np.inf, raw / 2),
    ),
    "first_keys_masked": (
        [node("Add", ["raw", "mask"], ["scores"])],
        {"mask": np.where(LATER.T, -np.inf, 0)},
        lambda raw: np.where(LATER.T, -np.inf, raw),
    ),
}


def model_of(middle, constants):
    nodes = [
        *(node("Constant", [], [name], value=numpy_helper.from_array(array)) for name, array in constants.items()),
        node("Tanh", ["x"], ["keys"]),
        node("Transpose", ["keys"], ["turned"], perm=[0, 1, 3, 2]),
        node("MatMul", ["x", "turned"], ["raw"]),
        *middle,
        node("Softmax", ["scores"], ["weights"], axis=-1),
        node("MatMul", ["weights", "x"], ["y"]),
    ]
    return make_model(nodes, ["n", 2, LENGTH, DEPTH], {}, 18, TensorProto.DOUBLE)


def expected_of(x, form):
    scores = form(x @ np.tanh(x).swapaxes(2, 3))
    weights = np.exp(scores - scores.max(3, keepdims=True))
    return weights / weights.sum(3, keepdims=True) @ x


@pytest.mark.parametrize("name", FORMS)
def test_each_form_has_the_numbers_of_numpy(write, tmp_path, name):
    middle, constants, form = FORMS[name]
    network = Network(write(model_of(middle, constants)))
    x = random(3, 2, LENGTH, DEPTH).astype(float)
    assert_allclose(network.predict(x), expected_of(x, form), atol=1e-11)
    check_derivatives(network, {"x": x})
    check_export(network, {"x": x}, tmp_path)


def test_a_query_that_may_see_no_key_gives_nan_as_in_onnx(write):
    mask = np.zeros((LENGTH, 1))
    mask[70] = -np.inf
    network = Network(write(model_of([node("Add", ["raw", "mask"], ["scores"])], {"mask": mask})))
    x = random(1, 2, LENGTH, DEPTH).astype(float)
    with np.errstate(invalid="ignore"):
        assert_allclose(network.predict(x), expected_of(x, lambda raw: raw + mask), atol=1e-11)
