"""From equal weights, training follows PyTorch's in float64: in each step's loss, and in the weights at the end."""

import h5py
import numpy as np
import pytest
import torch
from binding import Network, describe
from torch import optim
from torch.nn import functional as f
from torch.optim import lr_scheduler

STEPS = 20
STATISTICS = ("input_mean", "input_var", "mean", "deviation", "fitted")


@pytest.fixture(autouse=True)
def seeded(tmp_path, monkeypatch):
    torch.manual_seed(1)
    monkeypatch.chdir(tmp_path)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def assert_close(found, expected, name=""):
    np.testing.assert_allclose(found, torch.as_tensor(expected).detach(), rtol=1e-9, atol=1e-9, err_msg=name)


def arrays(batch):
    """Each tensor in it as NumPy's."""
    if isinstance(batch, dict):
        return {name: arrays(part) for name, part in batch.items()}
    if isinstance(batch, list | tuple):
        return [arrays(part) for part in batch]
    return None if batch is None else batch.numpy()


class Twin:
    """A network, and its first weights as tensors for PyTorch to train, by the layer's number and ONNX's name."""

    def __init__(self, *layers):
        self.network = Network(list(layers), dtype="float64", seed=3)
        assert self.network.warnings == []
        self.tensors = {key: torch.tensor(a, requires_grad=key[1] not in STATISTICS) for key, a in self.saved().items()}
        self.trained = [tensor for tensor in self.tensors.values() if tensor.requires_grad]

    def saved(self):
        self.network.save("twin.h5")
        with h5py.File("twin.h5") as file:
            return {(int(i), name): group[name][()] for i, group in file["layers"].items() for name in group}

    def dense(self, layer, x):
        return f.linear(x, self.tensors[layer, "B"], self.tensors[layer, "C"])

    def convolve(self, layer, x):
        return getattr(f, f"conv{x.ndim - 2}d")(x, self.tensors[layer, "W"], self.tensors[layer, "B"])

    def step(self, optimizer, loss_of, batch, adjust=lambda: None):
        """Updates both, and compares their losses. `adjust` may change PyTorch's gradients."""
        found = self.network.train_step(*arrays(batch))

        def closure():
            optimizer.zero_grad()
            loss = loss_of(*batch)
            loss.backward()
            adjust()
            return loss.detach()

        assert_close(found, optimizer.step(closure))
        return found

    def follow(self, optimizer, loss_of, batches, adjust=lambda: None):
        for batch in batches:
            self.step(optimizer, loss_of, batch, adjust)
        self.assert_equal_weights()

    def assert_equal_weights(self):
        for key, found in self.saved().items():
            assert_close(found, self.tensors[key], str(key))


def dense(units, **attributes):
    return describe("Gemm", out_features=units, transB=1, **attributes)


def convolution(channels, rank=2, **attributes):
    return describe("Conv", out_channels=channels, kernel_shape=[2] * rank, **attributes)


class Perceptron(Twin):
    def __init__(self):
        super().__init__(describe("Input", shape=4), dense(6, activation="tanh", name="hidden"), dense(3))

    def predict(self, x):
        return self.dense(2, self.dense(1, x).tanh())

    def mse(self, x, y):
        return f.mse_loss(self.predict(x), y)

    def plain_sgd(self, loss="mse", **keywords):
        self.network.compile(loss, "sgd", learning_rate=0.1, **keywords)
        return optim.SGD(self.trained, 0.1)


def batches(*shapes, count=STEPS):
    """Of 7, 8 and 9 samples in turn."""
    return [[torch.randn(7 + step % 3, *shape) for shape in shapes] for step in range(count)]


OPTIMIZERS = [
    ("sgd", {}, lambda p: optim.SGD(p, 0.01)),
    ("sgd", {"momentum": 0.9}, lambda p: optim.SGD(p, 0.01, 0.9)),
    ("sgd", {"learning_rate": 0.1, "momentum": 0.8, "nesterov": 1}, lambda p: optim.SGD(p, 0.1, 0.8, nesterov=True)),
    ("adam", {}, optim.Adam),
    ("adam", {"beta1": 0.7, "beta2": 0.9, "epsilon": 0.01}, lambda p: optim.Adam(p, betas=(0.7, 0.9), eps=0.01)),
    ("adamw", {}, optim.AdamW),
    ("adamw", {"learning_rate": 0.03, "weight_decay": 0.4}, lambda p: optim.AdamW(p, 0.03, weight_decay=0.4)),
    ("rmsprop", {}, optim.RMSprop),
    ("rmsprop", {"alpha": 0.8, "epsilon": 0.01, "momentum": 0.6}, lambda p: optim.RMSprop(p, 0.01, 0.8, 0.01, 0, 0.6)),
    ("adagrad", {}, optim.Adagrad),
    ("adagrad", {"learning_rate": 0.2, "epsilon": 0.01}, lambda p: optim.Adagrad(p, 0.2, eps=0.01)),
]


