"""`from_torch` keeps a module's own parameters and its batch free, and leaves the module as it was."""

import copy
import random

import pytest
import torch
from torch import nn
from torch_models import SMALL
from torch_roles import CASES, Case, Custom, train
from torchvision.models import resnet18

import neurtran as nt

pytestmark = pytest.mark.filterwarnings("ignore")


def partly_frozen():
    module = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2))
    module[0].weight.requires_grad_(False)
    return module


def gated(m, x):
    value, gate = m.net(x).chunk(2, -1)
    return value * gate.sigmoid()


MORE = {
    "partly_frozen": Case(partly_frozen, (4,)),
    "chunks": Case(lambda: Custom(gated), (4,)),
    "squeezed": Case(lambda: Custom(lambda m, x: m.net(x)[:, :1].squeeze()), (4,)),
    "resnet18": Case(lambda: resnet18(num_classes=3), (3, 32, 32)),
    **{name: Case(SMALL[name].make, SMALL[name].shapes[0][1:]) for name in ("unet", "lstm", "transformer", "physics")},
}


def assert_trains_alike(net, module, x, y, rate):
    before = module(x).detach()
    net.compile("mse", nt.SGD(rate))
    for _ in range(3):
        net.train_step(x, y)
    after = train(module, x, y, rate)
    assert (net.predict(x) - after).abs().max() < 1e-3 * (after - before).abs().max()


@pytest.mark.parametrize("name", CASES | MORE)
def test_fine_tuning_follows_pytorch_from_an_example_of_one_sample(name):
    module, x, y = (CASES | MORE)[name].build()
    assert_trains_alike(nt.from_torch(module, x[:1]), module, x, y, 1e-3 if name == "resnet18" else 0.05)


@pytest.mark.parametrize("name", ["gru", "stateful", "time_first_transformer", "embedding"])
def test_other_places_of_the_samples(name):
    module, x = SMALL[name].build(), SMALL[name].inputs(3)
    torch.testing.assert_close(nt.from_torch(module, x).predict(x), module(*x))


class Here(Custom):
    """`len` is followed in the files that hold a `forward`."""

    def forward(self, x):
        return self.run(self, x)


@pytest.mark.parametrize("samples", [1, 4])
@pytest.mark.parametrize(
    "run", [lambda m, x: m.net(x) / x.shape[0], lambda m, x: m.net(x) / len(x), lambda m, x: m.net(x - x.mean(0))]
)
def test_a_module_that_works_across_its_batch_is_right_at_any_size(run, samples):
    module, x = Here(run), torch.randn(9, 4)
    torch.testing.assert_close(nt.from_torch(module, x[:samples]).predict(x), module(x))


@pytest.mark.parametrize("is_plain", [lambda n: n < 20, lambda n: n > 3, lambda n: n != 32, lambda n: n % 16 != 0])
def test_the_sizes_that_would_take_another_way_are_refused(is_plain):
    module = Custom(lambda m, x: m.net(x) if is_plain(x.shape[0]) else -x)
    net = nt.from_torch(module, torch.randn(4, 4))
    for x in (torch.randn(size, 4) for size in (2, 5, 19, 20, 32)):
        if is_plain(len(x)):
            torch.testing.assert_close(net.predict(x), module(x))
        else:
            with pytest.raises(nt.Error, match="exported"):
                net.predict(x)


def test_a_size_that_the_export_takes_for_a_constant_is_refused():
    with pytest.raises(nt.Error, match="on a batch of 5"):
        nt.from_torch(Custom(lambda m, x: m.net(x) / int(x.shape[0])), torch.randn(4, 4))


def test_a_parameter_behind_detach_stays_as_it_is():
    module, x = Custom(lambda m, x: m.last(m.net(x).detach()), last=nn.Linear(4, 4)), torch.randn(5, 4)
    assert_trains_alike(nt.from_torch(module, x), module, x, x, 0.05)


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, slope):
        return -slope


def test_a_parameter_behind_a_backward_pass_of_the_module_is_asked_about():
    module, x = Custom(lambda m, x: m.last(Reversed.apply(m.net(x))), last=nn.Linear(4, 4)), torch.randn(5, 4)
    net = nt.from_torch(module, x)
    net.compile("mse", nt.SGD())
    with pytest.raises(nt.Error, match=r"autograd.Function.*: 'net.weight', 'net.bias'\.$"):
        net.train_step(x, x)


