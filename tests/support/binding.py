"""Just enough of the C ABI, through ctypes, for tests that write files with h5py and onnx."""

import ctypes
import os

import numpy as np
from c_abi import TYPES, Attribute, Description, View

library = ctypes.CDLL(os.environ["NEURTRAN_LIBRARY"])
library.neurtran_last_error.restype = ctypes.c_char_p

INVALID_ARGUMENT, UNSUPPORTED, FILE_ERROR, NOT_FINITE = 1, 2, 3, 6


class Samples(ctypes.Structure):
    _fields_ = (
        ("array", ctypes.POINTER(View)),
        ("path", ctypes.c_char_p),
        ("variable", ctypes.c_char_p),
        ("options", ctypes.POINTER(Description)),
    )


class List(ctypes.Structure):
    _fields_ = (("entries", ctypes.POINTER(Samples)), ("count", ctypes.c_size_t))


class LossBatch(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("samples", "output_size", "target_size")),
        *((name, ctypes.POINTER(ctypes.c_double)) for name in ("outputs", "targets", "losses", "gradient")),
    )


class Progress(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("epoch", "steps")),
        *((name, ctypes.c_int32) for name in ("is_epoch_over", "has_validation_loss")),
        *((name, ctypes.c_double) for name in ("loss", "validation_loss", "learning_rate")),
    )


class Scores(ctypes.Structure):
    _fields_ = (
        ("names", ctypes.POINTER(ctypes.c_char_p)),
        ("values", ctypes.POINTER(ctypes.c_double)),
        ("count", ctypes.c_size_t),
    )


LossFunction = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.POINTER(LossBatch), ctypes.c_void_p)
Callback = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.POINTER(Progress), ctypes.c_void_p)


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
    """From a list, or a dict by name."""
    structs = (View * len(arrays))(*map(view_struct, arrays.values() if isinstance(arrays, dict) else arrays))
    for struct, name in zip(structs, arrays if isinstance(arrays, dict) else (), strict=False):
        struct.name = name.encode()
    return structs, ctypes.c_size_t(len(arrays))


def describe(kind="", /, **attributes):
    pairs = [Attribute(key.encode(), str(value).encode()) for key, value in attributes.items()]
    return Description(kind.encode(), (Attribute * len(pairs))(*pairs), len(pairs))


class Dataset:
    """Stands wherever an array does in the calls that train."""

    def __init__(self, path, variable, **options):
        self.path, self.variable, self.options = path, variable, options


def samples(given, name=None):
    if isinstance(given, Dataset):
        options = describe(**given.options, **({"name": name} if name else {}))
        return Samples(None, os.fsencode(given.path), given.variable.encode(), ctypes.pointer(options))
    struct = view_struct(given)
    struct.name = name and name.encode()
    return Samples(ctypes.pointer(struct))


def sample_list(given):
    """From None, an array or a `Dataset`, a list of those, or a dict of them by name."""
    if isinstance(given, dict):
        entries = [samples(entry, name) for name, entry in given.items()]
    else:
        entries = [samples(entry) for entry in (given if isinstance(given, list) else [given]) if entry is not None]
    return List((Samples * len(entries))(*entries), len(entries))


def data(x, y=None, weights=None, mask=None):
    return (List * 4)(*map(sample_list, (x, y, weights, mask)))