@pytest.mark.parametrize(("name", "settings", "peer"), OPTIMIZERS)
def test_each_optimizer(name, settings, peer):
    twin = Perceptron()
    twin.network.compile("mse", name, **settings)
    twin.follow(peer(twin.trained), twin.mse, batches([4], [3]))


# L-BFGS magnifies rounding errors from one iteration to the next. The penalty gives it a minimum to settle in.
# Each case ends before PyTorch's absolute tolerances stop it, since ours are relative there and go on.
@pytest.mark.parametrize(
    ("search", "rate", "iterations", "history", "steps"),
    [
        ("none", 0.2, 1, 100, STEPS),
        ("none", 0.5, 4, 3, STEPS),
        ("strong_wolfe", 1, 4, 100, 16),
        ("strong_wolfe", 1, 20, 100, 3),
        ("strong_wolfe", 0.02, 8, 5, STEPS),  # The search must go outwards,
        ("strong_wolfe", 30, 12, 5, 11),  # and here inwards.
    ],
)
def test_lbfgs(search, rate, iterations, history, steps):
    twin = Perceptron()
    settings = {"learning_rate": rate, "iterations": iterations, "history": history, "line_search": search}
    twin.network.compile("mse", "lbfgs", options={"l2": 0.02}, **settings)
    peer = optim.LBFGS(
        twin.trained, rate, iterations, history_size=history, line_search_fn={"none": None}.get(search, search)
    )
    x = torch.randn(40, 4)
    batch = x, 2 * x[:, :3].sin()
    twin.follow(peer, lambda x, y: twin.mse(x, y) + 0.02 * sum(w.square().sum() for w in twin.trained), [batch] * steps)


def reals(n):
    return torch.randn(n, 3, 4, 5)


def chances(n):
    return torch.rand(n, 3, 4, 5)


def labels(n):
    return torch.randint(3, (n, 4, 5))


# The loss, the last activation, the targets, and PyTorch's terms from the values before that activation.
LOSSES = [
    ("mse", "linear", reals, f.mse_loss),
    ("mae", "linear", reals, f.l1_loss),
    ("huber", "linear", reals, lambda z, y, **rest: f.huber_loss(z, y, delta=0.6, **rest)),
    ("binary_cross_entropy", "linear", chances, f.binary_cross_entropy_with_logits),
    ("binary_cross_entropy", "sigmoid", chances, lambda z, y, **rest: f.binary_cross_entropy(z.sigmoid(), y, **rest)),
    ("cross_entropy", "linear", labels, f.cross_entropy),
    ("cross_entropy", "softmax", lambda n: reals(n).softmax(1), f.cross_entropy),
    ("nll", "log_softmax", labels, lambda z, y, **rest: f.nll_loss(z.log_softmax(1), y, **rest)),
    ("nll", "softmax", labels, lambda z, y, **rest: f.nll_loss(z.softmax(1).log(), y, **rest)),
    ("nll", "linear", labels, f.nll_loss),
]


@pytest.mark.parametrize("factors", ["none", "weights", "masks", "weights and masks", "one mask"])
@pytest.mark.parametrize(("loss", "activation", "targets", "terms_of"), LOSSES)
def test_each_loss(loss, activation, targets, terms_of, factors):
    twin = Twin(describe("Input", shape=[2, 5, 6]), convolution(3, activation=activation))
    twin.network.compile(loss, "sgd", learning_rate=0.2, options={"huber_delta": 0.6})
    cells = (4, 5) if loss in ("cross_entropy", "nll") else (3, 4, 5)

    def batch(x):
        n = len(x)
        weights = torch.rand(n) * (torch.arange(n) != 2) if "weights" in factors else None
        masks = torch.randint(3, cells if factors == "one mask" else (n, *cells)) / 2 if "mask" in factors else None
        return x, targets(n), weights, masks

    def loss_of(x, y, weights, masks):
        terms = terms_of(twin.convolve(1, x), y, reduction="none")
        factor = torch.ones_like(terms) * (1 if masks is None else masks)
        factor = factor * (1 if weights is None else weights.view(-1, *[1] * len(cells)))
        return (factor * terms).sum() / factor.sum()

    twin.follow(optim.SGD(twin.trained, 0.2), loss_of, [batch(x) for (x,) in batches([2, 5, 6])])


