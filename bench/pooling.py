"""Pooling beside oneDNN, PyTorch and ONNX Runtime, and beside the floor: a loop that only reads and writes the arrays.

    pooling.py MODULE [WORD...]

It runs the rows whose labels have all the words. The random layers have the label `random`, and the others `named`.
The word `seed7` draws other random layers. `avx2` keeps every side from AVX-512 but ONNX Runtime, which has
no such switch. docs/performance.md gives the method.
"""

import ctypes
import math
import os
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from pooling_onnxruntime import onnxruntime_calls
from pooling_pytorch import pytorch_calls
from pooling_rows import INCEPTION, LAYERS, Arrays, Layer, Row, random_layers

AVX512 = (1 << 9) - 1  # Highway's targets above AVX2.
RANDOM_LAYERS = 48
ROUNDS = 5
SECONDS_PER_TURN = 0.004
PEERS = "oneDNN", "PyTorch", "ONNX Runtime"


class Job(ctypes.Structure):
    """As in pooling_job.hpp."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("rank", "samples", "channels")),
        *((name, ctypes.c_int64 * 3) for name in ("input_extents", "output_extents", "kernel", "stride", "pad")),
        *((name, ctypes.c_int64) for name in ("is_max", "counts_padding", "channels_last", "backward", "element_size")),
        *((name, ctypes.c_void_p) for name in ("x", "y", "dy", "dx")),
    )


def load(module: str) -> ctypes.CDLL:
    ctypes.CDLL(str(Path(sys.prefix) / "lib" / "libdnnl.so"), os.RTLD_GLOBAL)
    native = ctypes.CDLL(module)
    native.make_pass.restype = ctypes.c_void_p
    native.time_pass.restype = ctypes.c_double
    native.time_pass.argtypes = ctypes.c_void_p, ctypes.c_int
    native.free_pass.argtypes = (ctypes.c_void_p,)
    return native


@dataclass
class Side:
    name: str
    seconds_per_call: Callable[[int], float]  # Given the number of calls.
    best: float = math.inf

    def take_turn(self) -> None:
        self.best = min(self.best, self.seconds_per_call(1))
        self.best = min(self.best, self.seconds_per_call(math.ceil(SECONDS_PER_TURN / self.best)))


def python_sides(name: str, calls: Iterator[Callable[[], object]]) -> list[Side]:
    def seconds(call: Callable[[], object], count: int) -> float:
        return timeit.timeit(call, number=count) / count

    return [Side(name, partial(seconds, call)) for call in calls]


def job_of(row: Row, arrays: Arrays) -> Job:
    layer = row.layer
    return Job(
        len(layer.field),
        row.samples,
        layer.channels,
        layer.field,
        layer.pooled,
        *map(tuple, layer.window),
        layer.is_max,
        layer.counts_padding,
        row.channels_last,
        row.backward,
        arrays.x.itemsize,
        *(array.ctypes.data for array in (arrays.x, arrays.y, arrays.dy, arrays.dx)),
    )


def measure(native: ctypes.CDLL, row: Row, arrays: Arrays) -> dict[str, float]:
    """The seconds of one call, by side."""
    job = job_of(row, arrays)
    handles = {
        name: native.make_pass(ctypes.byref(job), name.encode(), row.threads)
        for name in ("neurtran", "floor", "oneDNN", "oneDNN blocked")
    }
    sides = [Side(name.split()[0], partial(native.time_pass, handle)) for name, handle in handles.items() if handle]
    sides += python_sides("PyTorch", pytorch_calls(row, (arrays.x, arrays.y, arrays.dy, arrays.dx)))
    result = arrays.dx if row.backward else arrays.y
    sides[0].take_turn()
    expected = result.copy()
    tolerance = 1e-5 * max(1, expected.max() / 4)  # A cell that is the maximum of many windows gets a large sum.

    def compete(group: list[Side]) -> None:
        for side in group:
            result.fill(np.nan)
            side.best = min(side.best, side.seconds_per_call(1))
            error = np.abs(np.subtract(result, expected, out=result), out=result).max()
            if side.name != "floor" and not error < tolerance:
                sys.exit(f"{side.name} disagrees with neurtran on {row}")
        for number in range(ROUNDS):
            fastest_peer = min((side.best for side in sides if side.name in PEERS), default=math.inf)
            for side in group:
                if number == 0 or side.best < 2 * fastest_peer or side.name not in PEERS:
                    side.take_turn()

    compete(sides)
    # ONNX Runtime has its own threads, and must not share the cores with OpenMP's while those still spin.
    time.sleep(0.25 if row.threads > 1 and not row.backward else 0)
    apart = python_sides("ONNX Runtime", onnxruntime_calls(row, arrays))
    for side in apart:
        compete([side])
    for handle in handles.values():
        native.free_pass(handle)
    return {
        name: min(side.best for side in sides + apart if side.name == name)
        for name in {side.name for side in sides + apart}
    }


def measure_alone(native: ctypes.CDLL, row: Row) -> float:
    """The seconds of one call of neurtran."""
    arrays = Arrays(row.layer, row.samples)
    handle = native.make_pass(ctypes.byref(job_of(row, arrays)), b"neurtran", row.threads)
    side = Side("neurtran", partial(native.time_pass, handle))
    for _ in range(ROUNDS):
        side.take_turn()
    native.free_pass(handle)
    return side.best


def summarize(title: str, results: list[tuple[Row, dict[str, float]]], peers: tuple[str, ...]) -> None:
    print(f"\n{title}\n")
    print("| Channels | Pass | Speed-up, geometric mean | Worst row | Times the floor |\n|---|---|--:|--:|--:|")
    for last, backward in product((False, True), repeat=2):
        group = [times for row, times in results if (row.channels_last, row.backward) == (last, backward)]
        if group:
            ratios = [min(times.get(peer, math.inf) for peer in peers) / times["neurtran"] for times in group]
            floor = geometric_mean(times["neurtran"] / times["floor"] for times in group)
            print(
                f"| {'last' if last else 'first'} | {'backward' if backward else 'forward'} "
                f"| {geometric_mean(ratios):.2f} | {min(ratios):.2f} | {floor:.2f} |"
            )


def run_rows(
    native: ctypes.CDLL, layers: list[Layer], batches: tuple[int, ...], layouts: tuple[bool, ...], words: set[str]
) -> list[tuple[Row, dict[str, float]]]:
    results: list[tuple[Row, dict[str, float]]] = []
    for layer, samples in product(layers, batches):
        arrays = None
        for last, backward, threads in product(layouts, (False, True), sorted({1, len(os.sched_getaffinity(0))})):
            labels = "last" if last else "first", "backward" if backward else "forward"
            if not words <= {*labels, layer.name, f"batch{samples}", f"threads{threads}"}:
                continue
            if not results:
                print(
                    "\n| Layer | Batch | Channels | Pass | Threads | neurtran µs", *PEERS, "Speed-up", sep=" | ", end=""
                )
                print(" | Times the floor |\n|---|--:|---|---|" + "--:|" * 7)
            arrays = arrays or Arrays(layer, samples)
            row = Row(layer, samples, last, backward, threads)
            times = measure(native, row, arrays)
            results.append((row, times))
            microseconds = " | ".join(
                f"{times[name] * 1e6:.0f}" if name in times else "" for name in ("neurtran", *PEERS)
            )
            ours, theirs = times["neurtran"], min(times.get(peer, math.inf) for peer in PEERS)
            print(
                f"| {layer.name} | {samples} | {' | '.join(labels)} | {threads} | {microseconds} "
                f"| {theirs / ours:.2f} | {ours / times['floor']:.2f} |",
                flush=True,
            )
    return results


def main(module: str, *given: str) -> None:
    native = load(module)
    seed = next((int(word[4:]) for word in given if word.startswith("seed")), 1)
    words = {word for word in given if not word.startswith("seed")} - {"avx2"}
    if "avx2" in given:
        os.environ.update(ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2")
        native["_ZN3hwy14DisableTargetsEl"](ctypes.c_int64(AVX512))
    if results := run_rows(native, LAYERS, (1, 16), (False, True), words - {"named"}):
        inception = [each for each in results if each[0].layer in INCEPTION]
        summarize("Inception-v4's layers, against oneDNN", inception, PEERS[:1])
        summarize("All named layers, against the best peer of each", results, PEERS)
    if results := run_rows(native, random_layers(seed, RANDOM_LAYERS), (1,), (False,), words - {"random"}):
        summarize("Random layers, against the best peer of each", results, PEERS)
        ratios = [
            times["neurtran"] / measure_alone(native, replace(row, layer=replace(row.layer, dtype="float64")))
            for row, times in results
        ]
        print(f"\nfloat64 runs at {geometric_mean(ratios):.2f} of float32's speed, and at {min(ratios):.2f} at worst")


if __name__ == "__main__":
    main(*sys.argv[1:])
