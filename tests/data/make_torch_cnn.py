"""Writes torch_cnn*: a small network from both of PyTorch's exporters, and how PyTorch trains it in float64."""

from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

folder = Path(__file__).parent
torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(2, 5, (3, 2), padding=(1, 0), dilation=(1, 2)),
    nn.ReLU(),
    nn.MaxPool2d(3, stride=2, ceil_mode=True),
    nn.Conv2d(5, 6, 2, stride=(2, 1), padding=1),
    nn.Tanh(),
    nn.AvgPool2d(2, stride=1, padding=(0, 1), count_include_pad=False),
    nn.Flatten(),
    nn.Linear(72, 9),
    nn.Sigmoid(),
    nn.Linear(9, 4),
    nn.Softmax(1),
).eval()
x = torch.randn(7, 2, 10, 11)

for exporter in "script", "dynamo":
    path = folder / f"torch_cnn_{exporter}.onnx"
    torch.onnx.export(model, (x[:1],), path, dynamo=exporter == "dynamo")
    exported = onnx.load(path, load_external_data=False)
    for node in exported.graph.node:
        node.ClearField("metadata_props")  # Stack traces, with paths.
    onnx.save(exported, path)

model, x, labels = model.double(), x.double(), torch.randint(4, (7,))
before = model(x).detach()
optimizer = torch.optim.Adam(model.parameters(), 0.01)
losses = []
for _ in range(10):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model[:-1](x), labels)
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
np.savez_compressed(folder / "torch_cnn.npz", x=x, labels=labels, before=before, losses=losses, after=model(x).detach())
