"""The calls with which a host runs a network as one of its schemes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurtran as nt

RANDOM = np.random.default_rng(0)


def test_extrapolation_is_the_distance_from_the_ranges_in_their_widths(tmp_path):
    nt.set_verbosity(1)
    net = nt.Network([nt.input(3), nt.dense(1)], dtype="float64")
    with pytest.raises(nt.Error, match="adapt"):
        net.extrapolation(np.zeros(3))
    x = RANDOM.normal(size=(100, 3)) * [1, 1e-6, 50]
    net.compile("mse", nt.Adam())
    net.fit(x[:60], x[:60, :1])
    net.adapt(x[60:])
    net.save(tmp_path / "net.h5")
    net = nt.load(tmp_path / "net.h5")
    other = 2 * RANDOM.normal(size=(200, 3)) * [1, 1e-6, 50]
    expected = (np.maximum(x.min(0) - other, other - x.max(0)).clip(0) / np.ptp(x, axis=0)).max(1)
    assert 0 < (expected == 0).sum() < 200
    assert_allclose(net.extrapolation(other), expected)
    assert net.extrapolation(other[5]) == pytest.approx(expected[5])
    assert not net.extrapolation(x).any()
    assert net.extrapolation([0, np.nan, 0]) > 1e38


@pytest.mark.parametrize("noise", [nt.dropout(0.3), nt.gaussian_noise(0.5)])
def test_a_column_draws_the_same_in_any_company(noise):
    net = nt.Network([nt.input(6), nt.dense(40), nt.batch_norm(), noise, nt.dense(3)], seed=3)
    x, numbers = RANDOM.normal(size=(3000, 6)).astype("f4"), 2**40 + 7 * np.arange(3000)
    whole = net.sample(x, step=5, columns=numbers)
    parts = np.split(RANDOM.permutation(3000), [1, 18, 1000])
    with ThreadPoolExecutor(4) as threads:
        drawn = list(threads.map(lambda part: net.sample(x[part], step=5, columns=numbers[part]), parts))
    assert_array_equal(np.vstack(drawn), whole[np.concatenate(parts)])
    assert_array_equal(net.sample(x[9], step=5, columns=numbers[9], seed=3), whole[9])
    for change in {"step": 6}, {"columns": numbers + 1}, {"seed": 4}:
        assert (net.sample(x, **{"step": 5, "columns": numbers, **change}) != whole).mean() > 0.99
    assert_array_equal(net.predict(x), net.predict(x))
    with pytest.raises(nt.Error, match="columns"):
        net.sample(x, step=5, columns=numbers[1:])


def test_the_noise_is_normal_and_independent():
    net = nt.Network([nt.input(4), nt.gaussian_noise(2)], dtype="float64")
    draws = [net.sample(np.ones((20000, 4)), step=step, columns=np.arange(20000)) for step in (0, 1)]
    z = (np.hstack([*draws, np.roll(draws[0], 1, 0)]) - 1) / 2
    assert_allclose(np.cov(z.T), np.eye(12), atol=0.04)
    assert (z.mean(), (z**4).mean()) == pytest.approx((0, 3), abs=0.05)
    dropped = nt.Network([nt.input(50), nt.dropout(0.2)]).sample(np.ones((400, 50)), step=0, columns=np.arange(400))
    assert set(dropped.ravel()) == {0, 1.25} and (dropped == 0).mean() == pytest.approx(0.2, abs=0.01)


def solved(net, start, steps=4):
    states = [start]
    for _ in range(steps):
        states.append(states[-1] + 0.1 * net.predict(states[-1]))
    return states


@pytest.mark.parametrize("options", [{}, {"l2": 0.1}, {"clip_norm": 0.01}])
def test_training_through_a_solver_follows_finite_differences(options):
    net = nt.Network([nt.input(3), nt.dense(4, "tanh", use_bias=False), nt.dense(3, use_bias=False)], dtype="float64")
    net.compile("adjoint", nt.SGD(0.5), **options)
    start, aim = RANDOM.normal(size=(2, 5, 3))
    for _ in range(2):
        before, probe = net.get_parameters(), net.copy()

        def cost(parameters, probe=probe):
            probe.set_parameters(parameters)
            return ((solved(probe, start)[-1] - aim) ** 2).sum() / 2 + options.get("l2", 0) * parameters @ parameters

        slope = np.array([cost(before + h) - cost(before - h) for h in 1e-6 * np.eye(len(before))]) / 2e-6
        *states, last = solved(net, start)
        adjoint = last - aim
        for state in reversed(states):
            adjoint = adjoint + net.accumulate_gradients(state, 0.1 * adjoint)
        net.apply_gradients()
        slope *= min(1, options.get("clip_norm", np.inf) / np.linalg.norm(slope))
        assert_allclose(net.get_parameters(), before - 0.5 * slope, atol=1e-8)
    assert net.steps() == 2
    with pytest.raises(nt.Error, match="accumulate_gradients"):
        net.fit(start, aim)


def test_threads_accumulate_at_once():
    net = nt.Network([nt.input(3), nt.dense(2)], dtype="float64")
    net.compile("adjoint", nt.SGD(1))
    x, dy = RANDOM.normal(size=(200, 3)), RANDOM.normal(size=(200, 2))
    expected = net.get_parameters() - net.adjoint(x, dy, "parameters")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(net.accumulate_gradients, x, dy))
    net.apply_gradients()
    assert_allclose(net.get_parameters(), expected)
