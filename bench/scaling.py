"""The gain from more threads, and from AVX-512 over AVX2, on one machine.

    scaling.py LIBRARY

The settings take turns on the same data, and each keeps its best. Highway must be a shared library.
"""

import math
import os
import sys
from contextlib import ExitStack
from functools import partial

from c_abi import AVX512, call, disable_targets
from inference import best_call
from network_rows import Row
from network_sides import Engine

ROUNDS = 3

ROWS = [
    Row("convection", 384),
    Row("climsim", 384),
    Row("ocean", 1),
    Row("cyclone", 1),
    Row("image", 64),
    Row("volume", 8),
    Row("stem1", 16),
    Row("a", 16),
    Row("convection", 64, "mse"),
    Row("image", 64, "cross_entropy"),
    Row("volume", 8, "cross_entropy"),
    Row("ocean", 1, "mse"),
]


def measure(engine: Engine, row: Row, settings: list[tuple[int, int]]) -> list[float]:
    """The seconds of a call, for each number of threads and set of disabled targets."""

    def choose(threads: int, disabled: int) -> None:
        call(engine.library, "neurtran_set_num_threads", threads)
        disable_targets(engine.library, disabled)

    best = dict.fromkeys(settings, math.inf)
    with ExitStack() as stack:
        runs = {}
        for setting in settings:
            choose(*setting)
            runs[setting] = partial(engine.side(row, False, stack)[1], 1)
        for setting in settings * ROUNDS:
            choose(*setting)
            best[setting] = min(best[setting], best_call(runs[setting]))
    return list(best.values())


def main(library: str) -> None:
    engine = Engine(library, "cpu")
    counts = [1 << power for power in range(len(os.sched_getaffinity(0)).bit_length())]
    settings = [(count, 0) for count in counts]
    supported = engine.library["_ZN3hwy16SupportedTargetsEv"]() & AVX512
    headings = [f"Gain on {count}" for count in counts[1:]] + ["AVX-512 over AVX2"] * bool(supported)
    print("| Work | Network | Batch | ms on 1 thread", *headings, sep=" | ", end=" |\n")
    print("|---|---|" + "--:|" * (2 + len(headings)))
    for row in ROWS:
        alone, *others = measure(engine, row, settings + [(1, AVX512)] * bool(supported))
        gains = [alone / each for each in others[: len(counts) - 1]] + [
            each / alone for each in others[len(counts) - 1 :]
        ]
        cells = (f"{gain:.2f}" for gain in gains)
        print(f"| {row.work}", row.network, row.batch, f"{alone * 1e3:.3g}", *cells, sep=" | ", end=" |\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