def after_warmup(optimizer, later):
    return lr_scheduler.SequentialLR(optimizer, [lr_scheduler.LinearLR(optimizer, 1 / 5, total_iters=4), later], [5])


SCHEDULES = [
    ("step", {"steps": 6}, lambda o: lr_scheduler.StepLR(o, 6)),
    ("exponential", {"factor": 0.9}, lambda o: lr_scheduler.ExponentialLR(o, 0.9)),
    ("exponential", {"factor": 0.25, "steps": 8}, lambda o: lr_scheduler.ExponentialLR(o, 0.25 ** (1 / 8))),
    ("inverse", {"factor": 0.5, "steps": 2}, lambda o: lr_scheduler.LambdaLR(o, lambda t: 4 / (4 + t))),
    ("cosine", {"steps": STEPS, "minimum": 0.01}, lambda o: lr_scheduler.CosineAnnealingLR(o, STEPS, 0.01)),
    ("warmup", {"steps": 5}, lambda o: lr_scheduler.LinearLR(o, 1 / 5, total_iters=4)),
    ("cosine", {"steps": 15, "warmup": 5}, lambda o: after_warmup(o, lr_scheduler.CosineAnnealingLR(o, 15))),
]


@pytest.mark.parametrize(("kind", "settings", "peer"), SCHEDULES)
def test_each_schedule(kind, settings, peer):
    twin = Perceptron()
    twin.network.compile("mse", "adamw", learning_rate=0.05, weight_decay=0.3, schedule=describe(kind, **settings))
    optimizer = optim.AdamW(twin.trained, 0.05, weight_decay=0.3)
    schedule = peer(optimizer)
    for batch in batches([4], [3]):
        assert_close(twin.network.learning_rate(), schedule.get_last_lr()[0])
        twin.step(optimizer, twin.mse, batch)
        schedule.step()
    twin.assert_equal_weights()


PLATEAU = {"factor": 0.5, "patience": 1, "threshold": 0.15}


def test_a_plateau_of_updates():
    twin = Perceptron()
    optimizer = twin.plain_sgd(schedule=describe("plateau", steps=2, minimum=0.02, **PLATEAU))
    schedule = lr_scheduler.ReduceLROnPlateau(optimizer, min_lr=0.02, **PLATEAU)
    for _ in range(STEPS):
        schedule.step(np.mean([twin.step(optimizer, twin.mse, batch) for batch in batches([4], [3], count=2)]))
    assert twin.network.learning_rate() == schedule.get_last_lr()[0] == 0.02
    twin.assert_equal_weights()


@pytest.mark.parametrize("validates", [False, True])
def test_fit_with_a_plateau_of_epochs(validates):
    twin = Perceptron()
    optimizer = twin.plain_sgd(schedule=describe("plateau", **PLATEAU))
    schedule = lr_scheduler.ReduceLROnPlateau(optimizer, **PLATEAU)
    (x, y), held_out = batches([4], [3], count=2)
    twin.network.fit(
        *arrays([x, y]), validation=arrays(held_out) if validates else None, epochs=STEPS, batch_size=3, shuffle=0
    )
    history = twin.network.history()
    for epoch in range(STEPS):
        mean = 0
        for batch in zip(x.split(3), y.split(3), strict=True):
            optimizer.zero_grad()
            loss = twin.mse(*batch)
            loss.backward()
            optimizer.step()
            mean += loss.item() * len(batch[0]) / len(x)
        judged = twin.mse(*held_out).item() if validates else mean
        assert_close([history["loss"][epoch], history["val_loss" if validates else "loss"][epoch]], [mean, judged])
        schedule.step(judged)
    assert twin.network.learning_rate() == schedule.get_last_lr()[0] < 0.1
    twin.assert_equal_weights()


def penalty(weights, l1=0, l2=0, **_):
    return sum(l1 * w.abs().sum() + l2 * w.square().sum() for w in weights)


def clip(weights, clip_norm=None, clip_value=None, **_):
    if clip_norm:  # PyTorch adds 1e-6 to the length.
        length = torch.nn.utils.get_total_norm([w.grad for w in weights])
        torch.nn.utils.clip_grads_with_norm_(weights, clip_norm, length - 1e-6)
    if clip_value:
        torch.nn.utils.clip_grad_value_(weights, clip_value)


