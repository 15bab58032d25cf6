"""Errors, messages, threads and devices."""

import atexit
from collections.abc import Callable
from typing import NamedTuple

from . import _core


class Error(Exception):
    """Reports a failed call. `status` is the number for this kind of failure, as in Fortran's `stat`."""

    __module__ = "neurtran"

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class Device(NamedTuple):
    """Describes a device that `devices` has found. Pass its `name`, such as "cuda:0", as `device`."""

    name: str
    model: str
    is_gpu: bool
    has_float64: bool
    memory_bytes: int


def devices() -> list[Device]:
    """Returns the CUDA devices, and then the OpenCL devices."""
    return [Device(*found) for found in _core.devices()]


def set_num_threads(count: int) -> None:
    """Sets the most threads that one call may use. With 0, the default, it uses as many as OpenMP gives."""
    _core.set_num_threads(count)


def set_verbosity(level: int) -> None:
    """Sets which messages are reported: 0 is silent, 1 gives warnings, and 2, the default, also `fit`'s progress."""
    _core.set_verbosity(level)


def set_message_handler(handler: Callable[[int, str], object] | None) -> None:
    """Sends each message to `handler(level, text)`. With None, messages go to standard error again."""
    _core.set_message_handler(handler)


atexit.register(set_message_handler, None)
