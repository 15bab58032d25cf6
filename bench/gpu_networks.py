"""Training steps and inference on a GPU beside PyTorch, through the C ABI.

    gpu_networks.py LIBRARY [ROW ...]

A ROW is a network, "training", "inference", or a pair such as "ocean:training". All sides have the same weights and the
same batch, which lies on the device but for the column of host arrays. They take turns, and each keeps its best. A
turn is many calls and then one wait. PyTorch gets the faster of its two layouts, cuDNN's search and its fused Adam, and
never reads its loss; neurtran hands the loss to the host in every step. A ratio is PyTorch's time over neurtran's.

Each engine has a process of its own, so one that fails spoils only its cells, and the exit status.
"""

import importlib
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

import network_sides
import numpy as np
from network_rows import ROWS, Array, Row, model_of

ROUNDS = 4
SECONDS = 0.02  # Of a turn.
TOLERANCES = {"inference": (1e-4, 1e-2), "training": (2e-3, 2e-2)}  # Of the largest result, without and with TF32.
ENGINES = "pytorch", "cuda", "opencl"

# What follows, up to `Bench`, runs in an engine's process.
runs: dict[tuple[bool, ...], tuple[Callable[[int], None], int]] = {}
stack = ExitStack()


@cache
def engine(library: str, name: str) -> Any:  # noqa: ANN401
    return importlib.import_module("gpu_pytorch").Engine() if name == "pytorch" else network_sides.Engine(library, name)


def title(library: str, name: str) -> str:
    return str(engine(library, name).title)


def compile_kernels(library: str, name: str, row: Row) -> None:
    for tf32 in (False, True) if name == "cuda" else (False,):
        with ExitStack() as own:
            engine(library, name).side(row, tf32, own)


def seconds_of(run: Callable[[int], None], count: int) -> float:
    start = time.perf_counter()
    run(count)
    return (time.perf_counter() - start) / count


def prepare(library: str, name: str, row: Row, tf32: bool, variant: tuple[bool, ...]) -> Array:
    results, run = engine(library, name).side(row, tf32, stack, *variant)
    runs[variant] = run, max(2, round(SECONDS / seconds_of(run, 2)))
    return np.asarray(results)


def take_turn(_library: str, _name: str, variant: tuple[bool, ...]) -> float:
    return seconds_of(*runs[variant])


def finish(_library: str, _name: str) -> None:
    runs.clear()
    stack.close()


def processes(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


class Bench:
    def __init__(self, library: str) -> None:
        self.library = library
        self.workers = {name: processes(1) for name in ENGINES}
        self.has_failed = False

    def complain(self, message: str) -> None:
        self.has_failed = True
        print("gpu_networks:", message, file=sys.stderr, flush=True)

    def ask(self, name: str, function: Callable[..., Any], *arguments: object) -> Any:  # noqa: ANN401
        """None if it fails."""
        try:
            return self.workers[name].submit(function, self.library, name, *arguments).result()
        except Exception as error:
            self.complain(f"{name}: {function.__name__}{arguments}: {error!r:.500}")
            if isinstance(error, BrokenProcessPool):
                self.workers[name] = processes(1)
            return None

    def warm_up(self, rows: list[Row]) -> None:
        """Starts the engines, while other processes fill neurtran's cache of kernels side by side."""
        for name, worker in self.workers.items():
            worker.submit(title, self.library, name)
        # Whatever fails here fails again in its row.
        with processes(max(1, len(os.sched_getaffinity(0)) - 2)) as pool, suppress(BrokenProcessPool):
            for row in rows:
                for name in ENGINES[1:]:
                    pool.submit(compile_kernels, self.library, name, row)

    def measure(self, row: Row, tf32: bool) -> tuple[dict[str, float], set[str]]:
        """The best seconds for a call, of each column that works; and the columns whose results were not confirmed."""
        has_channels = len(model_of(row.network).graph.input[0].type.tensor_type.shape.dim) > 2
        layouts = (False, True) if has_channels else (False,)
        sides: list[tuple[str, str, tuple[bool, ...]]] = [("eager", "pytorch", (last, False)) for last in layouts]
        sides += [("graphs", "pytorch", (last, True)) for last in layouts]
        sides += [("cuda", "cuda", (False,)), ("host", "cuda", (True,))]
        sides += [] if tf32 else [("opencl", "opencl", (False,))]
        results = {
            side: found for side in sides if (found := self.ask(side[1], prepare, row, tf32, side[2])) is not None
        }
        doubted = {
            side[0] for side in results if not self.agrees(results[side], results.get(sides[0]), row, tf32, side[0])
        }
        best: dict[str, float] = {}
        for column, name, variant in list(results) * ROUNDS:
            if seconds := self.ask(name, take_turn, variant):
                best[column] = min(seconds, best.get(column, seconds))
        for name in ENGINES:
            self.ask(name, finish)
        return best, doubted

    def agrees(self, found: Array, expected: Array | None, row: Row, tf32: bool, column: str) -> bool:
        if expected is None:
            return False
        error = np.abs(found - expected).max() / np.abs(expected).max()
        if not (is_close := bool(error <= TOLERANCES[row.work][tf32])):
            self.complain(f"{column}: {row} differs from eager PyTorch by {error:.1e} of the largest result")
        return is_close

    def table(self, rows: list[Row], tf32: bool) -> None:
        times = {"cuda": "CUDA", "opencl": "OpenCL", "host": "CUDA, host arrays", "eager": "Eager", "graphs": "Graphs"}
        ratios = {
            ("eager", "cuda"): "CUDA to eager",
            ("graphs", "cuda"): "CUDA to graphs",
            ("eager", "opencl"): "OpenCL to eager",
        }
        if tf32:
            del times["opencl"], ratios["eager", "opencl"]
        print(f"\nTF32 {'on' if tf32 else 'off'}: microseconds for a batch. Eager and Graphs are PyTorch's.\n")
        print("| Work | Network | Batch |", " | ".join([*times.values(), *ratios.values()]), "|")
        print("|---|---|" + "--:|" * (1 + len(times) + len(ratios)), flush=True)
        for row in rows:
            best, doubted = self.measure(row, tf32)
            cells = [
                f"{best[column] * 1e6:,.1f}{' (unconfirmed)' * (column in doubted)}" if column in best else "failed"
                for column in times
            ]
            sound = set(best) - doubted
            cells += [f"{best[peer] / best[ours]:.2f}" if {peer, ours} <= sound else "" for peer, ours in ratios]
            print(f"| {row.work} | {row.network} | {row.batch} |", " | ".join(cells), "|", flush=True)


def main(library: str, *wanted: str) -> int:
    names = {row: {row.network, row.work, f"{row.network}:{row.work}"} for row in ROWS}
    if unknown := set(wanted).difference(*names.values()):
        sys.exit(f"gpu_networks: there is no row {', '.join(sorted(unknown))}")
    rows = [row for row in ROWS if not wanted or names[row] & set(wanted)]
    bench = Bench(library)
    bench.warm_up(rows)
    pytorch, cuda, opencl = (bench.ask(name, title) or "nothing" for name in ENGINES)
    print(f"Networks with CUDA on {cuda} and OpenCL on {opencl}, beside PyTorch {pytorch}")
    for tf32 in False, True:
        bench.table(rows, tf32)
    return int(bench.has_failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
