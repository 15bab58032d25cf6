"""What pooling.py and gpu_pooling.py measure."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Call = Callable[[], object]


@dataclass
class Layer:
    """A pooling without ceil mode. A single number stands for the same along each axis."""

    name: str
    field: tuple[int, ...]
    channels: int
    is_max: bool
    kernel: int | tuple[int, ...]
    stride: int | tuple[int, ...]
    pad: int | tuple[int, ...] = 0
    dtype: str = "float32"
    counts_padding: bool = True

    @property
    def window(self) -> tuple[list[int], ...]:
        """The kernel, the stride and the pad of each axis."""
        options = self.kernel, self.stride, self.pad
        return tuple([option] * len(self.field) if isinstance(option, int) else list(option) for option in options)

    @property
    def pooled(self) -> tuple[int, ...]:
        axes = zip(self.field, *self.window, strict=True)
        return tuple((extent + 2 * pad - kernel) // stride + 1 for extent, kernel, stride, pad in axes)

    @property
    def is_global_average(self) -> bool:
        return not self.is_max and tuple(self.window[0]) == self.field and not any(self.window[2])


INCEPTION = [
    Layer("stem1", (147, 147), 64, True, 3, 2),
    Layer("stem3", (71, 71), 192, True, 3, 2),
    Layer("a", (35, 35), 384, False, 3, 1, 1),
    Layer("reduction_a", (35, 35), 384, True, 3, 2),
    Layer("b", (17, 17), 1024, False, 3, 1, 1),
    Layer("reduction_b", (17, 17), 1024, True, 3, 2),
    Layer("c", (8, 8), 1536, False, 3, 1, 1),
    Layer("global", (8, 8), 1536, False, 8, 1),
]
LAYERS = [
    *INCEPTION,
    Layer("max_3d", (64, 64, 64), 32, True, 2, 2),
    Layer("average_3d", (32, 32, 32), 64, False, 3, 1, 1),
    Layer("max_1d", (4096,), 64, True, 2, 2),
    Layer("field", (720, 1440), 3, False, 4, 4, dtype="float64"),
]


def random_layers(seed: int, count: int) -> list[Layer]:
    """Windows of 2 to 7 with strides of 1 to 3, on planes of 7 to 400. Half are square, and half are padded.

    Sides and sizes are uniform in their logarithms. The channels fill whole blocks of 16, which suits the peers.
    """
    draw = random.Random(seed)

    def layer(is_max: bool) -> Layer:
        is_square, is_padded = draw.random() < 0.5, draw.random() < 0.5
        axes = [(round(7 * (400 / 7) ** draw.random()), draw.randint(2, 7), draw.randint(1, 3)) for _ in range(2)]
        field, kernel, stride = zip(axes[0], axes[0 if is_square else 1], strict=True)
        pad = tuple(side // 2 if is_padded else 0 for side in kernel)
        channels = 16 * math.ceil(2 ** draw.uniform(17, 22) / math.prod(field) / 16)
        counts_padding = draw.random() < 0.5
        name = "{} {}x{}, stride {}x{}".format("max" if is_max else "average", *kernel, *stride)
        name += (", padded" if is_padded else "") + ", on {}x{}x{}".format(*field, channels)
        return Layer(name, field, channels, is_max, kernel, stride, pad, counts_padding=counts_padding)

    return [layer(number % 2 == 0) for number in range(count)]


class Arrays:
    """Flat random arrays that start on a cache line, as every framework's do."""

    def __init__(self, layer: Layer, samples: int) -> None:
        def filled(field: tuple[int, ...]) -> NDArray[Any]:
            size = samples * layer.channels * math.prod(field)
            block: NDArray[Any] = np.random.default_rng(size).random(size + 16, np.dtype(layer.dtype))
            return block[-block.ctypes.data % 64 // block.itemsize :][:size]

        self.x, self.y, self.dy, self.dx = map(filled, (layer.field, layer.pooled, layer.pooled, layer.field))


@dataclass
class Row:
    layer: Layer
    samples: int
    channels_last: bool
    backward: bool
    threads: int

    def shape(self, field: tuple[int, ...]) -> tuple[int, ...]:
        channels = self.layer.channels
        return (self.samples, *field, channels) if self.channels_last else (self.samples, channels, *field)
