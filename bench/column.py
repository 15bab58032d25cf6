"""One column from Fortran, beside fixed-size hand-written Fortran with the same weights.

    column.py PROGRAM

This writes each network as ONNX and as raw weights. PROGRAM, from column.f90, measures and prints the rows.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import networks
import numpy as np
import onnx


def main(program: str) -> None:
    print("One column from Fortran, beside hand-written Fortran at -O3 -march=native: nanoseconds for a call\n")
    forms = "matmul(w, x) | matmul(x, w) | Loops | Loops that skip zeros"
    print(f"| Network | neurtran | With float64 arrays | {forms} | Best over neurtran | Load and first call, ms |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, net in ("cell", networks.cell()), ("tiny", networks.tiny()), ("convection", networks.convection()):
            onnx.save(net.model(), Path(folder, name + ".onnx"))
            np.concatenate([array.ravel() for array in net.weights]).tofile(Path(folder, name + ".weights"))
        subprocess.run([Path(program).resolve()], cwd=folder, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
