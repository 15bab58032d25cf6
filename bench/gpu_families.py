"""The networks of family_networks.py at a GPU's batch sizes, beside PyTorch, through the C ABI.

    gpu_families.py LIBRARY [NETWORK | inference | training | float32 | bfloat16 | eager | graphs | compile ...]

All sides have the same weights and the same batch, which lies on the device. They take turns, and each keeps its best.
A turn is many calls and then one wait. Their outputs, or their first losses, must agree with eager PyTorch in float32.

PyTorch runs eagerly, as a CUDA graph, and as a CUDA graph of `torch.compile`. It tries both layouts, and in bfloat16
both `autocast` and a module that is all bfloat16; it compiles only the latter, where there is one. It has cuDNN's
search and its fused Adam, and never reads its loss. A mode that fails is named, and left out. The peak is PyTorch's
speed on large square matrices of the same precision.

neurtran's first call is timed with no cache on disk. Only kernels of the rows before it are at hand.

Without a GPU, both sides take the CPU's batch on the CPU. That only tries the script.
"""

import ctypes
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import torch
from c_abi import TYPES, View, call, describe
from family_case import LEARNING_RATE, FamilyCase
from family_networks import FAMILIES
from gpu_pytorch import captured
from network_rows import CHECKED_STEPS
from torch import nn

ROUNDS = 3
SECONDS = 0.05  # Of a turn.
TOLERANCES = {"float32": 2e-3, "bfloat16": 6e-2}  # Of the largest result.
WORKS, MODES = ("inference", "training"), ("eager", "graphs", "compile")
HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"

Side = tuple[Callable[[], object], torch.Tensor]  # A call, and the outputs or the first losses.


def seconds_of(run: Callable[[], object], count: int) -> float:
    if HAS_GPU:
        torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        run()
    if HAS_GPU:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


def best_seconds(runs: dict[str, Callable[[], object]]) -> dict[str, float]:
    counts = {name: max(2, round(SECONDS / seconds_of(run, 2))) for name, run in runs.items()}
    turns = [{name: seconds_of(run, counts[name]) for name, run in runs.items()} for _ in range(ROUNDS)]
    return {name: min(turn[name] for turn in turns) for name in runs}


def peak_of(precision: str) -> float:
    side = 8192 if HAS_GPU else 512
    x = torch.randn(side, side, device=DEVICE, dtype=getattr(torch, precision))
    return 2 * side**3 / best_seconds({"": lambda: x @ x})[""]


def our_call(
    library: ctypes.CDLL,
    path: Path,
    arrays: list[torch.Tensor],
    work: str,
    precision: str,
    stack: ExitStack,
    **compile_options: int,
) -> Callable[[], float]:
    """The call takes `arrays` as its input and its output or target. In training, it returns the loss."""
    network, loss = ctypes.c_uint64(), ctypes.c_double()
    options = describe(device=DEVICE, bfloat16=int(precision == "bfloat16"))
    call(library, "neurtran_network_load", os.fsencode(path), ctypes.byref(options), ctypes.byref(network))
    stack.callback(library.neurtran_network_destroy, network)
    stack.callback(lambda: arrays)  # The views do not keep them alive.
    views = [View(one.data_ptr(), TYPES["float32"], one.ndim, tuple(one.shape), device=int(HAS_GPU)) for one in arrays]
    arguments = [network, *map(ctypes.byref, views)]
    if work == "training":
        call(library, "neurtran_network_unfreeze", network, b"*")
        adam, given = describe("adam", learning_rate=LEARNING_RATE, epsilon=1e-8), describe(**compile_options)
        call(library, "neurtran_network_compile", network, b"mse", ctypes.byref(adam), None, ctypes.byref(given))
        arguments.append(ctypes.byref(loss))
    name = "neurtran_network_train_step" if work == "training" else "neurtran_network_predict"

    def run() -> float:
        call(library, name, *arguments, None)
        return loss.value

    return run


def our_side(library: ctypes.CDLL, case: FamilyCase, work: str, precision: str, stack: ExitStack) -> tuple[Side, float]:
    """Also gives the seconds of the first call."""
    arrays = [case.x.to(DEVICE), case.y.to(DEVICE, copy=True)]
    run = our_call(library, case.path, arrays, work, precision, stack)
    losses: list[float] = []
    seconds = [seconds_of(lambda: losses.append(run()), 1) for _ in range(CHECKED_STEPS)]
    return (run, torch.tensor(losses) if work == "training" else arrays[1].cpu()), seconds[0]


