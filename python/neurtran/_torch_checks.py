"""Comparisons of a network with the PyTorch module that it was made from."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Arrays
from ._network import Network
from ._settings import Error
from ._torch_export import Tensors

if TYPE_CHECKING:
    import torch


def flattened(outputs: Arrays) -> list[Arrays]:
    if isinstance(outputs, dict | tuple | list):
        return [one for part in (outputs.values() if isinstance(outputs, dict) else outputs) for one in flattened(part)]
    return [] if outputs is None else [outputs]


def as_reals(one: torch.Tensor) -> torch.Tensor:
    """A network holds a complex number as two reals along a last axis."""
    import torch

    return torch.view_as_real(one.resolve_conj()) if one.is_complex() else one


def for_network(x: Tensors) -> Tensors:
    return tuple(as_reals(one.detach()).cpu() for one in x)


def outputs_of(module: torch.nn.Module, x: Tensors) -> list[torch.Tensor]:
    import torch

    return [as_reals(torch.as_tensor(one)) for one in flattened(module(*(one.clone() for one in x)))]


def takes(module: torch.nn.Module, x: Tensors) -> bool:
    with contextlib.suppress(Exception):
        outputs_of(module, x)
        return True
    return False


def draws(module: torch.nn.Module, x: Tensors) -> bool:
    """Whether it takes random numbers from PyTorch's generators."""
    import torch

    def states() -> list[torch.Tensor]:
        return [torch.get_rng_state(), *(torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [])]

    before = states()
    outputs_of(module, x)
    return not all(map(torch.equal, before, states()))


def compare(network: Network, module: torch.nn.Module, x: Tensors, tolerance: float | None, what: str) -> None:
    """Without a tolerance, only the shapes are compared."""
    expected = [one.detach().cpu().double().numpy() for one in outputs_of(module, x)]
    if (len(network.input_names), len(network.output_names)) != (len(x), len(expected)):
        raise Error(
            f"the module has {len(x)} inputs and {len(expected)} outputs, but PyTorch has exported {network!r}", 2
        )
    found = [one.double().numpy() for one in flattened(network.predict(for_network(x)))]
    for name, ours, theirs in zip(network.output_names, found, expected, strict=True):
        if ours.shape != theirs.shape:
            raise Error(f"the output {name!r} differs from the module's in its shape on {what}", 2)
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        if tolerance is not None and not np.allclose(ours, theirs, 0, tolerance * largest, equal_nan=True):
            raise Error(
                f"the output {name!r} differs from the module's by {np.abs(ours - theirs).max():.3g} on {what}; "
                f"the option tolerance allows {tolerance * largest:.3g}",
                2,
            )


def compare_batch(network: Network, module: torch.nn.Module, x: Tensors, tolerance: float | None, size: int) -> None:
    try:
        network.predict(for_network(x))
    except Error:
        return  # The network will refuse this size to its caller too.
    if takes(module, x):
        compare(network, module, x, tolerance, f"a batch of {size}, so its steps may depend on the batch's size")


def steps_behind(steps: Iterable[Any]) -> set[Any]:
    """These nodes of PyTorch's backward graph, and all that they pass gradients to."""
    seen, waiting = set(), list(steps)
    while waiting:
        if (step := waiting.pop()) is not None and step not in seen:
            seen.add(step)
            waiting += [earlier for earlier, _ in step.next_functions]
    return seen


def own_backwards(module: torch.nn.Module, x: Tensors) -> dict[type, set[str]]:
    """Each `autograd.Function` that it uses, with the parameters before it. An export keeps only its forward pass."""
    import torch

    x = tuple(one.detach().requires_grad_(one.is_floating_point() or one.is_complex()) for one in x)
    outputs: list[torch.Tensor] = []
    with contextlib.suppress(Exception), torch.enable_grad():  # The export says why a module does not run.
        outputs = outputs_of(module, x)
    found: dict[type, set[str]] = {}
    for step in steps_behind(y.grad_fn for y in outputs):
        if isinstance(step, torch.autograd.function.BackwardCFunction):
            leaves = {id(one.variable) for one in steps_behind([step]) if hasattr(one, "variable")}
            named = module.named_parameters(remove_duplicate=False)
            found.setdefault(type(step), set()).update(name for name, one in named if id(one) in leaves)
    return found


def compare_adjoints(network: Network, module: torch.nn.Module, x: Tensors) -> list[str]:
    """Gives the parameters to which PyTorch gives another gradient than the true one."""
    import torch

    x = tuple(one.detach().requires_grad_(one.is_floating_point() or one.is_complex()) for one in x)
    inputs = {name: one for name, one in zip(network.input_names, x, strict=True) if one.requires_grad}
    parameters = dict(module.named_parameters(remove_duplicate=False))
    names = network.parameter_names()
    variables = {name: parameters[name] for name in names if name in parameters and parameters[name].requires_grad}
    variables |= inputs
    random = torch.Generator().manual_seed(0)
    try:
        # cuDNN's recurrent layers have no backward pass in evaluation mode.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            outputs = dict(zip(network.output_names, outputs_of(module, x), strict=True))
            reals = {name: y for name, y in outputs.items() if y.is_floating_point()}
            seeds = {name: torch.randn(y.shape, generator=random) for name, y in reals.items()}
            total = sum((outputs[name] * seed.to(outputs[name])).sum() for name, seed in seeds.items())
            found = torch.autograd.grad(total, list(variables.values()), materialize_grads=True)
    except (RuntimeError, TypeError, ValueError):
        return []  # PyTorch has no adjoint of this module.
    ours = {}
    for name in inputs:
        with contextlib.suppress(Error):  # An input whose values decide a shape has no derivative.
            ours[name] = np.asarray(network.adjoint(for_network(x), seeds, by=name), "float64").ravel()
    if names:
        vector = np.asarray(network.adjoint(for_network(x), seeds, by="parameters"), "float64")
        ends = np.cumsum([np.prod(network.parameter_shape(name), dtype="int64") for name in names])
        ours |= dict(zip(names, np.split(vector, ends[:-1]), strict=True))
    pairs = zip(variables, found, strict=True)
    theirs = {name: as_reals(one.to_dense()).cpu().double().numpy().ravel() for name, one in pairs if name in ours}
    # The margin lets rounding pass, and a few values that lie on the other side of a kink.
    floor = 1e-4 * max((np.linalg.norm(one) for one in theirs.values() if np.isfinite(one).all()), default=0)
    other = [
        name for name, one in theirs.items() if np.linalg.norm(ours[name] - one) > 0.05 * np.linalg.norm(one) + floor
    ]
    if (wrong := [name for name in other if name in inputs]) and not own_backwards(module, x):
        raise Error(f"the adjoint for the input {wrong[0]!r} differs from the module's", 2)
    return [name for name in other if name not in inputs]
