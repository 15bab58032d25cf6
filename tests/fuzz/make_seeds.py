"""make_seeds.py FOLDER...: turns the files in those folders into the first inputs of each fuzzer, in seeds/."""

import contextlib
import hashlib
import itertools
import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import onnx
from binding import Error, Network
from onnx import helper, numpy_helper

ROOT = Path(__file__).parents[2]
MOST_BYTES = 30_000


def keep(reader, seed):
    seed = seed.encode() if isinstance(seed, str) else seed
    if len(seed) <= MOST_BYTES:
        Path("seeds", reader).mkdir(parents=True, exist_ok=True)
        Path("seeds", reader, hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)


def text_of(value):
    return " ".join(each.decode() if isinstance(each, bytes) else str(each) for each in np.ravel(value))


def lines_of(item):
    """An HDF5 object and all below it, as readers.cpp takes them."""
    if isinstance(item, h5py.Dataset):
        yield f"{item.name}|{text_of(item.shape)}|{text_of(np.ravel(item[()])[:8].astype(float).round(2)) or 0}"
    elif item.name != "/":
        yield item.name
    yield from (f"{name}={text_of(value)}" for name, value in item.attrs.items() if name != "crc32")
    for child in item.values() if isinstance(item, h5py.Group) else ():
        yield from lines_of(child)


def add_model(path):
    Network(path).save("saved.h5")
    with h5py.File("saved.h5") as file:
        keep("checkpoint", "\n".join(lines_of(file)))
        layers = [line for layer in file["layers"].values() for line in lines_of(layer) if "|" not in line]
    if "op_type=Constant" not in layers:
        keep("attributes", "\n".join(layers))


def add_keras(path):
    weights = Path("weights", f"{len(list(Path('weights').iterdir()))}.h5")
    if path.suffix == ".keras":
        with zipfile.ZipFile(path) as archive:
            config = archive.read("config.json")
            weights.write_bytes(archive.read("model.weights.h5"))
    else:
        with h5py.File(path) as file:
            config = file.attrs["model_config"]
        with h5py.File(shutil.copy(path, weights), "r+") as file:
            del file.attrs["model_config"]
    keep("keras", f"{weights.stem}\n{json.dumps(json.loads(config), indent=0)}")


def entries_of(archive):
    """As readers.cpp takes them. JSON gets a line for each value, and what only serves debuggers is left out."""
    for name in archive.namelist():
        if not name.endswith(".debug_pkl") and "sample_inputs" not in name:
            data = archive.read(name)
            yield f"\n@@@{name}\n".encode() + (
                json.dumps(json.loads(data), indent=0).encode() if name.endswith(".json") else data
            )


def add_archive(path):
    with zipfile.ZipFile(path) as archive:
        entries = b"".join(entries_of(archive))
        is_model = any(name.endswith(("/constants.pkl", "/archive_format")) for name in archive.namelist())
    for line in (b"", b"-1,3") if is_model else (b"",):
        keep("torch" if is_model else "weights", line + entries)


