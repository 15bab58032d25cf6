"""The constructors of poolings that the table of layers cannot describe."""

from collections.abc import Mapping, Sequence

from ._descriptions import pair
from ._layer_options import Layer


def onnx_pool(
    op_type: str,
    attributes: Mapping[str, object] | None = None,
    initializers: Sequence[str] = (),
    layout: str | None = None,
    name: str | None = None,
) -> Layer:
    """Returns the pooling layer for an ONNX node, with attributes such as {"kernel_shape": "3 3"}.

    Any `initializers` are ignored with a warning.
    """
    own = Layer(op_type, initializers=", ".join(initializers) or None, layout=layout, name=name)
    return Layer(op_type, **{**(attributes or {}), **own.attributes})


def quantized_pool(
    pooling: Layer,
    x_scale: float | None = None,
    x_zero_point: int | None = None,
    y_scale: float | None = None,
    y_zero_point: int | None = None,
) -> Layer:
    """Returns `pooling` for uint8 or int8 data, where `q` represents `scale * (q - zero_point)`.

    By default the input has scale 1 and zero point 0, and the output has the input's scale and zero point.
    """
    kind, attributes = pair(pooling, Layer)
    numbers = Layer(kind, x_scale=x_scale, x_zero_point=x_zero_point, y_scale=y_scale, y_zero_point=y_zero_point)
    return Layer(kind, **attributes | numbers.attributes)
