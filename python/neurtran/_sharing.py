"""The part of `Network` that shares its work out among ranks."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from ._arrays import Array, cells, dtype_name, empty, usable, wrapped
from ._descriptions import pair
from ._layer_options import Layer
from ._model import Model
from ._ranks import Transport, together
from ._settings import Error


class Reach(NamedTuple):
    """For each axis of a field, the cells that a subdomain needs on each side, and the multiple of its cuts."""

    halo: tuple[int, ...]
    multiple: tuple[int, ...]


def whole_numbers(numbers: Sequence[int]) -> list[int]:
    return [operator.index(number) for number in numbers]


class Sharing(Model):
    def distribute(self, comm: object) -> None:
        """Gives every rank of `comm`, an mpi4py communicator, the network of rank 0.

        The ranks then train together, each with its own samples. With None, the network is on its own again.
        """
        self._native.distribute(None if comm is None else Transport(comm))
        Model.__init__(self, self._native, None if comm is None else "samples")

    def decompose(
        self,
        comm: object,
        field: Sequence[int],
        begin: Sequence[int],
        end: Sequence[int],
        periodic: Sequence[bool] = (),
    ) -> None:
        """Gives every rank of `comm` the network of rank 0, for a field that is split among the ranks.

        `field` has the extents of the whole, and this rank holds the cells from `begin` up to, but not including,
        `end`. The ranks then train, predict and differentiate together, each on its subdomain with no halo. With None
        for `comm`, this process holds the whole field.
        """
        transport = None if comm is None else Transport(comm)
        try:
            box = whole_numbers(field), whole_numbers(begin), whole_numbers(end), [bool(one) for one in periodic]
        except TypeError:
            box = [], [], [], []  # All the ranks then refuse it together.
        self._native.decompose(transport, *box)
        Model.__init__(self, self._native, "field")

    def reach(self, field: Sequence[int]) -> Reach:
        """Returns the halo that the network needs on a field of these extents, for a host that exchanges its own.

        Along each axis, a subdomain needs `halo` cells on each side, and its boundaries must lie at multiples of
        `multiple`.
        """
        halo, multiple = self._native.reach(whole_numbers(field))
        return Reach(tuple(halo), tuple(multiple))

    def pool_output_shape(self, layer: Layer, shape: Sequence[int]) -> tuple[int, ...]:
        """Returns the shape of this rank's part of the result of `Network.pool_forward`."""
        return tuple(self._native.pool_output_shape(pair(layer, Layer), whole_numbers(shape)))

    @together("field")
    def pool_forward(
        self, layer: Layer, x: Array, *, mask: Array = None, weights: Array = None, fill: float = 0
    ) -> Array:
        """Applies the pooling `layer` on its own to `x`, which is split among the ranks as this network's field is."""
        x = usable(x)
        y = empty(x, self.pool_output_shape(layer, x.shape), dtype_name(x.dtype))
        self._native.pool_forward(pair(layer, Layer), wrapped(x), wrapped(y), cells(mask, weights, fill))
        return y

    @together("field")
    def pool_backward(
        self,
        layer: Layer,
        dy: Array,
        x: Array = None,
        *,
        shape: Sequence[int] | None = None,
        mask: Array = None,
        weights: Array = None,
    ) -> Array:
        """Returns the gradient with respect to the input `x` of `Network.pool_forward`.

        `dy` is the gradient with respect to its output. For average or sum pooling, `shape` can replace `x`.
        """
        if shape is None and x is None:
            raise Error("pool_backward needs x, or its shape")
        dy, x = usable(dy), None if x is None else usable(x)
        dx = empty(dy, x.shape if shape is None else shape, dtype_name(dy.dtype))
        known = None if x is None else wrapped(x)
        self._native.pool_backward(pair(layer, Layer), wrapped(dy), wrapped(dx), known, cells(mask, weights, 0))
        return dx
