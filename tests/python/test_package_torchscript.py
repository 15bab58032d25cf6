"""The options of `load` for PyTorch's files, and networks that take their shapes from each call."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import neurtran as nt

DATA = Path(__file__).parents[1] / "data"
MIX, TABLE, SHIFT = np.array([[1, 2], [3, 4]]), np.arange(8).reshape(4, 2), np.array([10, 20])
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("shapes", [None, [(None, 2), (-1,)], (np.array([-1, 2]), [None])])
def test_every_call_takes_reals_and_integers(shapes):
    net = nt.load(DATA / "torch_lookup.pt", input_shapes=shapes)
    x, d, ids = *RANDOM.normal(size=(2, 5, 2)), RANDOM.integers(0, 4, 5)
    for copy in net, pickle.loads(pickle.dumps(net)):
        assert_allclose(copy((x, ids)), x @ MIX.T * TABLE[ids] + SHIFT, rtol=1e-5)
    for point in (x, ids.astype("i2")), net.linearize((x, ids.tolist())):
        assert_allclose(net.tangent(point, {"x": d}), d @ MIX.T * TABLE[ids], rtol=1e-5)
        assert_allclose(net.adjoint(point, d), d * TABLE[ids] @ MIX, rtol=1e-5)
    assert_allclose(net.jacobian((x, ids)), TABLE[ids][:, :, None] * MIX)
    assert "12 parameters" in net.summary()
    net.compile("mse", nt.SGD(1e-3))
    assert net.train_step((x, ids), d) == pytest.approx(np.mean((x @ MIX.T * TABLE[ids] + SHIFT - d) ** 2))


def test_without_shapes_each_call_has_its_own():
    net = nt.load(DATA / "torch_lookup.pt")
    for batch in (), (3,), (2, 3):
        x, ids = RANDOM.normal(size=(*batch, 2)), RANDOM.integers(0, 4, batch)
        assert_allclose(net((x, ids)), x @ MIX.T * TABLE[ids] + SHIFT, rtol=1e-5)
    with pytest.raises(nt.Error, match="'x' takes its shape from each call"):
        net.input_shape()
    assert nt.load(DATA / "torch_lookup.pt", input_shapes=[(-1, 2), (-1,)]).input_shape() == (2,)


@pytest.mark.parametrize("shapes", [None, (-1, 3)])
def test_a_draw_becomes_an_input(shapes):
    x, noise = RANDOM.normal(size=(2, 4, 3))
    net = nt.load(DATA / "torch_noisy.pt", input_shapes=shapes, random_inputs=True)
    assert_allclose(net((x, noise)), x + 2 * noise, atol=1e-6)


@pytest.mark.parametrize(
    ("shapes", "words"), [("2,3", "a shape or a list"), ((2.5, 3), "a shape or a list"), ((-2, 3), "or -1")]
)
def test_what_is_no_shape_is_refused(shapes, words):
    with pytest.raises(nt.Error, match=words):
        nt.load(DATA / "torch_noisy.pt", input_shapes=shapes)


def test_a_state_dictionary_replaces_the_parameters_and_the_buffers():
    net = nt.load(DATA / "torch_lookup.pt")
    net.load_weights(DATA / "torch_lookup_state.pt")
    x, ids = RANDOM.normal(size=(5, 2)), RANDOM.integers(0, 4, 5)
    assert_allclose(net((x, ids)), 4 * x @ MIX.T * TABLE[ids] - 2 * SHIFT, rtol=1e-5)
