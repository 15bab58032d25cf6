"""Just enough of the C ABI, through ctypes, for tests that write files with h5py and onnx."""

import ctypes
import os

import numpy as np

library = ctypes.CDLL(os.environ["NEURTRAN_LIBRARY"])
library.neurtran_last_error.restype = ctypes.c_char_p

INVALID_ARGUMENT, UNSUPPORTED, FILE_ERROR = 1, 2, 3
TYPES = {"float32": 1, "float64": 2, "int32": 3, "int64": 4, "uint8": 5, "int8": 6, "float16": 7}


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("extents", ctypes.c_int64 * 8),
        ("strides", ctypes.c_int64 * 8),
        ("origin", ctypes.c_int64),
        ("device", ctypes.c_int32 * 2),
    )


class Attribute(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("text", ctypes.c_char_p),
        ("numbers", ctypes.c_void_p),
        ("count", ctypes.c_size_t),
    )


class Description(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("attributes", ctypes.POINTER(Attribute)), ("count", ctypes.c_size_t))


class Error(Exception):
    def __init__(self, status):
        super().__init__(library.neurtran_last_error().decode(errors="replace"))
        self.status = status


warnings = []


@ctypes.CFUNCTYPE(None, ctypes.c_int32, ctypes.c_char_p, ctypes.c_void_p)
def on_message(level, text, _context):
    if level == 1:
        warnings.append(text.decode())


library.neurtran_set_message_handler(on_message, None)


def call(name, *arguments):
    if status := getattr(library, "neurtran_" + name)(*arguments):
        raise Error(status)


def view_struct(array):
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return View(array.ctypes.data, TYPES[array.dtype.name], array.ndim, array.shape, strides)


def view(array):
    return ctypes.byref(view_struct(array))


def views(arrays):
    return (View * len(arrays))(*map(view_struct, arrays)), ctypes.c_size_t(len(arrays))


def describe(kind="", /, **attributes):
    pairs = [Attribute(key.encode(), str(value).encode()) for key, value in attributes.items()]
    return Description(kind.encode(), (Attribute * len(pairs))(*pairs), len(pairs))


class Network:
    """Made from a path, or from a list of descriptions. `warnings` are those of making it."""

    def __init__(self, source, **options):
        self.handle = ctypes.c_uint64()
        warnings.clear()
        rest = ctypes.byref(describe(**options)), ctypes.byref(self.handle)
        if isinstance(source, list):
            call("network_create", (Description * len(source))(*source), ctypes.c_size_t(len(source)), *rest)
        else:
            call("network_load", os.fsencode(source), *rest)
        self.warnings = list(warnings)

    def __del__(self):
        library.neurtran_network_destroy(self.handle)

    def save(self, path):
        call("network_save", self.handle, os.fsencode(path))

    def compile(self, loss, optimizer, **settings):
        call("network_compile", self.handle, loss.encode(), ctypes.byref(describe(optimizer, **settings)))

    def train_step(self, x, y):
        loss = ctypes.c_double()
        call("network_train_step", self.handle, view(x), view(y), ctypes.byref(loss), None)
        return loss.value

    def empty_output(self, index, samples, dtype):
        sample = View()
        call("network_output_shape", self.handle, ctypes.c_size_t(index), ctypes.byref(sample))
        return np.empty((samples, *sample.extents[: sample.rank]), dtype)

    def predict(self, x):
        y = self.empty_output(0, len(x), x.dtype)
        call("network_predict", self.handle, view(x), view(y), None)
        return y

    def predict_many(self, inputs, output_types):
        outputs = [self.empty_output(index, len(inputs[0]), dtype) for index, dtype in enumerate(output_types)]
        call("network_predict_many", self.handle, *views(inputs), *views(outputs), None)
        return outputs


def refusal(path, status):
    """The message with which loading fails."""
    try:
        Network(path)
    except Error as error:
        assert error.status == status, str(error)
        assert os.fspath(path) in str(error)
        return str(error)
    raise AssertionError("it loaded")
