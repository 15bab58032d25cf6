"""Training from files that h5py and netCDF4 write, beside the same data in memory."""

import os
import subprocess
import sys
from pathlib import Path

import binding
import h5py
import numpy as np
import pytest
from binding import FILE_ERROR, INVALID_ARGUMENT, Dataset, Error, Network, describe
from parameters import get_parameters

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(203, 5)).astype("f4")
Y = RANDOM.normal(size=(203, 3))
WEIGHTS = RANDOM.random(203)
LABELS = RANDOM.integers(0, 3, 203)
SMALL = {"batch_size": 16, "buffer_bytes": 3000}


def compiled(loss="mse"):
    hidden = describe("Gemm", out_features=7, activation="tanh")
    layers = [describe("Input", shape=5), describe("Standardize"), hidden, describe("Gemm", out_features=3)]
    network = Network(layers, dtype="float64", seed=0)
    network.compile(loss, "adam", learning_rate=0.01)
    return network


def assert_alike(network, expected):
    np.testing.assert_allclose(get_parameters(network), get_parameters(expected), rtol=1e-9)
    assert network.history().keys() == expected.history().keys()
    for name, values in expected.history().items():
        np.testing.assert_allclose(network.history()[name], values, rtol=1e-11, err_msg=name)


@pytest.fixture(params=["contiguous", "compressed", "netcdf"])
def stored(request, tmp_path):
    """Writes an array to the one file, and gives its `Dataset`."""
    path, names = tmp_path / "data", iter("abcdefgh")

    def write(values, **options):
        name = next(names)
        if request.param == "netcdf":
            with pytest.importorskip("netCDF4").Dataset(path, "a" if path.exists() else "w") as file:
                axes = [file.createDimension(f"{name}{i}", n if i else None) for i, n in enumerate(values.shape)]
                file.createVariable(name, values.dtype, axes)[:] = values
        else:
            chunking = {"chunks": (11, 2)[: values.ndim], "compression": 1} if request.param == "compressed" else {}
            with h5py.File(path, "a") as file:
                file.create_dataset(name, data=values, **chunking)
        return Dataset(path, name, **options)

    return write


def test_fit_validation_and_evaluate_agree_with_memory(stored):
    streamed, expected = compiled(), compiled()
    validation = stored(X, first=150, count=40), stored(Y, first=163)
    arrays = stored(X), stored(Y), stored(WEIGHTS)
    streamed.fit(*arrays, validation=validation, epochs=2, shuffle=0, **SMALL)
    expected.fit(X, Y, WEIGHTS, validation=(X[150:190], Y[163:]), epochs=2, shuffle=0, **SMALL)
    assert_alike(streamed, expected)
    assert streamed.evaluate(*arrays) == pytest.approx(expected.evaluate(X, Y, WEIGHTS), rel=1e-11)


def test_arrays_and_datasets_mix_and_labels_have_an_origin(stored):
    expected = compiled("cross_entropy")
    options = {"validation_split": 0.25, "epochs": 2, "shuffle": 0, **SMALL}
    expected.fit(X, LABELS, **options)
    for data in [(stored(X), LABELS), (X, stored((LABELS + 1).astype("u1"), origin=1))]:
        network = compiled("cross_entropy")
        network.fit(*data, **options)
        assert_alike(network, expected)


@pytest.mark.parametrize("buffer_bytes", [1, 700, 3000, 10**6])
def test_shuffling_takes_each_sample_once_an_epoch(stored, buffer_bytes):
    seen = []

    def note(outputs, targets):
        np.testing.assert_array_equal(outputs, targets)
        seen.extend(targets[:, 0].astype(int))
        return 0, 0

    numbers = np.arange(203, dtype="f4").repeat(3).reshape(203, 3)
    network = Network(
        [describe("Input", shape=3), describe("Gemm", out_features=3, init="identity", bias_init="zeros")]
    )
    network.compile(note, "sgd")
    network.fit(stored(numbers), stored(numbers), epochs=2, batch_size=16, buffer_bytes=buffer_bytes)
    first, second = np.reshape(seen, (2, 203))
    assert sorted(first) == sorted(second) == list(range(203))
    assert np.mean(first == second) < 0.2
    assert np.mean(np.diff(first) == 1) < 0.3


@pytest.mark.parametrize("stop", [1, 6, 13, 20])
def test_a_stop_in_mid_epoch_changes_no_bit(stored, tmp_path, stop):
    data, options = (stored(X), stored(Y)), {"until_epoch": 3, "validation_split": 0.1, **SMALL}
    compiled().fit(*data, checkpoint=tmp_path / "unbroken.h5", **options)
    compiled().fit(*data, checkpoint=tmp_path / "model.h5", callback=lambda at: at.steps == stop, **options)
    network = Network(tmp_path / "model.h5")
    assert network.steps() == stop
    network.fit(*data, checkpoint=tmp_path / "model.h5", **options)
    assert (tmp_path / "model.h5").read_bytes() == (tmp_path / "unbroken.h5").read_bytes()


