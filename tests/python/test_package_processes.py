"""Networks in other processes: pickles, forked workers and ensembles."""

import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pytest

import neurtran as nt

X = np.random.default_rng(0).normal(size=(64, 3)).astype("f")
Y = np.sin(X[:, :1])


def squares(outputs, targets):
    return ((outputs - targets) ** 2).sum(1), 2 * (outputs - targets)


def output_of(program):
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True, timeout=120
    ).stdout


@pytest.mark.parametrize("loss", ["huber", squares])
def test_a_pickle_goes_on_training_with_the_same_bits(loss):
    net = nt.Network([nt.input(3), nt.standardize(), nt.dense(8), nt.dropout(0.2), nt.dense(1)], dtype="float64")
    net.compile(loss, nt.Adam(0.01), clip_norm=1)
    net.fit(X, Y)
    twin = pickle.loads(pickle.dumps(net.copy()))
    assert twin.fit(X, Y) == net.fit(X, Y)
    np.testing.assert_array_equal(twin.predict(X), net.predict(X))


def test_forked_workers_predict_with_threads_and_report_errors():
    net, x = nt.Network([nt.input(256), nt.dense(256)]), np.ones((1024, 256), "f")
    nt.set_num_threads(2)
    try:
        expected = net.predict(x)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            for found in pool.map_async(net.predict, [x, x]).get(120):
                np.testing.assert_array_equal(found, expected)
            with pytest.raises(nt.Error) as error:
                pool.apply_async(nt.load, ["no such file"]).get(120)
            assert error.value.status == 3
    finally:
        nt.set_num_threads(0)


def test_a_worker_may_import_neurtran_after_its_parent_has_used_openmp():
    program = """
import ctypes, os, signal
openmp = ctypes.CDLL("libgomp.so.1")
openmp.omp_set_num_threads(2)
openmp.GOMP_parallel(ctypes.CDLL(None).abs, None, 0, 0)
if os.fork() == 0:
    signal.alarm(60)
    import neurtran as nt, numpy as np
    print(nt.Network([nt.input(256), nt.dense(256, init="ones")]).predict(np.ones((1024, 256), "f")).min(), flush=True)
    os._exit(0)
os.wait()
"""
    assert output_of(program) == "256.0\n"


def test_an_ensemble_without_seeds_has_spread_and_repeats_when_it_restarts(tmp_path):
    program = f"""
import os, neurtran as nt
path, layers = {str(tmp_path / "first.h5")!r}, [nt.input(3), nt.dense(2)]
members = [nt.load(path) if os.path.exists(path) else nt.Network(layers), nt.Network(layers), nt.Network(layers)]
members[0].save(path)
print(*(member.get_parameters()[0] for member in [*members, nt.Network(layers, seed=0)]))
"""
    weights = output_of(program).split()
    assert len(set(weights[:3])) == 3 and weights[0] == weights[3]
    assert output_of(program).split() == weights
