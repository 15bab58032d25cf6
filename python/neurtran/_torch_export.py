"""An ONNX file that holds a PyTorch module's own arrays, each with its role in training."""

from __future__ import annotations

import importlib.util
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from ._settings import Error

if TYPE_CHECKING:
    import torch

Tensors: TypeAlias = "tuple[torch.Tensor, ...]"

Axes: TypeAlias = Sequence[int | None]
"""For each input, the axis of its samples, if it has one."""


def export(module: torch.nn.Module, example: Tensors, axes: Axes, path: Path) -> set[int]:
    """Gives the sizes of the batch at which the module is known to take other steps than the file holds."""
    has_newer = importlib.util.find_spec("onnxscript") is not None  # PyTorch's newer exporter needs it.
    write = export_program if has_newer else export_trace
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sizes = write(module, tuple(one.clone() for one in example), axes, path)
    except Exception as error:
        raise Error(f"PyTorch cannot export the module to ONNX: {error}", 2) from error
    state_roles(module, path)
    return sizes


def excluded_sizes(program: torch.export.ExportedProgram) -> set[int]:
    """For each condition on the batch's size under which the program was traced, a size that breaks it."""
    import torch

    most = 4096
    sizes = {size for bounds in program.range_constraints.values() for size in (bounds.lower - 1, bounds.upper + 1)}
    checks = (node.meta.get("val") for node in program.graph.nodes if not node.users)
    for condition in {check.node.expr for check in checks if isinstance(check, torch.SymBool)}:
        broken = (n for n in range(2, most) if not condition.xreplace(dict.fromkeys(condition.free_symbols, n)))
        sizes.add(next(broken, 0))
    return {int(size) for size in sizes if 0 < size <= most}


def export_program(module: torch.nn.Module, example: Tensors, axes: Axes, path: Path) -> set[int]:
    import torch

    shapes = torch.export.ShapesCollection()
    for one, axis in zip(example, axes, strict=True):
        if axis is not None:
            shapes[one] = {axis: torch.export.Dim.DYNAMIC}
    dynamic = None if axes[0] is None else shapes.dynamic_shapes(module, example)
    program = torch.onnx.export(module, example, dynamo=True, optimize=False, dynamic_shapes=dynamic, verbose=False)
    # The optimiser rewrites operators that neurtran lacks. It would also fold, merge and drop the module's arrays, so
    # it gets those as inputs, with no values.
    graph = program.model.graph
    hidden = [(one, one.const_value) for one in graph.initializers.values() if one.dtype.is_floating_point()]
    for value, _ in hidden:
        del graph.initializers[value.name]
        value.const_value = None
        graph.inputs.append(value)
    program.optimize()
    for value, values in hidden:
        graph.inputs.remove(value)
        value.const_value = values
        graph.register_initializer(value)
    program.save(path, external_data=True)
    return excluded_sizes(program.exported_program)


def export_trace(module: torch.nn.Module, example: Tensors, axes: Axes, path: Path) -> set[int]:
    import torch

    free = {f"input_{i}": {} if axis is None else {axis: "samples"} for i, axis in enumerate(axes)}
    options = {"do_constant_folding": False, "keep_initializers_as_inputs": True}  # So that no array is merged.
    torch.onnx.export(module, example, path, dynamo=False, input_names=list(free), dynamic_axes=free, **options)
    return set()


def state_roles(module: torch.nn.Module, path: Path, doubtful: Collection[str] = ()) -> None:
    """Notes in the file what each array is. Whether the `doubtful` parameters train is left to the user."""
    import onnx

    parameters = dict(module.named_parameters(remove_duplicate=False))
    model = onnx.load(str(path), load_external_data=False)
    for array in model.graph.initializer:
        parameter = parameters.get(array.name)
        role = "constant" if parameter is None else "weight" if parameter.requires_grad else "frozen"
        array.doc_string = f"neurtran role: {role}{' gradient' if array.name in doubtful else ''}"
    path.write_bytes(model.SerializeToString())
