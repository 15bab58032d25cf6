"""Networks with branches, shared layers, expressions, and several inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence

from . import _core
from ._descriptions import pair
from ._layer_options import Layer


class LayerNode:
    """Represents the result of a layer in a `LayerGraph`, or an expression in such nodes and in numbers."""

    __array_ufunc__ = None  # NumPy's numbers then leave an operation to this class.

    def __init__(self, node: _core.LayerNode) -> None:
        self._node = node

    def __neg__(self) -> LayerNode:
        return joined(["(-", ")"], self)

    def __add__(self, other: LayerNode | float) -> LayerNode:
        return joined(["(", "+", ")"], self, other)

    def __radd__(self, other: float) -> LayerNode:
        return joined(["(", "+", ")"], other, self)

    def __sub__(self, other: LayerNode | float) -> LayerNode:
        return joined(["(", "-", ")"], self, other)

    def __rsub__(self, other: float) -> LayerNode:
        return joined(["(", "-", ")"], other, self)

    def __mul__(self, other: LayerNode | float) -> LayerNode:
        return joined(["(", "*", ")"], self, other)

    def __rmul__(self, other: float) -> LayerNode:
        return joined(["(", "*", ")"], other, self)

    def __truediv__(self, other: LayerNode | float) -> LayerNode:
        return joined(["(", "/", ")"], self, other)

    def __rtruediv__(self, other: float) -> LayerNode:
        return joined(["(", "/", ")"], other, self)

    def __pow__(self, other: LayerNode | float) -> LayerNode:
        return joined(["(", "**", ")"], self, other)

    def __rpow__(self, other: float) -> LayerNode:
        return joined(["(", "**", ")"], other, self)


def joined(parts: Sequence[str], *operands: LayerNode | float) -> LayerNode:
    return LayerNode(_core.join(parts, [one._node if isinstance(one, LayerNode) else float(one) for one in operands]))


def called(function: str, *operands: LayerNode | float) -> LayerNode:
    if not isinstance(operands[0], LayerNode):
        raise TypeError(f"{function} takes a node of a LayerGraph, but got {operands[0]!r}")
    return joined([function + "(", *"," * (len(operands) - 1), ")"], *operands)


def listed(nodes: LayerNode | Sequence[LayerNode]) -> list[_core.LayerNode]:
    return [node._node for node in ([nodes] if isinstance(nodes, LayerNode) else nodes)]


class LayerGraph:
    """Collects layers with their connections, for `Network(graph)`."""

    def __init__(self) -> None:
        self._graph = _core.LayerGraph()

    def add(
        self, layers: Layer | Sequence[Layer] | LayerNode, inputs: LayerNode | Sequence[LayerNode] = ()
    ) -> LayerNode:
        """Applies a layer, or several in sequence, to `inputs`, and returns the resulting node.

        Given an expression, it turns that into a layer.
        """
        if isinstance(layers, LayerNode):
            return LayerNode(self._graph.add_expression(layers._node))
        described = [pair(layer, Layer) for layer in (layers if isinstance(layers, Sequence) else [layers])]
        return LayerNode(self._graph.add(described, listed(inputs)))

    def again(
        self, node: LayerNode, inputs: LayerNode | Sequence[LayerNode], from_: LayerNode | Sequence[LayerNode] = ()
    ) -> LayerNode:
        """Applies the layers that lead from `from_` to `node` to new `inputs`, with shared weights.

        By default it repeats the layers of the call that returned `node`.
        """
        return LayerNode(self._graph.again(node._node, listed(inputs), listed(from_)))

    def output(self, node: LayerNode, name: str = "") -> None:
        """Makes `node` an output of the network. By default the output has the name of its layer."""
        self._graph.output(node._node, name)
