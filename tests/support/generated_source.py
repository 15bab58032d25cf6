"""Compiles a network's source with a small host, and runs that.

NEURTRAN_SOURCE_FC and NEURTRAN_SOURCE_CC name other compilers, with their flags.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

STRICT = "-O1 -Wall -Wextra -pedantic -Werror"
COMPILERS = {
    "f90": os.environ.get(
        "NEURTRAN_SOURCE_FC",
        f"gfortran -std=f2008 {STRICT} -fcheck=bounds -finit-real=snan -ffpe-trap=invalid,zero,overflow",
    ),
    "c": os.environ.get("NEURTRAN_SOURCE_CC", f"cc -std=c99 {STRICT}"),
}
COLUMNS = 35  # More than one block, and a part of the next.


def run_host(text, source, *flags, check=True):
    """`text` is the main program, in the language of the file `source`."""
    language = Path(source).suffix[1:]
    compiler = shlex.split(COMPILERS[language])
    if not shutil.which(compiler[0]):
        pytest.skip(f"there is no {compiler[0]}")
    Path(f"host.{language}").write_text(text)
    plain = {key: value for key, value in os.environ.items() if key != "LD_PRELOAD"}
    subprocess.run([*compiler, *flags, source, f"host.{language}", "-lm", "-o", "host"], env=plain, check=True)
    return subprocess.run(["./host"], env=plain, check=check, stdout=subprocess.PIPE, text=True)


def fortran_host(read, written, calls, is_double):
    def declared(name, shape):
        axes = ((COLUMNS,) if name.startswith("b") else ()) + (shape[::-1] or (1,))
        return f"  real(kind(1{'d' if is_double else 'e'}0)), save :: {name}({', '.join(map(str, axes))})\n"

    return (
        "program host\n  use net\n  implicit none\n"
        + "".join(declared(name, shape) for name, shape in (read | written).items())
        + '  call net_load()\n  if (.not. net_self_test()) error stop "the self-test fails"\n'
        + '  open (11, file="read.bin", access="stream", form="unformatted", status="old")\n'
        + "".join(f"  read (11) {name}\n" for name in read)
        + "".join(f"  call net_{name}({', '.join(arguments)})\n" for name, arguments in calls.items())
        + '  open (12, file="written.bin", access="stream", form="unformatted", status="replace")\n'
        + "".join(f"  write (12) {name}\n" for name in written)
        + "  close (12)\nend program host\n"
    )


def c_host(read, written, calls, is_double):
    kind, ending = ("double", "_double") if is_double else ("float", "")
    return (
        '#include <stdio.h>\n#include "net.h"\n'
        + "".join(f"static {kind} {name}_[{size_of(name, shape)}];\n" for name, shape in (read | written).items())
        + 'int main(void) {\n  FILE *in = fopen("read.bin", "rb"), *out = fopen("written.bin", "wb");\n'
        + "  if (net_load(NULL) || !net_self_test()) return 1;\n"
        + "".join(f"  if (fread({name}_, sizeof {name}_, 1, in) != 1) return 2;\n" for name in read)
        + "".join(
            f"  net_{name}{ending}({f'{COLUMNS}, ' * ('block' in name)}{'_, '.join(arguments)}_);\n"
            for name, arguments in calls.items()
        )
        + "".join(f"  fwrite({name}_, sizeof {name}_, 1, out);\n" for name in written)
        + "  return fclose(out);\n}\n"
    )


def size_of(name, shape):
    return int(np.prod(shape)) * (COLUMNS if name.startswith("b") else 1)


def results_of(language, x, dx, dy):
    """Runs each procedure of `net` in the working directory, in the precision of the arrays.

    `x` has `COLUMNS` samples of each input, and the derivatives are at the first. The results are flat, but for the
    block's, with a row for each sample, and the Jacobian.
    """

    def named(stem, arrays):
        return {f"{stem}{number}": array for number, array in enumerate(arrays)}

    groups = {"x": [one[0] for one in x], "bx": [np.moveaxis(one, 0, -1) for one in x], "dx": dx, "dy": dy}
    arrays = {name: one for stem, group in groups.items() for name, one in named(stem, group).items()}
    read = {name: one.shape[:-1] if name.startswith("b") else one.shape for name, one in arrays.items()}
    groups |= {"y": dy, "by": dy, "pushed": dy, "pulled": dx}
    written = {name: one.shape for stem in list(groups)[4:] for name, one in named(stem, groups[stem]).items()}
    sizes = sum(one.size for one in dy), sum(one.size for one in dx)
    written["matrix"] = sizes[::-1]
    stems = {"predict": "x y", "predict_block": "bx by", "tangent": "x dx pushed", "adjoint": "x dy pulled"}
    calls = {name: [one for stem in its.split() for one in named(stem, groups[stem])] for name, its in stems.items()}
    calls["jacobian"] = [*named("x", x), "matrix"]

    dtype = x[0].dtype
    np.concatenate([one.ravel() for one in arrays.values()], dtype=dtype).tofile("read.bin")
    host = fortran_host if language == "f90" else c_host
    run_host(host(read, written, calls, dtype == np.float64), f"net.{language}")
    ends = np.cumsum([sizes[0], COLUMNS * sizes[0], *sizes])
    y, block, pushed, pulled, matrix = np.split(np.fromfile("written.bin", dtype), ends)
    return (
        y,
        block.reshape(-1, COLUMNS).T,
        pushed,
        pulled,
        matrix.reshape(sizes, order="F" if language == "f90" else "C"),
    )
