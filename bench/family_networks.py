"""The families of networks that scientific codes run, as PyTorch modules with random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

import torch
import torchvision
from torch import nn


def mlp(activation: Callable[[], nn.Module], *widths: int) -> nn.Module:
    return nn.Sequential(*[layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), activation())][:-1])


class Column(nn.Module):  # type: ignore[misc]
    """A bidirectional recurrence over the levels, and a few outputs for each."""

    def __init__(self, cell: Callable[..., nn.Module], features: int, units: int) -> None:
        super().__init__()
        self.recurrence = cell(features, units, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * units, 4)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.recurrence(x)[0])


class TransformerBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.LayerNorm(width), mlp(nn.GELU, width, 4 * width, width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        _, length, width = x.shape
        parts = self.project(x).reshape(-1, length, 3, self.heads, width // self.heads).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(parts[0], parts[1], parts[2])
        x = x + self.mix(attended.transpose(1, 2).reshape(-1, length, width))
        return x + self.feed(x)


def transformer(blocks: int, width: int, heads: int) -> nn.Module:
    body = [TransformerBlock(width, heads) for _ in range(blocks)]
    return nn.Sequential(nn.Linear(16, width), *body, nn.Linear(width, 4))


class UNet(nn.Module):  # type: ignore[misc]
    """Three levels, with group normalisation and SiLU."""

    def __init__(self, rank: int, channels: int, width: int) -> None:
        super().__init__()
        conv, rise, pool = (getattr(nn, f"{name}{rank}d") for name in ("Conv", "ConvTranspose", "MaxPool"))

        def block(inputs: int, outputs: int) -> nn.Module:
            halves = [(conv(n, outputs, 3, padding=1), nn.GroupNorm(8, outputs), nn.SiLU()) for n in (inputs, outputs)]
            return nn.Sequential(*halves[0], *halves[1])

        self.down = nn.ModuleList(block(*pair) for pair in pairwise((channels, width, 2 * width, 4 * width)))
        self.rises = nn.ModuleList(rise(2 * n, n, 2, stride=2) for n in (2 * width, width))
        self.up = nn.ModuleList(block(2 * n, n) for n in (2 * width, width))
        self.pool = pool(2)
        self.head = conv(width, 4, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skipped = []
        for block in self.down[:-1]:
            skipped.append(block(x))
            x = self.pool(skipped[-1])
        x = self.down[-1](x)
        for rise, block in zip(self.rises, self.up, strict=True):
            x = block(torch.cat([rise(x), skipped.pop()], 1))
        return self.head(x)


class Mesh(nn.Module):  # type: ignore[misc]
    """Message passing as in MeshGraphNets, on a fixed mesh. Each node has six edges, from nodes with nearby numbers."""

    def __init__(self, nodes: int, features: int, width: int, rounds: int) -> None:
        super().__init__()
        row = round(nodes**0.5)
        receivers = torch.arange(nodes).repeat_interleave(6)
        steps = torch.tensor([-row, 1 - row, -1, 1, row - 1, row]).repeat(nodes)
        self.register_buffer("receivers", receivers)
        self.register_buffer("senders", (receivers + steps) % nodes)
        self.encode = mlp(nn.ReLU, features, width, width)
        self.messages = nn.ModuleList(mlp(nn.ReLU, 2 * width, width, width) for _ in range(rounds))
        self.updates = nn.ModuleList(mlp(nn.ReLU, 2 * width, width, width) for _ in range(rounds))
        self.decode = mlp(nn.ReLU, width, width, 4)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.encode(x)
        for message, update in zip(self.messages, self.updates, strict=True):
            sent = message(torch.cat([x.index_select(0, self.senders), x.index_select(0, self.receivers)], 1))
            received = torch.zeros_like(x).scatter_add(0, self.receivers[:, None].expand_as(sent), sent)
            x = x + update(torch.cat([x, received], 1))
        return self.decode(x)


class SpectralConvolution(nn.Module):  # type: ignore[misc]
    """Mixes the channels of the lowest modes, with a complex matrix for each, as neural operators usually do."""

    def __init__(self, rank: int, width: int, modes: int) -> None:
        super().__init__()
        self.axes, cells = tuple(range(-rank, 0)), "xyz"[:rank]
        self.rule = f"bi{cells},io{cells}->bo{cells}"
        self.corners = list(product(*[(slice(modes), slice(-modes, None))] * (rank - 1), [slice(modes)]))
        shape = (width, width, *[modes] * rank)
        self.weights = nn.ParameterList(torch.randn(shape, dtype=torch.cfloat) / width**0.5 for _ in self.corners)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        spectrum = torch.fft.rfftn(x.float(), dim=self.axes)
        mixed = torch.zeros(spectrum.shape, dtype=spectrum.dtype, device=x.device)
        for corner, weights in zip(self.corners, self.weights, strict=True):
            mixed[(..., *corner)] = torch.einsum(self.rule, spectrum[(..., *corner)], weights)
        return torch.fft.irfftn(mixed, x.shape[2:], dim=self.axes)


class FourierOperator(nn.Module):  # type: ignore[misc]
    """Four layers, each of a spectral and a pointwise convolution, between a lifting and a projection."""

    def __init__(self, rank: int, channels: int, width: int, modes: int) -> None:
        super().__init__()
        pointwise = partial(getattr(nn, f"Conv{rank}d"), kernel_size=1)
        self.lift = pointwise(channels, width)
        self.spectral = nn.ModuleList(SpectralConvolution(rank, width, modes) for _ in range(4))
        self.local = nn.ModuleList(pointwise(width, width) for _ in range(4))
        self.project = nn.Sequential(pointwise(width, 128), nn.GELU(), pointwise(128, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.lift(x)
        for spectral, local in zip(self.spectral, self.local, strict=True):
            x = nn.functional.gelu(spectral(x) + local(x))
        return self.project(x)


@dataclass(frozen=True)
class Family:
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]  # Of a batch on a CPU.
    gpu_batch: int = 0  # With none, it is not measured on a GPU.
    is_image: bool = False  # PyTorch then also tries it with the channels last.
    is_complex: bool = False  # ONNX has no complex weights, so neurtran then reads PyTorch's own file.


FAMILIES = {
    "narrow": Family(partial(mlp, nn.Tanh, 27, 48, 48, 48, 48, 8), (16384, 27), 1 << 20),
    "wide": Family(partial(mlp, nn.GELU, 124, 1024, 1024, 1024, 128), (512, 124), 32768),
    "wide-4096": Family(partial(mlp, nn.GELU, 124, 4096, 4096, 4096, 128), (512, 124), 32768),
    "column-lstm": Family(partial(Column, nn.LSTM, 16, 128), (96, 60, 16), 4096),
    "column-gru": Family(partial(Column, nn.GRU, 16, 128), (96, 60, 16), 4096),
    "column-attention": Family(partial(transformer, 4, 96, 4), (48, 60, 16), 1024),
    "field-attention": Family(partial(transformer, 2, 192, 6), (1, 4096, 16), 4),
    "unet-1d": Family(partial(UNet, 1, 16, 32), (96, 16, 60), 2048),
    "unet-2d": Family(partial(UNet, 2, 8, 32), (1, 8, 128, 192), 16, is_image=True),
    "unet-3d": Family(partial(UNet, 3, 4, 16), (1, 4, 48, 48, 48), 4, is_image=True),
    "resnet50": Family(torchvision.models.resnet50, (1, 3, 224, 224), 64, is_image=True),
    "resnet50-8": Family(torchvision.models.resnet50, (8, 3, 224, 224), is_image=True),
    "mobilenet": Family(torchvision.models.mobilenet_v2, (1, 3, 224, 224), 64, is_image=True),
    "convnext": Family(torchvision.models.convnext_tiny, (1, 3, 224, 224), 64, is_image=True),
    "fourier": Family(partial(FourierOperator, 2, 3, 32, 16), (1, 3, 256, 256), 8, is_image=True, is_complex=True),
    "fourier-1d": Family(partial(FourierOperator, 1, 2, 64, 16), (20, 2, 1000), is_complex=True),
    "fourier-3d": Family(partial(FourierOperator, 3, 4, 20, 8), (2, 4, 48, 48, 30), is_complex=True),
    "mesh": Family(partial(Mesh, 20000, 8, 64, 3), (20000, 8), 20000),
}
