"""Variables that h5py and netCDF4 write, as a source gives them. Those libraries say what is right."""

import os
import re
import resource
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pytest

INVALID_ARGUMENT, UNSUPPORTED, FILE_ERROR = 1, 2, 3
WHOLE = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
COUNTS = np.arange(7 * 3 * 5).reshape(7, 3, 5)


class Read(NamedTuple):
    values: np.ma.MaskedArray
    has_gaps: bool
    chunk: int


def command(path, variable, **options):
    return [
        os.environ["NEURTRAN_READ_DATASET"],
        path,
        variable,
        *(str(word) for pair in options.items() for word in pair),
    ]


def read(path, variable="v", run_with=None, **options):
    done = subprocess.run(command(path, variable, **options), capture_output=True, check=False, **(run_with or {}))
    assert (done.returncode, done.stderr) == (0, b"")
    form, _, data = done.stdout.partition(b"\n")
    dtype, has_gaps, chunk, *shape = form.decode().split()
    values = np.frombuffer(data, dtype).reshape([int(extent) for extent in shape])
    gaps = values == np.iinfo(np.int64).min if dtype == "int64" else np.isnan(values)
    return Read(np.ma.masked_array(values, gaps), has_gaps == "1", int(chunk))


def refusal(path, status, variable="v", **options):
    done = subprocess.run(command(path, variable, **options), capture_output=True, check=False)
    message = done.stderr.decode()
    assert done.returncode == status, message
    assert message.startswith(f"variable '{variable}' of '{path}': ")
    return message


def assert_same(found, expected):
    assert found.shape == np.shape(expected)
    assert found.tolist() == np.ma.asarray(expected).tolist()


@pytest.fixture
def hdf5(tmp_path):
    def write(data=None, attributes=(), name="data.h5", **options):
        with h5py.File(tmp_path / name, "w") as file:
            file.create_dataset("v", data=data, **options).attrs.update(attributes)
        return tmp_path / name

    return write


@pytest.fixture
def netcdf4():
    return pytest.importorskip("netCDF4")


@pytest.fixture
def netcdf(netcdf4, tmp_path):
    """Stores `data` as it is. Gives the path, and what netCDF4 reads there."""

    def write(data, attributes=(), **options):
        with netcdf4.Dataset(tmp_path / "data.nc", "w") as file:
            file.createDimension("n", len(data) + 2)
            variable = file.createVariable("v", data.dtype, ("n",), **options)
            variable.set_auto_maskandscale(False)
            variable.setncatts(dict(attributes))
            variable[: len(data)] = data
        with netcdf4.Dataset(tmp_path / "data.nc") as file:
            return tmp_path / "data.nc", file["v"][:]

    return write


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", [*WHOLE, "f2", "f4", "f8"])
def test_every_type_of_number_keeps_its_extremes(hdf5, code, order):
    if code in WHOLE:
        limits = np.iinfo(code)
        numbers = [limits.min + (code == "i8"), 0, 3, min(limits.max, 2**63 - 1)]
    else:
        limits = np.finfo(code)
        numbers = [limits.min, limits.smallest_subnormal, 0.3, np.inf]
    data = np.array(numbers, order + code)
    found = read(hdf5(data))
    assert found.values.dtype == ("int64" if code in WHOLE else "float64" if code == "f8" else "float32")
    assert not found.has_gaps
    assert_same(found.values, data)


def test_truth_values_and_enumerations_are_integers(hdf5):
    assert_same(read(hdf5(COUNTS % 3 == 0)).values, (COUNTS % 3 == 0).astype(int))
    kinds = h5py.enum_dtype({"sea": 0, "ice": 300}, basetype=">i2")
    assert_same(read(hdf5([300, 0], dtype=kinds)).values, [300, 0])