def test_packed_values_train_as_netcdf4_unpacks_them_and_missing_targets_are_left_out(tmp_path):
    netcdf4, path = pytest.importorskip("netCDF4"), tmp_path / "packed.nc"
    with netcdf4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        for name, values in {"x": X, "y": Y[:190]}.items():
            axes = "time", file.createDimension(name + "_level", values.shape[1]).name
            variable = file.createVariable(name, "i2", axes, fill_value=-9999, zlib=True)
            variable.setncatts({"scale_factor": 1e-3, "add_offset": 0.5})
            variable[: len(values)] = np.ma.masked_greater(values, 1.5)
    with netcdf4.Dataset(path) as file:
        x, y = file["x"][:], file["y"][:]
    assert y.mask[190:].all()
    streamed, expected = compiled(), compiled()
    for network in streamed, expected:  # The statistics would leave out the fill values of the file alone.
        network.train_step(X, Y)
    streamed.fit(Dataset(path, "x", fill=0.25), Dataset(path, "y"), shuffle=0, **SMALL)
    expected.fit(x.filled(0.25), y.filled(0), mask=~y.mask, shuffle=0, **SMALL)
    assert_alike(streamed, expected)
    with pytest.raises(Error, match=r"'x' of .*packed\.nc.*missing") as raised:
        compiled().fit(Dataset(path, "x"), Dataset(path, "y"))
    assert raised.value.status == INVALID_ARGUMENT


def test_a_nan_that_the_file_does_not_mark_as_missing_is_an_error(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["y"] = np.where(Y > 2, np.nan, Y)
    with pytest.raises(Error, match="finite"):
        compiled().fit(X, Dataset(tmp_path / "data.h5", "y"))


def test_damage_that_the_reader_meets_ends_fit_with_its_message(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.create_dataset("y", data=Y, chunks=(8, 3), compression=1).id.write_direct_chunk((160, 0), b"damage")
    network = compiled()
    network.train_step(X, Y)  # Before the first step, fit would look at the targets' size.
    with pytest.raises(Error, match=r"'y' of .*data\.h5.*cannot read it") as raised:
        network.fit(X, Dataset(tmp_path / "data.h5", "y"), shuffle=0, batch_size=16, buffer_bytes=1000)
    assert raised.value.status == FILE_ERROR
    assert 1 < network.steps() <= 11
    assert np.isfinite(network.train_step(X, Y))


def test_the_host_may_use_hdf5_while_a_file_is_read_ahead(stored, tmp_path):
    streamed, expected = compiled(), compiled()
    data = stored(X), stored(Y)

    def use_hdf5(progress):
        with h5py.File(data[0].path) as file:
            assert len(file["a"]) == 203
        streamed.save(tmp_path / "model.h5")
        assert Network(tmp_path / "model.h5").steps() == progress.steps

    streamed.fit(*data, callback=use_hdf5, shuffle=0, **SMALL)
    expected.fit(X, Y, shuffle=0, **SMALL)
    assert_alike(streamed, expected)


MEASURE = """
import re, sys
from binding import Dataset, Network, describe
network = Network([describe("Input", shape=250), describe("Gemm", out_features=1)])
network.compile("mse", "sgd", learning_rate=1e-4)
network.fit(Dataset(sys.argv[1], "x"), Dataset(sys.argv[1], "y"), batch_size=500, buffer_bytes=4_000_000)
print(network.steps(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="it needs Linux and a build without sanitizers"
)
@pytest.mark.parametrize("chunk", [None, 2])
def test_memory_does_not_grow_with_the_file(tmp_path, chunk):
    def peak_kilobytes(samples):
        with h5py.File(tmp_path / "data.h5", "w") as file:
            x = file.create_dataset("x", (samples, 250), "f4", chunks=chunk and (chunk, 250))
            for at in range(0, samples, 10_000):
                x[at : at + 10_000] = np.ones((10_000, 250), "f4")
            file["y"] = np.ones((samples, 1), "f4")
        command = [sys.executable, "-c", MEASURE, tmp_path / "data.h5"]
        steps, peak = subprocess.check_output(command, cwd=Path(binding.__file__).parent).split()
        (tmp_path / "data.h5").unlink()
        assert int(steps) == samples // 500
        return int(peak)

    small, large = peak_kilobytes(20_000), peak_kilobytes(200_000)
    print(f"{small} kB for 20 MB, {large} kB for 200 MB")
    assert large - small < 1500


def test_ids_in_a_file_must_say_what_they_count_from(stored):
    def embedded():
        network = Network([describe("Input", shape=2), describe("Embedding", id_count=3, out_features=3)], seed=0)
        network.compile("mse", "sgd")
        return network

    ids, targets = np.stack([LABELS, LABELS[::-1]], 1), np.stack([Y, -Y], 1)
    from_file, in_memory = embedded(), embedded()
    with pytest.raises(Error, match="needs the option origin"):
        from_file.fit(stored(ids + 1), targets)
    from_file.fit(stored(ids + 1, origin=1), targets, shuffle=0, **SMALL)
    in_memory.fit(ids, targets, shuffle=0, **SMALL)
    np.testing.assert_array_equal(get_parameters(from_file), get_parameters(in_memory))


def test_a_variable_of_the_wrong_shape_is_refused_before_it_is_read(tmp_path):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("y", (10**11,), "f4", chunks=(1000,), fillvalue=1)[0] = 2
    with pytest.raises(Error, match="must have the shape"):
        compiled().fit(X, Dataset(tmp_path / "huge.h5", "y"))
