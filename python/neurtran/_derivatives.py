"""The part of `Network` that docs/derivatives.md describes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from . import _core
from ._arrays import Array, Arrays, all_wrapped, by_name, empty, is_real, one_or_tuple, usable, wrapped
from ._descriptions import pair
from ._model import Model, place_of
from ._optimizers import Optimizer
from ._ranks import together


@dataclass(frozen=True, eq=False, repr=False)
class Linearization:
    """Holds the forward pass that `linearize` keeps, with its outputs `y`.

    It can replace `x` in `tangent` and `adjoint` until the weights change.
    """

    y: Arrays
    """The outputs."""
    _native: _core.Linearization
    _shapes: tuple[dict[str, Sequence[int]], dict[str, Sequence[int]]]
    _real_inputs: list[str]


def shapes_of(arrays: dict[str, Array]) -> dict[str, Sequence[int]]:
    return {name: array.shape for name, array in arrays.items()}


class Derivatives(Model):
    """In `dx` and `dy`, an array that is left out is zero, and the name "parameters" stands for the vector of those."""

    @together("field")
    def tangent(self, x: Arrays | Linearization, dx: Arrays) -> Arrays:
        """Runs the tangent-linear model: returns the Jacobian at `x` times `dx`, for each floating-point output."""
        seeds = self._inputs(dx)
        names = [name for name, dtype in self._output_types.items() if "float" in dtype]
        if isinstance(x, Linearization):
            dy = self._like(seeds, x._shapes[1], names)
            self._native.tangent(x._native, all_wrapped(seeds), all_wrapped(dy))
        else:
            inputs = self._inputs(x)
            dy = self._outputs(inputs, names)
            self._native.tangent(all_wrapped(inputs), all_wrapped(seeds), all_wrapped(dy))
        return one_or_tuple(dy)

    @together("field")
    def adjoint(self, x: Arrays | Linearization, dy: Arrays, by: str | Sequence[str] | None = None) -> Arrays:
        """Runs the adjoint model: returns the transposed Jacobian at `x` times `dy`.

        The result has an array for each floating-point input, or for each name in `by`. The name "parameters" selects
        the vector of all the parameters.
        """
        seeds = self._cotangents(dy)
        inputs = {} if isinstance(x, Linearization) else self._inputs(x)
        names = by if by is not None else x._real_inputs if isinstance(x, Linearization) else self._real_among(inputs)
        shapes = x._shapes[0] if isinstance(x, Linearization) else shapes_of(inputs)
        dx = self._like(inputs or seeds, shapes, [names] if isinstance(names, str) else names)
        self._native.adjoint(
            x._native if isinstance(x, Linearization) else all_wrapped(inputs), all_wrapped(seeds), all_wrapped(dx)
        )
        return one_or_tuple(dx)

    def linearize(self, x: Arrays, with_parameters: bool = False) -> Linearization:
        """Runs one forward pass, and returns it for `tangent` and `adjoint` to reuse.

        Derivatives with respect to the parameters need `with_parameters`.
        """
        inputs = self._inputs(x)
        y = self._outputs(inputs, self._output_types)
        native = self._native.linearize(all_wrapped(inputs), all_wrapped(y), with_parameters)
        return Linearization(one_or_tuple(y), native, (shapes_of(inputs), shapes_of(y)), self._real_among(inputs))

    def _real_among(self, inputs: dict[str, Array]) -> list[str]:
        """The inputs that hold reals in this call."""
        whole = {name for name in self._open_inputs & inputs.keys() if not is_real(inputs[name])}
        return [name for name, dtype in self._input_types.items() if "float" in dtype and name not in whole]

    @together("field")
    def hessian_product(self, x: Arrays, dy: Arrays, dx: Arrays) -> Arrays:
        """Returns the Hessian of the sum of `dy` times the outputs, multiplied by `dx`, for each array of `dx`."""
        inputs, seeds = self._inputs(x), self._inputs(dx)
        product = self._like(inputs, shapes_of(seeds), seeds)
        self._native.hessian_product(
            all_wrapped(inputs), all_wrapped(self._cotangents(dy)), all_wrapped(seeds), all_wrapped(product)
        )
        return one_or_tuple(product)

    def jacobian(self, x: Arrays, output: str | None = None, input: str | None = None) -> Array:
        """Returns the Jacobian of `output` with respect to `input`, by default the first of each.

        Its shape is (samples, elements of the output, elements of the input). A single sample has no batch axis.
        """
        inputs = self._inputs(x)
        output, input = (
            self.output_names[place_of(output, self.output_names)],
            self.input_names[place_of(input, self.input_names)],
        )
        y = self._outputs(inputs, [output])[output]
        shape, axis = tuple(inputs[input].shape), self._batch_axis(input, inputs[input])
        samples = 1 if axis is None else shape[axis]
        columns = math.prod(extent for place, extent in enumerate(shape) if place != axis)
        rows = math.prod(y.shape) // samples if samples else math.prod(self.output_shape(output))
        matrices = empty(y, [samples] * (axis is not None) + [rows, columns], self._dtype)
        self._native.jacobian(all_wrapped(inputs), wrapped(matrices), output, input)
        return matrices

    def _batch_axis(self, name: str, array: Array) -> int | None:
        """The axis of an input's array that counts samples, or None if it is a single sample."""
        shape, is_open = tuple(array.shape), name in self._open_inputs
        declared = shape[len(shape) > 1 :] if is_open else self.input_shape(name)
        if declared == (1,) and len(shape) == 1 and shape != declared:
            return 0
        return None if len(shape) <= len(declared) else 0 if is_open else self._sample_axes[name]

    def optimize_input(
        self, x: Arrays, y: Arrays, loss: str, optimizer: Optimizer, steps: int, input: str | None = None
    ) -> tuple[Array, float]:
        """Updates one input, by default the first, to bring the outputs near `y`.

        It starts from `x`, makes `steps` updates, and returns the new input and its loss.
        """
        fixed = self._inputs(x)
        name = self.input_names[place_of(input, self.input_names)]
        place_of(name, list(fixed))
        start = fixed.pop(name)
        found = empty(start, start.shape, self._dtype)
        found[...] = start
        aim = all_wrapped(self._cotangents(y)), loss, pair(optimizer, Optimizer), steps
        return found, self._native.optimize_input(wrapped(found, name), *aim, all_wrapped(fixed))

    def _cotangents(self, dy: Arrays) -> dict[str, Array]:
        return {name: usable(array, self._dtype) for name, array in by_name(dy, self.output_names).items()}

    def _like(
        self, arrays: dict[str, Array], shapes: dict[str, Sequence[int]], names: Iterable[str]
    ) -> dict[str, Array]:
        shapes = {"parameters": [self.parameter_count()], **shapes}
        for name in names:
            place_of(name, list(shapes))
        return {name: empty(next(iter(arrays.values()), None), shapes[name], self._dtype) for name in names}
