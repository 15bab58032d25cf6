"""The layers of docs/sequences.md. A batch of sequences is (samples, time, features)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._layer_options import Biased, Drawn, Layer, Named, Norm, Recurrence, made
from ._settings import Error

if TYPE_CHECKING:
    from typing_extensions import Unpack


def embedding(id_count: int, features: int, **options: Unpack[Drawn]) -> Layer:
    return made("Embedding", Drawn, options, id_count=id_count, out_features=features)


def rnn(units: int, activation: str = "tanh", **options: Unpack[Recurrence]) -> Layer:
    return made("Recurrent", Recurrence, options, cell="rnn_" + activation, hidden_size=units)


def lstm(units: int, **options: Unpack[Recurrence]) -> Layer:
    return made("Recurrent", Recurrence, options, cell="lstm", hidden_size=units)


def gru(units: int, **options: Unpack[Recurrence]) -> Layer:
    return made("Recurrent", Recurrence, options, cell="gru", hidden_size=units)


def last_state(**options: Unpack[Named]) -> Layer:
    """The state in which the recurrent layer that it is applied to ends."""
    return made("Result", Named, options, index=1, of="Recurrent")


def multi_head_attention(heads: int, causal: bool = False, **options: Unpack[Biased]) -> Layer:
    return made("MultiHeadAttention", Biased, options, num_heads=heads, causal=causal)


def normalization(kind: str, options: Norm, **attributes: int) -> Layer:
    """Its epsilon is 1e-5 by default, as in the other languages. ONNX's default is that number in float32."""
    return made(kind, Norm, options, epsilon=1e-5, **attributes)


def layer_norm(axis_count: int = 1, **options: Unpack[Norm]) -> Layer:
    """Over the last `axis_count` axes."""
    if axis_count < 1:
        raise Error(f"axis_count must be at least 1, but is {axis_count}")
    return normalization("LayerNormalization", options, axis=-axis_count)


def group_norm(groups: int, **options: Unpack[Norm]) -> Layer:
    return normalization("GroupNormalization", options, num_groups=groups)


def instance_norm(**options: Unpack[Norm]) -> Layer:
    return normalization("InstanceNormalization", options)