@pytest.mark.parametrize("seed", range(12))
def test_any_chunks_and_any_ranges_give_the_same_values(hdf5, seed):
    random = np.random.default_rng(seed)
    data = random.random([(900, 7, 101), (11, 530, 510), (3000,), (23, 4, 3, 5)][seed % 4], np.float32)
    chunks = tuple(int(random.integers(1, 1 + extent // (1 + seed % 3))) for extent in data.shape) if seed > 3 else None
    path = hdf5(data, chunks=chunks, **({"compression": 1, "shuffle": True, "fletcher32": True} if seed > 7 else {}))
    first, count = len(data) // 5, len(data) * 2 // 3
    found = read(path, first=first, count=count, step=random.integers(1, count))
    assert found.chunk == (chunks[0] if chunks else 1)
    np.testing.assert_array_equal(found.values.data, data[first : first + count])


def test_first_and_count_must_lie_within_the_variable(hdf5):
    path = hdf5(COUNTS)
    assert_same(read(path, first=5).values, COUNTS[5:])
    assert read(path, first=7).values.shape == (0, 3, 5)
    assert "7 samples, so there are not 3 from number 5 on" in refusal(path, INVALID_ARGUMENT, first=5, count=3)
    for options in ({"first": -1}, {"first": 8}, {"count": -1}):
        assert "it has 7 samples" in refusal(path, INVALID_ARGUMENT, **options)


@pytest.mark.parametrize(
    ("code", "attributes", "fill_value", "dtype"),
    [
        ("i2", {"scale_factor": np.float32(0.1), "add_offset": np.float32(273.15)}, -99, "float32"),
        ("i2", {"scale_factor": 0.1, "add_offset": 273.15}, None, "float64"),
        ("i4", {"scale_factor": np.float32(0.1)}, 3, "float64"),
        ("u1", {"add_offset": np.float32(0.5)}, 0, "float32"),
        ("f4", {"scale_factor": np.float32(3)}, 100, "float32"),
        ("i1", {"_Unsigned": "true", "scale_factor": np.float32(0.5)}, -1, "float32"),
        ("i2", {"_Unsigned": "true", "valid_range": np.int16([1, -2])}, -99, "int64"),
        ("i4", {"missing_value": np.int32([3, -99])}, 100, "int64"),
        ("i2", {"valid_range": np.int16([-1, 3]), "scale_factor": 100.0}, None, "float64"),
        ("f8", {"valid_min": 0.0}, None, "float64"),
        ("f4", {"valid_max": np.float32(3), "missing_value": np.float32(-1)}, None, "float32"),
        ("f4", {}, np.nan, "float32"),
        *((code, {}, None, "int64") for code in WHOLE[2:]),
    ],
)
def test_the_conventions_are_read_as_netcdf4_reads_them(netcdf, code, attributes, fill_value, dtype):
    numbers = np.array([-99, -1, 0, 3, 100, 7])
    path, expected = netcdf(
        (abs(numbers) if code[0] == "u" else numbers).astype(code), attributes, fill_value=fill_value
    )
    found = read(path)
    assert found.has_gaps
    assert found.values.dtype == dtype
    assert expected.mask[-1]
    assert_same(found.values, expected)
    filled = read(path, fill=-7)
    assert not filled.has_gaps
    assert_same(filled.values, expected.astype(dtype).filled(-7))


def test_only_netcdf_has_default_fill_values_and_none_for_bytes(hdf5, netcdf):
    assert_same(read(hdf5(np.int16([-32767, 1]))).values, [-32767, 1])
    assert_same(read(netcdf(np.uint8([255, 1]))[0], count=2).values, [255, 1])


def test_markers_of_another_type_mean_the_nearest_stored_number(hdf5):
    for code in ("f2", "f4"):
        assert read(hdf5(np.array([-999.9, 1], code), {"missing_value": -999.9})).values.tolist() == [None, 1]
    marked = hdf5(np.int8([127, 1, 2]), {"missing_value": [1e20, 1.5, np.nan, 2]})
    assert read(marked).values.tolist() == [127, 1, None]


@pytest.mark.parametrize(
    ("code", "attributes", "expected"),
    [
        ("u1", {"valid_range": np.int16([0, 255])}, [0, 5, 200, 255]),
        ("u1", {"valid_range": np.float32([0, 255])}, [0, 5, 200, 255]),
        ("u1", {"valid_min": np.int16(1), "valid_max": np.int16(250)}, [None, 5, 200, None]),
        ("u1", {"valid_max": np.int32(255), "_FillValue": np.int8(-1)}, [0, 5, 200, None]),
        ("u1", {"valid_range": np.int8([0, -2])}, [0, 5, 200, None]),
        ("u1", {"valid_range": np.int16([0, 254]), "scale_factor": 0.5}, [0, 2.5, 100, None]),
        ("u1", {"valid_range": np.float32([0, 254]), "scale_factor": 0.5}, [0, 2.5, 100, None]),
        ("u1", {"signedness": "unsigned"}, [0, 5, 200, 255]),
        ("u1", {"_Unsigned": "True ", "missing_value": np.int16(255)}, [0, 5, 200, None]),
        ("u1", {"valid_range": np.int16([0, 100])}, [0, 5, None, None]),
        ("u2", {"valid_range": np.int32([1, 65535])}, [None, 5, 65480, 65535]),
    ],
)
def test_signed_integers_may_stand_for_unsigned_ones(hdf5, code, attributes, expected):
    assert read(hdf5(np.array([0, 5, -56, -1], code.replace("u", "i")), attributes)).values.tolist() == expected


def test_what_was_never_written_is_missing_in_an_unsigned_variable_too(netcdf):
    assert read(netcdf(np.int16([-2]), {"_Unsigned": "true"})[0]).values.tolist() == [65534, None, None]


KELVIN = {"scale_factor": np.float32(0.5), "add_offset": np.float32(200)}


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        # The unpacked values cannot reach these limits.
        ({"valid_range": np.float32([0, 10000]), "scale_factor": 0.125}, [None, None, 37.5, 37.75, None]),
        # The stored numbers cannot be these.
        ({"valid_range": np.float32([149.9, 350.1]), **KELVIN}, [None, 150, 350, None, None]),
        ({"valid_range": np.float32([150, 1e5]), **KELVIN}, [None, 150, 350, 351, 16200]),
        ({"valid_range": [150.0, 350], "actual_range": [150.0, 350], **KELVIN}, [None, 150, 350, None, None]),
        ({"unpacked_valid_range": [150.0, 350], **KELVIN}, [None, 150, 350, None, None]),
        # Both readings agree on these numbers.
        ({"valid_min": 0.0, "scale_factor": 2.0}, [None, None, 600, 604, 64000]),
        ({"missing_value": np.float32(-10.2), "scale_factor": np.float32(0.1)}, [None, -10, 30, 30.2, 3200]),
    ],
)
def test_reals_that_describe_packed_integers_mean_what_they_can(hdf5, attributes, expected):
    found = read(hdf5(np.int16([-102, -100, 300, 302, 32000]), attributes)).values
    assert found.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("data", "attributes", "words"),
    [
        (np.int16([200, -50]), {"valid_range": np.float32([150, 350]), **KELVIN}, "-50, but its valid range is real"),
        (np.int16([1, -1998]), {"missing_value": -999.0, "scale_factor": 0.5}, "could be meant packed or unpacked"),
        (np.int8([1, -56]), {"missing_value": np.int16(255)}, "_Unsigned"),
        (np.int8([1, -56]), {"valid_range": np.int16([-1, 255])}, "_Unsigned"),
        (np.int8([1]), {"_Unsigned": "yes"}, "'true' or 'false'"),
        (np.int8([1]), {"missing_value": "-9 on land"}, "attribute missing_value: it must hold numbers"),
    ],
)
def test_an_attribute_that_could_mean_two_things_is_refused(hdf5, data, attributes, words):
    assert words in refusal(hdf5(data, attributes), FILE_ERROR)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"missing_value": "-999"}, [None, 0.1, 1e20]),
        ({"missing_value": "-999., 1.e+20f"}, [None, 0.1, None]),
        ({"missing_value": "none"}, [-999, 0.1, 1e20]),
        ({"missing_value": "NaN"}, [-999, 0.1, 1e20]),
        ({"valid_range": "0 1"}, [None, 0.1, None]),
        ({"missing_value": np.float32(1e20), "valid_min": np.float32(0.1)}, [None, 0.1, None]),
    ],
)
def test_an_attribute_of_text_or_of_fewer_digits_means_its_numbers(netcdf4, tmp_path, attributes, expected):
    with netcdf4.Dataset(tmp_path / "data.nc", "w") as file:
        file.createDimension("n", 3)
        variable = file.createVariable("v", "f8", ("n",))
        variable[:] = [-999, 0.1, 1e20]
        variable.setncatts(attributes)
    assert read(tmp_path / "data.nc").values.tolist() == expected


