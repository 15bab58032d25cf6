"""Each model of the zoo agrees with PyTorch through `from_torch`, through TorchScript and through ONNX."""

import copy

import pytest
import torch
from zoo import ZOO

import neurtran as nt
from neurtran._torch_checks import flattened

pytestmark = pytest.mark.filterwarnings("ignore")


def built(name):
    try:
        return ZOO[name].build()
    except (ImportError, AttributeError) as error:  # PyG needs TorchScript, which the latest PyTorch lacks.
        pytest.skip(str(error))


def assert_close(found, expected, tolerance=2e-5):
    found, expected = flattened(found), flattened(expected)
    assert [one.shape for one in found] == [one.shape for one in expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert (torch.as_tensor(ours) - theirs).abs().max() <= tolerance * theirs.abs().max()


def assert_predicts_alike(net, module, x):
    assert_close(net.predict(x), module(*(one.clone() for one in x)))


def assert_has_the_same_adjoint(net, module, x):
    point = [one.clone().requires_grad_(one.is_floating_point()) for one in x]
    y = flattened(module(*(one.clone() for one in point)))
    dy = tuple(torch.randn_like(one) for one in y)
    expected = torch.autograd.grad(y, point[0], dy)[0]
    assert_close(net.adjoint(x, dy, by=net.input_names[0]), expected, 2e-4)


def reals_of(parameter):
    return torch.view_as_real(parameter.detach()) if parameter.is_complex() else parameter.detach()


def assert_trains_alike(net, module, x, rate=0.02):
    """The module must be in the modes that it had when the network was made."""
    module = copy.deepcopy(module)
    first = {name: reals_of(one).clone() for name, one in module.named_parameters()}
    targets = tuple(torch.randn_like(one) for one in flattened(net.predict(x)))
    optimizer = torch.optim.SGD(module.parameters(), rate)
    net.compile("mse", nt.SGD(rate))
    for _ in range(3):
        optimizer.zero_grad()
        outputs = flattened(module(*(one.clone() for one in x)))
        sum(torch.nn.functional.mse_loss(y, target) for y, target in zip(outputs, targets, strict=True)).backward()
        optimizer.step()
        net.train_step(x, targets)
    assert net.parameter_count() == sum(one.numel() for one in first.values())
    last = {name: reals_of(one) for name, one in module.named_parameters()}
    moved = max((last[name] - one).abs().max() for name, one in first.items())
    for name, theirs in last.items():
        assert (torch.as_tensor(net.get_parameters(name)) - theirs).abs().max() < 0.02 * moved, name
    assert_close(net.predict(x), module.eval()(*(one.clone() for one in x)), 2e-3)


@pytest.mark.parametrize("name", ZOO)
def test_from_torch(name):
    module, inputs = built(name), ZOO[name].inputs
    net = nt.from_torch(module, inputs(3))
    assert (net._sample_axes[net.input_names[0]] is not None) == ZOO[name].keeps_samples_apart, net.summary()
    evaluating = copy.deepcopy(module).eval()
    for samples in (11, 1):
        assert_predicts_alike(net, evaluating, inputs(samples))
    assert_has_the_same_adjoint(net, evaluating, inputs(4))
    assert_trains_alike(net, module, inputs(8), 1e-4 if name in ("resnet", "mobilenet") else 0.02)


@pytest.mark.skipif(
    not hasattr(torch.jit, "save") or torch.__version__ >= "2.16", reason="this PyTorch has no TorchScript"
)
@pytest.mark.parametrize("way", ["traced", "scripted", "frozen"])
@pytest.mark.parametrize("name", ZOO)
def test_torchscript(name, way, tmp_path):
    module, inputs = built(name).eval(), ZOO[name].inputs
    try:
        saved = torch.jit.script(module) if way == "scripted" else torch.jit.trace(module, inputs(3), check_trace=False)
        torch.jit.save(torch.jit.freeze(saved) if way == "frozen" else saved, tmp_path / "model.pt")
        saved = torch.jit.load(tmp_path / "model.pt")
        saved(*inputs(3))
    except Exception as error:
        pytest.skip(f"PyTorch cannot save it so: {str(error).strip()[:80]}")
    net = nt.load(tmp_path / "model.pt")
    assert_predicts_alike(net, saved, inputs(3))
    if name not in ("Fluxes", "pyg_gcn") or way == "scripted":  # A trace of these holds their sizes.
        assert_predicts_alike(net, saved, inputs(5))
    if way != "frozen":
        assert net.parameter_count() == sum(reals_of(one).numel() for one in module.parameters())


@pytest.mark.parametrize("name", ZOO)
def test_onnx(name, tmp_path):
    pytest.importorskip("onnxscript")
    module, inputs = built(name).eval(), ZOO[name].inputs
    x, other = inputs(3), inputs(5)
    free = [
        {i: torch.export.Dim.AUTO for i, n in enumerate(a.shape) if n != b.shape[i]}
        for a, b in zip(x, other, strict=True)
    ]
    try:
        program = torch.onnx.export(module, x, dynamo=True, dynamic_shapes=tuple(free), verbose=False)
    except Exception as error:
        pytest.skip(f"PyTorch cannot export it: {type(error).__name__}")
    program.save(tmp_path / "model.onnx")
    is_free = not program.model.graph.inputs[0].shape.is_static()
    if name == "FixedMesh":  # The exporter drops the mean of `scatter_reduce`, so ONNX Runtime is the reference.
        return assert_close(nt.load(tmp_path / "model.onnx").predict(x), program(*x))
    assert_predicts_alike(nt.load(tmp_path / "model.onnx"), module, other if is_free else x)
