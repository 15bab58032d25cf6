"""PyTorch models of the kinds that scientists export, and how each is exported."""

from dataclasses import dataclass, field

import onnx
import torch
from torch import nn
from torch.nn import functional


class Scaled(nn.Module):
    """An MLP between fixed scalings of its input and its output."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.randn(7))
        self.register_buffer("spread", torch.rand(7) + 0.5)
        self.register_buffer("offset", torch.randn(3))
        self.body = nn.Sequential(nn.Linear(7, 12), nn.GELU(), nn.LayerNorm(12), nn.Linear(12, 9), nn.SiLU())
        self.head = nn.Linear(9, 3)

    def forward(self, x):
        return 2.5 * self.head(self.body((x - self.mean) / self.spread)) + self.offset


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(2, 4, 3, padding=1, padding_mode="circular")
        self.norm = nn.GroupNorm(2, 4)
        self.deep = nn.Conv2d(4, 6, 3, padding=1, padding_mode="reflect", groups=2)
        self.up = nn.ConvTranspose2d(6, 3, 2, stride=2)
        self.last = nn.Conv2d(13, 1, 1)

    def forward(self, x):
        skip = functional.leaky_relu(self.norm(self.first(x)), 0.25)
        deep = functional.elu(self.deep(functional.max_pool2d(skip, 2)))
        smooth = functional.interpolate(deep, scale_factor=2, mode="bilinear")
        return self.last(torch.cat([self.up(deep), skip, smooth], 1))


class Recurrent(nn.Module):
    def __init__(self, kind, **options):
        super().__init__()
        self.cell = kind(5, 6, **options)
        self.head = nn.Linear(12 if options.get("bidirectional") else 6, 2)

    def forward(self, x):
        return self.head(self.cell(x)[0])


class Stateful(nn.Module):
    """The caller carries the state, whose samples lie on its second axis."""

    def __init__(self):
        super().__init__()
        self.cell = nn.LSTM(5, 6, num_layers=2, batch_first=True)

    def forward(self, x, h, c):
        y, (h, c) = self.cell(x, (h, c))
        return y[:, -1], h, c


class Embedded(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(11, 4)
        self.head = nn.Linear(7, 2)

    def forward(self, x, kind):
        return self.head(torch.cat([x, self.table(kind).mean(1)], -1))


class Physics(nn.Module):
    """The functions that physical constraints are written in."""

    def __init__(self):
        super().__init__()
        self.mix = nn.Conv1d(3, 4, 3, padding=1, padding_mode="replicate")
        self.norm = nn.InstanceNorm1d(4, affine=True)
        self.prelu = nn.PReLU(4)

    def forward(self, x):
        y = self.prelu(self.norm(self.mix(x.sign() * x.abs().add(1).log())))
        y = torch.where(y > 0.25, functional.softplus(y).pow(1.5), y.sin() * y.cos()).clamp(-0.375, 2.0)
        y = torch.maximum(y, functional.selu(y).erf()) + functional.softsign(y).flip(2) - y.amax(2, keepdim=True)
        return y[:, :, ::2].exp() / y.square().sum(1, keepdim=True).sqrt()[:, :, ::2] + y.logsumexp(
            (1, 2), keepdim=True
        )


def cnn(rank):
    conv, norm, pool = (getattr(nn, f"{name}{rank}d") for name in ("Conv", "BatchNorm", "MaxPool"))
    mean = getattr(nn, f"AdaptiveAvgPool{rank}d")
    layers = [conv(2, 5, 3), norm(5), nn.ReLU(), pool(2), norm(5), conv(5, 6, 3, 2, 1), nn.Tanh(), nn.Dropout()]
    return nn.Sequential(*layers, mean(1), nn.Flatten(), nn.Linear(6, 3), nn.Softmax(1))


def transformer(**options):
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 12, **options), 2, enable_nested_tensor=False)
    encoder.layers[1] = nn.TransformerEncoderLayer(8, 2, 12, **options)  # It would start as a copy of the first.
    return encoder


def drop_stack_traces(model):
    """They hold paths."""
    for node in model.graph.node:
        for entry in list(node.metadata_props):
            if entry.key.endswith(".stack_trace"):
                node.metadata_props.remove(entry)
    return model


@dataclass
class Case:
    make: object
    shapes: list  # Of the inputs, with None where the samples lie.
    free: dict = field(default_factory=dict)  # Further axes of the first input, with the extents to call it with.
    has_integers: bool = False  # As its last input.

    def build(self):
        torch.manual_seed(0)
        model = self.make().eval()
        with torch.no_grad():  # Equal values would hide a mix-up.
            for name, values in model.state_dict().items():
                if values.is_floating_point() and values.std(unbiased=False) == 0:
                    values += 0.2 * (torch.rand_like(values) if "var" in name else torch.randn_like(values))
        return model

    def inputs(self, samples, changed=False):
        shapes = [[samples if extent is None else extent for extent in shape] for shape in self.shapes]
        for axis, extent in self.free.items() if changed else ():
            shapes[0][axis] = extent
        inputs = [torch.randn(shape) for shape in shapes]
        return (*inputs[:-1], torch.randint(11, shapes[-1])) if self.has_integers else tuple(inputs)

    def export(self, model, path, exporter, dynamic):
        names = [f"x{number}" for number in range(len(self.shapes))]
        axes = [{shape.index(None): "samples"} for shape in self.shapes]
        axes[0].update({axis: f"extent{axis}" for axis in self.free})
        options = {}
        if dynamic and exporter == "script":
            options["dynamic_axes"] = dict(zip(names, axes, strict=True))
        elif dynamic:
            options["dynamic_shapes"] = tuple(dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in axes)
        example = self.inputs(3 if dynamic else 1)
        outputs = model(*example)
        options["output_names"] = [f"y{number}" for number in range(len(outputs) if isinstance(outputs, tuple) else 1)]
        torch.onnx.export(model, example, path, dynamo=exporter == "dynamo", input_names=names, **options)
        onnx.save(drop_stack_traces(onnx.load(path, load_external_data=False)), path)


SMALL = {
    "mlp": Case(Scaled, [[None, 7]]),
    "cnn2d": Case(lambda: cnn(2), [[None, 2, 12, 9]], {2: 15, 3: 20}),
    "cnn3d": Case(lambda: cnn(3), [[None, 2, 8, 7, 9]]),
    "unet": Case(UNet, [[None, 2, 8, 6]], {2: 12, 3: 18}),
    "lstm": Case(lambda: Recurrent(nn.LSTM, num_layers=2, batch_first=True), [[None, 4, 5]]),
    "gru": Case(lambda: Recurrent(nn.GRU, bidirectional=True), [[4, None, 5]]),
    "rnn": Case(lambda: Recurrent(nn.RNN, nonlinearity="relu", batch_first=True), [[None, 4, 5]]),
    "stateful": Case(Stateful, [[None, 4, 5], [2, None, 6], [2, None, 6]]),
    "transformer": Case(lambda: transformer(batch_first=True, activation="gelu"), [[None, 5, 8]]),
    "time_first_transformer": Case(transformer, [[5, None, 8]]),
    "embedding": Case(Embedded, [[None, 3], [None, 2]], has_integers=True),
    "physics": Case(Physics, [[None, 3, 9]]),
}
