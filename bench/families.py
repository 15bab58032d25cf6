"""The networks of family_networks.py beside ONNX Runtime, OpenVINO and PyTorch, through the C ABI.

    families.py LIBRARY PEAK_LIBRARY [NETWORK | inference | training ...]

All sides have the same weights and the same batch. They take turns, and each keeps its best call. Their outputs, or
their first losses, must agree. PyTorch gets the faster of its two layouts, and its fused Adam. On both sides
a batch normalisation trains with its stored statistics, as an ONNX file has it.

The Fourier operators have complex weights, which PyTorch can neither export to ONNX nor give to its fused Adam.
neurtran reads them from a .pt2 file, and PyTorch is their only peer.

The share of the peak counts the operations of the plain products, and three times as many for training, so Winograd's
method and skipped zeros can take it past 100%. If PyTorch is held to AVX2, so are neurtran and the peak. ONNX Runtime
has no such switch, and then stays out.
"""

import ctypes
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnx
import openvino
import torch
from c_abi import AVX512, call, describe, disable_targets
from family_case import LEARNING_RATE, FamilyCase
from family_networks import FAMILIES, Family
from inference import Array, best_call, load, our_side, their_sides, view_of
from torch import nn

ROUNDS = 2
IS_AVX2 = os.environ.get("ATEN_CPU_CAPABILITY") == "avx2"
DOUBLE = "neurtran in float64"
CHECKED_STEPS = 2
TOLERANCE = 1e-3  # Of the largest result.

Side = tuple[str, Callable[[], object], Array]  # An engine, a call, and its results.


class Case(FamilyCase):
    def __init__(self, library: ctypes.CDLL, family: Family, folder: Path) -> None:
        super().__init__(family, family.shape[0], folder)
        self.library, self.x_in_float64 = library, self.x.double().numpy()

    def inference(self, threads: int, stack: ExitStack) -> Iterator[Side]:
        x = self.x.numpy()
        sides = [
            (name, our_side(self.library, self.path, each, tuple(self.y.shape), stack))
            for name, each in (("neurtran", x), (DOUBLE, self.x_in_float64))
        ]
        if not IS_AVX2 and not self.family.is_complex:
            sides += [("ONNX Runtime", side) for side in their_sides(onnx.load(self.path), x, threads)]
        for name, (run, y) in sides:
            run()
            yield name, run, y
        if not self.family.is_complex:
            hints = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
            request = openvino.Core().compile_model(self.path, "CPU", hints).create_infer_request()
            infer = partial(request.infer, [x], share_inputs=True, share_outputs=True)
            yield "OpenVINO", infer, infer()[0]
        for module, batch in self.in_each_layout():
            predict = partial(torch.inference_mode()(module), batch)
            yield "PyTorch", predict, predict().numpy()

    def training(self, _threads: int, stack: ExitStack) -> Iterator[Side]:
        network, loss = load(self.library, self.path, "float32", stack), ctypes.c_double()
        call(self.library, "neurtran_network_unfreeze", network, b"*")
        adam = describe("adam", learning_rate=LEARNING_RATE, epsilon=1e-8)
        call(self.library, "neurtran_network_compile", network, b"mse", ctypes.byref(adam), None, None)
        views = view_of(self.x.numpy()), view_of(self.y.numpy())

        def our_step() -> float:
            call(self.library, "neurtran_network_train_step", network, *views, ctypes.byref(loss), None)
            return loss.value

        def their_step(module: nn.Module, batch: torch.Tensor, optimizer: torch.optim.Optimizer) -> float:
            optimizer.zero_grad()
            found = nn.functional.mse_loss(module(batch), self.y)
            found.backward()
            optimizer.step()
            return float(found.item())

        steps: list[tuple[str, Callable[[], float]]] = [("neurtran", our_step)]
        for module, batch in self.in_each_layout():
            optimizer = torch.optim.Adam(module.parameters(), LEARNING_RATE, fused=not self.family.is_complex)
            steps.append(("PyTorch", partial(their_step, module, batch, optimizer)))
        for name, step in steps:
            yield name, step, np.array([step() for _ in range(CHECKED_STEPS)])

    def seconds(self, work: str, threads: int) -> dict[str, float]:
        """The best call of each engine."""
        call(self.library, "neurtran_set_num_threads", threads)
        torch.set_num_threads(threads)
        best: dict[str, float] = {}
        with ExitStack() as stack:
            sides: list[Side] = list(getattr(self, work)(threads, stack))
            expected = sides[-1][2]
            for name, _, found in sides:
                bound = TOLERANCE * np.abs(expected).max()
                np.testing.assert_allclose(found, expected, rtol=0, atol=bound, err_msg=name)
            for name, run, _ in sides * ROUNDS:
                best[name] = min(best_call(run), best.get(name, np.inf))
        return best


def main(library_path: str, peak_path: str, *wanted: str) -> None:
    if unknown := set(wanted) - {*FAMILIES, "inference", "training"}:
        sys.exit(f"families: there is no row {', '.join(sorted(unknown))}")
    works: list[str] = [work for work in ("inference", "training") if work in wanted] or ["inference", "training"]
    library, meter = ctypes.CDLL(library_path), ctypes.CDLL(peak_path)
    if IS_AVX2:
        disable_targets(library, AVX512)
    meter.multiply_add_peak.restype = ctypes.c_double
    peaks = {threads: meter.multiply_add_peak(threads) for threads in sorted({1, len(os.sched_getaffinity(0))})}
    ratios: dict[tuple[str, int], list[float]] = {}
    print(f"Families beside PyTorch {torch.__version__} and OpenVINO {openvino.__version__}: milliseconds")
    print("The peak, in GFLOP/s:", ", ".join(f"{peak / 1e9:.0f} on {threads}" for threads, peak in peaks.items()))
    print("\n| Work | Network | Threads | neurtran | Best peer | Its time | Ratio | Of the peak | Speed of float64 |")
    print("|---|---|--:|--:|---|--:|--:|--:|--:|")
    for name in [name for name in FAMILIES if name in wanted] or FAMILIES:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            case = Case(library, FAMILIES[name], Path(folder))
            for work in works:
                case.export(folds_weights=work == "inference")
                for threads, peak in peaks.items():
                    peers = case.seconds(work, threads)
                    ours, double = peers.pop("neurtran"), peers.pop(DOUBLE, None)
                    peer = min(peers, key=peers.__getitem__)
                    share = case.operations(work) / ours / peak
                    ratios.setdefault((work, threads), []).append(peers[peer] / ours)
                    cells = f"{ours * 1e3:.2f} | {peer} | {peers[peer] * 1e3:.2f} | {peers[peer] / ours:.2f}"
                    slower = f"{ours / double:.2f}" if double else ""
                    print(f"| {work} | {name} | {threads} | {cells} | {share:.0%} | {slower} |", flush=True)
    for (work, threads), each in ratios.items():
        mean = f"{geometric_mean(each):.2f} ({min(each):.2f})"
        print(f"| {work} | Geometric mean (worst) | {threads} | | | | {mean} | | |")


if __name__ == "__main__":
    main(*sys.argv[1:])
