"""Batched and convolutional inference beside ONNX Runtime, through the C ABI.

    inference.py LIBRARY [MODEL.onnx ...]

Both sides load the same file, and write into arrays that they are given. They take turns, and each keeps its best
call. ONNX Runtime gets the faster of its two highest levels of optimisation, a fixed batch and bound arrays. A further
model must have one float32 input; its open extents are taken to be 1, and it stays out of the mean.
"""

import ctypes
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import networks
import numpy as np
import onnx
import onnxruntime
from c_abi import TYPES, View, call, describe
from numpy.typing import NDArray

ROUNDS = 4
SECONDS = 0.4  # Of a turn. The idle threads of the side before it stop spinning within that.
FEWEST_CALLS = 3
TOLERANCE = 2e-5  # Of the largest output.

WORKLOADS: dict[str, tuple[Callable[[], networks.Net], int]] = {
    "convection": (networks.convection, 384),
    "climsim": (networks.climsim, 384),
    "ocean": (networks.ocean, 1),
    "cyclone": (networks.cyclone, 1),
    "image": (partial(networks.classifier, 2, 28), 64),
    "volume": (partial(networks.classifier, 3, 32), 8),
}

Array = NDArray[Any]
Side = tuple[Callable[[], object], Array]  # A call, and the array that it writes.


def load(library: ctypes.CDLL, path: Path, dtype: str, stack: ExitStack) -> ctypes.c_uint64:
    """The network lives as long as `stack`."""
    network = ctypes.c_uint64()
    options = describe(dtype=dtype)
    call(library, "neurtran_network_load", os.fsencode(path), ctypes.byref(options), ctypes.byref(network))
    stack.callback(library.neurtran_network_destroy, network)
    return network


def view_of(array: Array) -> object:
    return ctypes.pointer(View(array.ctypes.data, TYPES[array.dtype.name], array.ndim, array.shape))


def our_side(library: ctypes.CDLL, path: Path, x: Array, shape: tuple[int, ...], stack: ExitStack) -> Side:
    """The network has the precision of `x`."""
    network, y = load(library, path, x.dtype.name, stack), np.empty(shape, x.dtype)
    return partial(call, library, "neurtran_network_predict", network, view_of(x), view_of(y), None), y


def their_sides(model: onnx.ModelProto, x: Array, threads: int) -> Iterator[Side]:
    """With and without its blocked layout."""
    levels = onnxruntime.GraphOptimizationLevel
    for level in levels.ORT_ENABLE_ALL, levels.ORT_ENABLE_EXTENDED:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads, options.log_severity_level = level, threads, 3
        for dim, extent in zip(input_of(model).type.tensor_type.shape.dim, x.shape, strict=True):
            if dim.dim_param:
                options.add_free_dimension_override_by_name(dim.dim_param, extent)
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        y = session.run(None, {input_of(model).name: x})[0]
        binding = session.io_binding()
        binding.bind_input(input_of(model).name, "cpu", 0, x.dtype, x.shape, x.ctypes.data)
        binding.bind_output(model.graph.output[0].name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
        yield partial(session.run_with_iobinding, binding), y


def input_of(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    weights = {tensor.name for tensor in model.graph.initializer}
    return next(value for value in model.graph.input if value.name not in weights)


def best_call(run: Callable[[], object]) -> float:
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end or len(times) < FEWEST_CALLS:
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(library: ctypes.CDLL, path: Path, batch: int, threads: int) -> tuple[float, float]:
    """Prints a row. Returns our speed over theirs, and our speed in float64 over that in float32."""
    model = onnx.load(path)
    shape = [dim.dim_value or 1 for dim in input_of(model).type.tensor_type.shape.dim]
    x = np.random.default_rng(1).normal(size=(shape[0] * batch, *shape[1:])).astype(np.float32)
    inputs = x, x.astype(np.float64)
    call(library, "neurtran_set_num_threads", threads)
    with ExitStack() as stack:
        peers = list(their_sides(model, x, threads))
        expected = peers[0][1]
        sides = [our_side(library, path, each, expected.shape, stack) for each in inputs] + peers
        single, double, *others = np.min([[best_call(run) for run, _ in sides] for _ in range(ROUNDS)], axis=0)
    for _, y in sides:
        np.testing.assert_allclose(y, expected, rtol=0, atol=TOLERANCE * np.abs(expected).max())
    theirs = min(others)
    print(
        f"| {path.stem} | {len(x)} | {threads} | {single * 1e3:.3f} | {theirs * 1e3:.3f} | {theirs / single:.2f} "
        f"| {double * 1e3:.3f} | {single / double:.2f} |",
        flush=True,
    )
    return theirs / single, single / double


def main(library_path: str, *further: str) -> None:
    library = ctypes.CDLL(library_path)
    print(f"Inference beside ONNX Runtime {onnxruntime.__version__}: milliseconds for a batch\n")
    print("| Network | Batch | Threads | neurtran | ONNX Runtime | Ratio | neurtran float64 | Speed of float64 |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        batches = {}
        for name, (build, batch) in WORKLOADS.items():
            path = Path(folder, name + ".onnx")
            onnx.save(build().model(), path)
            batches[path] = batch
        for threads in sorted({1, len(os.sched_getaffinity(0))}):
            rows = [compare(library, path, batch, threads) for path, batch in batches.items()]
            ratio, double = map(geometric_mean, zip(*rows, strict=True))
            print(f"| Geometric mean | | {threads} | | | {ratio:.2f} | | {double:.2f} |", flush=True)
            for name in further:
                compare(library, Path(name), 1, threads)


if __name__ == "__main__":
    main(*sys.argv[1:])
