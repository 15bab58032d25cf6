"""Pooling on a GPU beside cuDNN and PyTorch, and beside the floor: a device copy that moves as many bytes.

    gpu_pooling.py LIBRARY [WORD...]

It runs the rows whose labels have all the words. docs/gpu_performance.md gives the method.
"""

import ctypes
import math
import multiprocessing
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from statistics import geometric_mean
from typing import Any

import numpy as np
from c_abi import TYPES, View, call, describe
from gpu_memory import Cuda, OpenCL
from numpy.typing import NDArray
from pooling_rows import LAYERS, Call, Row

ROUNDS = 3
SECONDS_PER_TURN = 0.003
DISTINCT = 16_777_213  # The values repeat with this period, a prime, so that no window has a tie in float32.
TOLERANCES = {"float16": 4e-3, "float32": 1e-5, "float64": 1e-12}
OURS = "CUDA", "OpenCL"
PEERS = "cuDNN", "PyTorch"

ROWS = [
    Row(replace(layer, dtype=dtype), 16 if len(layer.field) == 3 else 128, last, backward, 1)
    for dtype in ("float32", "float64", "float16")
    for layer, last, backward in product(LAYERS, (False, True), (False, True))
    if layer.dtype == dtype.replace("16", "32")
]


def label_of(row: Row) -> list[str]:
    layout, way = "last" if row.channels_last else "first", "backward" if row.backward else "forward"
    return [row.layer.name, row.layer.dtype, layout, way]


def sizes_of(row: Row) -> tuple[int, int]:
    """The elements of x and of y."""
    return math.prod(row.shape(row.layer.field)), math.prod(row.shape(row.layer.pooled))


def neurtran_call(
    library: ctypes.CDLL, row: Row, device: str, arrays: Sequence[int | None], kind: int = 0, stream: object = None
) -> Call:
    """`arrays` are the source, which serves as x and as dy, the target, and room for the places of a maximum."""
    layer, rank = row.layer, len(row.layer.field)
    kernel, stride, pad = layer.window
    description = describe(
        "MaxPool" if layer.is_max else "AveragePool",
        kernel_shape=kernel,
        strides=stride,
        pads=pad * 2,
        **({} if layer.is_max else {"count_include_pad": [1]}),
        ceil_mode=[1],
        layout="channels_last" if row.channels_last else "channels_first",
        device=device,
    )

    def view(array: int, field: tuple[int, ...], dtype: str = layer.dtype) -> object:
        return ctypes.byref(View(arrays[array], TYPES[dtype], rank + 2, row.shape(field), device=kind))

    x, y, dy, dx = view(0, layer.field), view(1, layer.pooled), view(0, layer.pooled), view(1, layer.field)
    forward = partial(call, library, "neurtran_pool_forward", ctypes.byref(description), x, y)
    if not row.backward:
        return partial(forward, None, None, stream)
    places = view(2, layer.pooled, "uint8") if layer.is_max else None
    forward(places, None, stream)
    return partial(
        call, library, "neurtran_pool_backward", ctypes.byref(description), dy, dx, places, None, None, stream
    )


def compile_kernels(library: str, device: str, row: Row) -> None:
    """A sample alone has the kernels of any batch."""
    alone = replace(row, samples=1)
    arrays = [np.zeros(sizes_of(alone)[0], row.layer.dtype) for _ in range(3)]
    neurtran_call(ctypes.CDLL(library), alone, device, [array.ctypes.data for array in arrays])()


@dataclass
class Side:
    name: str
    once: Call
    wait: Call
    read: Callable[[int, int], NDArray[Any]] | None = None  # So many elements of the result, from a start.
    best: float = math.inf

    def take_turn(self) -> None:
        count = max(1, math.ceil(SECONDS_PER_TURN / self.best))
        start = time.perf_counter()
        for _ in range(count):
            self.once()
        self.wait()
        self.best = min(self.best, (time.perf_counter() - start) / count)


def expected_ends(row: Row, arrays: Sequence[Any]) -> NDArray[Any]:
    """The results for the first sample and the last, from PyTorch on the CPU."""
    import torch
    from pooling_pytorch import pytorch_calls

    wide = torch.float64 if row.layer.dtype == "float64" else torch.float32
    ends = [array.view(row.samples, -1)[[0, -1]].to("cpu", wide) for array in arrays]
    next(pytorch_calls(replace(row, samples=2, threads=torch.get_num_threads()), ends))()
    return np.asarray(ends[3 if row.backward else 1].numpy())


