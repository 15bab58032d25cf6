"""The structs of neurtran.h that the benchmarks and the tests use, for ctypes."""

import ctypes

TYPES = {"float32": 1, "float64": 2, "int32": 3, "int64": 4, "uint8": 5, "int8": 6, "float16": 7, "bool": 5}
AVX512 = (1 << 9) - 1  # Highway's targets above AVX2.


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("extents", ctypes.c_int64 * 8),
        ("strides", ctypes.c_int64 * 8),
        ("origin", ctypes.c_int64),
        ("device", ctypes.c_int32),
        ("name", ctypes.c_char_p),
        ("samples_last", ctypes.c_int32),
    )


class Attribute(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("text", ctypes.c_char_p),
        ("numbers", ctypes.POINTER(ctypes.c_double)),
        ("count", ctypes.c_size_t),
    )


class Description(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("attributes", ctypes.POINTER(Attribute)), ("count", ctypes.c_size_t))


def describe(kind: str = "", /, **attributes: object) -> Description:
    """A list holds numbers, and anything else is passed as text."""
    pairs = [
        Attribute(name.encode(), None, (ctypes.c_double * len(value))(*value), len(value))
        if isinstance(value, list)
        else Attribute(name.encode(), str(value).encode())
        for name, value in attributes.items()
    ]
    return Description(kind.encode(), (Attribute * len(pairs))(*pairs), len(pairs))


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if getattr(library, name)(*arguments):
        library.neurtran_last_error.restype = ctypes.c_char_p
        raise RuntimeError(library.neurtran_last_error().decode())


def disable_targets(library: ctypes.CDLL, targets: int) -> None:
    """For the plans that are made from now on. Highway must be a shared library."""
    library["_ZN3hwy14DisableTargetsEl"](ctypes.c_int64(targets))
