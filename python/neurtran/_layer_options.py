"""The type of a layer, and how its constructors turn their arguments into the core's attributes."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ._descriptions import Description
from ._settings import Error

PerAxis: TypeAlias = int | Sequence[int]
"""A number for each axis, in NumPy's order, or one for all."""


class Layer(Description):
    """Describes a layer as an ONNX operator with the attributes in the layer reference.

    Functions such as `dense` make one.
    """


def per_axis(given: PerAxis, rank: int) -> list[int]:
    extents: list[int] = np.ravel(given).tolist()
    if len(extents) not in (1, rank):
        raise Error(f"a kernel in {rank}-D needs one number, or one for each axis, but has {len(extents)}")
    return extents * (rank // len(extents))


def padding_attribute(padding: str | PerAxis | None) -> dict[str, object]:
    return {"padding" if isinstance(padding, str) else "pads": padding}


def init_text(rule: str | float | None) -> str | None:
    return None if rule is None else str(rule)


def batch_axis(axis_of_sample: int | None) -> int | None:
    return axis_of_sample if axis_of_sample is None or axis_of_sample < 0 else axis_of_sample + 1


def first_of_last(axis_count: int) -> int:
    if axis_count < 1:
        raise Error(f"axis_count must be at least 1, but is {axis_count}")
    return -axis_count
