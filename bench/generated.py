"""Generated Fortran, beside the hand-written forms of column_by_hand.f90 with the same weights and the same flags.

    generated.py PROGRAM [COMPILER FLAG...]

PROGRAM is neurtran's.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import networks
import numpy as np
import onnx

HERE = Path(__file__).resolve().parent
SIZES = {"cell": (27, 3), "tiny": (8, 4), "convection": (61, 148)}
USUAL = ["gfortran", "-O3", "-march=native"]

PEER = """module peer
  use {name}_by_hand, only: by_hand => {name}_column, read_weights => read_{name}
  implicit none
  integer, parameter :: inputs = {inputs}, outputs = {outputs}
end module peer
"""


def build(program: str, compiler: list[str], main: str, root: Path) -> Iterator[Path]:
    """Gives a folder for each network, with its model and the program `measure`."""
    for name, (inputs, outputs) in SIZES.items():
        net, folder = getattr(networks, name)(), root / name
        folder.mkdir()
        onnx.save(net.model(), folder / "model.onnx")
        np.concatenate([array.ravel() for array in net.weights]).tofile(folder / "by_hand.weights")
        (folder / "peer.f90").write_text(PEER.format(name=name, inputs=inputs, outputs=outputs))
        subprocess.run([Path(program).resolve(), "convert", "model.onnx", "network.f90"], cwd=folder, check=True)
        sources = [str(HERE / "column_by_hand.f90"), "peer.f90", "network.f90", str(HERE / main)]
        subprocess.run([*compiler, *sources, "-o", "measure"], cwd=folder, check=True)
        yield folder


def measure(folder: Path) -> str:
    return subprocess.run(
        [folder / "measure"], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    ).stdout.rstrip()


def main(program: str, *compiler: str) -> None:
    print(f"Generated Fortran, with {' '.join(compiler or USUAL)}: nanoseconds for a sample\n")
    print("| Network | Generated | Best by hand | Ratio | In blocks | Tangent / predict | Adjoint / predict |")
    print("|---|--:|--:|--:|--:|--:|--:|", flush=True)
    with tempfile.TemporaryDirectory() as root:
        for folder in build(program, list(compiler or USUAL), "generated.f90", Path(root)):
            print(f"| {folder.name} |{measure(folder)}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
