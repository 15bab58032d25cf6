"""Series of NetCDF files, read as columns. netCDF4 says what is right."""

import os
import shutil
import subprocess

import netCDF4
import numpy as np
import pytest
from history_files import COLUMNS, FIELD, at_sea, columns, write_day
from numpy.testing import assert_allclose, assert_array_equal
from test_datasets import command, read

FORMS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC", "NETCDF4"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(path, names, sample_dims=COLUMNS, **options):
    values = read(path, names, sample_dims=sample_dims, **options).values
    return np.ma.filled(values.astype("f8"), np.nan).reshape(len(values), -1)


def refusal(path, names, **options):
    done = subprocess.run(command(path, names, **options), capture_output=True, check=False)
    assert done.returncode in (1, 2, 3)
    return done.stderr.decode()


@pytest.mark.parametrize("form", FORMS)
def test_each_file_has_its_own_packing_and_fill_value(form):
    paths = [write_day(f"day{day}.nc", day, 1 + day % 3, form, packed=day != 2) for day in (1, 2, 9, 10)]
    assert_array_equal(rows("day*.nc", "T", step=7), columns(paths, "T"))


def test_a_series_may_mix_formats_and_orders_of_the_dimensions():
    orders = FIELD, ("time", "lat", "lon", "lev"), ("lev", "time", "lat", "lon"), FIELD, FIELD
    paths = [
        write_day(f"d{day}.nc", day, form=form, order=order)
        for day, (form, order) in enumerate(zip(FORMS, orders, strict=True))
    ]
    assert_array_equal(rows("d?.nc", "T Q"), columns(paths, "T Q"))
    assert_array_equal(rows("d3.nc", "Q", more="d[01].nc"), columns([paths[3], *paths[:2]], "Q"))
    assert_array_equal(rows("{d4,d0}.nc", "Q"), columns([paths[4], paths[0]], "Q"))


@pytest.mark.parametrize("seed", range(24))
def test_any_dimensions_may_count_samples(seed):
    random = np.random.default_rng(seed)
    order = tuple(random.permutation(FIELD))
    counting = " ".join(random.permutation(["time", *random.choice(FIELD[1:], random.integers(4), replace=False)]))
    names = " ".join(random.choice(["T", "Q", "ps", "dT"], random.integers(1, 4), replace=False))
    names = "T " * (names == "ps") + names + " height" * (seed % 2)
    paths = [write_day(f"day{day}.nc", day, random.integers(1, 4), order=order) for day in range(3)]
    expected = columns(paths, names, counting)
    if "ps" in names and "lev" not in counting:
        names, expected = "Q " + names, columns(paths, "Q " + names, counting)
    first = random.integers(len(expected))
    found = rows("day*.nc", names, counting, first=first, step=random.integers(1, 30))
    assert_array_equal(found, expected[first:])


def test_samples_with_a_missing_input_are_left_out():
    paths = [write_day(f"day{day}.nc", day, packed=True) for day in range(3)]
    with netCDF4.Dataset(paths[1], "a") as file:
        file["Q"][1, 4, 0, 0] = np.ma.masked
        file["ps"][0, 2, 2] = np.nan
    expected = columns(paths, "T Q ps height")
    assert at_sea(expected).sum() == 3 * 2 * 9 - 2
    assert_array_equal(rows("day*.nc", "T,Q, ps height", skip_missing=1, step=5), expected[at_sea(expected)])
    part = expected[10:50]
    assert_array_equal(rows("day*.nc", "T Q ps height", skip_missing=1, first=10, count=40), part[at_sea(part)])
    assert_array_equal(rows("day*.nc", "T Q ps height", fill=-1), np.nan_to_num(expected, nan=-1))


def test_a_folder_that_exists_is_no_pattern(tmp_path):
    (tmp_path / "run [1]").mkdir()
    paths = [write_day(tmp_path / "run [1]" / f"day{day}.nc", day) for day in range(2)]
    for pattern in "run [1]/day*.nc", "r*/day?.nc", tmp_path / "run [1]" / "*.nc":
        assert_array_equal(rows(pattern, "T"), columns(paths, "T"))


