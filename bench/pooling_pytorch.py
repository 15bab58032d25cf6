"""PyTorch's side of pooling.py and gpu_pooling.py. It writes into the row's own arrays."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import torch
from pooling_rows import Call, Row


def pytorch_calls(row: Row, arrays: Sequence[object]) -> Iterator[Call]:
    """Each of PyTorch's ways to do the row, on the flat x, y, dy and dx. Its 1-D poolings are 2-D ones on one line."""
    torch.set_num_threads(row.threads)
    layer = row.layer
    lead = [1] * (len(layer.field) == 1)
    x, y, dy, dx = (
        torch.as_tensor(array).view(row.shape((*lead, *field))).movedim(-1 if row.channels_last else 1, 1)
        for array, field in zip(arrays, (layer.field, layer.pooled, layer.pooled, layer.field), strict=True)
    )
    rank = len(layer.field)
    kernel, stride, pad = layer.window
    window = lead + kernel, lead + stride, [0] * len(lead) + pad
    name = f"max_pool{x.ndim - 2}d_with_indices" if layer.is_max else f"avg_pool{x.ndim - 2}d"
    forward, backward = getattr(torch.ops.aten, name).out, getattr(torch.ops.aten, name + "_backward").grad_input
    if layer.is_max:
        indices = torch.empty_like(y, dtype=torch.int64)
        there = partial(forward, x, *window, [1], False, out=y, indices=indices)
        there()
        yield partial(backward, dy, x, *window, [1], False, indices, grad_input=dx) if row.backward else there
    elif rank == 3 and row.channels_last:  # Its forms with `out` do not write such arrays.
        there = partial(torch.ops.aten.avg_pool3d, x, *window, False, layer.counts_padding, None)
        back = partial(torch.ops.aten.avg_pool3d_backward, dy, x, *window, False, layer.counts_padding, None)
        yield (lambda: dx.copy_(back())) if row.backward else lambda: y.copy_(there())
    elif row.backward:
        yield partial(backward, dy, x, *window, False, layer.counts_padding, None, grad_input=dx)
    else:
        yield partial(forward, x, *window, False, layer.counts_padding, None, out=y)
    if layer.is_max and rank == 1 and not row.backward:
        yield lambda: y[:, :, 0].copy_(torch.max_pool1d(x[:, :, 0], kernel, stride, pad))
    if layer.is_global_average:
        cells = math.prod(kernel)
        yield (lambda: dx.copy_(dy / cells)) if row.backward else partial(torch.mean, x, (2, 3), True, out=y)