def test_fill_replaces_nan_and_may_make_integers_real(hdf5):
    assert read(hdf5([np.nan, 2.0]), fill=5).values.tolist() == [5, 2]
    assert read(hdf5([9, 2], {"_FillValue": 9}), fill=0.5).values.tolist() == [0.5, 2]
    for fill in ("nan", 1e300):
        assert "fill must be a finite number" in refusal(hdf5(np.float32([1])), INVALID_ARGUMENT, fill=fill)


@pytest.mark.parametrize("fill_value", [None, False])
def test_a_variable_is_as_long_as_its_unlimited_dimensions(netcdf4, tmp_path, fill_value):
    path = tmp_path / "data.nc"
    with netcdf4.Dataset(path, "w") as file:
        for name, length in {"time": None, "x": 3, "member": None}.items():
            file.createDimension(name, length)
        file.createVariable("time", "f8", ("time",))[:1] = 4
        file.createVariable("x", "i4", ("time", "x"))[:3] = 5
        file.createVariable("v", "f4", ("time", "x", "member"), fill_value=fill_value)[:4, :, :2] = COUNTS[:4, :, :2]
        file.createGroup("a/b").createVariable("w", "i2", ("time", "x", "member"), zlib=True)[:7, :, :5] = COUNTS
    expected = np.ma.masked_all(COUNTS.shape)
    expected[:4, :, :2] = COUNTS[:4, :, :2]
    assert_same(read(path, step=3).values, expected)
    assert_same(read(path, first=5, fill=1).values, np.ones((2, 3, 5)))
    assert_same(read(path, "/a/b/w").values, COUNTS)
    assert read(path, "time").values.tolist() == [4] + 6 * [None]
    assert read(path, "x").values.tolist() == 3 * [[5] * 3] + 4 * [[None] * 3]
    message = refusal(path, FILE_ERROR, "member")
    assert sorted(message.split("no such variable; it has ")[1].split(", ")) == ["'a/b/w'", "'time'", "'v'", "'x'"]


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("options", [{}, {"compression": 1}, {"fillvalue": 4}])
def test_chunks_that_were_never_written_are_missing_unless_they_have_a_value(tmp_path, options, libver):
    with h5py.File(tmp_path / "data.h5", "w", libver=libver) as file:
        file.create_dataset("v", COUNTS.shape, "f4", chunks=(2, 3, 2), **options)[2:6, :, :4] = COUNTS[2:6, :, :4]
    expected = np.ma.masked_all(COUNTS.shape)
    expected[2:6, :, :4] = COUNTS[2:6, :, :4]
    found = read(tmp_path / "data.h5", step=3)
    assert found.has_gaps == ("fillvalue" not in options)
    assert_same(found.values, expected if found.has_gaps else expected.filled(4))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({"data": ["a", "b"]}, FILE_ERROR, "must hold numbers, but holds text"),
        ({"data": np.zeros(2, "f4,i2")}, FILE_ERROR, "compound"),
        ({"data": 1.5}, FILE_ERROR, "no axis for the samples"),
        ({"data": h5py.Empty("f4")}, FILE_ERROR, "no axis for the samples"),
        ({"data": np.ones(9 * [1])}, UNSUPPORTED, "at most 8 axes"),
        ({"shape": (4, 2), "dtype": "f4"}, FILE_ERROR, "never written"),
        ({"shape": (4, 2), "dtype": "f4", "chunks": True}, FILE_ERROR, "never written"),
        ({"data": np.uint64([2**63])}, UNSUPPORTED, "9223372036854775808, which is too large"),
        ({"data": np.ones(999), "compression": "lzf"}, UNSUPPORTED, "filter 32000, 'lzf', which is not installed"),
        (
            {"data": [1], "attributes": {"scale_factor": "2"}},
            FILE_ERROR,
            "attribute scale_factor: it must hold numbers",
        ),
        ({"data": [1], "attributes": {"add_offset": [1, 2]}}, FILE_ERROR, "one number, but holds 2"),
        ({"data": [1], "attributes": {"add_offset": np.nan}}, FILE_ERROR, "not finite"),
        ({"data": [1], "attributes": {"valid_range": [2, 1]}}, FILE_ERROR, "valid range is empty"),
    ],
)
def test_a_variable_that_cannot_be_read_is_refused(hdf5, options, status, words):
    assert words in refusal(hdf5(**options), status)


