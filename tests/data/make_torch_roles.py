"""Writes torch_roles.npz: small modules from both of PyTorch's exporters, and what its SGD makes of them."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch

sys.path.append(str(Path(__file__).parents[1] / "peers"))
from torch_models import drop_stack_traces
from torch_roles import CASES, train

arrays = {}
for name, case in CASES.items():
    module, x, y = case.build()
    for exporter in "dynamo", "script":
        with tempfile.TemporaryDirectory() as folder:
            torch.onnx.export(module, (x,), f"{folder}/model.onnx", dynamo=exporter == "dynamo", verbose=False)
            exported = drop_stack_traces(onnx.load(f"{folder}/model.onnx"))
        arrays[f"{name}/{exporter}"] = np.frombuffer(exported.SerializeToString(), "uint8")
    arrays |= {f"{name}/x": x, f"{name}/y": y, f"{name}/settled_by": case.settled_by}
    arrays |= {f"{name}/before": module(x).detach(), f"{name}/after": train(module, x, y)}
np.savez_compressed(Path(__file__).parent / "torch_roles.npz", **arrays)
