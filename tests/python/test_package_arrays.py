"""Arrays of any order, stride and type, and Python's threads."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurtran as nt

X = np.random.default_rng(0).integers(0, 9, (6, 4)).astype(np.float64)


@pytest.fixture
def net():
    return nt.Network([nt.input(4), nt.dense(3, name="it")], dtype="float64", seed=0)


def field_of_records():
    records = np.zeros(X.shape, "u1,f8")
    records["f1"] = X
    return records["f1"]


class OnlyDLPack:
    def __dlpack__(self, **options):
        return X.__dlpack__(**options)

    def __dlpack_device__(self):
        return X.__dlpack_device__()


FORMS = {
    "fortran": lambda: np.asfortranarray(X),
    "section": lambda: np.repeat(X, 2, 1)[:, ::2],
    "reversed": lambda: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": lambda: np.broadcast_to(X, X.shape),
    "big-endian": lambda: X.astype(">f8"),
    "unaligned": field_of_records,
    "float32": lambda: np.float32(X),
    "float16": lambda: np.float16(X),
    "int16": lambda: np.int16(X),
    "list": X.tolist,
    "masked array": lambda: np.ma.array(X),
    "dlpack": OnlyDLPack,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same(net, form):
    assert_allclose(net.predict(FORMS[form]()), X @ net.get_parameters("it.weight").T, rtol=1e-14)


def test_one_sample_none_and_a_repeated_one(net):
    y = net.predict(X)
    assert_array_equal(net.predict(X[2]), y[2])
    assert_array_equal(net.predict(tuple(X[2])), y[2])
    assert net.predict(X[:0]).shape == (0, 3)
    assert_array_equal(net.predict(np.broadcast_to(X[2], (5, 4))), [y[2]] * 5)


def test_a_section_is_not_copied():
    net, x = nt.Network([nt.input(100), nt.dense(1)]), np.zeros((200, 10000)).T[:, ::2]
    tracemalloc.start()
    net.predict(x)
    assert tracemalloc.get_traced_memory()[1] < x.nbytes / 20
    tracemalloc.stop()


def test_threads_share_a_network(net):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda count: net.predict(np.tile(X, (count, 1)))[-6:], range(1, 200)))
    assert_array_equal(found, [net.predict(X)] * 199)


def test_another_thread_runs_during_fit_but_cannot_use_the_network(net):
    net.compile("mse", nt.SGD(0))
    nt.set_verbosity(1)
    refusals = []

    def interrupt():
        while not refusals:  # Only if fit has released the GIL can this thread meet it.
            try:
                net.predict(X)
            except nt.Error as error:
                refusals.append(str(error))

    other = threading.Thread(target=interrupt)
    net.fit(X, X[:, :3], epochs=10**9, callback=lambda progress: other.start() if progress.steps == 1 else refusals)
    other.join()
    assert "while another uses it" in refusals[0]