def their_side(module: nn.Module, x: torch.Tensor, y: torch.Tensor | None, casting: str, mode: str) -> Side:
    """With `y` it trains."""
    kind = torch.bfloat16 if casting == "all bfloat16" else None
    module, x = module.to(DEVICE, kind).requires_grad_(y is not None), x.to(DEVICE, kind)
    for part in module.modules():
        if isinstance(part, nn.RNNBase):
            part.train(y is not None).flatten_parameters()  # cuDNN differentiates only in that mode.

    def forward() -> torch.Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, casting == "autocast", cache_enabled=False):
            return module(x) if y is None else nn.functional.mse_loss(module(x).float(), y)

    if mode == "compile":
        torch.compiler.reset()
    predict = torch.compile(forward) if mode == "compile" else forward
    is_fused = not any(one.is_complex() for one in module.parameters())
    optimizer = torch.optim.Adam(module.parameters(), LEARNING_RATE, fused=is_fused, capturable=mode != "eager")

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = predict()
        loss.backward()
        optimizer.step()
        return loss.detach()

    once = predict if y is None else step
    results, repeat = ([once() for _ in range(CHECKED_STEPS)], once) if mode == "eager" else captured(once)
    found = results[-1] if y is None else torch.stack(results)
    return lambda _alive=(once, results): repeat(), found.float().cpu()


def their_sides(case: FamilyCase, work: str, precision: str, modes: list[str]) -> Iterator[tuple[str, Side]]:
    castings = ["autocast", "all bfloat16"][: 1 if case.family.is_complex else 2] if precision == "bfloat16" else [""]
    y = case.y.to(DEVICE) if work == "training" else None
    for casting, mode in product(castings, modes):
        if mode == "compile" and casting != castings[-1]:
            continue
        for layout, (module, x) in zip(("", "channels last"), case.in_each_layout(), strict=False):
            name = ", ".join(filter(None, (mode, casting, layout)))
            try:
                yield name, their_side(module, x, y, casting, mode)
            except RuntimeError as error:
                print(f"gpu_families: PyTorch fails with {name}: {error!r:.200}", file=sys.stderr)


def compare(library: ctypes.CDLL, case: FamilyCase, work: str, precision: str, modes: list[str]) -> dict[str, float]:
    """The seconds of each of PyTorch's modes, of "neurtran", and of its "first call"."""
    expected = next(their_sides(case, work, "float32", ["eager"]))[1][1]
    with ExitStack() as stack:
        ours, first_call = our_side(library, case, work, precision, stack)
        runs = {}
        for name, (run, found) in [("neurtran", ours), *their_sides(case, work, precision, modes)]:
            # cuFFT's real inverse gives another result than PyTorch's on the CPU for a spectrum that is not symmetric.
            is_from_cpu = name == "neurtran" and case.family.is_complex and work == "inference"
            wanted = case.module(case.x).detach() if is_from_cpu else expected
            if (error := float((found - wanted).abs().max() / wanted.abs().max())) <= TOLERANCES[precision]:
                runs[name] = run
            elif name == "neurtran":
                raise RuntimeError(f"neurtran differs from PyTorch by {error:.1e} of the largest result")
            else:
                print(f"gpu_families: PyTorch with {name} differs from itself by {error:.1e}", file=sys.stderr)
        return best_seconds(runs) | {"first call": first_call}


def main(library_path: str, *wanted: str) -> None:
    networks = [name for name, family in FAMILIES.items() if family.gpu_batch]
    if unknown := set(wanted) - {*networks, *WORKS, *TOLERANCES, *MODES}:
        sys.exit(f"gpu_families: there is no row {', '.join(sorted(unknown))}")
    networks, works, precisions, modes = (
        [one for one in choices if one in wanted] or list(choices) for choices in (networks, WORKS, TOLERANCES, MODES)
    )
    os.environ["NEURTRAN_CACHE_DIR"] = ""
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    library, peaks = ctypes.CDLL(library_path), {precision: peak_of(precision) for precision in precisions}
    card = torch.cuda.get_device_name() if HAS_GPU else "the CPU"
    print(f"Families on {card}, beside PyTorch {torch.__version__}: milliseconds")
    print("The peak, in TFLOP/s:", ", ".join(f"{peak / 1e12:.1f} in {name}" for name, peak in peaks.items()))
    print("\n| Precision | Work | Network | neurtran | PyTorch's best | Its time | Ratio | Of the peak | First call |")
    print("|---|---|---|--:|---|--:|--:|--:|--:|")
    ratios: dict[tuple[str, str], list[float]] = {}
    for name in networks:
        family = FAMILIES[name]
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            case = FamilyCase(family, family.gpu_batch if HAS_GPU else family.shape[0], Path(folder))
            case.export(folds_weights=False)
            for precision, work in product(precisions, works):
                peers = compare(library, case, work, precision, modes)
                ours, first_call = peers.pop("neurtran"), peers.pop("first call")
                peer = min(peers, key=peers.__getitem__)
                ratios.setdefault((precision, work), []).append(peers[peer] / ours)
                cells = f"{ours * 1e3:.3f} | {peer} | {peers[peer] * 1e3:.3f} | {peers[peer] / ours:.2f}"
                share = case.operations(work) / ours / peaks[precision]
                print(f"| {precision} | {work} | {name} | {cells} | {share:.0%} | {first_call:.1f} s |", flush=True)
    for (precision, work), each in ratios.items():
        mean = f"{geometric_mean(each):.2f} ({min(each):.2f})"
        print(f"| {precision} | {work} | Geometric mean (worst) | | | | {mean} | | |")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
