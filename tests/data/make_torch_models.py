"""Writes torch/: small models from both of PyTorch's exporters, with free extents, and what PyTorch makes of them."""

import sys
from pathlib import Path

import numpy as np
import onnx

sys.path.append(str(Path(__file__).parents[1] / "peers"))
from torch_models import SMALL

folder = Path(__file__).parent / "torch"
folder.mkdir(exist_ok=True)
for name in "mlp", "unet", "gru", "stateful", "transformer", "embedding":
    case = SMALL[name]
    model = case.build()
    for exporter in "script", "dynamo":
        case.export(model, folder / f"{name}_{exporter}.onnx", exporter, dynamic=True)
    bare = onnx.load(folder / f"{name}_dynamo.onnx", load_external_data=False)  # As other tools leave such a file.
    for part in [bare.graph, *bare.graph.node, *bare.graph.input, *bare.graph.output]:
        part.ClearField("metadata_props")
    bare.graph.ClearField("value_info")
    onnx.save(bare, folder / f"{name}_dynamo.onnx")
    inputs = case.inputs(5, changed=True)
    outputs = model(*inputs)
    arrays = {f"x{number}": x for number, x in enumerate(inputs)}
    for number, y in enumerate(outputs if isinstance(outputs, tuple) else [outputs]):
        arrays[f"y{number}"] = y.detach()
    np.savez_compressed(folder / f"{name}.npz", parameters=sum(one.numel() for one in model.parameters()), **arrays)
for path in folder.glob("*.data"):
    if path.stat().st_size == 0:
        path.unlink()
