"""Training from a climate model's history files, beside training on the same columns in memory.

    datasets.py PROGRAM

The network is a 124-768-640-128 MLP, as ClimSim has it. A file has 4 times of 60 levels on 96 x 48 cells, of which a
quarter are land. Each run is one process of the program, which takes two shuffled epochs in batches of 256. The files
are in the system's cache.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import netCDF4
import numpy as np

SIZES = {"time": 4, "lev": 60, "lat": 48, "lon": 96}
INPUTS, TARGETS = ["T", "Q", *(f"in{i}" for i in range(4))], ["dT", "dQ", *(f"out{i}" for i in range(8))]
LAYERS = "standardize dense(768, relu) dense(640, relu) dense(outputs) destandardize"
LAND = np.add.outer(np.arange(48) // 12, np.arange(96) // 24) % 4 == 0
FEW, EPOCHS = 12, 2


def write_day(path: Path, seed: int, is_compressed: bool) -> list[np.ndarray]:
    """Gives the inputs and the targets of its columns at sea."""
    random = np.random.default_rng(seed)
    found = {}
    with netCDF4.Dataset(path, "w", format="NETCDF4" if is_compressed else "NETCDF3_64BIT_OFFSET") as file:
        for name, size in SIZES.items():
            file.createDimension(name, None if name == "time" else size)
        for name in INPUTS + TARGETS:
            dimensions = [one for one in SIZES if one != "lev" or name[-1] in "TQ"]
            values = 280 + random.standard_normal([SIZES[one] for one in dimensions], "f4")
            variable = file.createVariable(name, "f4", dimensions, zlib=is_compressed, complevel=1, fill_value=1e20)
            variable[:] = np.where(LAND, 1e20, values)
            found[name] = np.moveaxis(values.reshape(4, -1, 48, 96), 1, 3)[:, ~LAND]
    return [
        np.concatenate([found[name] for name in names], 2).reshape(4 * (~LAND).sum(), -1) for names in (INPUTS, TARGETS)
    ]


def measure(title: str, program: str, samples: int, *words: str) -> None:
    Path("run.h5").unlink(missing_ok=True)
    options = f"--epochs {EPOCHS} --batch-size 256 --checkpoint run.h5 --quiet".split()
    start = time.perf_counter()
    # A process that this one starts would count this one's memory as its own, so GNU time starts it.
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", program, "train", LAYERS, *words, *options], check=True, capture_output=True
    )
    seconds = time.perf_counter() - start
    rate, megabytes = EPOCHS * samples / seconds, int(done.stderr.split()[-1]) / 1000
    print(f"| {title} | {samples:,} | {seconds:.1f} | {rate:,.0f} | {megabytes:.0f} |", flush=True)


def main(program: str) -> None:
    print("| Data | Columns | Seconds | Columns a second | Peak memory, MB |\n|---|--:|--:|--:|--:|")
    variables = [f"day*.nc:{','.join(names)}" for names in (INPUTS, TARGETS)]
    options = [*variables, "--sample-dims", "time,lat,lon", "--skip-missing"]
    for title, is_compressed in ("classic", False), ("compressed NetCDF-4", True):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            days = [write_day(Path(f"day{day}.nc"), day, is_compressed) for day in range(FEW)]
            samples = FEW * len(days[0][0])
            if not is_compressed:
                for name, parts in zip(("x.npy", "y.npy"), zip(*days, strict=True), strict=True):
                    np.save(name, np.concatenate(parts))
                measure("Arrays in memory", program, samples, "x.npy", "y.npy")
            measure(f"{FEW} {title} files", program, samples, *options)
            for day in range(FEW, 10 * FEW):
                write_day(Path(f"day{day}.nc"), day, is_compressed)
            measure(f"{10 * FEW} {title} files", program, 10 * samples, *options)
            os.chdir("/")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()))
