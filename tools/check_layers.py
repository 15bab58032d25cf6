"""Checks that each folder includes only the folders that it builds on, as docs/architecture.md lists them."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

# The public headers that hold only the types which the core shares with its callers.
VOCABULARY = {"export.h", "error.hpp", "view.hpp", "cells.hpp", "description.hpp", "settings.hpp", "training.hpp"}
VOCABULARY |= {"outline.hpp", "table_options.hpp", "weight_options.hpp"}

BUILDS_ON: dict[str, list[str]] = {
    "public": ["vocabulary"],
    "vocabulary": [],
    "base": ["vocabulary"],
    "cpu": ["base"],
    "graph": ["base"],
    "ops": ["graph"],
    "transform": ["ops"],
    "control": ["transform"],
    "runtime": ["control", "cpu"],
    "gpu": ["runtime"],
    "gpu/cuda": ["gpu"],
    "gpu/opencl": ["gpu"],
    "codegen": ["runtime"],
    "distributed": ["cpu"],
    "split": ["runtime", "distributed"],
    "nn": ["split"],
    "train": ["nn"],
    "io": ["train", "codegen"],
    "api": ["io", "gpu", "public"],
    "cli": ["public"],
    "public_mpi": ["public"],
    "mpi": ["public_mpi"],
}

# Where each third-party library may appear. The public headers may include none, but those for MPI may include its own.
HOMES = {
    "hwy": {"cpu"},
    "mpi.h": {"mpi", "public_mpi"},
    "omp.h": {"base"},
    "hdf5.h": {"io"},
    "netcdf.h": {"io"},
    "netcdf_mem.h": {"io"},
    "zip.h": {"io"},
    "boost": {"base", "io", "cli"},
    "CL": {"gpu/opencl"},
    "cuda": {"gpu/cuda"},
}


def folder_of(path: str) -> str:
    """The layer of a header, by its path in an include."""
    first, *rest = path.split("/")
    if re.match(r"cuda|cublas|cudnn|nvrtc", first):
        return "cuda"
    if rest and f"{first}/{rest[0]}" in BUILDS_ON:
        return f"{first}/{rest[0]}"
    if first != "neurtran":
        return first
    if rest[0] in {"mpi.h", "mpi.hpp"}:
        return "public_mpi"
    return "vocabulary" if rest[0] in VOCABULARY else "public"


def reach(folder: str) -> set[str]:
    return {folder}.union(*(reach(below) for below in BUILDS_ON[folder]))


def violations(top: Path) -> list[str]:
    found = []
    for path in sorted(top.rglob("*.[ch]*")):
        name = path.relative_to(top).as_posix()
        folder = folder_of(name)
        if folder not in BUILDS_ON:
            found.append(f"{name}: the folder {folder} has no place among the layers")
            continue
        for bracket, header in re.findall(r'^\s*#\s*include\s*([<"])([^">]+)', path.read_text(), re.MULTILINE):
            target = folder_of(header)
            is_ours = bracket == '"' or target in BUILDS_ON
            if not (target in reach(folder) if is_ours else folder in HOMES.get(target, {folder})):
                found.append(f"{name}: {folder} must not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT / "include") + violations(ROOT / "src")) or None)
