"""Small PyTorch models of the kinds that scientists use, each with a maker of its inputs for any size of the batch."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn


@dataclass
class Entry:
    make: Callable[[], nn.Module]
    inputs: Callable[[int], tuple]
    keeps_samples_apart: bool

    def build(self):
        torch.manual_seed(0)
        return self.make()


ZOO: dict[str, Entry] = {}


def entry(*shapes, inputs=None, apart=True):
    def register(make):
        maker = inputs or (lambda n: tuple(torch.randn(n, *shape) for shape in shapes))
        ZOO[make.__name__] = Entry(make, maker, apart)
        return make

    return register


def mlp(*widths, activation=nn.Tanh):
    layers = [one for a, b in itertools.pairwise(widths) for one in (nn.Linear(a, b), activation())]
    return nn.Sequential(*layers[:-1])


# Vision backbones.


@entry((3, 32, 32))
def resnet():
    from torchvision.models.resnet import BasicBlock, ResNet

    return ResNet(BasicBlock, [1, 1, 1, 1], num_classes=3)


@entry((3, 32, 32))
def mobilenet():
    from torchvision.models import mobilenet_v3_small

    return mobilenet_v3_small(num_classes=3, width_mult=0.3, dropout=0.0)


@entry((3, 16, 16))
def convnext():
    from torchvision.models.convnext import CNBlockConfig, ConvNeXt

    return ConvNeXt([CNBlockConfig(8, 16, 1), CNBlockConfig(16, None, 1)], layer_scale=0.5, num_classes=3)


@entry((3, 16, 16))
def vision_transformer():
    from torchvision.models import VisionTransformer

    model = VisionTransformer(16, 4, 2, 2, 16, 32, num_classes=3)
    nn.init.normal_(model.heads.head.weight)
    return model


@entry((3, 16, 16))
def swin():
    from torchvision.models import SwinTransformer

    return SwinTransformer([2, 2], 8, [2, 2], [2, 2], [4, 4], stochastic_depth_prob=0.0, num_classes=3)


@entry((3, 32, 32))
def densenet():
    from torchvision.models import DenseNet

    return DenseNet(4, (2, 2), 8, 2, num_classes=3)


# Fields.


@entry((2, 8, 12), (1,))
class DiffusionUNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.time = mlp(8, 16, 16, activation=nn.SiLU)
        self.down, self.inner = nn.Conv2d(2, 8, 3, padding=1), nn.Conv2d(8, 8, 3, stride=2, padding=1)
        self.norm, self.qkv, self.out = nn.GroupNorm(2, 8), nn.Conv2d(8, 24, 1), nn.Conv2d(16, 2, 3, padding="same")

    def forward(self, x, t):
        angles = t * torch.exp(-math.log(100.0) * torch.arange(4, device=x.device) / 4)
        scale, shift = self.time(torch.cat([angles.sin(), angles.cos()], -1))[:, :, None, None].chunk(2, 1)
        skip = self.down(x)
        h = self.norm(self.inner(skip)) * (1 + scale) + shift
        b, c, rows, columns = h.shape
        q, k, v = self.qkv(h).reshape(b, 3, c, -1).unbind(1)
        weights = torch.einsum("bci,bcj->bij", q, k).mul(c**-0.5).softmax(-1)
        h = h + torch.einsum("bij,bcj->bci", weights, v).reshape(b, c, rows, columns)
        return self.out(torch.cat([F.interpolate(h, scale_factor=2.0, mode="nearest"), skip], 1))


@entry((2, 10, 14))
class GatedUNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
        self.second, self.up = nn.Conv2d(4, 8, 3, padding=1), nn.ConvTranspose2d(8, 4, 2, stride=2)
        self.gate, self.last = nn.Conv2d(8, 1, 1), nn.Conv2d(8, 1, 1)

    def forward(self, x):
        skip = self.first(x)
        deep = F.leaky_relu(self.second(F.max_pool2d(skip, 2)), 0.2)
        gate = F.interpolate(self.gate(deep), size=skip.shape[2:], mode="bilinear", align_corners=False).sigmoid()
        return self.last(torch.cat([skip * gate, self.up(deep)], dim=1))


@entry((2, 6, 8))
class PeriodicCNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(2, 4, 3), nn.Conv2d(4, 2, 3, padding=1, padding_mode="circular")
        self.register_buffer("sea", torch.rand(6, 8) > 0.3)

    def forward(self, x):
        padded = F.pad(F.pad(x, (1, 1, 0, 0), mode="circular"), (0, 0, 1, 1), mode="replicate")
        y = self.second(F.gelu(self.first(padded))).masked_fill(~self.sea, 0.0)
        return y - torch.roll(y, 1, -1) + y.mean(dim=(2, 3), keepdim=True)


@entry((2, 4, 6, 6))
def volume_cnn():
    return nn.Sequential(
        nn.Conv3d(2, 4, 3, padding=1), nn.InstanceNorm3d(4, affine=True), nn.PReLU(4), nn.AvgPool3d(2),
        nn.Upsample(scale_factor=2.0, mode="trilinear", align_corners=True), nn.Conv3d(4, 1, 1),
    )  # fmt: skip


@entry((1, 6, 6))
class SuperResolution(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(1, 4, 3), nn.ELU(), nn.PixelShuffle(2))

    def forward(self, x):
        return self.body(x) + F.interpolate(x, scale_factor=2.0, mode="bicubic")


@entry((1, 8, 8))
class Advection(nn.Module):
    def __init__(self):
        super().__init__()
        self.wind = nn.Conv2d(1, 2, 3, padding=1)

    def forward(self, x):
        rows, columns = torch.meshgrid(torch.linspace(-1, 1, 8), torch.linspace(-1, 1, 8), indexing="ij")
        grid = torch.stack([columns, rows], -1).to(x) + 0.3 * self.wind(x).permute(0, 2, 3, 1)
        return F.grid_sample(x, grid, padding_mode="border", align_corners=True)


@entry((3, 2, 6, 6))
class ConvLSTM(nn.Module):
    def __init__(self):
        super().__init__()
        self.gates = nn.Conv2d(5, 12, 3, padding=1)

    def forward(self, x):
        h = x.new_zeros(x.size(0), 3, 6, 6)
        c = torch.zeros_like(h)
        for t in range(x.size(1)):
            i, f, o, g = torch.split(self.gates(torch.cat([x[:, t], h], 1)), 3, dim=1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
        return h


@entry((1, 8, 8))
class Unpooling(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Conv2d(1, 3, 3, padding=1), nn.Conv2d(3, 1, 3, padding=1)

    def forward(self, x):
        pooled, places = F.max_pool2d(self.first(x), 2, return_indices=True)
        return self.last(F.max_unpool2d(pooled.tanh(), places, 2))


# Columns.


@entry((20,))
class ClearedTop(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(20, 16, 30, activation=nn.LeakyReLU)
        self.register_buffer("mean", torch.randn(20))

    def forward(self, x):
        x = x - self.mean
        x[:, 3] = torch.log1p(x[:, 3].clone().abs())
        y = self.net(x.clamp(-1.0, 1.0))
        y[:, :12] = 0
        y[:, -4:] = F.relu(y[:, -4:].clone())
        y[:, 12:20:2] *= 2
        return y


@entry((6, 3))
class Fluxes(nn.Module):
    def __init__(self):
        super().__init__()
        self.optics = mlp(3, 8, 2)

    def forward(self, x):
        transmission, source = self.optics(x).sigmoid().unbind(-1)
        flux = torch.zeros(len(x), 7, dtype=x.dtype)
        for level in range(6):
            flux[:, level + 1] = flux[:, level].clone() * transmission[:, level] + source[:, level]
        return torch.diff(flux, dim=1) + torch.cumprod(transmission, 1) + source.flip(1).cumsum(1).flip(1)


@entry((8,))
class Conserving(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(8, 12, 5)
        self.register_buffer("free", torch.tensor([0, 1, 3, 4, 6]))

    def forward(self, x):
        y = x.new_zeros(x.shape[0], 7)
        y[:, self.free] = self.net(x)
        y[:, 2] = -y.sum(1)
        y[y > 0.3] = 0.3
        return torch.where(x[:, :7] > 0, y, torch.expm1(y))


@entry((4, 16))
def column_resnet():
    weight_norm = nn.utils.parametrizations.weight_norm
    return nn.Sequential(
        weight_norm(nn.Conv1d(4, 6, 3, dilation=2, padding="same")), nn.BatchNorm1d(6), nn.Mish(), nn.MaxPool1d(2),
        nn.AdaptiveAvgPool1d(3), nn.Flatten(), nn.Linear(18, 3), nn.LogSigmoid(),
    )  # fmt: skip


@entry((10,))
class Statistics(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(10, 8), nn.Linear(6, 2)

    def forward(self, x):
        h = self.first(x).relu()
        tied = torch.maximum(h[:, :4], h[:, 4:])
        parts = [h.std(1), (h * 0).std(1), h.amin(1), h.max(1).values, tied.norm(2, [1]), h.sort(1).values[:, -2]]
        return self.last(torch.stack(parts, 1))


@entry((6,))
class TiedAutoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.fixed = nn.Linear(6, 6), nn.Linear(6, 6), nn.Linear(6, 6)
        self.second.weight = self.first.weight
        self.fixed.requires_grad_(False)

    def forward(self, x):
        h = self.second(self.first(x).tanh())
        with torch.no_grad():
            scale = h.abs().mean(1, keepdim=True)
        return F.linear(self.fixed(h) + (h.round() - h).detach(), self.first.weight.t()) / scale


@entry(inputs=lambda n: (torch.randn(n, 4), torch.randint(0, 3, (n, 5))))
class SurfaceTypes(nn.Module):
    def __init__(self):
        super().__init__()
        self.kinds, self.net = nn.Embedding(3, 4, padding_idx=0), mlp(11, 8, 2)

    def forward(self, x, kinds):
        return self.net(torch.cat([x, self.kinds(kinds).mean(1), F.one_hot(kinds[:, 0], 3).to(x.dtype)], 1))


# Recurrences and attention.


@entry((7, 3), (2,))
class BidirectionalLSTM(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.surface = nn.LSTM(3, 5, 2, batch_first=True, bidirectional=True), nn.Linear(2, 10)
        self.out = nn.Linear(10, 2)

    def forward(self, x, surface):
        y, (h, _) = self.lstm(x)
        return self.out(y + self.surface(surface).unsqueeze(1)), h[-1]


@entry((7, 3), (2,))
class UpAndDownGRU(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.GRU(3, 5, batch_first=True), nn.GRU(5, 5, batch_first=True)
        self.start = nn.Linear(2, 5)

    def forward(self, x, surface):
        y, h = self.up(torch.flip(x, [1]), self.start(surface).tanh().unsqueeze(0))
        return self.down(torch.flip(y, [1]), h)[0]


@entry(inputs=lambda n: (torch.randn(6, n, 3),))
class TimeFirstRNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.out = nn.RNN(3, 4, nonlinearity="relu"), nn.Linear(4, 2)

    def forward(self, x):
        return self.out(self.rnn(x)[0][-1])


@entry((4, 3))
class Cells(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTMCell(3, 4), nn.GRUCell(4, 2)

    def forward(self, x):
        h, c, g = x.new_zeros(x.size(0), 4), x.new_zeros(x.size(0), 4), x.new_zeros(x.size(0), 2)
        steps = []
        for entry in x.unbind(1):
            h, c = self.lstm(entry, (h, c))
            g = self.gru(h, g)
            steps.append(g)
        return torch.stack(steps, 1)


@entry((5, 8))
def encoder():
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, activation="gelu", batch_first=True)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


@entry((5, 8), (3, 8))
class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerDecoderLayer(8, 2, 16, dropout=0.0, batch_first=True, norm_first=True)

    def forward(self, x, memory):
        later = torch.ones(5, 5, dtype=torch.bool).triu(1)
        return self.layer(x, memory, tgt_mask=later, memory_key_padding_mask=(memory[..., 0] > 9))


@entry((6, 8))
class RotaryAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv, self.out = nn.RMSNorm(8), nn.Linear(8, 24), nn.Linear(8, 16)

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 2, 4)).permute(2, 0, 3, 1, 4)
        angles = torch.outer(torch.arange(6.0), 0.1 ** torch.arange(2.0)).to(x)
        turn = torch.polar(torch.ones_like(angles), angles)
        q, k = (
            torch.view_as_real(torch.view_as_complex(one.unflatten(-1, (2, 2))) * turn).flatten(3) for one in (q, k)
        )
        return F.glu(self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)))


# Operators.


@entry((2, 15))
class FNO1d(nn.Module):
    def __init__(self):
        super().__init__()
        self.modes, self.local = nn.Parameter(torch.randn(2, 3, 4, dtype=torch.cfloat)), nn.Conv1d(2, 3, 1)

    def forward(self, x):
        spectrum = torch.einsum("bix,iox->box", torch.fft.rfft(x)[..., :4], self.modes)
        return F.gelu(torch.fft.irfft(spectrum, n=x.size(-1)) + self.local(x))


@entry((12, 10, 1))
class FNO2d(nn.Module):
    def __init__(self):
        super().__init__()
        self.lift, self.project, self.local = nn.Linear(2, 4), nn.Linear(4, 1), nn.Conv2d(4, 4, 1)
        self.upper, self.lower = (nn.Parameter(torch.rand(4, 4, 3, 3, dtype=torch.cfloat) / 4) for _ in range(2))

    def forward(self, x):
        grid = torch.linspace(0, 1, 12).reshape(1, 12, 1, 1).repeat([x.shape[0], 1, 10, 1])
        h = F.pad(self.lift(torch.cat((x, grid), dim=-1)).permute(0, 3, 1, 2), [0, 2, 0, 2])
        spectrum = torch.fft.rfft2(h)
        mixed = torch.zeros(h.shape[0], 4, h.size(-2), h.size(-1) // 2 + 1, dtype=torch.cfloat)
        mixed[:, :, :3, :3] = torch.einsum("bixy,ioxy->boxy", spectrum[:, :, :3, :3], self.upper)
        mixed[:, :, -3:, :3] = torch.einsum("bixy,ioxy->boxy", spectrum[:, :, -3:, :3], self.lower)
        h = F.gelu(torch.fft.irfft2(mixed, s=(h.size(-2), h.size(-1))) + self.local(h))
        return self.project(h[..., :-2, :-2].permute(0, 2, 3, 1))


@entry((2, 5, 6, 4))
class FNO3d(nn.Module):
    def __init__(self):
        super().__init__()
        self.modes = nn.Parameter(torch.randn(2, 2, 3, 2, 2, 2))

    def forward(self, x):
        spectrum = torch.fft.fftshift(torch.fft.rfftn(x, dim=[-3, -2, -1], norm="forward"), dim=[-3, -2])
        mixed = torch.zeros_like(spectrum)
        kept = spectrum[:, :, 1:4, 2:4, :2]
        mixed[:, :, 1:4, 2:4, :2] = torch.einsum("bixyz,ioxyz->boxyz", kept, torch.view_as_complex(self.modes))
        mixed = torch.fft.ifftshift(mixed, dim=[-3, -2])
        return torch.fft.irfftn(mixed, s=[5, 6, 4], dim=[-3, -2, -1], norm="forward")


@entry((6, 8, 4))
class AFNO(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.blocks = nn.LayerNorm(4), nn.Parameter(torch.randn(2, 2, 2, 2))

    def forward(self, x):
        z = torch.fft.rfft2(self.norm(x), dim=(1, 2), norm="ortho").reshape(x.shape[0], 6, 5, 2, 2)
        real, imag = torch.zeros(z.shape), torch.zeros(z.shape)
        a, b = z[:, 1:5, :3].real, z[:, 1:5, :3].imag
        rule = "...bi,bio->...bo"
        real[:, 1:5, :3] = F.relu(torch.einsum(rule, a, self.blocks[0]) - torch.einsum(rule, b, self.blocks[1]))
        imag[:, 1:5, :3] = F.relu(torch.einsum(rule, b, self.blocks[0]) + torch.einsum(rule, a, self.blocks[1]))
        z = torch.view_as_complex(F.softshrink(torch.stack([real, imag], dim=-1), 0.01)).reshape(-1, 6, 5, 4)
        return x + torch.fft.irfft2(z, s=(6, 8), dim=(1, 2), norm="ortho")


@entry(inputs=lambda n: (torch.randn(n, 10), torch.linspace(0, 1, 14).reshape(7, 2)))
class DeepONet(nn.Module):
    def __init__(self):
        super().__init__()
        self.branch, self.trunk, self.bias = mlp(10, 8, 6), mlp(2, 8, 6), nn.Parameter(torch.zeros(1))

    def forward(self, u, points):
        return torch.einsum("bi,ni->bn", self.branch(u), self.trunk(points).tanh()) + self.bias


@entry((16,))
class SpectralClosure(nn.Module):
    def __init__(self):
        super().__init__()
        self.damping = mlp(16, 8, 16)

    def forward(self, u):
        z, k = torch.fft.fft(u), torch.fft.fftfreq(16, 1 / 16)
        return torch.fft.ifft(z * torch.exp(-0.1j * k) * self.damping(z.abs()).sigmoid()).real


# Graphs.


def graph(n):
    return torch.randn(3 * n + 2, 3), torch.randint(0, 3 * n + 2, (2, 9 * n + 1))


@entry(inputs=lambda n: (*graph(n), torch.randn(9 * n + 1, 2)), apart=False)
class MeshGraphNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.edge, self.node = nn.Sequential(mlp(8, 6, 4), nn.LayerNorm(4)), mlp(7, 6, 3)

    def forward(self, x, edges, features):
        messages = self.edge(torch.cat([x[edges[0]], x[edges[1]], features], -1))
        gathered = torch.zeros(x.size(0), 4).index_add_(0, edges[1], messages)
        return x + self.node(torch.cat([x, gathered], -1))


@entry((10, 3))
class FixedMesh(nn.Module):
    def __init__(self):
        super().__init__()
        self.edge = mlp(3, 6, 3)
        self.register_buffer("edges", torch.randint(0, 10, (2, 25)))

    def forward(self, x):
        messages = self.edge(x[:, self.edges[0]] - x.index_select(1, self.edges[1]))
        places = self.edges[1].view(1, -1, 1).expand_as(messages)
        mean = torch.zeros_like(x).scatter_reduce(1, places, messages, "mean", include_self=False)
        return mean + torch.zeros_like(x).scatter_reduce(1, places, messages, "amax", include_self=False)


class Geometric(nn.Module):
    def __init__(self, first, second):
        super().__init__()
        self.first, self.second = first, second

    def forward(self, x, edges):
        return self.second(self.first(x, edges).tanh(), edges)


@entry(inputs=graph, apart=False)
def pyg_gcn():
    from torch_geometric.nn import GCNConv

    return Geometric(GCNConv(3, 5), GCNConv(5, 2))


@entry(inputs=graph, apart=False)
def pyg_attention():
    from torch_geometric.nn import GATConv, TransformerConv

    return Geometric(GATConv(3, 2, heads=2), TransformerConv(4, 2))


@entry(inputs=graph, apart=False)
def pyg_sage():
    from torch_geometric.nn import GINConv, SAGEConv

    return Geometric(SAGEConv(3, 4, aggr="max"), GINConv(mlp(4, 4, 2), train_eps=True))


@entry((9, 3))
class NearestNeighbours(nn.Module):
    def __init__(self):
        super().__init__()
        self.edge = mlp(6, 8, 4)

    def forward(self, x):
        near = torch.cdist(x, x).topk(3, largest=False).indices
        neighbours = x[torch.arange(x.shape[0])[:, None, None], near]
        own = x.unsqueeze(2).expand_as(neighbours)
        return self.edge(torch.cat([own, neighbours - own], -1)).max(2)[0]


# Potentials.


@entry(inputs=lambda n: (torch.randn(n, 5, 3), torch.randint(0, 4, (n, 5))))
class SchNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.kinds, self.filters, self.energy = nn.Embedding(4, 6), mlp(5, 6, 6, activation=nn.Softplus), mlp(6, 4, 1)

    def forward(self, positions, kinds):
        r = torch.linalg.norm(positions[:, :, None] - positions[:, None], dim=-1)
        cutoff = 0.5 * (torch.cos(r * math.pi / 3) + 1) * (r < 3) * (1 - torch.eye(5))
        w = self.filters(torch.exp(-((r.unsqueeze(-1) - torch.linspace(0, 3, 5)) ** 2))) * cutoff[..., None]
        return self.energy((w * self.kinds(kinds)[:, None]).sum(2)).sum((1, 2))


@entry((4, 3))
class Angles(nn.Module):
    def __init__(self):
        super().__init__()
        self.energy = mlp(4, 8, 1)

    def forward(self, positions):
        a, b, c = F.normalize(positions[:, 1:] - positions[:, :-1], dim=-1).unbind(1)
        m, n = torch.cross(a, b, dim=-1), torch.linalg.cross(b, c)
        bend = torch.acos(F.cosine_similarity(a, b).clamp(-0.999, 0.999))
        twist = torch.atan2((torch.cross(m, n, dim=-1) * b).sum(-1), (m * n).sum(-1))
        volume = torch.det(torch.stack([a, b, c], 1))
        return self.energy(torch.stack([bend, twist, volume.asinh(), (0.9 * volume).atanh()], -1))


@entry((3, 3))
class TensorBasis(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = mlp(2, 8, 3)

    def forward(self, gradient):
        s, r = 0.5 * (gradient + gradient.mT), 0.5 * (gradient - gradient.transpose(1, 2))
        invariants = torch.stack([torch.einsum("bii->b", s @ s), (r @ r).diagonal(dim1=1, dim2=2).sum(-1)], 1)
        basis = torch.stack([s, s @ r - r @ s, torch.linalg.inv(s @ s + torch.eye(3))], 1)
        return (self.weights(invariants)[..., None, None] * basis).sum(1)


# Flows, mixtures and differential equations.


@entry((4,))
class CouplingFlow(nn.Module):
    def __init__(self):
        super().__init__()
        self.net, self.mixing = mlp(2, 8, 4), nn.Parameter(torch.linalg.qr(torch.randn(4, 4))[0] * 1.3)
        self.register_buffer("order", torch.tensor([2, 0, 3, 1]))

    def forward(self, x):
        a, b = (x[:, self.order] @ self.mixing).chunk(2, 1)
        scale, shift = self.net(a).chunk(2, 1)
        return torch.cat([a, b * scale.tanh().exp() + shift], 1), scale.tanh().sum(1) + torch.slogdet(self.mixing)[1]


@entry((3,))
class SplineFlow(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(3, 8, 24)

    def forward(self, x):
        widths, heights = self.net(x).view(-1, 3, 2, 4).softmax(-1).unbind(2)
        left, low = F.pad(widths.cumsum(-1), (1, 0)), F.pad(heights.cumsum(-1), (1, 0))
        u = x.sigmoid().unsqueeze(-1)
        piece = (torch.searchsorted(left.detach(), u.detach()) - 1).clamp(0, 3)
        slope = (heights / widths).gather(-1, piece)
        return (low.gather(-1, piece) + slope * (u - left.gather(-1, piece))).squeeze(-1)


@entry((5,))
class MixtureOfExperts(nn.Module):
    def __init__(self):
        super().__init__()
        self.router, self.experts = nn.Linear(5, 4), nn.ModuleList(mlp(5, 6, 2) for _ in range(4))

    def forward(self, x):
        scores = self.router(x)
        best, places = scores.topk(2)
        gates = torch.zeros_like(scores).scatter(1, places, best.softmax(-1))
        return torch.bmm(gates.unsqueeze(1), torch.stack([expert(x) for expert in self.experts], 1)).squeeze(1)


@entry((5,))
class MixtureDensity(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(4, 8, 9)

    def forward(self, x):
        logits, mean, spread = self.net(x[:, :4]).split(3, -1)
        deviation = F.softplus(spread) + 1e-3
        terms = F.log_softmax(logits, -1) - 0.5 * ((x[:, 4:] - mean) / deviation) ** 2 - deviation.log()
        return torch.logsumexp(terms, -1, keepdim=True) + mean.gather(1, logits.argmax(1, keepdim=True))


@entry((3,))
class NeuralODE(nn.Module):
    def __init__(self):
        super().__init__()
        self.rate = mlp(4, 8, 3)

    def slope(self, t: float, y):
        return self.rate(torch.cat([y, torch.full_like(y[:, :1], t)], 1))

    def forward(self, y):
        path = torch.empty(y.size(0), 4, 3, dtype=y.dtype)
        for step in range(4):
            middle = y + 0.05 * self.slope(0.1 * step, y)
            y = y + 0.1 * self.slope(0.1 * step + 0.05, middle)
            path[:, step] = y
        return path


@entry((2,))
class Siren(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last, self.gain = nn.Linear(8, 8), nn.Linear(8, 1), nn.Parameter(torch.tensor(2.0))
        self.frequencies = torch.randn(2, 4)

    def forward(self, x):
        phases = 2 * math.pi * x @ self.frequencies.to(x)
        return self.last(torch.sin(self.gain * self.first(torch.cat([phases.sin(), phases.cos()], -1)))).squeeze()
