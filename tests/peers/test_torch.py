"""Models from both of PyTorch's exporters predict, differentiate and train as they do in PyTorch."""

import numpy as np
import pytest
import timm
import torch
from binding import Network
from runtime import assert_exports_alike
from torch_models import SMALL, Case
from torchvision import models

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.parametrize("exporter", ["script", "dynamo"])]

LARGE = {
    "resnet18": Case(models.resnet18, [[None, 3, 96, 80]]),
    "googlenet": Case(lambda: models.googlenet(aux_logits=False, init_weights=False), [[None, 3, 112, 112]]),
    "inception_v3": Case(lambda: models.inception_v3(aux_logits=False, init_weights=False), [[None, 3, 139, 139]]),
    "inception_v4": Case(lambda: timm.create_model("inception_v4"), [[None, 3, 299, 299]]),
    "mobilenet_v3": Case(models.mobilenet_v3_small, [[None, 3, 96, 96]]),
}


def outputs_of(model, inputs):
    outputs = model(*inputs)
    return [output.detach().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]


def assert_agree(network, model, inputs, tolerance):
    expected = outputs_of(model, inputs)
    found = network.predict_many([x.numpy() for x in inputs], [y.dtype for y in expected])
    for y, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(y, wanted, rtol=0, atol=tolerance * np.abs(wanted).max(), strict=True)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", SMALL)
def test_a_small_model_agrees_and_survives_saving(name, exporter, dynamic, tmp_path):
    case = SMALL[name]
    model = case.build()
    case.export(model, tmp_path / "model.onnx", exporter, dynamic)
    network = Network(tmp_path / "model.onnx")
    assert network.warnings == []
    takes_any_batch = dynamic or all(shape[0] is None for shape in case.shapes)
    assert_agree(network, model, case.inputs(250 if takes_any_batch else 1, changed=dynamic), 1e-5)
    inputs = case.inputs(3 if dynamic else 1)
    network.save(tmp_path / "saved.h5")
    assert_agree(Network(tmp_path / "saved.h5"), model, inputs, 1e-5)
    assert_exports_alike(network, [x.numpy() for x in inputs], tmp_path)


# The exporters fold batch normalisation into the convolution before it, which then trains otherwise.
@pytest.mark.parametrize("name", ["mlp", "unet", "lstm", "gru", "transformer", "physics"])
def test_derivatives_and_training_follow_pytorch(name, exporter, tmp_path):
    case = SMALL[name]
    model = case.build()
    case.export(model, tmp_path / "model.onnx", exporter, dynamic=True)
    network = Network(tmp_path / "model.onnx", dtype="float64")
    assert network.parameter_count() == sum(parameter.numel() for parameter in model.parameters())
    model = model.double()
    x = case.inputs(3)[0].double().requires_grad_()
    y = model(x)
    dy = torch.randn_like(y)
    (dx,) = torch.autograd.grad(y, x, dy)
    # The file holds constants such as epsilon as float32.
    np.testing.assert_allclose(network.adjoint(x.detach().numpy(), dy.numpy()), dx, rtol=0, atol=1e-6 * dx.abs().max())

    if (name, exporter) == ("mlp", "script"):
        network.freeze("*")  # This exporter does not mark its buffers.
    network.compile("mse", "sgd", learning_rate=0.05, momentum=0.5)
    optimizer = torch.optim.SGD(model.parameters(), 0.05, 0.5)
    for _ in range(5):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(x), dy)
        loss.backward()
        optimizer.step()
        assert network.train_step(x.detach().numpy(), dy.numpy()) == pytest.approx(loss.item(), rel=1e-6)


@pytest.mark.parametrize("name", LARGE)
def test_a_published_architecture_with_random_weights_agrees(name, exporter, tmp_path):
    case = LARGE[name]
    model = case.build().train()
    for module in model.modules():  # Statistics of real batches keep the signal from dying out in the depth.
        module.momentum = 1.0
    with torch.no_grad():
        model(*case.inputs(4))
    case.export(model.eval(), tmp_path / "model.onnx", exporter, dynamic=False)
    inputs = case.inputs(2)
    exact = outputs_of(model.double(), [inputs[0].double()])[0]
    error_of_pytorch = np.abs(outputs_of(model.float(), inputs)[0] - exact).max()
    error = np.abs(Network(tmp_path / "model.onnx").predict(inputs[0].numpy()) - exact).max()
    print(f"{name}: off by {error:.1e} where PyTorch's float32 is off by {error_of_pytorch:.1e}")
    assert np.abs(exact[0] - exact[1]).max() > 100 * error
    assert error < max(5 * error_of_pytorch, 1e-5 * np.abs(exact).max())