def test_a_file_that_cannot_be_read_is_refused(hdf5, tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.h5", FILE_ERROR)
    path = hdf5(np.random.default_rng(0).random(9999), compression=1)
    whole = path.read_bytes()
    path.write_bytes(whole[:-900] + bytes(900))
    assert "cannot read it" in refusal(path, FILE_ERROR)
    for contents in (whole[:-900], b"1,2,3\n", b""):
        path.write_bytes(contents)
        assert "as a NetCDF or HDF5 file: cannot open it" in refusal(path, FILE_ERROR)


def test_links_are_followed_and_a_broken_one_is_an_error(hdf5, tmp_path):
    source = hdf5(COUNTS)
    with h5py.File(tmp_path / "links.h5", "w") as file:
        file["far"] = h5py.ExternalLink("data.h5", "/v")
        file["v"] = h5py.SoftLink("/far")
    assert_same(read(tmp_path / "links.h5").values, COUNTS)
    source.unlink()
    assert "cannot follow its link" in refusal(tmp_path / "links.h5", FILE_ERROR)


def join(hdf5, tmp_path, parts, rows=None, fillvalue=None):
    """A virtual dataset, with each of `parts` in a file of its own."""
    layout = h5py.VirtualLayout((rows or 7 * len(parts), 3, 5), "i8")
    for i, part in enumerate(parts):
        hdf5(part, name=f"{i}.h5", chunks=(2, 3, 5))
        layout[7 * i : 7 * i + 7] = h5py.VirtualSource(f"{i}.h5", "v", (7, 3, 5))
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("v", layout, fillvalue)
    return tmp_path / "all.h5"


def test_a_virtual_dataset_may_have_more_sources_than_can_be_open(hdf5, tmp_path):
    parts = [COUNTS + i for i in range(60)]
    few_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))}
    assert_same(read(join(hdf5, tmp_path, parts), run_with=few_files).values, np.concatenate(parts))


