"""The program reads tables, .npy, HDF5 and NetCDF-4 as they are really saved, and writes what others read."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
from program import identity, neurtran

VALUES = np.array([[1.5, -2, 1e-3], [0.25, 1e100, 7]])


def passed_through(source, *sample):
    neurtran("predict", identity(*sample or [3]), source, "out.npy")
    return np.load("out.npy")


def table(text):
    Path("table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return "table.csv"


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,0.001\n0.25,1e100,7",
        "\ufeffa,b,c\r\n1.5, -2, 0.001\r\n0.25, 1e100, 7\r\n\r\n",
        "1.5,-2,0.001,\r0.25,1e100,7,\r,,,\r",
        '"a, first","b","c"\n"1.5","-2","0.001"\n"0.25","1E+100","+7"\n',
        "sep=;\nT (K);q;w\n1,5;-2;0,001\n0,25;1E+100;7\n",
        "air temperature\tq\tw\nK\t-\tm/s\n1.5\t-2\t0.001\n0.25\t1e100\t7\n",
        "1,5\t-2\t0,001\n0,25\t1e100\t7\n",
        "1.5\t\t-2  \t0.001\n  0.25 1e100\t7\n",
        "   1.5000D+00  -2.0000d0   1.0D-3\n   .25   0.1000+101   7.\n",
        "# x y z\n! more\n% and more\n1.5 -2 1e-3  # the first\n\n  # between\n0.25 1e100 7 ! the last\n",
        "Results of run 5\n\n a   b   c\n--- --- ---\n1.5 -2 1e-3\n0.25 1e100 7\n",
        "Température;b;c\n1.5;-2;0.001\n0.25;1e100;7\n".encode("latin-1"),
    ],
)
def test_a_table_as_people_save_it(text):
    np.testing.assert_array_equal(passed_through(table(text)), VALUES)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("", "no line of numbers"),
        ("a,b,c\n1,2,3\n4,5\n", "line 3: it has 2 values, but the table has 3 columns"),
        ("a,b,c\r\n\r\n1,,3\r\n", "line 3: column 2 ('b') is empty"),
        ("1,2.O,3\n4,5,6\n", "line 1: column 2 holds '2.O', which is no number"),
        ("NA,NA,NA\n4,5,6\n", "line 1: column 1 holds 'NA'"),
        ("1,2,3\n#N/A,5,6\n", "line 2: column 1 holds '#N/A'"),
        ("1 2 3\n4 ***** 6\n", "line 2: column 2 holds '*****'"),
        ("1 2 3\na b c\n4 5 6\n", "line 2: column 1 holds 'a'"),
        ("1 2 1e999\n", "line 1: column 3"),
        ("1;2,5;3\n4;1.000;6\n", "line 2: with '1.000', the numbers have both points and commas"),
        ('1,"2,500",3\n', "line 1: a comma could mark decimals or thousands"),
        ("0,1,2\n0.5,0.1,0.2\n", "line 1: '0,1,2' could be data, or a header"),
        ("1,2\n3,4\n", "has 2 values for a sample, but 'x' has the shape (3)"),
        ("1,2,3\n".encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04", ".npz or .xlsx"),
    ],
)
def test_a_bad_table_gets_its_line_and_cause(text, phrase):
    message = neurtran("predict", identity(3), table(text), "out.npy", status=1)
    assert phrase in message and "table.csv" in message
    assert not Path("out.npy").exists()


@pytest.mark.parametrize("columns", ["u,v-wind,w", "2,3,5", "u,3,w", "2-3,w"])
def test_columns_are_chosen_by_name_or_number(columns):
    table("date,u,v-wind,note,w\n2020-01-01 12:00,1.5,-2,calm,0.001\n2020-01-02 12:00,0.25,1e100,,7\n")
    np.testing.assert_array_equal(passed_through("table.csv:" + columns), VALUES)
    assert "no column 'x'; its columns are 1 to 5, or 'date', 'u'" in neurtran(
        "predict", identity(1), "table.csv:x", "out.npy", status=1
    )


def test_a_row_takes_the_shape_of_a_sample():
    np.testing.assert_array_equal(passed_through(table("1 2 3 4 5 nan"), 2, "free"), [[[1, 2, 3], [4, 5, np.nan]]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8", "<f2", ">i2", "i1", "<u4", ">i8", "u1", "?"])
def test_npy_in_either_order_and_byte_order(dtype, order):
    values = np.asarray(np.arange(24).reshape(2, 3, 4) - (0 if "u" in dtype else 7), dtype, order)
    np.save("in.npy", values)
    np.testing.assert_array_equal(passed_through("in.npy", 3, 4), values)


def test_a_bad_npy_is_refused():
    for array in np.zeros((2, 3), complex), np.zeros(2, "f4,f4"), np.array([["a"] * 3]):
        np.save("in.npy", array)
        assert "must hold plain reals" in neurtran("predict", identity(3), "in.npy", "out.npy", status=1)
    np.save("in.npy", VALUES)
    whole = Path("in.npy").read_bytes()
    for damaged in whole[:7], whole[:40], whole[:-1], whole.replace(b"(2, 3), }      ", b"(2, 3000000), }"):
        Path("in.npy").write_bytes(damaged)
        assert "in.npy" in neurtran("predict", identity(3), "in.npy", "out.npy", status=1)


def test_a_packed_netcdf_variable_with_gaps():
    with netCDF4.Dataset("run.nc", "w") as file:
        file.createDimension("time", None), file.createDimension("level", 3)
        state = file.createVariable("state", "i2", ("time", "level"), fill_value=-9)
        state.scale_factor = 0.5
        state[:] = np.ma.masked_equal([[1, 2.5, 3], [4, 0, 6]], 0)
    np.testing.assert_array_equal(passed_through("run.nc:state"), [[1, 2.5, 3], [4, np.nan, 6]])
    assert "FILE:VARIABLE; it holds 'state'" in neurtran("predict", identity(3), "run.nc", "out.npy", status=1)


def test_others_read_what_it_writes():
    values = np.random.default_rng(0).normal(size=(5, 3))
    np.save("in.npy", values)
    for name in "out.csv", "out.tsv", "out.txt", "out.h5", "out.nc:result":
        neurtran("predict", identity(3), "in.npy", name)
    with h5py.File("out.h5") as plain, netCDF4.Dataset("out.nc") as netcdf:
        found = [plain["y"][()], netcdf["result"][:]]
    for one in (
        *found,
        np.loadtxt("out.csv", delimiter=","),
        np.loadtxt("out.tsv", delimiter="\t"),
        np.loadtxt("out.txt"),
    ):
        np.testing.assert_array_equal(one, values)


def test_no_data_is_overwritten():
    with h5py.File("data.h5", "w") as file:
        file["x"] = VALUES
    np.save("in.npy", VALUES)
    before = Path("data.h5").read_bytes()
    assert "would be overwritten" in neurtran("predict", identity(3), "data.h5:x", "./data.h5:y", status=2)
    assert "it holds 'x', which would be lost" in neurtran("predict", identity(3), "in.npy", "data.h5:y", status=1)
    assert Path("data.h5").read_bytes() == before
