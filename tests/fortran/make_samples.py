"""Writes the files that the Fortran tests of streaming read."""

import sys
from pathlib import Path

import h5py
import netCDF4
import numpy as np

x = (np.arange(4 * 13) ** 2 % 17 / 8).reshape(13, 4)
with h5py.File(sys.argv[1], "w") as file:
    file["fields/x"] = x
    file["fields/with_gaps"] = np.where(x == 1, -999, x)
    file["fields/with_gaps"].attrs["_FillValue"] = -999.0
    file["labels"] = np.arange(13, dtype=np.int16) % 3
    file["labels_from_5"] = np.arange(13) % 3 + 5

# The same samples as columns, after one of land in each row: 1 time in the first file, and 2 in the second.
for day, rows in enumerate([x[:4], x[4:12]], 1):
    with netCDF4.Dataset(Path(sys.argv[1]).with_name(f"day{day}.nc"), "w", format="NETCDF3_CLASSIC") as file:
        for name, size in {"time": None, "lev": 3, "lat": 2, "lon": 3}.items():
            file.createDimension(name, size)
        columns = np.pad(rows.reshape(-1, 2, 2, 4), [(0, 0), (0, 0), (1, 0), (0, 0)], constant_values=-day)
        field = columns[..., :3].transpose(0, 3, 1, 2)
        file.createVariable("T", "f8", ("time", "lev", "lat", "lon"), fill_value=-day)[:] = field
        file.createVariable("ps", "f8", ("time", "lat", "lon"), fill_value=-day)[:] = columns[..., 3]
