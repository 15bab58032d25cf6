"""Random graphs load, agree with NumPy at several sizes, and have the derivatives of finite differences."""

import os

import numpy as np
import onnx
import pytest
from binding import Network
from derivatives import adjoint, check_export, flat, outputs_of, tangent
from numpy.testing import assert_allclose
from random_graphs import LEAST_LENGTH, RandomGraph


@pytest.mark.parametrize("seed", range(int(os.environ.get("NEURTRAN_RANDOM_GRAPHS", "150"))))
def test_a_random_graph(seed, write, tmp_path):
    graph = RandomGraph(seed)
    onnx.checker.check_model(graph.model())
    network = Network(write(graph.model()))
    for samples, length in (1, LEAST_LENGTH), (5, LEAST_LENGTH + 7):
        x = graph.random_inputs(samples, length)
        y, expected = outputs_of(network, x), graph.reference(x)
        assert {name: array.shape for name, array in y.items()} == {name: a.shape for name, a in expected.items()}
        assert_allclose(flat(y), flat(expected), rtol=1e-11, atol=1e-11)
        check_export(network, x, tmp_path)

    dx = graph.random_inputs(samples, length)
    ahead, behind = (flat(graph.reference({name: x[name] + h * dx[name] for name in x})) for h in (1e-6, -1e-6))
    pushed = flat(tangent(network, x, dx, y))
    assert_allclose(pushed, (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-6 * (1 + np.abs(pushed).max()))
    assert_allclose(flat(adjoint(network, x, y, x)) @ flat(dx), pushed @ flat(y), rtol=1e-9, atol=1e-10)
