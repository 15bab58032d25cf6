"""From PyTorch's modules to networks, by way of `torch.export`."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ._arrays import Arrays
from ._network import Network, load
from ._settings import Error
from ._torch_checks import compare, compare_adjoints, compare_batch, draws, flattened, own_backwards, takes
from ._torch_export import (
    Axes,
    Tensors,
    add_entries,
    export,
    guards_of,
    is_same,
    save,
    training_entries,
    without_guards,
)

if TYPE_CHECKING:
    import torch


def from_torch(
    module: torch.nn.Module, example: Arrays, *, dtype: object = None, device: str = "cpu", tolerance: float = 1e-4
) -> Network:
    """Converts a PyTorch module to a network, and checks that the two agree.

    The network predicts as the module does in evaluation mode, and trains as it does in its current modes. The
    parameters that require a gradient are trainable.

    `example` is a batch, or a tuple of them for several inputs. On the example, on a changed copy and on batches of
    other sizes, the outputs must agree to `tolerance` times their largest magnitude.
    """
    import torch

    if hasattr(module, "inlined_graph"):
        raise Error("the module is TorchScript; save it with torch.jit.save, and give that file to load", 1)
    try:
        given = tuple(torch.as_tensor(one).detach() for one in (example if isinstance(example, tuple) else [example]))
    except (RuntimeError, TypeError, ValueError) as error:
        raise Error(f"the example must be a tensor, or a tuple with one for each argument: {error}", 1) from error
    with tempfile.TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
        path = Path(folder, "model.pt2")
        with evaluating(module):
            for free, traced in attempts(module, given):
                program = export(module, traced, free)
                # Some libraries, such as opt_einsum, fix the sizes only while they fill a cache.
                program = export(module, traced, free) if free and not program.range_constraints else program
                idle = idle_guards(program, module, traced, free)
                save(without_guards(program, idle), path)
                add_entries(path, {"extra/neurtran_evaluates": b""})
                network = load(path, dtype=dtype, device=device)
                if network._sample_axes[network.input_names[0]] is not None:
                    break
            doubtful = check(network, module, given, free, tolerance)
            compared = set() if draws(module, given) else set(own_backwards(module, given))
        entries: dict[str, bytes] = {}
        with keeping_state(module):
            for function, parameters in own_backwards(module, traced).items():
                doubtful |= set() if function in compared else parameters
        if doubtful:
            entries["extra/neurtran_other_gradients"] = json.dumps(sorted(doubtful)).encode()
        if any(part.training for part in module.modules()):
            try:
                with keeping_state(module):
                    training = export(module, traced, free)
                if not is_same(training, program):
                    entries |= training_entries(without_guards(training, idle), Path(folder, "training.pt2"))
            except Error as error:
                entries["extra/neurtran_cannot_train"] = f"in training mode, {error}"[:1000].encode()
        if not entries:
            return network
        add_entries(path, entries)
        return load(path, dtype=dtype, device=device)


def check(network: Network, module: torch.nn.Module, x: Tensors, free: list[Axes], tolerance: float) -> set[str]:
    """Gives the parameters whose gradients are not PyTorch's."""
    allowed = None if draws(module, x) else tolerance
    other = changed(x)
    compare(network, module, x, allowed, "the example")
    compare(network, module, other, allowed, "a changed example, so its steps may depend on its input")
    for axes in free or [[0] * len(x)] * all(one.ndim > 0 for one in x):
        for size in (larger_extent(x, axes), 1):
            compare_batch(network, module, changed(resized(x, axes, size)), allowed, size)
    return set() if allowed is None else set(compare_adjoints(network, module, other))


@contextlib.contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    with keeping_state(module):
        module.eval()
        yield


