"""Strong and weak scaling over ranks of one thread, beside PyTorch's DistributedDataParallel on the same cores.

    ranks.py PROGRAM [samples | field | NETWORK ...]

PROGRAM is ranks_benchmark. PyTorch uses Gloo and fused Adam, and keeps the faster of its two memory formats.
The two sides take turns, and each keeps its best.

Cores that share caches, memory or a clock slow each other down even if they send nothing. So "apart" is the
efficiency of the same ranks when each trains a network of its own, which is the most that the machine allows.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.queues import SimpleQueue
from pathlib import Path

import onnx
import torch
import torch.distributed as dist
from gpu_pytorch import module_of
from network_rows import LEARNING_RATE, Row, model_of
from torch.multiprocessing.spawn import spawn

CORES = sorted(os.sched_getaffinity(0))
COUNTS = [1 << power for power in range(len(CORES).bit_length())]
BOX = 128
ROUNDS = 2

# With the batch of one rank in weak scaling. In strong scaling, all the ranks share the batch of the largest count.
ROWS = [
    Row("convection", 1024, "mse"),
    Row("climsim", 512, "mse"),
    Row("image", 64, "cross_entropy"),
    Row("volume", 4, "cross_entropy"),
    Row("ocean", 1, "mse"),
]


def our_seconds(program: str, ranks: int, row: Row, sharing: str, *field: int) -> float:
    model = onnx.ModelProto()
    model.CopyFrom(model_of(row.network))
    if field:
        del model.graph.value_info[:]
        for value in (model.graph.input[0], model.graph.output[0]):
            for dim, name in zip(value.type.tensor_type.shape.dim[2:], ("height", "width"), strict=True):
                dim.dim_param = name
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "model.onnx"))
        words = [
            "mpirun",
            "--bind-to",
            "core",
            "-n",
            ranks,
            program,
            path,
            sharing,
            row.loss or "none",
            row.batch,
            *field,
        ]
        return float(subprocess.check_output([str(word) for word in words]))


def seconds_together(call: Callable[[], None]) -> float:
    """As in ranks.cpp."""
    best, bursts, calls = math.inf, 0, 1
    while bursts < (2 if best > 0.5 else 4):
        dist.barrier()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        seconds = torch.tensor(time.perf_counter() - start, dtype=torch.float64)
        dist.all_reduce(seconds, dist.ReduceOp.MAX)
        best = min(best, float(seconds) / calls)
        bursts, calls = (bursts, 2 * calls) if seconds < 0.1 else (bursts + 1, calls)
    return best


def pytorch_step(row: Row, channels_last: bool) -> Callable[[], None]:
    module = module_of(model_of(row.network))
    x, y = (torch.tensor(array) for array in row.data())
    if channels_last:
        order = torch.channels_last if x.ndim == 4 else torch.channels_last_3d
        module = module.to(memory_format=order)
        x, y = (each.contiguous(memory_format=order) if each.ndim == x.ndim else each for each in (x, y))
    model = torch.nn.parallel.DistributedDataParallel(module, gradient_as_bucket_view=True, static_graph=True)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
    loss = torch.nn.functional.mse_loss if row.loss == "mse" else torch.nn.functional.cross_entropy

    def step() -> None:
        optimizer.zero_grad()
        loss(model(x), y).backward()
        optimizer.step()

    return step


def pytorch_rank(rank: int, ranks: int, rows: list[Row], store: Path, results: "SimpleQueue[list[float]]") -> None:
    os.sched_setaffinity(0, [CORES[rank]])
    torch.set_num_threads(1)
    dist.init_process_group("gloo", store.as_uri(), rank=rank, world_size=ranks)
    found = []
    for row in rows:
        formats = [False, True] if row.data()[0].ndim > 2 else [False]
        found.append(min(seconds_together(pytorch_step(row, channels_last)) for channels_last in formats))
    if rank == 0:
        results.put(found)
    dist.destroy_process_group()


def pytorch_seconds(ranks: int, rows: list[Row]) -> list[float]:
    results = torch.multiprocessing.get_context("spawn").SimpleQueue()
    with tempfile.TemporaryDirectory() as folder:
        spawn(pytorch_rank, (ranks, rows, Path(folder, "store"), results), ranks)
    return list(results.get())


def line(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def share_samples(program: str, wanted: list[Row]) -> None:
    line(
        "Scaling",
        "Network",
        "Ranks",
        "Batch",
        "ms",
        "Efficiency",
        "PyTorch's ms",
        "Its efficiency",
        "Speed-up",
        "Apart",
    )
    print("|---|---|" + "--:|" * 8)
    cases = [
        (scaling, ranks, replace(row, batch=row.batch * (1 if scaling == "weak" else COUNTS[-1] // ranks)))
        for scaling in ("weak", "strong")
        for row in wanted
        for ranks in COUNTS
    ]
    distinct = list(dict.fromkeys((ranks, row) for _, ranks, row in cases))
    ours, theirs, apart = (dict.fromkeys(distinct, math.inf) for _ in range(3))
    for _ in range(ROUNDS):
        for ranks, row in distinct:
            ours[ranks, row] = min(ours[ranks, row], our_seconds(program, ranks, row, "samples"))
            if ranks == COUNTS[-1]:
                apart[ranks, row] = min(apart[ranks, row], our_seconds(program, ranks, row, "none"))
        for ranks in COUNTS:
            rows = [row for count, row in distinct if count == ranks]
            for row, seconds in zip(rows, pytorch_seconds(ranks, rows), strict=True):
                theirs[ranks, row] = min(theirs[ranks, row], seconds)
    for scaling, ranks, row in cases:
        if ranks == 1:
            alone = row
        cells = []
        for times in (ours, theirs):
            cells += [times[ranks, row] * 1e3, times[1, alone] / alone.batch * row.batch / times[ranks, row]]
        limit = ours[1, row] / apart[ranks, row] if scaling == "weak" and ranks == COUNTS[-1] else ""
        line(scaling, row.network, ranks, row.batch * ranks, *cells, theirs[ranks, row] / ours[ranks, row], limit)


def share_field(program: str) -> None:
    line("Work", "Scaling", "Ranks", "Field", "ms", "Efficiency")
    print("|---|---|--:|---|--:|--:|")

    def field_for(ranks: int) -> tuple[int, int]:
        across = 1 << (ranks.bit_length() - 1) // 2
        return BOX * ranks // across, BOX * across

    for row in (Row("ocean", 1), Row("ocean", 1, "mse")):
        for sharing, title in (("none", "without subdomains"), ("subdomains", "with subdomains")):
            line(row.work, title, 1, f"{BOX} x {BOX}", our_seconds(program, 1, row, sharing, BOX, BOX) * 1e3, "")
        for scaling in ("weak", "strong"):
            costs = []
            for ranks in COUNTS:
                height, width = field_for(ranks if scaling == "weak" else COUNTS[-1])
                seconds = min(our_seconds(program, ranks, row, "field", height, width) for _ in range(ROUNDS))
                costs.append(seconds * ranks / (height * width))
                line(row.work, scaling, ranks, f"{height} x {width}", seconds * 1e3, costs[0] / costs[-1])


def main(program: str, *words: str) -> None:
    words = words or ("samples", "field")
    if unknown := set(words) - {"samples", "field", *(row.network for row in ROWS)}:
        sys.exit(f"ranks: there is no row {', '.join(sorted(unknown))}")
    if rows := [row for row in ROWS if {"samples", row.network} & set(words)]:
        share_samples(program, rows)
        print()
    if "field" in words:
        share_field(program)


if __name__ == "__main__":
    main(*sys.argv[1:])
