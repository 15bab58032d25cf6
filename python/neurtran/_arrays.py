"""The arrays of NumPy, PyTorch and CuPy, as the core takes them, and new ones like them."""

import contextlib
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._settings import Error

Array: TypeAlias = Any
"""An array or a tensor, or what NumPy makes one from. A result is of the library of the first array of its call."""

Arrays: TypeAlias = Any
"""An `Array`, a tuple of them in the network's order, or a dict of them by name."""

REALS = "float32", "float64"
WIDENED = "int16", "uint16", "uint32", "uint64"


def library_of(array: Array) -> Any:  # noqa: ANN401
    if not isinstance(array, np.ndarray):
        for name, kind in ("torch", "Tensor"), ("cupy", "ndarray"):
            if name in sys.modules and isinstance(array, getattr(sys.modules[name], kind)):
                return sys.modules[name]
    return np


def on_device_of(array: Array) -> contextlib.AbstractContextManager[object]:
    """Makes the array's GPU the current one. CuPy allocates on that, and both libraries lend arrays only from it."""
    library = library_of(array)
    if library.__name__ == "cupy":
        return array.device  # type: ignore[no-any-return]
    return library.cuda.device(array.device) if library is not np and array.is_cuda else contextlib.nullcontext()


def dtype_name(dtype: object) -> str:
    text = dtype if isinstance(dtype, str) else str(dtype)
    return text.removeprefix("torch.") if isinstance(dtype, str) or text.startswith("torch.") else np.dtype(dtype).name  # type: ignore[call-overload]


def is_real(array: Array) -> bool:
    return "float" in dtype_name(array.dtype)


def usable(array: Array, real: str | None = None) -> Array:
    """The array itself, unless the core cannot read it. With `real`, integers and narrow reals become that type."""
    library = library_of(array)
    if library.__name__ == "torch":
        array = array.detach().resolve_neg()
        is_kept = not real or array.is_complex() or dtype_name(array.dtype) in (real, *REALS)
        return array if is_kept else array.to(getattr(library, str(real)))
    if library is np and type(array) is not np.ndarray:
        if np.ma.is_masked(array):
            raise Error("an array has masked values; fill them, and for a target pass the mask as mask=")
        array = (
            np.asarray(array)
            if hasattr(array, "__array__") or not hasattr(array, "__dlpack__")
            else np.from_dlpack(array)
        )
    kind = array.dtype.kind
    if kind not in "fiub" or array.itemsize > 8:
        raise Error(f"an array must hold reals, integers or truth values, but holds {array.dtype}")
    if array.dtype.name not in (real, *REALS) if real else array.dtype.name in WIDENED:
        with on_device_of(array):
            return array.astype(real or "int64")
    if library is np and not (array.dtype.isnative and array.flags.aligned):
        return array.astype(array.dtype.newbyteorder("="))
    return array


def device_of(array: Array) -> str:
    library = library_of(array)
    return "cpu" if library is np else str(array.device) if library.__name__ == "torch" else f"cuda:{array.device.id}"


def wrapped(array: Array, name: str = "") -> _core.Array:
    """For one that is `usable`."""
    library = library_of(array)
    if library is np or (library.__name__ == "torch" and not array.is_cuda):
        return _core.Array(array, name, 0)
    with on_device_of(array):
        if library.__name__ == "cupy":
            return _core.Array(array, name, library.cuda.get_current_stream().ptr)
        return _core.Array(array, name, library.cuda.current_stream(array.device).cuda_stream)


def all_wrapped(arrays: Mapping[str, Array]) -> list[_core.Array]:
    return [wrapped(array, name) for name, array in arrays.items()]


def empty(like: Array, shape: Iterable[int], dtype: str) -> Array:
    library = library_of(like)
    if library.__name__ == "torch":
        return like.new_empty(tuple(shape), dtype=getattr(library, dtype))
    if library is np:
        return np.empty(tuple(shape), dtype)
    with on_device_of(like):
        return library.empty(tuple(shape), dtype)


def by_name(given: Arrays, names: Sequence[str]) -> dict[str, Array]:
    """Without those that are None. Where there are several `names`, a list counts as a tuple."""
    if isinstance(given, Mapping):
        return {name: array for name, array in given.items() if array is not None}
    is_several = isinstance(given, tuple | list) and (
        len(names) > 1 or (isinstance(given, tuple) and len(given) == 1 and hasattr(given[0], "shape"))
    )
    if not is_several:
        return {} if given is None else {names[0]: given}
    if len(given) > len(names):
        raise Error(f"there are {len(given)} arrays for {', '.join(map(repr, names))}")
    return {name: array for name, array in zip(names, given, strict=False) if array is not None}


def one_or_tuple(arrays: Mapping[str, Array]) -> Arrays:
    return next(iter(arrays.values())) if len(arrays) == 1 else tuple(arrays.values())


def cells(mask: Array | None, weights: Array | None, fill: float) -> _core.Cells:
    given_mask = None if mask is None else wrapped(usable(mask))
    return _core.cells(given_mask, None if weights is None else wrapped(usable(weights, "float64")), fill)
