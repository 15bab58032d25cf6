"""What each of three ranks runs for test_mpirun.py."""

import copy
import sys
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

import neurtran as nt

sys.path.append(str(Path(__file__).parents[1] / "support"))
from manual import blocks_in

comm = MPI.COMM_WORLD
random = np.random.default_rng(0)
x, y = random.random((500, 2, 12, 10), "float32"), random.random((500, 1, 12, 10), "float32")
layers = [nt.input((2, -1, -1)), nt.conv2d(16, 3, padding="same"), nt.batch_norm(), nt.conv2d(1, 3, padding="same")]

alone, shared = nt.Network(layers, seed=1), nt.Network(layers, seed=1 + comm.rank)
for net in (alone, shared):
    net.compile("mse", nt.Adam())
shared.distribute(comm)
mine = slice(*(0, 0, 123, 500)[comm.rank : comm.rank + 2])
with pytest.raises(nt.Error, match="on rank 1: TypeError"):
    shared.fit(x[mine], y[mine], **({"no_such_option": 1} if comm.rank == 1 else {}))
shared.fit(x[mine], y[mine], batch_size=200, epochs=2)
alone.fit(x, y, batch_size=200, epochs=2)
assert np.array_equal(shared.get_parameters(), alone.get_parameters())

whole = nt.Network(layers, seed=1, subdomains=True)
assert whole.reach((12, 10)) == ((2, 2), (1, 1))
split = copy.copy(whole)
begin, end = (0, 5, 5, 12)[comm.rank : comm.rank + 2]
split.decompose(comm, (12, 10), (begin, 0), (end, 10))
own = np.s_[:2, :, begin:end]
with pytest.raises(nt.Error, match="on rank 2"):
    split.predict("text" if comm.rank == 2 else x[own])
assert np.array_equal(split.predict(x[own]), whole.predict(x[:2])[own])
assert np.array_equal(split.adjoint(x[own], y[own]), whole.adjoint(x[:2], y[:2])[own])
smooth, sea = nt.avgpool2d(3, stride=1, padding="same"), x[0, 0] > 0.3
found = split.pool_forward(smooth, x[own], mask=sea[begin:end])
np.testing.assert_allclose(found, nt.pool_forward(smooth, x, mask=sea)[own], atol=1e-6)
found = split.pool_backward(smooth, x[own], x[own], mask=sea[begin:end])
np.testing.assert_allclose(found, nt.pool_backward(smooth, x, x, mask=sea)[own], atol=1e-6)

names = {"net": alone, "my_x": x[mine], "my_y": y[mine]}
exec(blocks_in("python")["mpi-1"], names)
assert alone.epochs() == 22