class Network:
    """Made from a path, or from a list of descriptions. `warnings` are those of making it."""

    def __init__(self, source, **options):
        self.handle = ctypes.c_uint64()
        warnings.clear()
        options.setdefault("device", os.environ.get("NEURTRAN_TEST_DEVICE", "cpu"))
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

    def result(self, name, kind, *arguments, stream=()):
        found = kind()
        call("network_" + name, self.handle, *arguments, ctypes.byref(found), *stream)
        return found

    def compile(self, loss, optimizer, *, schedule=None, options=None, **settings):
        """`loss` is a text, or a function as for `set_loss`. `settings` are the optimiser's, `schedule` comes from
        `describe`, and `options` is a dict."""
        name = b"custom" if callable(loss) else loss.encode()
        descriptions = describe(optimizer, **settings), schedule, describe(**options or {})
        call("network_compile", self.handle, name, *(each and ctypes.byref(each) for each in descriptions))
        if callable(loss):
            self.set_loss(loss)

    def set_loss(self, function):
        """`function(outputs, targets)` has a row for each sample, and gives their losses and gradients."""
        message = ctypes.create_string_buffer(200)

        def adapter(pointer, _context):
            batch = pointer.contents
            try:
                outputs = np.ctypeslib.as_array(batch.outputs, (batch.samples, batch.output_size))
                targets = np.ctypeslib.as_array(batch.targets, (batch.samples, batch.target_size))
                losses, gradient = function(outputs, targets)
                np.ctypeslib.as_array(batch.losses, (batch.samples,))[...] = losses
                np.ctypeslib.as_array(batch.gradient, outputs.shape)[...] = gradient
            except Exception as error:
                message.value = repr(error).encode()[:199]
                return ctypes.addressof(message)

        self.loss_function = LossFunction(adapter)
        call("network_set_loss", self.handle, self.loss_function, None)

    def fit(self, x, y, weights=None, mask=None, *, validation=None, callback=None, **options):
        """`validation` is a tuple like the first arguments. `callback(progress)` stops by giving true."""
        raised = []

        def adapter(progress, _context):
            try:
                return bool(callback(Progress.from_buffer_copy(progress.contents)))
            except Exception as error:
                raised.append(error)
                return True

        arguments = data(x, y, weights, mask), validation and data(*validation), ctypes.byref(describe(**options))
        loss = self.result("fit_many", ctypes.c_double, *arguments, callback and Callback(adapter), None, stream=[None])
        if raised:
            raise raised[0]
        return loss.value

    def train_step(self, x, y, weights=None, mask=None, *, outputs=()):
        arguments = data(x, y, weights, mask), *views(outputs)
        return self.result("train_step_many", ctypes.c_double, *arguments, stream=[None]).value

    def compute_gradients(self, x, y, weights=None, mask=None):
        return self.result("compute_gradients", ctypes.c_double, data(x, y, weights, mask), stream=[None]).value

    def apply_gradients(self):
        call("network_apply_gradients", self.handle, None)

    def evaluate(self, x, y, weights=None, mask=None, **options):
        arguments = data(x, y, weights, mask), ctypes.byref(describe(**options))
        scores = self.result("evaluate", Scores, *arguments, stream=[None])
        return {scores.names[i].decode(): scores.values[i] for i in range(scores.count)}

    def adapt(self, x):
        call("network_adapt", self.handle, data(x), None)

    def history(self):
        found, values = {}, ctypes.POINTER(ctypes.c_double)()
        for name in self.names("history"):
            count = self.result("history", ctypes.c_size_t, name.encode(), ctypes.byref(values)).value
            found[name] = values[:count]
        return found

    def steps(self):
        return self.result("steps", ctypes.c_int64).value

    def epochs(self):
        return self.result("epochs", ctypes.c_int64).value

    def learning_rate(self):
        return self.result("learning_rate", ctypes.c_double).value

    def set_learning_rate(self, rate):
        call("network_set_learning_rate", self.handle, ctypes.c_double(rate))

    def load_weights(self, path, **options):
        if not options:
            return call("network_load_weights", self.handle, os.fsencode(path))
        call("network_load_weights_with", self.handle, os.fsencode(path), ctypes.byref(describe(**options)))

    def freeze(self, name):
        call("network_freeze", self.handle, name.encode())

    def unfreeze(self, name):
        call("network_unfreeze", self.handle, name.encode())

    def parameter_count(self):
        count = ctypes.c_int64()
        call("network_parameter_count", self.handle, ctypes.byref(count))
        return count.value

    def names(self, kind):
        """Of the "input"s, the "output"s or the figures in the "history"."""
        found, name = [], ctypes.c_char_p()
        while call(f"network_{kind}_name", self.handle, ctypes.c_size_t(len(found)), ctypes.byref(name)) or name.value:
            found.append(name.value.decode())
        return found

    def empty_output(self, inputs, index, dtype):
        found = View()
        call("network_output_shape_for", self.handle, *views(inputs), ctypes.c_size_t(index), ctypes.byref(found), None)
        return np.empty(found.extents[: found.rank], dtype)

    def predict(self, x):
        y = self.empty_output([x], 0, x.dtype)
        call("network_predict", self.handle, view(x), view(y), None)
        return y

    def predict_many(self, inputs, output_types):
        """`inputs` is a list, or a dict by name."""
        outputs = [self.empty_output(inputs, index, dtype) for index, dtype in enumerate(output_types)]
        call("network_predict_many", self.handle, *views(inputs), *views(outputs), None)
        return outputs

    def tangent(self, x, dx):
        dy = self.empty_output([x], 0, x.dtype)
        call("network_tangent", self.handle, view(x), view(dx), view(dy), None)
        return dy

    def adjoint(self, x, dy):
        dx = np.empty_like(x)
        call("network_adjoint", self.handle, view(x), view(dy), view(dx), None)
        return dx


def refusal(path, status):
    """The message with which loading fails."""
    try:
        Network(path)
    except Error as error:
        assert error.status == status, str(error)
        assert os.fspath(path) in str(error)
        return str(error)
    raise AssertionError("it loaded")
