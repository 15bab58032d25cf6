"""A .pt2 file of a PyTorch module, with one graph for prediction and, if that differs, one for training."""

from __future__ import annotations

import contextlib
import functools
import json
import pickle
import random
import warnings
import zipfile
from collections.abc import Iterator, Sequence, Sized
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias
from unittest import mock

import numpy as np

from ._settings import Error

if TYPE_CHECKING:
    import torch

Tensors: TypeAlias = "tuple[torch.Tensor, ...]"

Axes: TypeAlias = Sequence[int | None]
"""For each input, the axis along which it has some extent, if it has one."""

TRAINING = "neurtran_training"


def export(module: torch.nn.Module, example: Tensors, free: Sequence[Axes]) -> torch.export.ExportedProgram:
    """The module in the modes that it has now. The extents along the axes in `free` stay free if its code allows."""
    import torch

    example = tuple(one.clone() for one in example)
    shapes = torch.export.ShapesCollection()
    for one, *axes in zip(example, *free, strict=True):
        shapes[one] = {axis: torch.export.Dim.AUTO for axis in axes if axis is not None}
    states = python_generators()
    try:
        with warnings.catch_warnings(), torch.enable_grad(), symbolic_len(module), without_choices():
            warnings.simplefilter("ignore")
            program = torch.export.export(module, example, dynamic_shapes=shapes.dynamic_shapes(module, example))
    except Exception as error:
        raise Error(f"PyTorch cannot export the module: {error}", 2) from error
    if python_generators() != states:
        raise Error("the module draws from Python's or NumPy's generator, and an export would keep that one draw", 2)
    return program


@contextlib.contextmanager
def without_choices() -> Iterator[None]:
    """By default `cdist` chooses its algorithm by the sizes, and a distribution branches on its data to check them."""
    import torch

    direct = functools.partial(torch.cdist, compute_mode="donot_use_mm_for_euclid_dist")
    with mock.patch("torch.cdist", direct), mock.patch("torch.distributions.Distribution._validate_args", False):
        yield


def python_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


def guards_of(program: torch.export.ExportedProgram) -> list[str]:
    """The conditions on the inputs under which it was traced."""
    return list(program._guards_code)


def without_guards(program: torch.export.ExportedProgram, idle: set[str]) -> torch.export.ExportedProgram:
    program._guards_code = [guard for guard in guards_of(program) if guard not in idle]
    return program


def is_same(a: torch.export.ExportedProgram, b: torch.export.ExportedProgram) -> bool:
    """Whether they have the same graphs and constants."""
    import torch

    if len({one.graph_module.print_readable(print_output=False) for one in (a, b)}) > 1:
        return False
    return all(torch.equal(x, y) for x, y in zip(a.constants.values(), b.constants.values(), strict=True))


@contextlib.contextmanager
def symbolic_len(module: torch.nn.Module) -> Iterator[None]:
    """`len(x)` must give a plain number, and so would fix the batch. In the module's code it is `x.shape[0]`."""
    import torch

    def length(of: Sized) -> int:
        return of.shape[0] if isinstance(of, torch.Tensor) and of.ndim > 0 else len(of)

    scopes = [getattr(part.forward, "__globals__", {}) for part in module.modules()]
    own = {id(one): one for one in scopes if "len" not in one and one.get("__name__", "").split(".")[0] != "torch"}
    try:
        for scope in own.values():
            scope["len"] = length
        yield
    finally:
        for scope in own.values():
            scope.pop("len", None)


def save(program: torch.export.ExportedProgram, path: Path) -> None:
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.export.save(program, path)


def add_entries(path: Path, entries: dict[str, bytes]) -> None:
    with zipfile.ZipFile(path, "a") as archive:
        folder = archive.namelist()[0].partition("/")[0]
        for name, contents in entries.items():
            archive.writestr(f"{folder}/{name}", contents)


def training_entries(program: torch.export.ExportedProgram, path: Path) -> dict[str, bytes]:
    """The graph and the constants of a program, which is saved at `path`. The parameters are those of the first."""
    save(program, path)
    with zipfile.ZipFile(path) as archive:
        folder = archive.namelist()[0].partition("/")[0]
        table = json.loads(archive.read(f"{folder}/data/constants/model_constants_config.json"))
        entries = {f"models/{TRAINING}.json": archive.read(f"{folder}/models/model.json")}
        for entry in table["config"].values():
            contents = archive.read(f"{folder}/data/constants/{entry['path_name']}")
            entry["path_name"] = f"{TRAINING}_{entry['path_name']}"
            entries[f"data/constants/{entry['path_name']}"] = contents
    return entries | {f"data/constants/{TRAINING}_constants_config.json": json.dumps(table).encode()}
