"""What families.py and gpu_families.py share: a network with its data, its exports and its layouts."""

import copy
from collections.abc import Iterator
from pathlib import Path

import torch
from family_networks import Family
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

LEARNING_RATE = 1e-5  # Adam's first steps are as long for a gradient that is only rounding error, so they are short.


class FamilyCase:
    def __init__(self, family: Family, batch: int, folder: Path) -> None:
        torch.manual_seed(0)
        self.family = family
        self.path = folder / ("model.pt2" if family.is_complex else "model.onnx")
        self.module, self.x = family.build().eval(), torch.randn(batch, *family.shape[1:])
        few = self.x[: family.shape[0]]
        plain = torch.backends.mkldnn.flags(enabled=False)  # The counter does not know the fused kernels.
        with torch.no_grad(), plain, sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            self.y = torch.randn(batch, *self.module(few).shape[1:])
        self.forward_operations = counter.get_total_flops() * batch / len(few)

    def operations(self, work: str) -> float:
        """Those of the plain products, and three times as many for training."""
        return float(self.forward_operations * (3 if work == "training" else 1))

    def export(self, *, folds_weights: bool) -> None:
        """For training, the weights must stay as they are, and not be folded into others."""
        if self.family.is_complex:
            torch.export.save(torch.export.export(self.module, (self.x,)), self.path)
        elif folds_weights:
            torch.onnx.export(self.module, (self.x,), self.path, external_data=False, verbose=False)
        else:
            torch.onnx.export(self.module, (self.x,), self.path, dynamo=False, do_constant_folding=False)

    def in_each_layout(self) -> Iterator[tuple[nn.Module, torch.Tensor]]:
        yield copy.deepcopy(self.module), self.x
        if self.family.is_image:
            order = torch.channels_last if self.x.ndim == 4 else torch.channels_last_3d
            yield copy.deepcopy(self.module).to(memory_format=order), self.x.contiguous(memory_format=order)
