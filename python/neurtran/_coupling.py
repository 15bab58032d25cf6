"""The part of `Network` that docs/coupling.md describes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, Arrays, all_wrapped, empty, one_or_tuple, usable, wrapped
from ._derivatives import Derivatives, shapes_of
from ._model import place_of
from ._ranks import together


class Variable(NamedTuple):
    """A variable of a file. Its `shape` has -1 for the dimensions that count samples."""

    name: str
    units: str
    dimensions: list[str]
    shape: list[int]


class Provenance(NamedTuple):
    """What a network remembers of the data for an input or output. `least` and `most` bound each element."""

    variables: list[Variable]
    sample_dims: list[str]
    least: NDArray[np.float64]
    most: NDArray[np.float64]


class Coupling(Derivatives):
    @together("field")
    def sample(self, x: Arrays, *, step: int, columns: ArrayLike, seed: int | None = None) -> Arrays:
        """Predicts with dropout and noise active.

        The random numbers depend only on the seed, `step` and `columns`, which holds each sample's own number.
        """
        inputs = self._inputs(x)
        outputs = self._outputs(inputs, self._output_types)
        numbers = usable(np.atleast_1d(columns))
        self._native.sample(all_wrapped(inputs), all_wrapped(outputs), step, wrapped(numbers), seed)
        return one_or_tuple(outputs)

    def extrapolation(self, x: Arrays) -> Array:
        """Returns how far each sample's inputs lie outside the training ranges, in widths of those ranges."""
        inputs = self._inputs(x)
        axes = [(array, self._batch_axis(name, array)) for name, array in inputs.items()]
        counts = [array.shape[axis] for array, axis in axes if axis is not None]
        distances = empty(next(iter(inputs.values()), None), counts[:1], self._dtype)
        self._native.extrapolation(all_wrapped(inputs), wrapped(distances))
        return distances

    @together("field")
    def accumulate_gradients(self, x: Arrays, dy: Arrays, by: str | Sequence[str] | None = None) -> Arrays:
        """Returns what `adjoint` does, and adds the parameters' gradient to the sum that `apply_gradients` applies."""
        inputs = self._inputs(x)
        names = self._real_among(inputs) if by is None else [by] if isinstance(by, str) else by
        dx = self._like(inputs, shapes_of(inputs), names)
        self._native.accumulate_gradients(all_wrapped(inputs), all_wrapped(self._cotangents(dy)), all_wrapped(dx))
        return one_or_tuple(dx)

    def trained_on(self, name: str | None = None) -> Provenance:
        """Returns the variables and value ranges of the training data for the input or output `name`.

        The default is the first input.
        """
        entries = self._native.trained_on(False) + self._native.trained_on(True)
        _, variables, sample_dims, least, most = entries[place_of(name, [entry[0] for entry in entries])]
        return Provenance([Variable(*one) for one in variables], sample_dims, np.array(least), np.array(most))
