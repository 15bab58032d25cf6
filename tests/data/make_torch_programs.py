"""Writes torch_programs/ with PyTorch 2.12: small models as .pt2 and as TorchScript, with PyTorch's own results."""

import io
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

here = Path(__file__).parent
sys.path.insert(0, str(here.parent / "peers"))
from zoo import ZOO, entry  # noqa: E402

NAMES = "ClearedTop Conserving Statistics TiedAutoencoder SurfaceTypes UpAndDownGRU FNO1d MeshGraphNet Normed Experts"


@entry((2, 5))
def Normed():
    return nn.Sequential(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3), nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(9, 2))


@entry((3,))
class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.router, self.experts = nn.Linear(3, 2), nn.ModuleList(nn.Linear(3, 2) for _ in range(2))

    def forward(self, x):
        shares = self.router(x).softmax(-1)
        y = torch.zeros_like(shares)
        for number, expert in enumerate(self.experts):
            chosen = shares.argmax(-1) == number
            y[chosen] += shares[:, number][chosen].unsqueeze(-1) * expert(x[chosen]).tanh()
        return y


def without_paths(value):
    if isinstance(value, dict):
        return {key: without_paths(one) for key, one in value.items() if key not in ("stack_trace", "from_node")}
    return [without_paths(one) for one in value] if isinstance(value, list) else value


def save(write, program, path):
    """Without what names the paths of the source files, and without the example."""
    whole = io.BytesIO()
    write(program, whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            if name.endswith("models/model.json"):
                target.writestr(name, json.dumps(without_paths(json.loads(source.read(name)))))
            elif not name.endswith(".debug_pkl") and "sample_inputs" not in name:
                target.writestr(name, source.read(name))


folder = here / "torch_programs"
folder.mkdir(exist_ok=True)
results = {}
for name in NAMES.split():
    module, inputs = ZOO[name].build(), ZOO[name].inputs
    example, x = inputs(3), inputs(5)
    free = [
        {i: torch.export.Dim.DYNAMIC for i, n in enumerate(a.shape) if n != b.shape[i]}
        for a, b in zip(example, x, strict=True)
    ]
    save(torch.export.save, torch.export.export(module, example, dynamic_shapes=tuple(free)), folder / f"{name}.pt2")
    save(torch.jit.save, torch.jit.script(module), folder / f"{name}.pt")
    point = x[0].clone().requires_grad_()
    y = module.eval()(point, *x[1:])
    dy = torch.randn_like(y)
    found = {f"x{i}": one for i, one in enumerate(x)} | {"y": y, "dy": dy, "dx": torch.autograd.grad(y, point, dy)[0]}
    optimizer = torch.optim.SGD(module.train().parameters(), 0.05)
    for _ in range(3):
        optimizer.zero_grad()
        nn.functional.mse_loss(module(*x), dy).backward()
        optimizer.step()
    found["trained"] = module.eval()(*x)
    found["count"] = torch.tensor(sum(one.numel() * (1 + one.is_complex()) for one in module.parameters()))
    results |= {f"{name}.{key}": one.detach().numpy() for key, one in found.items()}
np.savez_compressed(folder / "results.npz", **results)
