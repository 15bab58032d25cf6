"""cuDNN's side of gpu_pooling.py. It writes into the row's own arrays, on the default stream."""

import ctypes
from collections.abc import Iterator, Sequence
from ctypes import byref, c_int, c_void_p
from functools import cache, partial

import torch
from pooling_rows import Call, Row

TYPES = {"float32": 0, "float64": 1, "float16": 2}
MAX, AVERAGE_WITH_PADDING, DETERMINISTIC_MAX = 0, 1, 3
PROPAGATE_NAN = 1


@cache
def library() -> ctypes.CDLL:
    """The one that PyTorch has loaded."""
    return ctypes.CDLL(f"libcudnn.so.{torch.backends.cudnn.version() // 10000}")


def call(name: str, *arguments: object) -> None:
    if status := getattr(library(), name)(*arguments):
        raise RuntimeError(f"{name} gave {status}")


def create(name: str) -> c_void_p:
    made = c_void_p()
    call(name, byref(made))
    return made


@cache
def handle() -> c_void_p:
    return create("cudnnCreate")


def integers(values: Sequence[int]) -> object:
    return (c_int * len(values))(*values)


def cudnn_calls(row: Row, arrays: Sequence[torch.Tensor]) -> Iterator[Call]:
    """Each of cuDNN's ways to do the row, on the flat x, y, dy and dx. A backward pass first gets its y."""
    layer, rank = row.layer, len(row.layer.field)
    lead = [1] * (rank == 1)

    def described(array: torch.Tensor, field: tuple[int, ...]) -> tuple[c_void_p, c_void_p]:
        shaped = array.view(row.shape((*lead, *field))).movedim(-1 if row.channels_last else 1, 1)
        descriptor = create("cudnnCreateTensorDescriptor")
        layout = shaped.ndim, integers(shaped.shape), integers(shaped.stride())
        call("cudnnSetTensorNdDescriptor", descriptor, TYPES[layer.dtype], *layout)
        return descriptor, c_void_p(array.data_ptr())

    x, y, dy, dx = map(described, arrays, (layer.field, layer.pooled, layer.pooled, layer.field))
    one, zero = (byref((ctypes.c_double if layer.dtype == "float64" else ctypes.c_float)(value)) for value in (1, 0))
    kernel, stride, pad = layer.window
    window = lead + kernel, [0] * len(lead) + pad, lead + stride
    for mode in (MAX, DETERMINISTIC_MAX) if layer.is_max else (AVERAGE_WITH_PADDING,):
        pooling = create("cudnnCreatePoolingDescriptor")
        call("cudnnSetPoolingNdDescriptor", pooling, mode, PROPAGATE_NAN, len(window[0]), *map(integers, window))
        forward = partial(call, "cudnnPoolingForward", handle(), pooling, one, *x, zero, *y)
        forward()
        backward = partial(call, "cudnnPoolingBackward", handle(), pooling, one, *y, *dy, *x, zero, *dx)
        yield backward if row.backward else forward