def test_a_virtual_dataset_may_stack_and_cut_its_sources_even_while_they_are_locked(hdf5, tmp_path):
    layout = h5py.VirtualLayout((4, 2, 3), "f4")
    layout[:, 0] = h5py.VirtualSource(hdf5(COUNTS), "v", COUNTS.shape)[2:6, 1, 1:4]
    layout[1:, 1] = h5py.VirtualSource(".", "own", (3, 3))
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file["own"] = COUNTS[:3, :, 0] / 2
        file.create_virtual_dataset("v", layout, np.nan)
        layout[::2, 1, 0] = h5py.VirtualSource(".", "own", (3, 3))[0, :2]
        file.create_virtual_dataset("strided", layout, np.nan)
    with h5py.File(tmp_path / "all.h5") as file:
        expected = np.ma.masked_invalid(file["v"][...])
    assert expected.count() == 21
    with h5py.File(tmp_path / "data.h5", "a"):
        assert_same(read(tmp_path / "all.h5", step=3).values, expected)
    assert "no strides" in refusal(tmp_path / "all.h5", UNSUPPORTED, "strided")


def test_a_virtual_dataset_never_makes_up_zeros(hdf5, tmp_path):
    assert "neither a source nor a fill value" in refusal(join(hdf5, tmp_path, [COUNTS], rows=9), FILE_ERROR)
    assert_same(read(join(hdf5, tmp_path, [COUNTS], rows=9, fillvalue=3)).values, [*COUNTS, *np.full((2, 3, 5), 3)])
    assert "supplies the shape (4, 3, 5)" in refusal(join(hdf5, tmp_path, [COUNTS, COUNTS[:4]]), FILE_ERROR)
    path = join(hdf5, tmp_path, [COUNTS, COUNTS])
    with h5py.File(tmp_path / "1.h5", "a") as file:
        file.move("v", "w")
    assert "its source 'v' in '1.h5': cannot open it" in refusal(path, FILE_ERROR)
    (tmp_path / "1.h5").unlink()
    assert "its source 'v' in '1.h5': the file is missing" in refusal(path, FILE_ERROR)


