"""Layers, optimisers and schedules: a kind with attributes, which are checked when they are used."""

import numbers
from typing import Any

import numpy as np

Attribute = int | float | str | list[int] | list[float]


def attribute(name: str, value: object) -> Attribute:
    if isinstance(value, str):
        return value
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    array = np.asarray(value)
    if array.ndim > 1 or array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must be a text, a number or a list of numbers, but is {value!r}")
    plain: Attribute = array.astype(float if array.dtype.kind == "f" and array.size else int).tolist()
    return plain


class Description:
    def __init__(self, kind: str, /, **attributes: object) -> None:
        """The constructor takes the kind by position and its attributes by name, and omits those that are None."""
        self.kind = kind
        self.attributes = {name: attribute(name, value) for name, value in attributes.items() if value is not None}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.kind} {self.attributes}>"


def pair(description: object, kind: type[Description]) -> tuple[str, dict[str, Any]]:
    if not isinstance(description, kind):
        raise TypeError(f"expected a neurtran.{kind.__name__}, but got {description!r}")
    return description.kind, description.attributes
