"""Training on series of files, the scale of the targets, and the scores."""

import math
import os
import subprocess
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from history_files import COLUMNS, SCALES, at_sea, columns, write_day
from numpy.testing import assert_allclose, assert_array_equal

import neurtran as nt

RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def days(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nt.set_verbosity(1)
    return [write_day(f"day{day}.nc", day, 6, "NETCDF3_CLASSIC" if day % 2 else "NETCDF4") for day in range(5)]


def data(path="day*.nc", inputs="T Q height"):
    return [nt.Dataset(path, names, sample_dims=COLUMNS, skip_missing=True) for names in (inputs, "dT")]


def arrays(paths):
    x, y = columns(paths, "T Q height"), columns(paths, "dT")
    return x[at_sea(x)], y[at_sea(x)]


def scheme(*middle, outputs=5, loss="mse", **options):
    layers = [nt.input(11), nt.standardize(), *middle, nt.dense(outputs, init=0), nt.destandardize()]
    net = nt.Network(layers, seed=1, dtype="float64")
    net.compile(loss, nt.Adam(0.03), **options)
    return net


def test_files_train_as_their_arrays_do(days):
    a, b = scheme(), scheme()
    on_files = a.fit(*data(days[:4]), epochs=2, shuffle=False, validation=data(days[4]), buffer_bytes=3000)
    on_arrays = b.fit(*arrays(days[:4]), epochs=2, shuffle=False, validation=arrays(days[4:]))
    assert on_files == on_arrays
    assert_array_equal(a.get_parameters(), b.get_parameters())


def test_tiny_targets_train_on_every_level(days):
    net = scheme(metrics="r2 bias")
    history = net.fit(*data("day[0-3].nc"), epochs=40, validation=data("day4.nc"))
    x, y = arrays(days[4:])
    assert history["val_r2"][-1] > 0.999 and history["loss"][0] > 0.1
    assert (net.evaluate(*data("day4.nc"), per_element=True)["r2"] > 0.999).all()
    assert_allclose(net.predict(x) / SCALES, y / SCALES, atol=0.1)


def test_tiny_targets_without_the_layer_are_an_error(days):
    net = nt.Network([nt.input(11), nt.standardize(), nt.dense(5)])
    net.compile("mse", nt.Adam())
    before = net.get_parameters()
    for train in (net.fit, net.train_step):
        with pytest.raises(nt.Error, match="destandardize"):
            train(*arrays(days))
    assert_array_equal(net.get_parameters(), before)


def test_the_loss_is_in_the_units_of_the_layer(days):
    x, y = arrays(days)
    y[:, 2] = 7
    net = scheme()
    net.adapt(x, y)
    errors = (net.predict(x) - y)[:, [0, 1, 3, 4]] / y.std(0)[[0, 1, 3, 4]]
    assert (net.predict(x)[:, 2] == 7).all()
    assert net.evaluate(x, y)["loss"] == pytest.approx((errors**2).sum() / y.size)
    net.save("net.onnx")
    assert_allclose(nt.load("net.onnx").predict(x), net.predict(x), rtol=1e-10)


def test_adapt_accumulates_also_through_a_checkpoint(days):
    x, y = arrays(days)
    whole, parts = scheme(), scheme()
    whole.adapt(x, y)
    for part in np.split(np.arange(len(x)), [1, 40, 41, 200]):
        parts.adapt(x[part], y[part], accumulate=True)
        parts.save("net.h5")
        parts = nt.load("net.h5")
    assert_allclose(parts.predict(x), whole.predict(x), rtol=1e-9)
    parts.adapt(x[:50], y[:50])
    whole.adapt(x[:50], y[:50])
    assert_array_equal(parts.predict(x), whole.predict(x))


def test_a_restart_keeps_its_bits():
    options = {"until_epoch": 3, "batch_size": 8, "buffer_bytes": 8000}
    whole, stopped = scheme(nt.dropout(0.1)), scheme(nt.dropout(0.1))
    whole.fit(*data(), **options)
    stopped.fit(*data(), **options, checkpoint="run.h5", callback=lambda progress: progress.steps == 47)
    resumed = nt.load("run.h5")
    assert resumed.steps() == 47
    assert resumed.fit(*data(), **options) == whole.history()
    assert_array_equal(resumed.get_parameters(), whole.get_parameters())
    assert_array_equal(resumed.trained_on().least, whole.trained_on().least)


def test_shuffling_mixes_the_files_and_takes_each_sample_once(days):
    seen = []

    def loss(outputs, targets):
        seen.append(targets[:, 0])
        return np.zeros(len(outputs)), np.zeros_like(outputs)

    net = nt.Network([nt.input(11), nt.dense(1)], dtype="float64")
    net.compile(loss, nt.SGD(0.1))
    net.fit(data()[0], nt.Dataset("day*.nc", "ps", sample_dims=COLUMNS), batch_size=16, buffer_bytes=12000)
    expected = columns(days, "ps")[at_sea(columns(days, "T")), 0]
    assert sorted(np.concatenate(seen)) == sorted(expected)
    files = [{expected.tolist().index(value) // 54 for value in batch} for batch in seen]
    assert np.mean([len(each) for each in files]) > 2.5


@pytest.mark.parametrize("batch_size", [1, 7, 500])
def test_metrics_follow_their_definitions(batch_size):
    net = nt.Network([nt.input((4, 3)), nt.dense(3, "tanh", init="identity")], dtype="float64")
    x = RANDOM.normal(size=(50, 4, 3))
    y, weights = np.tanh(x) + 0.1 + 0.2 * RANDOM.normal(size=x.shape) + np.arange(3), RANDOM.random(50)
    errors = np.tanh(x) - y
    net.compile("mse", nt.SGD(0.1), metrics="r2 bias")

    def mean(values):
        return np.average(values, 0, weights)

    r2 = 1 - mean(errors**2) / mean((y - mean(y)) ** 2)
    options = {"weights": weights, "batch_size": batch_size}
    scores = net.evaluate(x, y, per_element=True, **options)
    expected = {"mse": mean(errors**2), "mae": mean(abs(errors)), "bias": mean(errors), "r2": r2}
    for name, values in {**expected, "rmse": np.sqrt(expected["mse"])}.items():
        assert_allclose(scores[name], values, rtol=1e-10, err_msg=name)
    assert_allclose(net.evaluate(x, y, axis=0, **options)["bias"], mean(errors).mean(1))
    assert_allclose(net.evaluate(x, y, axis=-1, **options)["mse"], mean(errors**2).mean(0))
    totals = net.evaluate(x, y, **options)
    assert (totals["r2"], totals["bias"]) == pytest.approx((r2.mean(), mean(errors).mean()))


def test_the_likelihood_and_crps_follow_their_definitions():
    net = nt.Network([nt.input(4), nt.dense(4, init="identity")], dtype="float64")
    x, y = RANDOM.normal(size=(6, 4)) / 2, RANDOM.normal(size=(6, 2))
    mean, spread = x[:, :2], np.exp(x[:, 2:])
    density = np.exp(-(((y - mean) / spread) ** 2) / 2) / spread / math.sqrt(2 * math.pi)
    net.compile("gaussian_nll", nt.SGD(0.1), metrics="mae")
    assert net.evaluate(x, y) == pytest.approx({"loss": -np.log(density).mean(), "mae": abs(mean - y).mean()})
    distances = (np.arange(-10000, 10000) + 0.5)[:, None, None] * 2e-3
    below = (1 + np.vectorize(math.erf)((y + distances - mean) / spread / math.sqrt(2))) / 2
    net.compile("crps", nt.SGD(0.1))
    assert net.evaluate(x, y)["loss"] == pytest.approx(((below - (distances > 0)) ** 2).sum(0).mean() * 2e-3, rel=1e-5)


@pytest.mark.parametrize("loss", ["gaussian_nll", "crps"])
def test_a_spread_is_learned_in_physical_units(loss):
    x = RANDOM.normal(size=(4000, 11))
    y = 1e-8 * (5 + x[:, :2] + [0.5, 0.1] * RANDOM.normal(size=(4000, 2)))
    net = scheme(outputs=4, loss=loss, schedule=nt.rate_schedule("cosine", steps=640))
    net.fit(x, y, epochs=20, batch_size=128)
    found = net.predict(x)
    assert_allclose(found[:, :2] / 1e-8, 5 + x[:, :2], atol=0.2)
    assert_allclose(np.exp(found[:, 2:].mean(0)), [0.5e-8, 0.1e-8], rtol=0.1)


@pytest.mark.parametrize(("name", "value"), [("Q", np.inf), ("dT", np.inf), ("ps", np.nan)])
def test_an_error_about_a_nan_names_the_array_the_file_and_the_sample(name, value):
    with netCDF4.Dataset("day3.nc", "a") as file:
        file[name][(4, 2, 0, 3) if name != "ps" else (4, 0, 3)] = value
    x, y = (nt.Dataset("day*.nc", names, sample_dims=COLUMNS) for names in ("T Q ps", "dT"))
    if name != "ps":
        x = nt.Dataset("day*.nc", "T Q ps", sample_dims=COLUMNS, skip_missing=True)
    else:
        x = nt.Dataset("day*.nc", ["ps"] * 11, sample_dims=COLUMNS)
    with pytest.raises(nt.Error, match=f"variable '{name}' of 'day3.nc'.*time 4.*lat 0, lon 3"):
        scheme().fit(x, y)


def test_a_nan_in_an_array_is_named_too(days):
    x, y = arrays(days)
    net = scheme()
    net.adapt(x, y)
    x[77, 3] = np.nan
    with pytest.raises(nt.Error, match=r"NaN.*sample 77|sample 77.*NaN"):
        net.fit(x, y)


def test_a_checkpoint_remembers_its_variables(days):
    net = scheme()
    net.fit(*data())
    net.save("net.h5")
    net = nt.load("net.h5")
    x, y = arrays(days)
    inputs, targets = net.trained_on(), net.trained_on(net.output_names[0])
    assert [one[:2] for one in inputs.variables] == [("T", "K"), ("Q", "kg/kg"), ("height", "")]
    assert targets.variables == [("dT", "K/s", ["time", "lev", "lat", "lon"], [-1, 5, -1, -1])]
    assert_array_equal([inputs.least, inputs.most], [x.min(0), x.max(0)])
    assert_array_equal(targets.most, y.max(0))
    known = nt.Dataset(Path().glob("day*.nc"), skip_missing=True)
    assert net.evaluate(known, known) == net.evaluate(*data(inputs="height Q T")) == net.evaluate(x, y)


def test_joined_variables_take_the_axis_that_the_network_has_for_them(days):
    x = columns(days, "T Q")
    x = x[at_sea(x)].reshape(-1, 2, 5)
    for shape, expected in ((2, 5), x), ((5, 2), x.transpose(0, 2, 1)):
        net = nt.Network([nt.input(shape), nt.activation("linear")], dtype="float64")
        assert not net.evaluate(*[data(inputs="T Q")[0]] * 2, per_element=True)["mse"].any()
        net.adapt(data(inputs="T Q")[0])
        assert_array_equal(net.trained_on().most, expected.max(0).ravel())


def test_predictions_go_to_a_file_on_the_same_grid(days):
    net = scheme()
    net.adapt(*data())
    net.predict_to_file(data()[0], "out.nc", like=data()[1], names="heating")
    x = columns(days, "T Q height")
    expected = np.where(at_sea(x)[:, None], net.predict(np.nan_to_num(x)), np.nan)
    with netCDF4.Dataset("out.nc") as file, netCDF4.Dataset(days[0]) as first:
        found = file["heating"]
        assert (found.dimensions, found.units, found._FillValue) == (first["dT"].dimensions, "K/s", -9999)
        assert_allclose(found[:].filled(np.nan).transpose(0, 2, 3, 1).reshape(-1, 5), expected, rtol=1e-6)
        assert_array_equal(file["lat"][:], first["lat"][:])
        assert file["time"].units == first["time"].units
        assert_array_equal(file["time"][:], (np.arange(5)[:, None] + np.arange(6) / 4).ravel())
    net.predict_to_file(data()[0], "out.nc", names="heating")
    with pytest.raises(nt.Error, match="input too"):
        net.predict_to_file(data()[0], days[1])
    before = Path(days[1]).read_bytes()
    with pytest.raises(nt.Error, match="not replaced"):
        net.predict_to_file(data(days[0])[0], days[1])
    assert Path(days[1]).read_bytes() == before


def test_several_inputs_and_outputs_have_their_own_scales(days):
    graph = nt.LayerGraph()
    inputs = [graph.add(nt.input(size, name=name)) for name, size in (("T", 5), ("Q", 5), ("ps", 1))]
    joined = graph.add([nt.concatenate_layer(), nt.standardize()], inputs)
    for name, size in ("dT", 5), ("pressure", 1):
        graph.output(graph.add([nt.dense(size, init=0), nt.destandardize()], joined), name)
    net = nt.Network(graph, dtype="float64")
    net.compile("mse", nt.Adam(0.03), metrics="r2")
    x = tuple(nt.Dataset("day*.nc", name, sample_dims=COLUMNS, skip_missing=True) for name in ("T", "Q", "ps"))
    history = net.fit(x, (data()[1], x[2]), epochs=30, buffer_bytes=4000)
    assert min(history["dT.r2"][-1], history["pressure.r2"][-1]) > 0.99
    assert net.trained_on("ps").variables[0].name == "ps"
    assert net.trained_on("ps").most == columns(days, "ps")[at_sea(columns(days, "T"))].max()


@pytest.mark.skipif("NEURTRAN_PROGRAM" not in os.environ, reason="the program is not built")
def test_the_program_finds_an_output_by_its_variable():
    graph = nt.LayerGraph()
    x = graph.add(nt.input(11))
    for name in "first", "second":
        graph.output(graph.add([nt.dense(5, init=0), nt.destandardize()], x), name)
    net = nt.Network(graph)
    net.adapt(data()[0], (data()[1], data(inputs="T")[0]))
    net.save("net.h5")
    command = [os.environ["NEURTRAN_PROGRAM"], "predict", "net.h5", "day0.nc", "--skip-missing"]
    subprocess.run([*command, "out.nc", "out.nc", "--like", "T", "--like", "dT"], check=True)
    subprocess.run([*command, "one.nc:T"], check=True)
    with netCDF4.Dataset("out.nc") as both, netCDF4.Dataset("one.nc") as one:
        assert both["dT"][:].max() < 1e-6 and both["T"][:].min() > 270 and one["T"][:].min() > 270
    assert (
        b"second=FILE.nc"
        in subprocess.run([*command, "new.nc", "--like", "T"], capture_output=True, check=False).stderr
    )


def reverse(path, dimension):
    with netCDF4.Dataset(path, "a") as file:
        for variable in file.variables.values():
            if dimension in variable.dimensions:
                variable[:] = np.flip(variable[:], variable.dimensions.index(dimension))
    return path


def test_levels_that_run_the_other_way_than_in_training_are_an_error():
    other = reverse(write_day("other.nc", 1), "lev")
    net = scheme()
    with pytest.raises(nt.Error, match=r"validation.*other\.nc.*'lev' of 'T' runs the other way"):
        net.fit(*data(), validation=data(other))
    net.fit(*data())
    net.save("net.h5")
    with pytest.raises(nt.Error, match="runs the other way"):
        nt.load("net.h5").evaluate(*data(other))
    with pytest.raises(nt.Error, match="'lev' of 'dT' runs the other way"):
        net.predict_to_file(data()[0], "out.nc", like=data(other)[1])


def test_files_on_other_grids_train_but_are_not_mixed_up(days):
    net = scheme()
    net.adapt(*data())
    before = net.evaluate(*data())
    write_day("targets3.nc", 3, 6)
    reverse(days[3], "lat")
    assert net.evaluate(*data()) == pytest.approx(before)
    with pytest.raises(nt.Error, match="coordinate 'lat'"):
        net.evaluate(*data(inputs="T Q day0.nc:height"))
    with pytest.raises(nt.Error, match=r"targets3\.nc.*coordinate 'lat'"):
        net.evaluate(data()[0], data([*days[:3], "targets3.nc", days[4]])[1])
    with pytest.raises(nt.Error, match=r"'day3\.nc' has another grid"):
        net.predict_to_file(data()[0], "out.nc")
    net.predict_to_file(data(days[0])[0], "out.nc", like=data(days[3])[1])
    with netCDF4.Dataset("out.nc") as file:
        assert file["lat"][:].tolist() == [0, 10, 20]


def test_names_go_to_the_variables_that_they_are_listed_with():
    net = scheme(outputs=10)
    x, y, reversed_y = (data(inputs=names)[0] for names in ("T Q height", "T dT", "dT T"))
    net.adapt(x, y)
    for like, names in (reversed_y, "small large"), (reversed_y, "dT T"), (None, "dT T"):
        Path("out.nc").unlink(missing_ok=True)
        net.predict_to_file(x, "out.nc", like=like, names=names)
        with netCDF4.Dataset("out.nc") as file:
            assert [file[name][:].mean() > 1 for name in names.split()] == [False, True]
    with pytest.raises(nt.Error, match="other values"):
        net.predict_to_file(x, "new.nc", names="dT")


@pytest.mark.parametrize(("calendar", "days_between"), [("julian", 366), ("standard", 365), ("360_day", 360)])
def test_columns_keep_their_places_and_times(calendar, days_between):
    for year in 1900, 1901:
        with netCDF4.Dataset(f"cam{year}.nc", "w") as file:
            file.createDimension("time", None), file.createDimension("ncol", 3)
            time = file.createVariable("time", "f8", ("time",))
            time.units, time.calendar, time[:] = f"days since {year}-01-01 00:00:00 UTC", calendar, [1]
            latitude = file.createVariable("lat", "f8", ("ncol",))
            latitude.units, latitude[:] = "degrees_north", [5, -3, 8]
            file.createVariable("a", "f4", ("time", "ncol"))[:] = [[1, 2, 3]]
    net = nt.Network([nt.input(1), nt.dense(1)])
    net.predict_to_file(nt.Dataset("cam*.nc", "a", sample_dims="time ncol"), "out.nc", names="b")
    with netCDF4.Dataset("out.nc") as file:
        assert (file["b"].coordinates, file["lat"][:].tolist()) == ("lat", [5, -3, 8])
        assert file["time"][:].tolist() == [1, 1 + days_between]