def test_the_sources_of_a_virtual_dataset_must_be_packed_like_it(hdf5, tmp_path):
    path = join(hdf5, tmp_path, [COUNTS, COUNTS])
    for name, scale in ("all.h5", 2.0), ("0.h5", 2.0), ("1.h5", 3.0):
        with h5py.File(tmp_path / name, "a") as file:
            file["v"].attrs["scale_factor"] = scale
    assert "'1.h5': its attribute scale_factor is not that of the virtual" in refusal(path, FILE_ERROR)
    hdf5(COUNTS, {"scale_factor": 2.0}, name="1.h5")
    assert_same(read(path).values, np.concatenate([2 * COUNTS] * 2))


@pytest.mark.parametrize("variable", ["v", "g/w", "far"])
def test_a_layout_of_a_newer_hdf5_is_read_or_called_that(tmp_path, variable):
    path = shutil.copy(Path(__file__).parents[1] / "data/hdf5_2_layout.h5", tmp_path)
    assert read(path, "plain").values.tolist() == [0, 1, 2, 3, 4, 5]
    assert "no such variable; it has 'g/w'" in refusal(path, FILE_ERROR, "g/absent/v")
    if variable == "far":
        with h5py.File(path := tmp_path / "links.h5", "w") as file:
            file["far"] = h5py.ExternalLink("hdf5_2_layout.h5", "/v")
    if subprocess.run(command(path, variable), capture_output=True, check=False).returncode == 0:
        assert read(path, variable).values.tolist() == [0, 1, 2, 3, 4, 5]
    else:
        assert "if a newer HDF5 than" in refusal(path, FILE_ERROR, variable)


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_another_hdf5_in_the_process_is_an_error_that_says_what_to_do(hdf5, tmp_path):
    source = "int H5get_libversion(unsigned* a, unsigned* b, unsigned* c) { *a = 9; *b = 8; *c = 7; return 0; }"
    other = tmp_path / "libother.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", other], input=source.encode(), check=True)
    environment = {**os.environ, "LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {other}"}
    done = subprocess.run(command(hdf5(COUNTS), "v"), capture_output=True, text=True, env=environment, check=False)
    assert done.returncode == UNSUPPORTED
    assert f"has loaded HDF5 9.8.7 from {other}" in done.stderr and "-DHDF5_ROOT" in done.stderr


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_another_hdf5_that_ours_would_shadow_is_named_at_the_start(hdf5, tmp_path):
    reader = command(hdf5(COUNTS), "v")
    listing = subprocess.run(["ldd", reader[0]], capture_output=True, text=True, check=True).stdout
    ours = re.search(r"libhdf5\S* => (\S+)", listing)
    if not ours:
        pytest.skip("HDF5 is linked statically")
    source = 'char H5_lib_vers_info_g[] = "HDF5 library version: 9.8.7";'
    other = tmp_path / "libhdf5_other.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", other], input=source.encode(), check=True)

    def said_with(*libraries):
        environment = {**os.environ, "LD_PRELOAD": " ".join([os.environ.get("LD_PRELOAD", ""), *libraries])}
        return subprocess.run(reader, capture_output=True, env=environment, check=False).stderr.decode()

    assert "has loaded both" not in said_with(ours[1])
    said = said_with(ours[1], str(other))
    assert f"HDF5 9.8.7 from {other}" in said and "-DHDF5_ROOT" in said


def test_a_file_that_is_lost_after_opening_is_an_error(hdf5, tmp_path):
    def message_after(path, damage):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command(path, "v", pause=1), **pipes) as reader:
            reader.stdout.readline()
            damage()
            return reader.communicate(b"\n")[1].decode()

    path = hdf5(np.ones(99_999))
    assert "has become shorter" in message_after(path, lambda: os.truncate(path, 9999))
    assert "the file is missing" in message_after(join(hdf5, tmp_path, 9 * [COUNTS]), (tmp_path / "1.h5").unlink)


def test_a_file_may_be_open_elsewhere_for_writing(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["v"] = COUNTS
        file.flush()
        assert_same(read(tmp_path / "data.h5").values, COUNTS)
