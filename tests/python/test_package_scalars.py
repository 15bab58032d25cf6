"""An input or an output of one number for each sample needs no axis for that number."""

import h5py
import numpy as np
from numpy.testing import assert_array_equal

import neurtran as nt

X = np.arange(5.0)


def triple():
    return nt.Network([nt.input(1), nt.dense(3, init="ones"), nt.dense(1, init="ones")], dtype="float64")


def test_predict_and_the_derivatives():
    net = triple()
    assert_array_equal(net.predict(X[::2]), 3 * X[::2, None])
    assert_array_equal(net.tangent(X, 2 * X), 6 * X[:, None])
    assert_array_equal(net.adjoint(X, 2 * X).ravel(), 6 * X)
    assert_array_equal(net.jacobian(X), np.full((5, 1, 1), 3))


def test_variables_of_a_file(tmp_path):
    path = tmp_path / "run.h5"
    with h5py.File(path, "w") as file:
        file["ps"], file["rain"] = X, 3 * X + 2
    net = triple()
    net.compile("mse", nt.SGD())
    assert net.evaluate(nt.Dataset(path, "ps"), nt.Dataset(path, "rain"))["loss"] == 4