ALL_OPTIONS = {"l1": 0.01, "l2": 0.03, "clip_norm": 0.7, "clip_value": 0.2}


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("options", [{name: value} for name, value in ALL_OPTIONS.items()] + [ALL_OPTIONS], ids=str)
def test_penalties_and_clipping(options, frozen):
    twin = Perceptron()
    if frozen:
        twin.network.freeze("hidden")
        twin.trained = [twin.tensors[2, name] for name in "BC"]
    twin.follow(
        twin.plain_sgd(options=options),
        lambda x, y: twin.mse(x, y) + penalty(twin.trained, **options),
        batches([4], [3]),
        lambda: clip(twin.trained, **options),
    )


@pytest.mark.parametrize("options", [{}, ALL_OPTIONS], ids=str)
def test_accumulation(options):
    twin = Perceptron()
    schedule = describe("exponential", factor=0.9)
    twin.network.compile("mse", "adam", learning_rate=0.02, schedule=schedule, options=options | {"accumulate": 3})
    optimizer = optim.Adam(twin.trained, 0.02)
    schedule = lr_scheduler.ExponentialLR(optimizer, 0.9)
    for _ in range(STEPS):
        optimizer.zero_grad()
        for batch in zip(torch.randn(3, 7, 4), torch.randn(3, 7, 3), strict=True):
            loss = twin.mse(*batch) + penalty(twin.trained, **options)
            (loss / 3).backward()
            assert_close(twin.network.train_step(*arrays(batch)), loss)
        clip(twin.trained, **options)
        optimizer.step()
        schedule.step()
    assert twin.network.steps() == STEPS
    twin.assert_equal_weights()


def test_several_inputs_and_outputs():
    twin = Twin(
        describe("Input", shape=4, name="a"),
        describe("Input", shape=2, name="b"),
        describe("Concat", inputs=[0, 1], axis=1),
        dense(7, activation="tanh"),
        dense(3),
        dense(5, inputs=3),
        describe("Output", inputs=4, name="flux"),
        describe("Output", inputs=5, name="regime"),
    )
    twin.network.compile("mae cross_entropy", "sgd", learning_rate=0.1, options={"loss_weights": [0.3, 2]})

    def outputs(x):
        hidden = twin.dense(3, torch.cat([x["a"], x["b"]], 1)).tanh()
        return twin.dense(4, hidden), twin.dense(5, hidden)

    def loss_of(x, y, weights):
        flux, regime = outputs(x)
        terms = f.cross_entropy(regime, y["regime"], reduction="none")
        return 0.3 * f.l1_loss(flux, y["flux"]) + 2 * terms @ weights["regime"] / weights["regime"].sum()

    data = [
        ({"b": b, "a": a}, {"regime": torch.randint(5, (len(a),)), "flux": flux}, {"regime": weights.abs()})
        for a, b, flux, weights in batches([4], [2], [3], [])
    ]
    twin.follow(optim.SGD(twin.trained, 0.1), loss_of, data)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_loss_of_the_hosts_own(weighted):
    def log_cosh(outputs, targets):
        errors = outputs - targets[:, :1] * targets[:, 1:]
        return np.log(np.cosh(errors)).sum(1), np.tanh(errors)

    def loss_of(x, y, weights=None):
        weights = torch.ones(len(x)) if weights is None else weights
        return (twin.predict(x) - y[:, :1] * y[:, 1:]).cosh().log().sum(1) @ weights / weights.sum()

    twin = Perceptron()
    data = [(x, y, weights.abs() if weighted else None) for x, y, weights in batches([4], [4], [])]
    twin.follow(twin.plain_sgd(log_cosh), loss_of, data)


def test_the_metrics():
    twin = Perceptron()
    twin.plain_sgd("cross_entropy", options={"metrics": "mse mae rmse accuracy"})
    x, y, weights = torch.randn(50, 4), torch.randint(3, (50,)), torch.rand(50)
    found = twin.network.evaluate(*arrays([x, y, weights]), batch_size=16)
    logits = twin.predict(x)
    errors = logits - f.one_hot(y)
    terms = {"loss": f.cross_entropy(logits, y, reduction="none"), "accuracy": (logits.argmax(1) == y).double()}
    terms |= {"mse": errors.square().mean(1), "mae": errors.abs().mean(1)}
    expected = {name: each @ weights / weights.sum() for name, each in terms.items()}
    expected["rmse"] = expected["mse"].sqrt()
    assert found.keys() == expected.keys()
    for name, score in found.items():
        assert_close(score, expected[name], name)


class Layout:
    """Moves between a network's order of the axes and PyTorch's."""

    def __init__(self, name):
        self.name, self.axis = name, {"channels_first": 1, "channels_last": -1}[name]

    def shape(self, channels, *cells):
        return [channels, *cells] if self.axis == 1 else [*cells, channels]

    def input(self, *extents):
        return describe("Input", shape=self.shape(*extents), layout=self.name)

    def to_torch(self, x):
        return x.movedim(self.axis, 1)