def test_it_predicts_in_evaluation_mode_and_trains_in_the_modes_of_the_module():
    def run(m, x):
        return nn.functional.dropout(m.net(x), 0.25, m.training) + (3 if m.training else 0)

    module, x = Custom(run), torch.randn(4000, 4)
    net, clean = nt.from_torch(module, x[:2]), module.net(x).detach()
    torch.testing.assert_close(net.predict(x), clean)
    net.compile("mse", nt.SGD())
    assert net.train_step(x, clean + 3) == pytest.approx(clean.square().mean() / 3, 0.1)


def test_the_module_stays_as_it_was():
    def counting(m, x):
        m.calls.add_(1)
        return m.norm(m.net(x))

    module = Custom(counting, norm=nn.BatchNorm1d(4), calls=torch.zeros(()))
    module.net.eval()
    before = copy.deepcopy(module.state_dict())
    nt.from_torch(module, torch.randn(5, 4))
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert [part.training for part in module.modules()] == [True, False, True]
    assert all(one.grad is None and one.requires_grad for one in module.parameters())


def validated(m, x):
    return torch.distributions.Normal(m.net(x), x.exp()).log_prob(x)


def quantised(m, x):
    return (-torch.cdist(m.net(x), m.codes)).softmax(1) @ m.codes


@pytest.mark.parametrize(
    ("run", "parts"),
    [
        (validated, {}),
        (quantised, {"codes": torch.randn(5, 4)}),
        (lambda m, x: m.norm(m.net(x)) + m.norm(x * 2), {"norm": nn.BatchNorm1d(4)}),
        (lambda m, x: m.net(x) * torch.tensor([1.0, 2, 3, 4] if m.training else [1.0, 1, 1, 1]), {}),
    ],
    ids=["validation", "codebook", "shared_norm", "constant_by_mode"],
)
def test_fit_follows_pytorch_on_larger_batches(run, parts):
    module, x, y = Custom(run, **parts), torch.randn(80, 4), torch.randn(80, 4)
    net = nt.from_torch(module, x[:3])
    net.compile("mse", nt.SGD(0.01))
    net.fit(x, y, epochs=1, batch_size=40, shuffle=False)
    optimizer = torch.optim.SGD(module.parameters(), 0.01)
    for part in (slice(40), slice(40, 80)):
        optimizer.zero_grad()
        nn.functional.mse_loss(module(x[part]), y[part]).backward()
        optimizer.step()
    torch.testing.assert_close(net.predict(x), module.eval()(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("in_training", "message"),
    [
        (lambda m, x: (x, m.net(x)), "auxiliary outputs"),
        (lambda m, x: m.net(x) if random.random() < 0.5 else x, "Python's or NumPy's generator"),
        (lambda m, x: Reversed.apply(m.net(x)), "autograd.Function"),
    ],
)
def test_a_training_mode_that_no_export_can_hold_is_refused(in_training, message):
    module, x = Custom(lambda m, x: in_training(m, x) if m.training else m.net(x)), torch.randn(5, 4)
    net = nt.from_torch(module, x)
    torch.testing.assert_close(net.predict(x), module.net(x))
    with pytest.raises(nt.Error, match=message):
        net.compile("mse", nt.SGD())
        net.train_step(x, x)


def doubling_hook(module, x: tuple[torch.Tensor], y: torch.Tensor):
    return y * 2


def shifting_hook(module, x: tuple[torch.Tensor]) -> torch.Tensor:
    return x[0] + 1


def test_the_hooks_of_a_scripted_module_run(tmp_path):
    module, x = nn.Linear(4, 2), torch.randn(3, 4)
    module.register_forward_hook(doubling_hook)
    module.register_forward_pre_hook(shifting_hook)
    torch.jit.script(module).save(tmp_path / "model.pt")
    torch.testing.assert_close(nt.load(tmp_path / "model.pt").predict(x), module(x))


def test_what_is_no_module_or_no_example_gets_a_hint():
    with pytest.raises(nt.Error, match="give that file to load"):
        nt.from_torch(torch.jit.script(nn.Linear(4, 2)), torch.ones(2, 4))
    with pytest.raises(nt.Error, match="the example must be a tensor"):
        nt.from_torch(nn.Linear(4, 2), {"input": torch.ones(2, 4)})