def add_weights(names, line):
    """For the network in readers.cpp, as .npz and as safetensors."""
    shapes = (4, 3), (4,), (4, 4), (4,), (2, 4), (2,)
    arrays = {name: np.ones(shape, "f2") for name, shape in zip(names, shapes, strict=True)}
    np.savez("saved.npz", **arrays)
    with zipfile.ZipFile("saved.npz") as archive:
        keep("weights", line + b"".join(entries_of(archive)))
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, array in arrays.items():
        header[name] = {"dtype": "F16", "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    keep("weights", b"%s\n%s\0%s" % (line, json.dumps(header, indent=0).encode(), data))


def add_file(path):
    data = path.read_bytes()
    if path.suffix != ".keras" and data.startswith(b"PK"):
        add_archive(path)
    elif data.startswith(b"\x80\x02\x8a"):  # The older form of torch.save.
        keep("weights", b"\n" + data)
    elif path.suffix == ".npy":
        keep("npy", path.read_bytes())
    elif path.suffix in (".csv", ".tsv", ".txt", ".dat"):
        for columns in b"", b"1-2", b"t,q":
            keep("table", columns + b"\n" + path.read_bytes())
    elif path.suffix in (".onnx", ".h5", ".keras"):
        add_model(path)
        if path.suffix == ".onnx":
            keep("onnx", onnx.load(path).SerializeToString())
        else:
            add_keras(path)


def lone_node(schema, with_options):
    """A model of one node. It need not be valid, only near that."""
    kinds = onnx.defs.OpSchema.AttrType
    values = {kinds.INT: 1, kinds.FLOAT: 0.5, kinds.INTS: [1, 1]}
    attributes = {
        name: helper.get_attribute_value(each.default_value) if each.default_value.type else values[each.type]
        for name, each in schema.attributes.items()
        if (each.required or with_options) and (each.default_value.type or each.type in values)
    }
    operands = schema.inputs if with_options else schema.inputs[: schema.min_input]
    constants = [
        numpy_helper.from_array(np.ones(1, np.float32 if "tensor(float)" in each.types else np.int64), each.name)
        for each in operands[1:]
    ]
    node = helper.make_node(schema.name, ["x", *(each.name for each in constants)], ["y"], **attributes)
    x, y = (helper.make_tensor_value_info(*each) for each in (("x", 1, ["n", 1, 3, 4]), ("y", 1, None)))
    return helper.make_model(helper.make_graph([node], "g", [x], [y], constants)).SerializeToString()


def netcdf_text(day, heading, marks):
    """A file with a grid, times and a packed variable, as netcdf_text.hpp describes it."""
    return f"""{heading}dimension time 2
dimension lev 3
dimension lat 2
dimension lon 4
variable time 6 time = {day} {day + 0.5}
attribute units 2 days since 2001-0{day}-01 06:00:00
attribute calendar 2 noleap
variable lev 5 lev = 200 500 850
variable lat 5 lat = -30 30
variable T 5 time lev lat lon = 280 290 275.5 301 266
attribute units 2 K
attribute coordinates 2 lat lev
variable Q 3 time lev lat lon = 1 7 -99 30 4 5 9
attribute scale_factor 5 0.01
attribute add_offset 5 2
attribute {marks}
variable height 4 lat lon = 0 10 500
variable ps 6 time lat lon = 1000 990 1013
variable dT 6 time lev lat lon = 1 -2 3
"""


def add_datasets():
    all_marks = "_FillValue 3 -99", "valid_range 3 0 20", "missing_value 2 -99", "_Unsigned 2 true", "valid_min 5 0.5"
    lines = "T,Q|dT|time,lat,lon|skip", "T Q height ps|dT ps|time lat lon|fill", "T|Q||"
    for line, heading, marks in itertools.product(lines, ("", "format 4\n"), all_marks):
        keep("dataset", f"{line}\n" + "@@@\n".join(netcdf_text(day, heading, marks) for day in (1, 2)))


def add_layer_lists():
    for name in re.findall(r"^\[constructors\.(\w+)", (ROOT / "src/nn/layers/layers.toml").read_text(), re.MULTILINE):
        for arguments in "", "(2)", "(4, 3, padding=same)", "([3, 4], name='a b')":
            keep("layers", f"standardize {name}{arguments} flatten dense(outputs, tanh)")


def main():
    for folder in "seeds", "weights":
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder).mkdir()
    for folder in sys.argv[1:]:
        for path in sorted(Path(folder).rglob("*")):
            if path.is_file() and not path.is_symlink() and path.stat().st_size < 4 * MOST_BYTES:
                with contextlib.suppress(
                    Error, KeyError, OSError, ValueError, zipfile.BadZipFile, onnx.checker.ValidationError
                ):  # Many are bad on purpose.
                    add_file(path)
    add_datasets()
    add_layer_lists()
    add_weights([f"run/module.fc{i}.{part}" for i in "123" for part in ("weight", "bias")], b"")
    add_weights([part + i for i in "123" for part in "wb"], b"'fc*.weight' = w*, fc*.bias=b* fc2.B=transpose(w2)")
    for name in re.findall(r"^\| (\w+) \|", (ROOT / "docs/onnx_operators.md").read_text(), re.MULTILINE):
        for with_options in (False, True) if onnx.defs.has(name) else ():
            keep("onnx", lone_node(onnx.defs.get_schema(name), with_options))


main()
