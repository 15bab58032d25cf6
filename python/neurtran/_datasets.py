"""What docs/datasets.md describes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from . import _core
from ._settings import Error

Path: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Dataset:
    """Names variables of NetCDF or HDF5 files, to replace an array in `fit`, `evaluate`, `adapt` or `predict_to_file`.

    `path` is a file, a pattern such as "day*.nc", or a list of those. `variable` is one name, or several to join;
    without it, they are those that the network was trained on. `sample_dims` names the dimensions that count samples,
    and `skip_missing` leaves out the samples with a missing input. It takes `count` samples, starting at `first`.
    `fill` replaces missing values, and class labels count from `origin`, by default 0.
    """

    path: Path | Iterable[Path]
    variable: str | Sequence[str] = ""
    fill: float | None = None
    first: int = 0
    count: int | None = None
    origin: int | None = None
    sample_dims: str | Sequence[str] = ""
    skip_missing: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.path, str | os.PathLike):
            return
        # What `Path.glob` yields has no order of its own, and would serve only once.
        is_ordered = isinstance(self.path, Sequence) or hasattr(self.path, "shape")
        object.__setattr__(self, "path", tuple(self.path if is_ordered else sorted(self.path, key=os.fspath)))


def listed(names: str | Sequence[str]) -> str:
    return names if isinstance(names, str) else " ".join(names)


def native_dataset(given: Dataset, name: str) -> _core.Dataset:
    paths = [given.path] if isinstance(given.path, str | os.PathLike) else list(given.path)
    if not paths:
        raise Error("the list of files of a Dataset is empty")
    part = given.fill, given.first, given.count, given.origin
    return _core.Dataset(
        paths[0], listed(given.variable), name, *part, listed(given.sample_dims), bool(given.skip_missing), paths[1:]
    )