@contextlib.contextmanager
def keeping_state(module: torch.nn.Module) -> Iterator[None]:
    """Afterwards the module has its modes again, and the buffers that running it may have changed."""
    import torch

    modes = {part: part.training for part in module.modules()}
    buffers = [(part, name, one, one.clone()) for part in modes for name, one in part.named_buffers(recurse=False)]
    try:
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode
        for part, name, buffer, values in buffers:
            if getattr(part, name) is not buffer:
                setattr(part, name, buffer)
            if buffer.layout == torch.strided and not torch.equal(buffer, values):
                buffer.data.copy_(values)


def resized(x: Tensors, axes: Axes, samples: int) -> Tensors:
    import torch

    return tuple(
        one if axis is None else one.index_select(axis, torch.arange(samples, device=one.device) % one.shape[axis])
        for one, axis in zip(x, axes, strict=True)
    )


def changed(x: Tensors) -> Tensors:
    import torch

    random = torch.Generator().manual_seed(0)
    return tuple(
        one * (0.5 + torch.rand(one.shape, generator=random)).to(one) if one.is_floating_point() else one for one in x
    )


def extent_of(x: Tensors, axes: Axes) -> int:
    return int(next(one.shape[axis] for one, axis in zip(x, axes, strict=True) if axis is not None))


def larger_extent(x: Tensors, axes: Axes) -> int:
    return max(extent_of(x, axes), 2) + 1


def growing_with(module: torch.nn.Module, x: Tensors, place: int, axis: int) -> Axes | None:
    """The axis of each input that must grow with this axis of the input at `place`, for the module to run."""
    count = x[place].shape[axis]
    choices: list[list[int | None]] = [[*(i for i, n in enumerate(one.shape) if n == count), None] for one in x]
    choices[place] = [axis]
    tried = itertools.islice(itertools.product(*choices), 64)
    return next((axes for axes in tried if takes(module, resized(x, axes, larger_extent(x, axes)))), None)


def idle_guards(
    program: torch.export.ExportedProgram, module: torch.nn.Module, x: Tensors, free: list[Axes]
) -> set[str]:
    """The guards that exclude one small size, at which the graph is right. Comparing shapes leaves such."""
    import torch

    idle = set()
    for guard in guards_of(program):
        if found := re.fullmatch(r"L\S+ != (\d{1,3})", guard):
            with contextlib.suppress(Exception):
                for other in (changed(resized(x, axes, int(found[1]))) for axes in free):
                    runs = program.module(check_guards=False), module
                    torch.testing.assert_close(
                        *(flattened(run(*(one.clone() for one in other))) for run in runs), equal_nan=True
                    )
                idle.add(guard)
    return idle


def attempts(module: torch.nn.Module, x: Tensors) -> Iterator[tuple[list[Axes], Tensors]]:
    """Each choice of free extents, with the example to export. An export takes an extent of 1 for a constant."""
    traced, free = x, list[Axes]()
    for free in free_axes(module, x):
        traced = x
        for axes in free:
            traced = resized(traced, axes, 2) if extent_of(traced, axes) == 1 else traced
        yield free, traced
    if traced is not x and not export(module, traced, free).range_constraints:
        yield [], x


def free_axes(module: torch.nn.Module, x: Tensors) -> Iterator[list[Axes]]:
    """The extents to leave free: the batch, and the lengths of any lists of indices, such as the edges of a graph.

    If the samples do not lie along the first axis of the first input, the next choice frees its second axis too.
    """
    batch = growing_with(module, x, 0, 0) if x[0].ndim > 0 and len(x[0]) > 0 else None
    free = [] if batch is None else [batch]
    for place, one in enumerate(x):
        is_list = one.numel() > 1 and not (one.is_floating_point() or one.is_complex())
        if is_list and all(axes[place] is None for axes in free):
            lists = growing_with(module, x, place, max(reversed(range(one.ndim)), key=one.size))
            free += [] if lists is None else [lists]
    yield free
    if len(free) < 2 and x[0].ndim > 2 and (second := growing_with(module, x, 0, 1)):
        yield [*free, second]
