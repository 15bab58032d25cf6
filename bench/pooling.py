"""Pooling beside oneDNN, and beside the floor: a loop that only reads the inputs and writes the outputs.

    pooling.py MODULE [WORD...]

It runs the rows whose labels have all the words. Every side gets the same random arrays, set up and warm, and its
result is checked against neurtran's. The sides take turns, and each keeps its best time. oneDNN gets the faster of
working on the arrays as they are and reordering them to its blocked layout.
"""

import ctypes
import math
import os
import sys
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROUNDS = 7
SECONDS_PER_TURN = 0.004


@dataclass
class Layer:
    name: str
    field: tuple[int, ...]
    channels: int
    is_max: bool
    kernel: int
    stride: int
    pad: int = 0

    @property
    def pooled(self) -> tuple[int, ...]:
        return tuple(math.ceil((extent + 2 * self.pad - self.kernel) / self.stride) + 1 for extent in self.field)


INCEPTION = [
    Layer("stem1", (147, 147), 64, True, 3, 2),
    Layer("stem3", (71, 71), 192, True, 3, 2),
    Layer("a", (35, 35), 384, False, 3, 1, 1),
    Layer("reduction_a", (35, 35), 384, True, 3, 2),
    Layer("b", (17, 17), 1024, False, 3, 1, 1),
    Layer("reduction_b", (17, 17), 1024, True, 3, 2),
    Layer("c", (8, 8), 1536, False, 3, 1, 1),
    Layer("global", (8, 8), 1536, False, 8, 1),
]


class Job(ctypes.Structure):
    """As in pooling_job.hpp."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("rank", "samples", "channels")),
        *((name, ctypes.c_int64 * 3) for name in ("input_extents", "output_extents")),
        *(
            (name, ctypes.c_int64)
            for name in ("kernel", "stride", "pad", "is_max", "channels_last", "backward", "element_size")
        ),
        *((name, ctypes.c_void_p) for name in ("x", "y", "dy", "dx")),
    )


def load(module: str) -> ctypes.CDLL:
    ctypes.CDLL(str(Path(sys.prefix) / "lib" / "libdnnl.so"), os.RTLD_GLOBAL)
    sides = ctypes.CDLL(module)
    sides.make_pass.restype = ctypes.c_void_p
    sides.time_pass.restype = ctypes.c_double
    sides.time_pass.argtypes = ctypes.c_void_p, ctypes.c_int
    sides.free_pass.argtypes = (ctypes.c_void_p,)
    return sides


def random_array(size: int) -> NDArray[Any]:
    """On a cache line, as every framework allocates."""
    block = np.random.default_rng(size).standard_normal(size + 16, np.float32)
    return block[-block.ctypes.data % 64 // 4 :][:size]


def measure(
    sides: ctypes.CDLL, layer: Layer, samples: int, last: bool, backward: bool, threads: int
) -> dict[str, float]:
    """The seconds of one call, by side."""
    x, y = (random_array(samples * layer.channels * math.prod(field)) for field in (layer.field, layer.pooled))
    dy, dx = random_array(y.size), random_array(x.size)
    job = Job(
        len(layer.field),
        samples,
        layer.channels,
        layer.field,
        layer.pooled,
        layer.kernel,
        layer.stride,
        layer.pad,
        layer.is_max,
        last,
        backward,
        x.itemsize,
        *(array.ctypes.data for array in (x, y, dy, dx)),
    )
    passes = {
        name: sides.make_pass(ctypes.byref(job), name.encode(), threads)
        for name in ("neurtran", "oneDNN", "oneDNN blocked", "floor")
    }
    result = dx if backward else y
    best: dict[str, float] = {}
    for name, handle in passes.items():
        result.fill(np.nan)
        best[name] = sides.time_pass(handle, 1)
        if name == "neurtran":
            expected = result.copy()
        elif name != "floor" and not np.abs(result - expected).max() < 1e-5:
            sys.exit(f"{name} disagrees with neurtran on {layer}")
    for _ in range(ROUNDS):
        for name, handle in passes.items():
            best[name] = min(
                best[name],
                sides.time_pass(handle, 1),
                sides.time_pass(handle, math.ceil(SECONDS_PER_TURN / best[name])),
            )
    for handle in passes.values():
        sides.free_pass(handle)
    best["oneDNN"] = min(best["oneDNN"], best.pop("oneDNN blocked"))
    return best


def main(module: str, *words: str) -> None:
    sides = load(module)
    groups: dict[str, list[dict[str, float]]] = defaultdict(list)
    print("| Layout | Pass | Layer | Batch | Threads | neurtran µs | oneDNN µs | Speed-up | Times the floor |")
    print("|---|---|---|--:|--:|--:|--:|--:|--:|")
    for last, backward, layer, samples, threads in product(
        (False, True), (False, True), INCEPTION, (1, 16), sorted({1, len(os.sched_getaffinity(0))})
    ):
        group = ("last" if last else "first", "backward" if backward else "forward")
        if not set(words) <= {*group, layer.name, f"batch{samples}", f"threads{threads}"}:
            continue
        times = measure(sides, layer, samples, last, backward, threads)
        groups[" | ".join(group)].append(times)
        ours, theirs = times["neurtran"], times["oneDNN"]
        print(
            f"| {' | '.join(group)} | {layer.name} | {samples} | {threads} | {ours * 1e6:.0f} | {theirs * 1e6:.0f} "
            f"| {theirs / ours:.2f} | {ours / times['floor']:.2f} |",
            flush=True,
        )
    print("\n| Channels | Pass | Speed-up, geometric mean | Worst row | Times the floor |\n|---|---|--:|--:|--:|")
    for label, rows in groups.items():
        ratios = [row["oneDNN"] / row["neurtran"] for row in rows]
        floor = geometric_mean(row["neurtran"] / row["floor"] for row in rows)
        print(f"| {label} | {geometric_mean(ratios):.2f} | {min(ratios):.2f} | {floor:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
