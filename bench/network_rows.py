"""The rows of gpu_networks.py and scaling.py, and what a side makes of one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import networks
import numpy as np
import onnx
from numpy.typing import NDArray

CHECKED_STEPS = 4
LEARNING_RATE = 1e-3

NETWORKS: dict[str, Callable[[], networks.Net]] = {
    "image": partial(networks.classifier, 2, 28),
    "convection": networks.convection,
    "volume": partial(networks.classifier, 3, 32),
    "ocean": networks.ocean,
    "climsim": networks.climsim,
    "cyclone": networks.cyclone,
    "stem1": partial(networks.pooling, "MaxPool", 64, 147, stride=2, pad=0),
    "a": partial(networks.pooling, "AveragePool", 384, 35, stride=1, pad=1, count_include_pad=1),
}

Array = NDArray[Any]

# The outputs or the first losses; and a function that makes so many calls, and waits for the device.
Side = tuple[Array, Callable[[int], None]]


@cache
def model_of(network: str) -> onnx.ModelProto:
    return NETWORKS[network]().model()


@dataclass(frozen=True)
class Row:
    network: str
    batch: int
    loss: str = ""  # Empty for inference.

    @property
    def work(self) -> str:
        return "training" if self.loss else "inference"

    def data(self) -> tuple[Array, Array]:
        """The inputs, and the targets or an array for the outputs."""
        graph, random = model_of(self.network).graph, np.random.default_rng(1)
        x_shape, y_shape = (
            (self.batch, *(dim.dim_value for dim in value.type.tensor_type.shape.dim[1:]))
            for value in (graph.input[0], graph.output[0])
        )
        x = random.standard_normal(x_shape, np.float32)
        if self.loss == "cross_entropy":
            return x, random.integers(y_shape[1], size=self.batch)
        return x, random.standard_normal(y_shape, np.float32)


ROWS = [
    Row("image", 64, "cross_entropy"),
    Row("convection", 64, "mse"),
    Row("volume", 8, "cross_entropy"),
    Row("ocean", 8, "mse"),
    Row("image", 64),
    Row("convection", 384),
    Row("volume", 8),
    Row("ocean", 8),
    Row("climsim", 384),
]
