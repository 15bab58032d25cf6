"""Making and loading networks."""

from __future__ import annotations

import os
from collections.abc import Sequence

from . import _core
from ._arrays import dtype_name
from ._coupling import Coupling
from ._descriptions import pair
from ._graphs import LayerGraph
from ._layer_options import Layer
from ._model import Model, shapes_in
from ._sharing import Sharing
from ._training import LossFunction, Training


class Network(Coupling, Training, Sharing):
    """A neural network. Any number of threads may predict and differentiate at once, while none trains."""

    __module__ = "neurtran"

    def __init__(
        self,
        layers: Sequence[Layer] | LayerGraph,
        *,
        dtype: object = None,
        seed: int | None = None,
        device: str = "cpu",
        tf32: bool = False,
        bfloat16: bool = False,
        subdomains: bool = False,
    ) -> None:
        """The constructor builds it from a list of layers, which starts with an input layer, or from a `LayerGraph`.

        `dtype` is float32 (the default) or float64. `seed` fixes the initial weights, the shuffling and the dropout.
        `device` is "cpu", "cuda", "opencl" or a name that `devices` lists. `tf32` and `bfloat16` let CUDA round the
        factors of float32 products. With `subdomains`, a cell's result depends only on the cells in its receptive
        field, bit for bit.
        """
        described = layers._graph.layers() if isinstance(layers, LayerGraph) else [pair(one, Layer) for one in layers]
        kind = None if dtype is None else dtype_name(dtype)
        super().__init__(_core.Network.create(described, kind, seed, str(device), tf32, bfloat16, subdomains))

    def copy(self) -> Network:
        """Returns an independent copy of the network, with the optimiser's state."""
        network = adopted(self._native.copy())
        network._own_loss = self._own_loss
        network._sharing = self._sharing
        return network

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Network:
        return self.copy()

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds a checkpoint, the device, and any function that is the loss."""
        native = self._native
        options = native.tf32(), self._own_loss, native.bfloat16(), native.subdomains()
        return unpickled, (native.to_bytes(), self.device, *options)

    def __repr__(self) -> str:
        return f"<neurtran.Network from {self.input_names} to {self.output_names}, {self.dtype}>"


def adopted(native: _core.Network) -> Network:
    network = Network.__new__(Network)
    Model.__init__(network, native)
    return network


def unpickled(
    checkpoint: bytes,
    device: str,
    tf32: bool,
    loss: LossFunction | None,
    bfloat16: bool = False,
    subdomains: bool = False,
) -> Network:
    network = adopted(_core.Network.from_bytes(checkpoint, device, tf32, bfloat16, subdomains))
    if loss is not None:
        network.set_loss(loss)
    return network


def load(
    path: str | os.PathLike[str],
    *,
    dtype: object = None,
    seed: int | None = None,
    device: str = "cpu",
    tf32: bool = False,
    bfloat16: bool = False,
    subdomains: bool = False,
    sample_axis: int | None = None,
    input_shapes: Sequence[int | None] | Sequence[Sequence[int | None]] | None = None,
    random_inputs: bool = False,
) -> Network:
    """Reads a checkpoint, or a model from PyTorch, ONNX or Keras. `dtype` is by default the file's.

    `sample_axis` is the axis of an ONNX model's first input that counts the samples. `input_shapes` gives a model that
    declares none, such as TorchScript, the whole shape of its input, or a list of them for several; -1 or None is a
    free extent. `random_inputs` makes each draw of random numbers in a PyTorch model a further input.
    """
    kind = None if dtype is None else dtype_name(dtype)
    shapes = [] if input_shapes is None else shapes_in(input_shapes)
    return adopted(
        _core.Network.load(
            path, kind, seed, str(device), tf32, bfloat16, subdomains, sample_axis, shapes, random_inputs
        )
    )
