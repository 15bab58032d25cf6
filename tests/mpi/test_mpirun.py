"""The example, the program and the Python package give the same bits on any number of ranks."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest

LAYERS = "standardize dense(64, gelu) batch_norm dropout(0.1) dense(outputs) destandardize"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mpirun(ranks, *words, check=True):
    command = [*shlex.split(os.environ["NEURTRAN_MPIEXEC"]), str(ranks), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=False)
    assert (done.returncode == 0) == check, done.stdout + done.stderr
    return done.stdout if check else done.stderr


def needed(variable):
    if variable not in os.environ:
        pytest.skip(f"what {variable} would name is not built")
    return os.environ[variable]


def arrays_in(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, one: found.update({name: one[()]}) if isinstance(one, h5py.Dataset) else None)
    return {name: array.tobytes() for name, array in found.items() if np.asarray(array).dtype.kind == "f"}


def test_the_ocean_prints_one_checksum():
    program = Path(needed("NEURTRAN_EXAMPLES"), "mpi_ocean")
    if not program.exists():
        pytest.skip("the examples are not built")
    printed = {mpirun(1, program), mpirun(4, program), mpirun(5, program, 1, 5)}
    assert len(printed) == 1 and "checksum" in printed.pop()


@pytest.mark.parametrize("files", ["x.npy y.npy", "run.nc:x run.nc:y"])
def test_the_program_trains_as_one_process_and_resumes_on_other_ranks(files):
    x = np.random.default_rng(0).random((1500, 5), "float32")
    np.save("x.npy", x), np.save("y.npy", x[:, :2] ** 2)
    with netCDF4.Dataset("run.nc", "w") as file:
        for name, size in {"time": None, "inputs": 5, "outputs": 2}.items():
            file.createDimension(name, size)
        file.createVariable("x", "f4", ("time", "inputs"))[:] = x
        file.createVariable("y", "f4", ("time", "outputs"))[:] = x[:, :2] ** 2
    train = [needed("NEURTRAN_PROGRAM"), "train", LAYERS, *files.split(), "--batch-size", "700", "--seed", "1"]
    train += ["--validation-split", "0.1", "--resume"]
    subprocess.run([*train, "--epochs", "3", "--checkpoint", "one.h5", "--history", "one.csv"], check=True)
    mpirun(3, *train, "--epochs", 1, "--checkpoint", "many.h5", "--history", "many.csv")
    mpirun(2, *train, "--epochs", 3, "--checkpoint", "many.h5", "--history", "many.csv")
    assert len(arrays_in("one.h5")) > 4 and arrays_in("many.h5") == arrays_in("one.h5")
    assert Path("many.csv").read_text() == Path("one.csv").read_text()


def test_the_program_ends_on_all_ranks_if_one_fails():
    np.save("x.npy", np.ones((4, 2)))
    words = "train", "dense(2)", "x.npy", "x.npy", "--checkpoint", "no/such/folder.h5"
    assert "no/such" in mpirun(2, needed("NEURTRAN_PROGRAM"), *words, check=False)


def test_the_python_package():
    pytest.importorskip("neurtran._core")
    pytest.importorskip("mpi4py")
    mpirun(3, sys.executable, "-m", "mpi4py", Path(__file__).with_name("on_ranks.py"))


def test_the_ranks_say_that_every_sample_was_skipped():
    with netCDF4.Dataset("run.nc", "w") as file:
        file.createDimension("time", 6), file.createDimension("lev", 2)
        file.createVariable("x", "f4", ("time", "lev"), fill_value=-1)[:] = [[1, -1]] * 6
    words = "train", "dense(2)", "run.nc:x", "run.nc:x", "--skip-missing", "--checkpoint", "net.h5"
    assert "skip_missing leaves no sample" in mpirun(2, needed("NEURTRAN_PROGRAM"), *words, check=False)
