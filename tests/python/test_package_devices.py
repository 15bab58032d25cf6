"""Arrays of CuPy and PyTorch on a GPU that is not the current one, with stand-ins for both libraries."""

import sys
import types

import numpy as np
import pytest

from neurtran import _arrays


class Device:
    current = 0

    def __init__(self, number):
        self.id = getattr(number, "id", number)

    def __enter__(self):
        self.before, Device.current = Device.current, self.id

    def __exit__(self, *_):
        Device.current = self.before


class OnGpu:
    """Like CuPy's arrays, a new one lies on the current device."""

    is_cuda = True

    def __init__(self, shape, dtype):
        self.shape, self.dtype, self.device = shape, np.dtype(dtype), Device(Device.current)
        self.itemsize = self.dtype.itemsize

    def astype(self, dtype):
        return OnGpu(self.shape, dtype)


def stream_of(device=None):
    number = 100 + (Device.current if device is None else device.id)
    return types.SimpleNamespace(ptr=number, cuda_stream=number)


@pytest.fixture(params=["cupy", "torch"])
def array(request, monkeypatch):
    library = types.ModuleType(request.param)
    library.ndarray = library.Tensor = library.empty = OnGpu
    library.cuda = types.SimpleNamespace(get_current_stream=stream_of, current_stream=stream_of, device=Device)
    monkeypatch.setitem(sys.modules, request.param, library)
    with Device(1):
        return OnGpu((2, 3), "int16")


def test_an_array_is_lent_on_its_own_device_with_the_stream_of_that(array, monkeypatch):
    monkeypatch.setattr(_arrays._core, "Array", lambda _array, _name, stream: (Device.current, stream))
    assert _arrays.wrapped(array) == (1, 101)
    assert Device.current == 0


@pytest.mark.parametrize("array", ["cupy"], indirect=True)
def test_outputs_and_conversions_lie_on_the_device_of_the_input(array):
    assert [_arrays.empty(array, (2,), "float32").device.id, _arrays.usable(array, "float32").device.id] == [1, 1]
