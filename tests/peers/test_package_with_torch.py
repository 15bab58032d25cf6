"""PyTorch's tensors and modules in the Python package. The tests of CUDA's memory need a GPU."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from manual import blocks_in
from torch import nn

import neurtran as nt

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")),
]


class TwoWay(nn.Module):
    def __init__(self):
        super().__init__()
        self.field = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.MaxPool2d(2), nn.Flatten())
        self.last = nn.Linear(27, 2)

    def forward(self, x, extra):
        h = self.field(x)
        return self.last(torch.cat([h, extra], 1)), h.mean(1)


@pytest.mark.parametrize("device", DEVICES)
def test_a_module_comes_over_and_takes_tensors(device):
    torch.manual_seed(0)
    module, x = TwoWay().eval(), (torch.randn(5, 2, 6, 8), torch.randn(5, 3))
    net = nt.from_torch(module, tuple(one[:2] for one in x), device=device)
    given = x[0].to(device, memory_format=torch.channels_last).requires_grad_(), x[1].to(device)
    for ours, theirs in zip(net.predict(given), module(*x), strict=True):
        assert ours.device.type == device
        torch.testing.assert_close(ours.cpu(), theirs)
    x[0].requires_grad_()
    module(*x)[0].sum().backward()
    torch.testing.assert_close(net.adjoint(given, [torch.ones(5, 2, device=device)])[0].cpu(), x[0].grad)
    net.compile("mse", nt.SGD())
    y = torch.zeros(5, 2, device=device)
    assert net.train_step(given, y) == pytest.approx(module(*x)[0].square().mean().item(), rel=1e-5)


def test_the_example_of_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, example = nn.Sequential(nn.Linear(3, 4), nn.Tanh()), torch.randn(2, 3)
    exec(blocks_in("python")["python-2"], {"neurtran": nt, "module": module, "example": example})
    torch.testing.assert_close(nt.load("model.h5").predict(example), module(example))


def test_the_export_of_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks_in("python")["pytorch-1"], {"torch": torch, "module": nn.Sequential(nn.Linear(8, 7), nn.Tanh())})
    x, y = (np.fromfile(name, "float32").reshape(4, -1) for name in ("x.bin", "y.bin"))
    np.testing.assert_allclose(nt.load("model.pt2").predict(x), y, atol=1e-6)


def test_a_module_that_the_export_does_not_capture_is_refused():
    class Counting(nn.Module):
        calls = 0

        def forward(self, x):
            Counting.calls += 1
            return x * Counting.calls

    with pytest.raises(nt.Error, match="differs from the module's"):
        nt.from_torch(Counting(), torch.ones(2, 3))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_pooling_stays_where_the_tensor_lies(device, dtype):
    x = torch.randn(2, 3, 9, 8).to(device, dtype).transpose(2, 3)
    assert torch.equal(nt.pool_forward(nt.maxpool2d(2), x), nn.functional.max_pool2d(x, 2))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_the_work_goes_into_the_current_stream():
    net, x = nt.Network([nt.input(4), nt.expression_layer("2*x")], device="cuda"), torch.zeros(8, 4, device="cuda")
    net.predict(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        assert (net.predict(x + 1) == 2).all()


def test_cupys_arrays():
    cupy = pytest.importorskip("cupy")
    y = nt.Network([nt.input(4), nt.expression_layer("2*x")], device="cuda").predict(cupy.ones((4, 8), "float32").T)
    assert isinstance(y, cupy.ndarray) and np.array_equal(y.get(), np.full((8, 4), 2))


@pytest.mark.parametrize("order", ["neurtran, torch, h5py, onnx", "onnx, h5py, torch, neurtran"])
def test_any_order_of_imports(order, tmp_path):
    script = f"""import {order}
x = torch.randn(4000, 300)
net = neurtran.from_torch(torch.nn.Linear(300, 300), x)
net.save("a.h5")
assert h5py.File("a.h5").attrs["parameter_count"] == 90300"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
