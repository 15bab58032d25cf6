"""PyTorch modules whose arrays an exporter hides, folds, merges or drops, and what PyTorch's SGD makes of them."""

from dataclasses import dataclass

import torch
from torch import nn, ones, rand
from torch.nn import functional


class Custom(nn.Module):
    """`run(self, x)`, with a Linear layer `net` and further parts. A tensor that is no parameter becomes a buffer."""

    def __init__(self, run, **parts):
        super().__init__()
        self.net, self.run = nn.Linear(4, 4), run
        for name, part in parts.items():
            is_buffer = not isinstance(part, nn.Module | nn.Parameter)
            (self.register_buffer if is_buffer else self.__setattr__)(name, part)

    def forward(self, x):
        return self.run(self, x)


def learned(*shape):
    return nn.Parameter(rand(shape) + 0.5)


def pair(join):
    module = Custom(lambda m, x: m.last(m.net(x).tanh()), last=nn.Linear(4, 4))
    join(module)
    return module


def tied():
    return pair(lambda m: setattr(m.last, "weight", m.net.weight))


def equal():
    return pair(lambda m: m.last.load_state_dict(m.net.state_dict()))


def with_values(module, fill):
    for name, values in module.state_dict().items():
        if values.is_floating_point():
            fill(name, values)
    return module


def used(*layers):
    """With values that are neither neutral nor equal, as after some training."""
    return with_values(nn.Sequential(*layers), lambda _, values: values.uniform_(0.1, 0.5))


def zero_biases(*layers):
    return with_values(nn.Sequential(*layers), lambda name, values: "bias" in name and values.zero_())


def masked(m, x):
    return functional.linear(x, m.net.weight * m.mask, m.net.bias)


def with_token(m, x):
    return m.net(torch.cat([m.cls_token.expand(x.shape[0], -1, -1), x], 1))


@dataclass
class Case:
    make: object
    shape: tuple  # Of a sample.
    settled_by: str = ""  # The exporters, "dynamo" and "script", whose files must train with no question.

    def build(self):
        """The module, a batch and its targets."""
        torch.manual_seed(0)
        module, x = self.make().eval(), torch.randn(6, *self.shape)
        return module, x, torch.randn_like(module(x))


def train(module, x, y, rate=0.05):
    """The outputs after three steps."""
    optimizer = torch.optim.SGD(module.parameters(), rate)
    for _ in range(3):
        optimizer.zero_grad()
        functional.mse_loss(module(x), y).backward()
        optimizer.step()
    return module(x).detach()


BOTH = "dynamo script"
VECTOR, SEQUENCE, FIELD = (4,), (5, 4), (2, 6)

CASES = {
    "linear": Case(lambda: nn.Sequential(nn.Linear(4, 4, bias=False), nn.GELU(), nn.Linear(4, 1)), VECTOR, BOTH),
    "linear_on_levels": Case(lambda: used(nn.Linear(4, 4), nn.Sequential(nn.Linear(4, 2, bias=False))), SEQUENCE, BOTH),
    "convolutions": Case(lambda: used(nn.Conv1d(2, 3, 3, bias=False), nn.ConvTranspose1d(3, 1, 2)), FIELD, BOTH),
    "norms": Case(lambda: used(nn.Conv1d(2, 4, 3), nn.GroupNorm(2, 4), nn.PReLU(4), nn.LayerNorm(4)), FIELD, BOTH),
    "gru": Case(lambda: Custom(lambda m, x: m.g(x)[0], g=nn.GRU(4, 3, batch_first=True)), SEQUENCE, BOTH),
    "zero_biases": Case(lambda: zero_biases(nn.Conv1d(2, 3, 3), nn.Flatten(), nn.Linear(12, 2)), FIELD, BOTH),
    "tied": Case(tied, VECTOR, BOTH),
    "applied_twice": Case(lambda: Custom(lambda m, x: m.net(m.net(x).tanh())), SEQUENCE, BOTH),
    "equal": Case(equal, VECTOR, "script"),
    "equal_on_levels": Case(equal, SEQUENCE),
    "fresh_norms": Case(lambda: nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 4), nn.LayerNorm(4)), VECTOR, "script"),
    "tied_transposed": Case(lambda: Custom(lambda m, x: m.net(x).tanh() @ m.net.weight), SEQUENCE),
    "transposed_buffer": Case(lambda: Custom(lambda m, x: m.net(x) @ m.P.T, P=rand(4, 4)), VECTOR, "dynamo"),
    "transposed_parameter": Case(lambda: Custom(lambda m, x: m.net(x) @ m.P.T, P=learned(4, 4)), VECTOR, "dynamo"),
    "scaling": Case(lambda: Custom(lambda m, x: 2.5 * m.net(x - m.mean), mean=rand(4)), VECTOR, "dynamo"),
    "stencil": Case(
        lambda: Custom(lambda m, x: m.net(functional.conv1d(x, m.area_weights)), area_weights=rand(2, 2, 3)),
        FIELD,
        "dynamo",
    ),
    "any_name": Case(
        lambda: Custom(lambda m, x: (x @ m.W1 + m.b1) * m.gamma, W1=learned(4, 2), b1=learned(2), gamma=learned()),
        VECTOR,
        "dynamo",
    ),
    "token": Case(lambda: Custom(with_token, cls_token=learned(1, 1, 4)), SEQUENCE),
    "mask": Case(lambda: Custom(masked, mask=ones(4, 4).tril()), VECTOR),
    "mask_on_levels": Case(lambda: Custom(masked, mask=ones(4, 4).tril()), SEQUENCE),
    "softplus": Case(lambda: Custom(lambda m, x: x @ functional.softplus(m.W).T, W=learned(2, 4)), VECTOR),
    "exponential": Case(lambda: Custom(lambda m, x: m.net(x) @ m.W.exp(), W=learned(4, 2)), VECTOR),
    "weight_norm": Case(lambda: nn.utils.parametrizations.weight_norm(nn.Linear(4, 4)), VECTOR),
    "batch_norm": Case(lambda: used(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3)), FIELD),
    "factor_of_one": Case(lambda: Custom(lambda m, x: (m.a * m.net(x)).tanh(), a=nn.Parameter(ones(()))), VECTOR),
}
