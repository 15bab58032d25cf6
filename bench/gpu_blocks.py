"""What it costs a GPU to take a large batch in the blocks that make its bits independent of the number of ranks.

    gpu_blocks.py LIBRARY [NETWORK ...]

Each network of family_networks.py takes an Adam step on eight times its batch for a GPU: in its usual blocks, and in
one piece. The two take turns, and each keeps its best. Batch normalisations use the statistics of the batch.

Without a GPU, it takes the CPU's batch on the CPU. That only tries the script.
"""

import ctypes
import sys
import tempfile
import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch
from family_networks import FAMILIES
from gpu_families import DEVICE, HAS_GPU, best_seconds, our_call

NETWORKS = ["narrow", "wide", "column-lstm", "column-attention", "unet-2d", "resnet50"]
PRECISIONS = ["float32", "bfloat16"] if HAS_GPU else ["float32"]


def export(name: str, path: Path) -> list[torch.Tensor]:
    """Gives a batch of inputs and one of targets."""
    family = FAMILIES[name]
    module, x = family.build(), torch.randn(2, *family.shape[1:])
    torch.jit.save(torch.jit.trace(module, x, check_trace=False), path)
    batch = 8 * family.gpu_batch if HAS_GPU else family.shape[0]
    return [torch.randn(batch, *one.shape[1:], device=DEVICE) for one in (x, module(x))]


def main(library_path: str, *names: str) -> None:
    library = ctypes.CDLL(library_path)
    print("| Network | Precision | Batch | ms in one piece | In blocks, as a multiple of that |\n|---|---|--:|--:|--:|")
    for name in names or NETWORKS:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            arrays = export(name, path := Path(folder, "model.pt"))
            batch = len(arrays[0])
            for precision in PRECISIONS:
                with ExitStack() as stack:
                    step_of = partial(our_call, library, path, arrays, "training", precision, stack)
                    steps = {"whole": step_of(block_size=batch), "blocks": step_of()}
                    for step in steps.values():
                        step()
                    times = best_seconds({**steps})
                cells = f"{times['whole'] * 1e3:.1f} | {times['blocks'] / times['whole']:.2f}"
                print(f"| {name} | {precision} | {batch} | {cells} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