class Bench:
    """The arrays for rows of one type."""

    def __init__(self, library: ctypes.CDLL, gpus: Sequence[Cuda | OpenCL], rows: list[Row]) -> None:
        import torch

        self.library, self.gpus = library, dict(zip(OURS, gpus, strict=True))
        self.differing: set[tuple[str, ...]] = set()  # Sides and rows whose results are not the expected ones.
        size, dtype = max(sizes_of(row)[0] for row in rows), rows[0].layer.dtype
        values = (torch.randperm(DISTINCT, device="cuda") / 2**24).to(getattr(torch, dtype))
        self.source = values.repeat(math.ceil(size / DISTINCT))[:size]
        self.y, self.dx = torch.empty_like(self.source), torch.empty_like(self.source)
        source = self.source.cpu().numpy()
        self.own = {
            name: [gpu.upload(source), gpu.allocate(source.nbytes), gpu.allocate(size)]
            for name, gpu in self.gpus.items()
        }

    def release(self) -> None:
        for name, arrays in self.own.items():
            for array in arrays:
                self.gpus[name].release(array)

    def our_side(self, name: str, row: Row) -> Side:
        gpu, arrays = self.gpus[name], self.own[name]

        def read(start: int, count: int) -> NDArray[Any]:
            part = np.empty(count, row.layer.dtype)
            gpu.download(arrays[1], part, start * part.itemsize)
            return part

        once = neurtran_call(self.library, row, gpu.name, [array.value for array in arrays], gpu.kind, gpu.stream)
        return Side(name, once, gpu.wait, read)

    def measure(self, row: Row) -> dict[str, float]:
        """The seconds of one call, by side."""
        import torch
        from pooling_cudnn import cudnn_calls
        from pooling_pytorch import pytorch_calls

        inputs, outputs = sizes_of(row)
        arrays = self.source[:inputs], self.y[:outputs], self.source[:outputs], self.dx[:inputs]
        result, half, wait = arrays[3 if row.backward else 1], (inputs + outputs) // 2, torch.cuda.synchronize

        def read(start: int, count: int) -> NDArray[Any]:
            return np.asarray(result[start : start + count].cpu().numpy())

        sides = [Side("PyTorch", once, wait, read) for once in pytorch_calls(row, arrays)]
        sides += [Side("cuDNN", once, wait, read) for once in cudnn_calls(row, arrays)]
        sides += [self.our_side(name, row) for name in OURS]
        sides += [Side("floor", partial(self.dx[:half].copy_, self.source[:half]), wait)]
        expected = expected_ends(row, arrays)
        sample = expected.shape[1]
        for side in sides:
            result.fill_(math.nan)
            side.take_turn()
            if side.read:
                found = np.stack([side.read(start * sample, sample) for start in (0, row.samples - 1)])
                if not np.abs(found - expected).max() <= TOLERANCES[row.layer.dtype] * max(1, expected.max()):
                    self.differing.add((side.name, *label_of(row)))
        for side in sides * ROUNDS:
            side.take_turn()
        return {name: min(side.best for side in sides if side.name == name) for name in (*OURS, *PEERS, "floor")}


def summarize(results: list[tuple[Row, dict[str, float]]]) -> None:
    print("\nTimes the floor: the geometric mean, and in brackets the worst row. float64 counts with float32.\n")
    print("| Type | Channels | Pass |", " | ".join((*OURS, *PEERS)), "| Least lead of CUDA over both peers |")
    print("|---|---|---|" + "--:|" * 5)
    groups: dict[tuple[str, ...], list[dict[str, float]]] = {}
    for row, times in results:
        groups.setdefault((row.layer.dtype.replace("64", "32"), *label_of(row)[2:]), []).append(times)
    for key, group in groups.items():
        ratios = [[times[name] / times["floor"] for times in group] for name in (*OURS, *PEERS)]
        lead = min(times[peer] / times["CUDA"] for times in group for peer in PEERS)
        print(
            "|",
            " | ".join([*key, *(f"{geometric_mean(one):.2f} ({max(one):.2f})" for one in ratios)]),
            f"| {lead:.2f} |",
        )


def main(path: str, *words: str) -> None:
    rows = [row for row in ROWS if set(words) <= set(label_of(row))]
    if not rows:
        sys.exit(f"gpu_pooling: no row has the words {' '.join(words)}")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        jobs = [pool.submit(compile_kernels, path, device, row) for row in rows for device in ("cuda", "opencl")]
        import torch  # Not above, where each of those processes would wait for it.
    for job in jobs:
        job.result()
    library = ctypes.CDLL(path)
    gpus = Cuda(), OpenCL(library)
    print(f"Pooling on {gpus[0].model}, beside cuDNN {torch.backends.cudnn.version()} and PyTorch {torch.__version__}")
    print("\n| Layer | Type | Channels | Pass | Floor, µs |", " | ".join((*OURS, *PEERS)), "|")
    print("|---|---|---|---|" + "--:|" * 5)
    results = []
    differing: set[tuple[str, ...]] = set()
    for dtype in dict.fromkeys(row.layer.dtype for row in rows):
        alike = [row for row in rows if row.layer.dtype == dtype]
        bench = Bench(library, gpus, alike)
        for row in alike:
            results.append((row, times := bench.measure(row)))
            ratios = [f"{times[name] / times['floor']:.2f}" for name in (*OURS, *PEERS)]
            print("|", " | ".join([*label_of(row), f"{times['floor'] * 1e6:.1f}", *ratios]), "|", flush=True)
        bench.release()
        differing |= bench.differing
    summarize(results)
    for name, *label in sorted(differing):
        print(f"{name} differs from PyTorch's CPU on", *label)
    if any(name in OURS for name, *_ in differing):
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
