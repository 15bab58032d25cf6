"""Writes TorchScript archives without PyTorch, from code in the form that PyTorch prints."""

import struct
import textwrap
import zipfile

import numpy as np

STORAGES = {
    "float32": b"Float",
    "float64": b"Double",
    "int64": b"Long",
    "int16": b"Short",
    "float16": b"Half",
    "bool": b"Bool",
}


class Raw(bytes):
    """Instructions of a pickle, as they are."""


def pickled(value, storages):
    if isinstance(value, Raw):
        return value
    if isinstance(value, np.ndarray):
        kind = Raw(b"ctorch\n%sStorage\n" % STORAGES[value.dtype.name])
        storage = Raw(pickled(("storage", kind, str(len(storages)), "cuda:0", value.size), storages) + b"Q")
        storages.append(value.tobytes())
        strides = tuple(int(np.prod(value.shape[axis + 1 :])) for axis in range(value.ndim))
        return (
            b"ctorch._utils\n_rebuild_tensor_v2\n"
            + pickled((storage, 0, value.shape, strides, True, {}), storages)
            + b"R"
        )
    if isinstance(value, dict):
        return b"}(" + b"".join(pickled(one, storages) for pair in value.items() for one in pair) + b"u"
    if isinstance(value, tuple | list):
        items = b"".join(pickled(one, storages) for one in value)
        return b"(" + items + b"t" if isinstance(value, tuple) else b"](" + items + b"e"
    if isinstance(value, str):
        return b"X" + struct.pack("<I", len(value.encode())) + value.encode()
    if isinstance(value, float):
        return b"G" + struct.pack(">d", value)
    if value is None or isinstance(value, bool):
        return {None: b"N", True: b"\x88", False: b"\x89"}[value]
    return b"\x8a\x08" + struct.pack("<q", value)


def write_script(path, body, arguments="x: Tensor", result="Tensor", parameters=(), more="", **attributes):
    """A module `Net` whose `forward` has this body. `more` is further code of its file."""
    code = f"class Net(Module):\n  __parameters__ = {list(parameters)}\n"
    code += f"  def forward(self: __torch__.Net,\n    {arguments}) -> {result}:\n"
    code += textwrap.indent(textwrap.dedent(body).strip("\n"), "    ") + "\n" + textwrap.dedent(more)
    storages = []
    state = pickled({"training": False} | attributes, storages)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("net/data.pkl", b"\x80\x02c__torch__\nNet\n)\x81" + state + b"b.")
        archive.writestr("net/code/__torch__.py", code)
        archive.writestr("net/constants.pkl", b"\x80\x02).")
        archive.writestr("net/version", "10\n")
        for number, contents in enumerate(storages):
            archive.writestr(f"net/data/{number}", contents)
    return path