def test_a_static_field_may_lie_in_a_file_of_its_own():
    paths = [write_day(f"day{day}.nc", day) for day in range(2)]
    with netCDF4.Dataset("grid.nc", "w") as file:
        for name, size in {"time": 1, "lon": 4, "lat": 3}.items():
            file.createDimension(name, size)
        file.createVariable("z", "i4", ("time", "lon", "lat"))[0] = np.arange(12).reshape(3, 4).T
    assert_array_equal(rows("day*.nc", "T grid.nc:z"), columns(paths, "T height"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: write_day("day1.nc", 1, lev=6), "'lev' = 6"),
        (lambda: netCDF4.Dataset("day1.nc", "w").close(), "T"),
        (lambda: edit(lambda file: file["T"].setncattr("units", "degC")), "it has the units 'degC'"),
        (lambda: edit(lambda file: file["lev"].__setitem__(slice(None), file["lev"][::-1])), "its coordinate 'lev'"),
        (lambda: edit(lambda file: file.renameDimension("lev", "ilev")), "'ilev' = 5"),
        (lambda: subprocess.run(["truncate", "-s", "-200", "day1.nc"], check=True), "truncated"),
        (lambda: subprocess.run(["truncate", "-s", "0", "day1.nc"], check=True), ""),
    ],
)
def test_a_file_that_does_not_fit_is_named(change, cause):
    for day in range(3):
        write_day(f"day{day}.nc", day, form="NETCDF3_CLASSIC")
    change()
    message = refusal("day*.nc", "T", sample_dims=COLUMNS)
    assert "'day1.nc'" in message and cause in message


def edit(change):
    with netCDF4.Dataset("day1.nc", "a") as file:
        change(file)


def test_mistakes_in_the_call_are_named():
    write_day("day0.nc", 0)
    assert "no file fits the pattern 'month*.nc'" in refusal("month*.nc", "T")
    assert "sample_dims has 'latitude'" in refusal("day0.nc", "T", sample_dims="time latitude")
    assert "'lat' twice" in refusal("day0.nc", "T", sample_dims="time lat lat")
    assert "sample_dims must say" in refusal("day0.nc", "T height")
    assert "leaves no sample" in refusal("day0.nc", "T", skip_missing=1)
    assert "'Q'" in refusal("day0.nc", "q")


@pytest.mark.skipif(not shutil.which("ncgen"), reason="there is no ncgen")
@pytest.mark.parametrize("kind", ["classic", "64-bit-offset", "cdf5", "nc4"])
def test_files_from_ncgen(kind):
    text = """netcdf it { dimensions: time = unlimited; lev = 2; lat = 1; lon = 3;
    variables:
      short T(time, lev, lat, lon); T:scale_factor = 0.5f; T:add_offset = 200.f; T:missing_value = -1s;
      byte flag(time, lat, lon); flag:_Unsigned = "true";
      double unset(time, lat, lon);
      int ranged(lat, lon); ranged:valid_range = 0, 10;
    data: T = 1, 2, -1, 4, 5, 6, 7, _, 9, 10, 11, 12; flag = -56, 1, 2, 3, 4, -2; unset = 1, _, 3, _, _, _;
      ranged = 1, 11, 3; }"""
    plain = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}  # It hangs under a sanitizer.
    subprocess.run(["ncgen", "-k", kind, "-o", "it.nc"], input=text.encode(), env=plain, check=True, timeout=60)
    expected = columns(["it.nc"], "T flag unset ranged")
    assert expected[0].tolist() == [200.5, 202, 200, 1, 1] and np.isnan(expected).sum() == 8
    assert_array_equal(rows("it.nc", "T flag unset ranged"), expected)


@pytest.mark.parametrize("form", ["NETCDF3_64BIT", "NETCDF4"])
def test_files_from_xarray(form):
    xarray = pytest.importorskip("xarray")
    paths = [f"out{day}.nc" for day in range(2)]
    for day, path in enumerate(paths):
        with xarray.open_dataset(write_day("day.nc", day)) as data:
            packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280 + day, "_FillValue": -32768}
            squeeze = {"zlib": True, "chunksizes": (1, 5, 2, 2)} if form == "NETCDF4" else {}
            data.to_netcdf(path, format=form, encoding={"T": packing, "Q": {"_FillValue": np.nan, **squeeze}})
    assert_allclose(rows("out*.nc", "T Q ps height"), columns(paths, "T Q ps height"), rtol=1e-15)
