"""Writes the files that follow from the table of layers and from the C header. With --check, it only compares them."""

import subprocess
import sys

from . import constructors, fortran_abi, program, reference, typed_layers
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
        "docs/layer_reference.md": reference.page(table),
        "fortran/neurtran_abi.f90": fortran_abi.module(),
    }
    stale = []
    for name, draft in files.items():
        path, text = ROOT / name, formatted(name, draft)
        if not path.exists() or path.read_text("utf-8") != text:
            stale.append(name)
            if "--check" not in sys.argv:
                path.write_text(text, "utf-8")
    return f"out of date: {', '.join(stale)}; run ./run generate" if stale and "--check" in sys.argv else None


sys.exit(main())
