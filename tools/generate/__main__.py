"""Writes the files that follow from the table of layers and from the source. With --check, it only compares them.

The program's reference is among them only if NEURTRAN_PROGRAM names a built program.
"""

import os
import subprocess
import sys

from . import (
    constructors,
    fortran_abi,
    fortran_reference,
    header_reference,
    layer_reference,
    program,
    program_reference,
    python_reference,
    speed_chart,
    typed_layers,
)
from .table import ROOT, Table


def formatted(name: str, text: str) -> str:
    if not name.endswith("pp"):
        return text
    command = ["clang-format", f"--assume-filename={ROOT / name}"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def main() -> str | None:
    table = Table()
    files = {
        "src/nn/layers/table.hpp": typed_layers.header(table),
        "src/nn/layers/table.cpp": typed_layers.source(table),
        "include/neurtran/layers.hpp": constructors.cpp(table),
        "fortran/neurtran_layers.f90": constructors.fortran(table),
        "python/neurtran/_layers.py": constructors.python(table),
        "src/cli/constructors.cpp": program.source(table),
        "docs/layer_reference.md": layer_reference.page(table),
        "docs/reference/fortran.md": fortran_reference.page(),
        "docs/reference/cpp.md": header_reference.cpp_page(),
        "docs/reference/c.md": header_reference.c_page(),
        "docs/reference/python.md": python_reference.page(),
        "docs/families.svg": speed_chart.picture(),
        "fortran/neurtran_abi.f90": fortran_abi.module(),
    }
    if built := os.environ.get("NEURTRAN_PROGRAM"):
        files["docs/reference/program.md"] = program_reference.page(built)
    stale = []
    for name, draft in files.items():
        path, text = ROOT / name, formatted(name, draft)
        if not path.exists() or path.read_text("utf-8") != text:
            stale.append(name)
            if "--check" not in sys.argv:
                path.write_text(text, "utf-8")
    return f"out of date: {', '.join(stale)}; run ./run generate" if stale and "--check" in sys.argv else None


sys.exit(main())
