"""From PyTorch's modules to networks, by way of ONNX."""

from __future__ import annotations

import contextlib
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ._arrays import Arrays
from ._network import Network, load
from ._settings import Error
from ._torch_export import Axes, Tensors, export, state_roles

if TYPE_CHECKING:
    import torch


def from_torch(
    module: torch.nn.Module, example: Arrays, *, dtype: object = None, device: str = "cpu", tolerance: float = 1e-4
) -> Network:
    """The module in evaluation mode. `example` is a batch, or a tuple of them for several inputs.

    On that, on a changed copy and on batches of other sizes, the outputs must agree to `tolerance` times their
    largest. The parameters that require a gradient train.
    """
    import torch

    given = tuple(torch.as_tensor(one).detach() for one in (example if isinstance(example, tuple) else [example]))
    with evaluating(module), tempfile.TemporaryDirectory() as folder:
        path, axes = Path(folder, "model.onnx"), batch_axes(module, given)
        network, sizes = None, set() if axes[0] is None else {1, larger_batch(given)}
        if axes[0] is not None:
            # The exporter takes an extent of 1 for a constant. A module may also fix its batch, as `len(x)` does.
            with contextlib.suppress(Error):
                sizes |= export(module, given if len(given[0]) > 1 else resized(given, axes, 2), axes, path)
                network = load(path, dtype=dtype, device=device)
        if network is None:
            export(module, given, [None] * len(given), path)
            network = load(path, dtype=dtype, device=device)
        other = changed(given)
        compare(network, module, given, tolerance, "the example")
        compare(network, module, other, tolerance, "a changed example, so its steps may depend on its input")
        for samples in sorted(sizes, reverse=True):
            compare_batch(network, module, changed(resized(given, axes, samples)), tolerance)
        if doubtful := with_other_gradients(network, module, other):
            state_roles(module, path, doubtful)
            network = load(path, dtype=dtype, device=device)
    return network


@contextlib.contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Afterwards the module has its modes again, and the buffers that running it may have changed."""
    import torch

    modes = {part: part.training for part in module.modules()}
    buffers = [(part, name, one, one.clone()) for part in modes for name, one in part.named_buffers(recurse=False)]
    module.eval()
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


def outputs_of(module: torch.nn.Module, x: Tensors) -> list[torch.Tensor]:
    return flattened(module(*(one.clone() for one in x)))


def takes(module: torch.nn.Module, x: Tensors) -> bool:
    import torch

    with torch.no_grad(), contextlib.suppress(Exception):
        outputs_of(module, x)
        return True
    return False


def larger_batch(example: Tensors) -> int:
    return max(len(example[0]), 2) + 1


def batch_axes(module: torch.nn.Module, example: Tensors) -> Axes:
    """The axis of each input that must grow with the first axis of the first, for the module to run."""
    if example[0].ndim > 0:
        choices = ([*(axis for axis, n in enumerate(one.shape) if n == len(example[0])), None] for one in example[1:])
        for axes in itertools.islice(itertools.product([0], *choices), 64):
            if takes(module, resized(example, axes, larger_batch(example))):
                return axes
    return [None] * len(example)


def flattened(outputs: Arrays) -> list[Arrays]:
    if isinstance(outputs, dict | tuple | list):
        return [one for part in (outputs.values() if isinstance(outputs, dict) else outputs) for one in flattened(part)]
    return [] if outputs is None else [outputs]


def compare(network: Network, module: torch.nn.Module, x: Tensors, tolerance: float, what: str) -> None:
    import torch

    with torch.no_grad():
        expected = [one.cpu().double().numpy() for one in outputs_of(module, x)]
    if (len(network.input_names), len(network.output_names)) != (len(x), len(expected)):
        raise Error(
            f"the module has {len(x)} inputs and {len(expected)} outputs, but PyTorch has exported {network!r}", 2
        )
    found = [one.double().numpy() for one in flattened(network.predict(tuple(one.cpu() for one in x)))]
    for name, ours, theirs in zip(network.output_names, found, expected, strict=True):
        allowed = tolerance * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        if ours.shape not in (theirs.shape, (1, *theirs.shape)):  # A network does not squeeze its batch away.
            raise Error(f"the output {name!r} differs from the module's in its shape on {what}", 2)
        if not np.allclose(ours, theirs, 0, allowed, equal_nan=True):
            raise Error(
                f"the output {name!r} differs from the module's by {np.abs(ours - theirs).max():.3g} on {what}", 2
            )


def compare_batch(network: Network, module: torch.nn.Module, x: Tensors, tolerance: float) -> None:
    try:
        network.predict(tuple(one.cpu() for one in x))
    except Error:
        return  # The network will refuse this size to its caller too.
    if takes(module, x):
        compare(network, module, x, tolerance, f"a batch of {len(x[0])}, so its steps may depend on the batch's size")


def with_other_gradients(network: Network, module: torch.nn.Module, x: Tensors) -> set[str]:
    """The parameters to which PyTorch gives another gradient than the true one, as `detach` makes it do."""
    import torch

    parameters = dict(module.named_parameters(remove_duplicate=False))
    names = [name for name in network.parameter_names() if name in parameters and parameters[name].requires_grad]
    if not names or torch.is_inference_mode_enabled():
        return set()
    random = torch.Generator().manual_seed(0)
    # cuDNN's recurrent layers have no backward pass in evaluation mode.
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
        outputs = dict(zip(network.output_names, outputs_of(module, x), strict=True))
        seeds = {name: torch.randn(y.shape, generator=random) for name, y in outputs.items() if y.is_floating_point()}
        total = sum((outputs[name] * seed.to(outputs[name])).sum() for name, seed in seeds.items())
        wanted = [parameters[name] for name in names]
        has_gradient = isinstance(total, torch.Tensor) and total.requires_grad
        found = torch.autograd.grad(total, wanted, allow_unused=True) if has_gradient else [None] * len(names)
    theirs = [np.zeros(1) if one is None else one.to_dense().cpu().double().numpy().ravel() for one in found]
    ours = parameter_gradients(network, tuple(one.cpu() for one in x), seeds)
    # The margin lets rounding pass, and a few values that lie on the other side of a kink.
    floor = 1e-4 * max(np.linalg.norm(ours[name]) for name in names)
    return {
        name
        for name, gradient in zip(names, theirs, strict=True)
        if np.linalg.norm(ours[name] - gradient) > 0.05 * np.linalg.norm(gradient) + floor
    }


def parameter_gradients(network: Network, x: Tensors, seeds: dict[str, torch.Tensor]) -> dict[str, Arrays]:
    shaped = dict(zip(network.output_names, flattened(network.predict(x)), strict=True))
    dy = {name: seed.reshape(shaped[name].shape) for name, seed in seeds.items()}
    vector = np.asarray(network.adjoint(x, dy, by="parameters"), "float64")
    names = network.parameter_names()
    ends = np.cumsum([np.prod(network.parameter_shape(name), dtype="int64") for name in names])
    return dict(zip(names, np.split(vector, ends[:-1]), strict=True))
