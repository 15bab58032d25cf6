"""The branches, loops and functions that PyTorch's exporters write give PyTorch's outputs and adjoints."""

import numpy as np
import onnx
import pytest
import torch
from binding import Network
from derivatives import adjoint, outputs_of
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")


class Rollout(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 5))

    def forward(self, x):
        for _ in range(400):
            x = x + 0.01 * self.net(x)
        return x


class OverColumns(Rollout):
    def forward(self, x):
        h = torch.zeros_like(x)
        for i in range(x.size(1)):
            h = self.net(h + x[:, i].unsqueeze(1))
        return h


class OnShape(Rollout):
    def forward(self, x):
        y = self.net(x).sum(1, keepdim=True)
        return y * x if x.size(1) > 3 else y - x


class OnData(Rollout):
    def forward(self, x):
        return self.net(x) if x.sum() > 0 else torch.sin(x)


class Conditional(Rollout):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: self.net(x), torch.sin, (x,))


def assert_agrees(module, path):
    network = Network(path, dtype="float64")
    (name,) = network.names("output")
    for shift, samples in (1, 3), (-1, 6):
        x = (torch.randn(samples, 5, dtype=torch.float64) + shift).requires_grad_()
        y = module.double()(x)
        inputs = {"x": x.detach().numpy()}
        np.testing.assert_allclose(outputs_of(network, inputs)[name], y.detach(), rtol=1e-6, atol=1e-6)
        found = adjoint(network, inputs, {name: np.ones(y.shape)}, inputs)["x"]
        np.testing.assert_allclose(found, torch.autograd.grad(y.sum(), x)[0], rtol=1e-6, atol=1e-6)


def export(module, path, **options):
    torch.onnx.export(module, (torch.randn(2, 5),), path, input_names=["x"], output_names=["y"], **options)
    return onnx.load(path)


@pytest.mark.parametrize(
    ("kind", "operator"), [(Rollout, "Loop"), (OverColumns, "Loop"), (OnShape, "If"), (OnData, "If")]
)
def test_a_scripted_module(kind, operator, tmp_path):
    torch.manual_seed(0)
    module = kind().eval()
    model = export(torch.jit.script(module), tmp_path / "model.onnx", dynamo=False, dynamic_axes={"x": [0]})
    assert operator in {node.op_type for node in model.graph.node}
    assert_agrees(module, tmp_path / "model.onnx")


def test_torch_cond(tmp_path):
    torch.manual_seed(0)
    module = Conditional().eval()
    model = export(module, tmp_path / "model.onnx", dynamo=True, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    assert "If" in {node.op_type for node in model.graph.node}
    assert_agrees(module, tmp_path / "model.onnx")


def test_modules_as_functions(tmp_path):
    torch.manual_seed(0)
    module = OverColumns().eval()
    options = {"dynamo": False, "dynamic_axes": {"x": [0]}, "export_modules_as_functions": {nn.Sequential, nn.Linear}}
    assert export(module, tmp_path / "model.onnx", **options).functions
    assert_agrees(module, tmp_path / "model.onnx")
