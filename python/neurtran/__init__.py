"""Neural networks for Fortran scientific codes. docs/python.md is the manual of this package."""

# isort: skip_file
# fmt: off
from . import _core, _layers, expressions
from ._datasets import Dataset
from ._derivatives import Linearization
from ._graphs import LayerGraph, LayerNode
from ._layer_options import Layer
from ._layers import *  # noqa: F403
from ._network import Network, load
from ._optimizers import Adagrad, Adam, AdamW, LBFGS, Optimizer, RMSprop, SGD, Schedule, rate_schedule
from ._pooling import pool_backward, pool_forward, pool_output_shape, unpool_backward, unpool_forward
from ._pooling_layers import onnx_pool, quantized_pool
from ._settings import Device, Error, devices, set_message_handler, set_num_threads, set_verbosity
from ._torch import from_torch
from ._training import Progress

__version__: str = _core.version

__all__ = [  # noqa: RUF022
    "Adagrad", "Adam", "AdamW", "Dataset", "Device", "Error", "LBFGS", "Layer", "LayerGraph", "LayerNode",
    "Linearization", "Network", "Optimizer", "Progress", "RMSprop", "SGD", "Schedule", "devices", "expressions",
    "from_torch", "load", "onnx_pool", "pool_backward", "pool_forward", "pool_output_shape", "quantized_pool",
    "rate_schedule", "set_message_handler", "set_num_threads", "set_verbosity", "unpool_backward", "unpool_forward",
]
__all__ += _layers.__all__
