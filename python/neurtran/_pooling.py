"""Pooling outside a network, as in docs/pooling.md. `device` is by default where the first array lies."""

from collections.abc import Sequence
from functools import lru_cache

from . import _core
from ._arrays import Array, cells, device_of, dtype_name, empty, usable, wrapped
from ._descriptions import pair
from ._layer_options import Layer
from ._settings import Error


@lru_cache(maxsize=8)
def configured(
    kind: str, attributes: tuple[tuple[str, object], ...], dtype: str, shape: tuple[int, ...], device: str
) -> _core.Pooling:
    return _core.Pooling.create((kind, dict(attributes)), dtype, shape, device)


def pooling_for(layer: Layer, shape: Sequence[int], like: Array, device: str | None) -> _core.Pooling:
    kind, attributes = pair(layer, Layer)
    frozen = tuple((name, tuple(value) if isinstance(value, list) else value) for name, value in attributes.items())
    return configured(kind, frozen, dtype_name(like.dtype), tuple(shape), device or device_of(like))


def pool_output_shape(layer: Layer, shape: Sequence[int]) -> tuple[int, ...]:
    """Returns the shape of the result of `pool_forward` for an input of this shape."""
    return tuple(pooling_for(layer, shape, usable(0.0), None).output_shape())


def pool_forward(
    layer: Layer,
    x: Array,
    *,
    return_indices: bool = False,
    mask: Array = None,
    weights: Array = None,
    fill: float = 0,
    device: str | None = None,
) -> Array:
    """Applies the pooling `layer` to `x`, outside any network, and returns the result.

    With `return_indices`, max pooling also returns the positions of the maxima in `x.ravel()`. A cell is left out where
    its mask or weight is zero, and a window with no cell left gives `fill`.
    """
    x = usable(x)
    pooling = pooling_for(layer, x.shape, x, device)
    y = empty(x, pooling.output_shape(), dtype_name(x.dtype))
    indices = empty(x, y.shape, "int64") if return_indices else None
    pooling.forward(wrapped(x), wrapped(y), None if indices is None else wrapped(indices), cells(mask, weights, fill))
    return y if indices is None else (y, indices)


def pool_backward(
    layer: Layer,
    dy: Array,
    x: Array = None,
    *,
    shape: Sequence[int] | None = None,
    indices: Array = None,
    mask: Array = None,
    weights: Array = None,
    fill: float = 0,
    device: str | None = None,
) -> Array:
    """Returns the gradient with respect to the input `x` of `pool_forward`, given the gradient `dy` of its output.

    For average or sum pooling, `shape` can replace `x`. For max pooling, `shape` with `indices` can.
    """
    dy, x, indices = (None if array is None else usable(array) for array in (dy, x, indices))
    if shape is None and x is None:
        raise Error("pool_backward needs x, or its shape")
    dx = empty(dy, x.shape if shape is None else shape, dtype_name(dy.dtype))
    known = (None if array is None else wrapped(array) for array in (indices, x))
    pooling_for(layer, dx.shape, dy, device).backward(
        wrapped(dy), wrapped(dx), next(known), next(known), cells(mask, weights, fill)
    )
    return dx


def unpool_forward(layer: Layer, x: Array, indices: Array, shape: Sequence[int], *, device: str | None = None) -> Array:
    """Undoes the max pooling `layer` of an array of this `shape`.

    The result is zero, except that each element of `x` is at the position that `indices` gives.
    """
    x = usable(x)
    y = empty(x, shape, dtype_name(x.dtype))
    pooling_for(layer, shape, x, device).unpool(True, wrapped(x), wrapped(y), wrapped(usable(indices)))
    return y


def unpool_backward(layer: Layer, dy: Array, indices: Array, *, device: str | None = None) -> Array:
    """Returns the gradient with respect to the input of `unpool_forward`, given the gradient `dy` of its output."""
    dy = usable(dy)
    pooling = pooling_for(layer, dy.shape, dy, device)
    dx = empty(dy, pooling.output_shape(), dtype_name(dy.dtype))
    pooling.unpool(False, wrapped(dy), wrapped(dx), wrapped(usable(indices)))
    return dx
