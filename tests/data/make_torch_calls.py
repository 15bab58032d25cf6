"""Writes torch_lookup.pt, torch_noisy.pt and torch_lookup_state.pt. It needs a PyTorch that has TorchScript.

The tests know the weights, so they can compute the results themselves.
"""

import io
import zipfile
from pathlib import Path

import torch
from torch import nn

here = Path(__file__).parent


class Lookup(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.table, self.mix = nn.Embedding(4, 2), nn.Linear(2, 2, bias=False)
        self.table.weight.data = factor * torch.arange(8.0).reshape(4, 2)
        self.mix.weight.data = factor * torch.tensor([[1.0, 2.0], [3.0, 4.0]])
        self.register_buffer("shift", factor * torch.tensor([10.0, 20.0]))

    def forward(self, x, ids):
        return self.mix(x) * self.table(ids) + self.shift


class Noisy(nn.Module):
    def forward(self, x):
        return x + 2 * torch.randn_like(x)


def save(module, name):
    """Without the entries for debuggers, which name the paths of the source files."""
    whole = io.BytesIO()
    torch.jit.save(torch.jit.script(module), whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(here / name, "w") as target:
        for entry in source.infolist():
            if not entry.filename.endswith(".debug_pkl"):
                target.writestr(entry, source.read(entry))


save(Lookup(1), "torch_lookup.pt")
save(Noisy(), "torch_noisy.pt")
torch.save({"epoch": 7, "model_state_dict": nn.DataParallel(Lookup(-2)).state_dict()}, here / "torch_lookup_state.pt")
