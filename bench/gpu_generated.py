"""Generated Fortran in a host's own target loop on an NVIDIA GPU, beside the library on the same number of samples.

    gpu_generated.py PROGRAM LIBRARY

It needs a gfortran that offloads, such as Debian's with gcc-12-offload-nvptx.
"""

import ctypes
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import cast

import torch
from family_case import FamilyCase
from generated import SIZES, build, measure
from gpu_families import best_seconds, our_side

SAMPLES = 1 << 20
OFFLOADING = [
    *("gfortran", "-O3", "-foffload=nvptx-none", "-fcf-protection=none", "-fno-stack-protector", "-no-pie"),
    "-foffload-options=nvptx-none=-lm -misa=sm_80 -Wa,--no-verify",
]


def library_rate(library: ctypes.CDLL, folder: Path) -> float:
    x, y = (torch.rand(SAMPLES, size) for size in SIZES[folder.name])
    case = cast(FamilyCase, SimpleNamespace(path=folder / "model.onnx", x=x, y=y))
    with ExitStack() as stack:
        (run, _), _ = our_side(library, case, "inference", "float32", stack)
        return SAMPLES / best_seconds({"": run})[""]


def main(program: str, library: str) -> None:
    print("Generated Fortran in a target loop: millions of samples a second\n")
    print("| Directives | Network | Prediction | Adjoint | The library's prediction |\n|---|---|--:|--:|--:|")
    for flag in "-fopenacc", "-fopenmp":
        with tempfile.TemporaryDirectory() as root:
            for folder in build(program, [*OFFLOADING, flag], "generated_offload.f90", Path(root)):
                rate = library_rate(ctypes.CDLL(library), folder)
                print(f"| {flag} | {folder.name} |{measure(folder)} {rate / 1e6:.0f} |")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
