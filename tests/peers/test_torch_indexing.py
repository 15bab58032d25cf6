"""What PyTorch's exporters write for indexing, graphs, transforms and sampling gives PyTorch's outputs and adjoints."""

import numpy as np
import pytest
import torch
from binding import Network
from derivatives import adjoint, outputs_of
from torch import nn
from torch.nn import functional

pytestmark = pytest.mark.filterwarnings("ignore")


def slices(y, x):
    y[:, :2, :5] = 0
    y[:, 3] = x[:, 1].sin()
    y[..., 5:7] *= 2
    y[..., ::4] = x[..., :2]
    y[..., -1] = 1
    return y


def lists(y, x):
    y[:, [3, 0]] = x[:, :2]
    z = torch.zeros_like(x)
    z[:, [2, 1]] += y[:, :2]
    return y + z + y[:, [1, 1, 0, 2]]


def choices(y, x):
    values, places = y[:, 0].topk(3)
    z = torch.zeros_like(y[:, 0]).scatter(1, places, values.softmax(-1))
    best = x[..., 0].argmax(1)
    z[torch.arange(x.shape[0]), best] = 2.0
    return z + y.gather(1, best[:, None, None].expand(-1, 1, 8))[:, 0] + functional.one_hot(best, 8)


def parts(y, x):
    a, b = y.chunk(2, -1)
    return torch.cat([a * b, *x.split([3, 5], -1), torch.stack(x.unbind(1)[::-1], 1)], -1)


def formulas(y, x):
    return torch.einsum("bij,bkj->bik", x.atan(), (y.tanh() / 2).acos()) + torch.eye(4) @ y.sort(-1)[0][..., :4]


def warps(y, x):
    grid = functional.affine_grid(y[:, :2, :3], (x.shape[0], 1, 4, 8), align_corners=False)
    ways = [(mode, padding) for mode in ("bilinear", "bicubic") for padding in ("zeros", "border", "reflection")]
    return torch.cat(
        [functional.grid_sample(x[:, None], grid, *way, aligned) for way in ways for aligned in (False, True)], 1
    )


def patches(y, x):
    return functional.fold(functional.unfold(y[:, None], 3, padding=1).sin(), (4, 8), 3, padding=1)


def spectra(y, x):
    return torch.fft.irfft2(torch.fft.rfft2(y, norm="ortho") * torch.fft.rfft(x), s=(4, 8)) + torch.fft.fft2(x).real


def attention(y, x):
    q, k = (one.unflatten(-1, (2, 4)).transpose(1, 2) for one in (y, x))
    return functional.scaled_dot_product_attention(q, k, k.sin(), is_causal=True)


def messages(y, x, edges):
    m = y[edges[0]] * x.index_select(0, edges[1])
    places = edges[1][:, None].expand(-1, 8)
    return y.scatter_add(0, places, m) + x.scatter_reduce(0, places, m, "amax")


def accumulated(y, x, edges):
    m, places = y[edges[0]], edges[1][:, None].expand(-1, 8)
    return x.index_add(0, edges[1], m) + torch.zeros_like(x).scatter_reduce(0, places, m, "amax", include_self=False)


class Model(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.linear, self.function = nn.Linear(8, 8), function

    def forward(self, x, edges=None):
        return self.function(self.linear(x), x, *([] if edges is None else [edges]))


GRAPHS = [messages, accumulated]
OLDER = [slices, lists, choices, parts, formulas, warps, messages]
CASES = [(function, "older") for function in OLDER]
CASES += [
    (function, way) for function in [*OLDER, patches, spectra, attention, accumulated] for way in ("plain", "optimized")
]


def inputs_for(function, count):
    if function in GRAPHS:
        return {"x": torch.randn(count + 4, 8), "edges": torch.randint(count + 4, (2, 5 * count))}
    return {"x": torch.randn(count, 4, 8)}


@pytest.mark.parametrize(("function", "way"), CASES)
def test_an_export_with_free_sizes(function, way, tmp_path):
    torch.manual_seed(0)
    module, path, example = Model(function).eval(), tmp_path / "model.onnx", inputs_for(function, 3)
    axes = {name: {0: "n"} if name == "x" else {1: "m"} for name in example}
    options = {
        "dynamic_shapes": axes,
        "optimize": way == "optimized",
        "opset_version": 23 if function is attention else 20,
    }
    options = {"dynamo": False, "dynamic_axes": axes, "opset_version": 20} if way == "older" else options
    torch.onnx.export(module, tuple(example.values()), path, input_names=list(example), output_names=["y"], **options)

    network = Network(path, **{} if function in GRAPHS else {"sample_axis": 0})
    for count in 1, 5:
        given = inputs_for(function, count)
        arrays = {name: x.numpy().copy() for name, x in given.items()}
        y = module(given["x"].requires_grad_(), given.get("edges"))
        dy = torch.randn_like(y)
        np.testing.assert_allclose(outputs_of(network, arrays)["y"], y.detach(), rtol=1e-4, atol=1e-4)
        found = adjoint(network, arrays, {"y": dy.numpy()}, {"x": arrays["x"]})["x"]
        np.testing.assert_allclose(found, torch.autograd.grad(y, given["x"], dy)[0], rtol=1e-4, atol=1e-4)