in_each_layout = pytest.mark.parametrize(
    "layout", [Layout("channels_first"), Layout("channels_last")], ids=["first", "last"]
)


@in_each_layout
@pytest.mark.parametrize(("cells", "momentum"), [([], 0.9), ([5], 0.9), ([5, 6], 0.7), ([5, 6, 7], 0.9)], ids=str)
def test_batch_normalization(cells, momentum, layout):
    first, last = (convolution(channels, len(cells)) if cells else dense(channels) for channels in (4, 3))
    norm = describe("BatchNormalization", epsilon=1e-3, **({} if momentum == 0.9 else {"momentum": momentum}))
    twin = Twin(layout.input(2, *cells), first, norm, describe("Tanh"), last)
    twin.network.compile("mse", "sgd", learning_rate=0.1, momentum=0.5)
    linear = twin.convolve if cells else twin.dense

    def predict(x, training):
        arguments = (twin.tensors[2, name] for name in ("input_mean", "input_var", "scale", "B"))
        return linear(4, f.batch_norm(linear(1, layout.to_torch(x)), *arguments, training, 1 - momentum, 1e-3).tanh())

    def loss_of(x, y, training=True):
        return f.mse_loss(predict(x, training), layout.to_torch(y))

    data = [(3 * x + 1, y) for x, y in batches(layout.shape(2, *cells), layout.shape(3, *(n - 2 for n in cells)))]
    twin.follow(optim.SGD(twin.trained, 0.1, 0.5), loss_of, data)
    x, y = data[0]
    assert_close(layout.to_torch(torch.tensor(twin.network.predict(x.numpy()))), predict(x, False))
    assert_close(twin.network.evaluate(*arrays([x, y]), batch_size=4)["loss"], loss_of(x, y, False))
    twin.assert_equal_weights()


@in_each_layout
@pytest.mark.parametrize("per_element", [0, 1])
def test_standardization(per_element, layout):
    twin = Twin(layout.input(2, 5, 6), describe("Standardize", per_element=per_element), convolution(3))
    twin.network.compile("mse", "sgd", learning_rate=0.1)
    shape = layout.shape(2, 5, 6)
    offsets, scales = 1000 + torch.randn(shape), 1 + torch.rand(shape)
    data = [(offsets + scales * x, y) for x, y in batches(shape, layout.shape(3, 4, 5))]
    every_x = torch.cat([x for x, _ in data])
    twin.network.adapt(every_x.numpy())
    deviation, mean = torch.std_mean(
        layout.to_torch(every_x), 0 if per_element else (0, 2, 3), correction=0, keepdim=True
    )
    for name, statistic in ("mean", mean), ("deviation", deviation):
        twin.tensors[1, name] = statistic.movedim(1, layout.axis).squeeze()
    twin.tensors[1, "fitted"] += 1

    def loss_of(x, y):
        return f.mse_loss(twin.convolve(2, (layout.to_torch(x) - mean) / deviation), layout.to_torch(y))

    twin.follow(optim.SGD(twin.trained, 0.1), loss_of, data)


@in_each_layout
@pytest.mark.parametrize(
    ("kind", "attributes"), [("Dropout", {}), ("Dropout", {"per_channel": 1}), ("DropBlock", {"block_size": 2})]
)
def test_dropping_with_the_same_masks(kind, attributes, layout):
    twin = Twin(
        layout.input(2, 6, 7),
        convolution(4, activation="sigmoid"),
        describe(kind, rate=0.25, **attributes),
        convolution(3),
        describe("Output", inputs=2, name="dropped"),
        describe("Output", inputs=3, name="y"),
    )
    twin.network.compile("mse", "sgd", learning_rate=0.1)
    optimizer = optim.SGD(twin.trained, 0.1)
    masks = []
    for x, y in batches(layout.shape(2, 6, 7), layout.shape(3, 4, 5)):
        dropped = torch.empty(len(x), *layout.shape(4, 5, 6))
        found = twin.network.train_step(x.numpy(), {"y": y.numpy()}, outputs={"dropped": dropped.numpy()})
        mask = (layout.to_torch(dropped) != 0).double()
        kept = mask.mean((1, 2, 3), keepdim=True) if kind == "DropBlock" else 0.75
        loss = f.mse_loss(
            twin.convolve(3, twin.convolve(1, layout.to_torch(x)).sigmoid() * mask / kept), layout.to_torch(y)
        )
        assert_close(found, loss)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        masks.append(mask)
    assert torch.cat(masks).mean().item() == pytest.approx(0.75, abs=0.05)
    twin.assert_equal_weights()
