"""The part of `Network` that predicts, and shows and changes the parameters."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Array, Arrays, all_wrapped, by_name, cells, empty, is_real, one_or_tuple, usable, wrapped
from ._ranks import Shared, together
from ._settings import Error


class Model:
    def __init__(self, native: _core.Network, sharing: Shared | None = None) -> None:
        self._native = native
        self._sharing = sharing
        self._dtype, inputs, outputs = native.outline()
        self._input_types = {name: dtype for name, dtype, *_ in inputs}
        self._sample_axes = {name: axis for name, _, axis, _ in inputs}
        self._open_inputs = {name for name, _, _, has_shape in inputs if not has_shape}
        self._output_types = {name: "int64" if dtype == "int32" else dtype for name, dtype, *_ in outputs}

    @property
    def dtype(self) -> str:
        """Gives the type that the network computes in, such as "float32"."""
        return self._dtype

    @property
    def device(self) -> str:
        """Gives the name of the network's device, such as "cpu" or "cuda:0"."""
        return self._native.device()

    @property
    def input_names(self) -> list[str]:
        """Lists the names of the inputs, in the order in which arrays are matched by position."""
        return list(self._input_types)

    @property
    def output_names(self) -> list[str]:
        """Lists the names of the outputs, in the order in which `predict` returns them."""
        return list(self._output_types)

    def input_shape(self, name: str | None = None) -> tuple[int, ...]:
        """Returns the shape of one sample of the input `name`, by default the first. A free extent is -1."""
        return tuple(self._native.sample_shape(False, place_of(name, self.input_names)))

    def output_shape(self, name: str | None = None) -> tuple[int, ...]:
        """Returns the shape of one sample of the output `name`, by default the first."""
        return tuple(self._native.sample_shape(True, place_of(name, self.output_names)))

    def summary(self) -> str:
        """Returns a table of the layers."""
        return self._native.summary()

    @together("field")
    def predict(self, x: Arrays) -> Arrays:
        """Returns the output for `x`, which is a batch or one sample.

        Several outputs come as a tuple, in the order of `output_names`.
        """
        inputs = self._inputs(x)
        outputs = self._outputs(inputs, self._output_types)
        self._native.predict(all_wrapped(inputs), all_wrapped(outputs))
        return one_or_tuple(outputs)

    __call__ = predict

    @together("samples", "field")
    def save(
        self,
        path: str | os.PathLike[str],
        *,
        input_shapes: Sequence[int | None] | Sequence[Sequence[int | None]] | None = None,
    ) -> None:
        """Writes a checkpoint or, by the extension, an ONNX file (.onnx) or source code (.f90 or .c), atomically.

        For source code, `input_shapes` fixes the free extents. It has the form that `load` takes, with -1 or None for
        the batch axis.
        """
        self._native.save(path, [] if input_shapes is None else shapes_in(input_shapes))

    def load_weights(
        self,
        path: str | os.PathLike[str],
        *,
        names: Mapping[str, str] | str = "",
        transposed: bool | None = None,
        ignore: Iterable[str] | str = "",
    ) -> None:
        """Loads the weights from a PyTorch state dictionary, or a safetensors, .npz, NetCDF, HDF5 or Keras file.

        `names` maps the network's names to the file's, as in `{"fc*.weight": "w*"}`. `transposed` says whether the
        file's matrices are transposed relative to `parameter_shape`. `ignore` names the arrays that may be missing from
        the file or the network.
        """
        if not isinstance(names, str):
            names = " ".join(f"{quoted(ours)}={quoted(theirs)}" for ours, theirs in names.items())
        ignored = ignore if isinstance(ignore, str) else " ".join(map(quoted, ignore))
        self._native.load_weights(path, names, transposed, ignored)

    def freeze(self, name: str) -> None:
        """Excludes the weights of the layers with this name from training.

        "encoder" also matches "encoder.0.weight" and "encoder/dense".
        """
        self._native.freeze(name)

    def unfreeze(self, name: str) -> None:
        """Lets the weights of the layers with this name train again."""
        self._native.unfreeze(name)

    def set_cells(self, layer: str, mask: Array = None, weights: Array = None, fill: float = 0) -> None:
        """Gives the pooling layer of this name a mask and weights. A window with no valid cell gives `fill`."""
        self._native.set_cells(layer, cells(mask, weights, fill))

    def parameter_count(self) -> int:
        """Returns the length of the vector of all the parameters."""
        return self._native.parameter_count()

    def parameter_names(self) -> list[str]:
        """Returns the names of the trainable arrays, in their order in the vector of all the parameters."""
        return self._native.parameter_names()

    def parameter_shape(self, name: str) -> tuple[int, ...]:
        """Returns the shape of the parameter array `name`."""
        return tuple(self._native.parameter_shape(name))

    def get_parameters(self, name: str = "") -> NDArray[np.floating]:
        """Returns a copy of the parameter array `name` or, with no name, of the vector of all the parameters."""
        return self._get(False, name)

    def set_parameters(self, values: Array, name: str = "") -> None:
        """Sets the parameter array `name` or, with no name, the vector of all the parameters, to finite `values`."""
        self._native.set(False, wrapped(usable(values, self._dtype)), name)

    def get_gradients(self, name: str = "") -> NDArray[np.floating]:
        """Returns the last batch's gradient, before any clipping, for the array `name` or for all the parameters."""
        return self._get(True, name)

    def set_gradients(self, values: Array, name: str = "") -> None:
        """Replaces the gradient that `apply_gradients` will apply, for the array `name` or for all the parameters."""
        self._native.set(True, wrapped(usable(values, self._dtype)), name)

    def _get(self, is_gradient: bool, name: str) -> NDArray[np.floating]:
        shape = self.parameter_shape(name) if name else (self.parameter_count(),)
        values = np.empty(shape, "float64" if self._dtype == "float64" else "float32")
        self._native.get(is_gradient, wrapped(values), name)
        return values

    def _input(self, name: str, array: Array) -> Array:
        dtype = self._input_types.get(name, self._dtype)
        if name in self._open_inputs and not is_real(usable(array)):
            return usable(array)
        return usable(array, dtype if "float" in dtype else None)

    def _inputs(self, x: Arrays) -> dict[str, Array]:
        return {name: self._input(name, array) for name, array in by_name(x, self.input_names).items()}

    def _outputs(self, inputs: dict[str, Array], names: Iterable[str]) -> dict[str, Array]:
        """New arrays, like the first input."""
        given, like = all_wrapped(inputs), next(iter(inputs.values()), None)
        shapes = {name: self._native.output_shape(given, place_of(name, self.output_names)) for name in names}
        return {name: empty(like, shape, self._output_types[name]) for name, shape in shapes.items()}


def shapes_in(given: Iterable[Any]) -> list[list[int]]:
    """One shape or several, as several. None is a free extent."""
    try:
        entries = list(given)
        shapes = entries if all(isinstance(entry, Iterable) for entry in entries) else [entries]
        return [[-1 if extent is None else operator.index(extent) for extent in shape] for shape in shapes]
    except TypeError:
        raise Error(f"input_shapes must be a shape or a list of shapes, but is {given!r}") from None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def place_of(name: str | None, names: list[str]) -> int:
    if name is not None and name not in names:
        raise Error(f"the name must be one of {', '.join(map(repr, names))}, but is {name!r}")
    return 0 if name is None else names.index(name)
