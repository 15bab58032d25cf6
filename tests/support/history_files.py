"""Files as a climate model writes them, and their columns as netCDF4 reads them."""

import netCDF4
import numpy as np

SIZES = {"lev": 5, "lat": 3, "lon": 4}
FIELD = ("time", "lev", "lat", "lon")
COLUMNS = "time lat lon"
LAND = np.arange(12).reshape(3, 4) % 5 == 1
SCALES = 10.0 ** -np.arange(8, 13)


def write_day(path, day, times=2, form="NETCDF4", packed=False, order=FIELD, **sizes):
    """T and Q, with land; a static height; ps; and dT, a linear function of them whose size depends on the level."""
    sizes = {"time": times, **SIZES, **sizes}
    random = np.random.default_rng(day)
    shape = [sizes[name] for name in FIELD]
    land = np.broadcast_to(LAND if shape[2:] == [3, 4] else False, shape)
    t, q = 280 + day + 5 * random.normal(size=shape), 1e-3 * random.random(shape)
    scales = np.resize(SCALES, shape[1])[:, None, None]
    fields = {"T": (t, "K"), "Q": (q, "kg/kg"), "dT": (scales * ((t - 280) / 5 + 2e3 * q), "K/s")}
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, size in sizes.items():
            file.createDimension(name, None if name == order[0] == "time" else size)
            coordinate = file.createVariable(name, "f8", (name,))
            coordinate[:] = np.arange(size) / (4 if name == "time" else 0.1)
            coordinate.units = f"days since 2000-01-{day + 1:02}" if name == "time" else f"units of {name}"
        for name, (values, units) in fields.items():
            is_packed = packed and name == "T"
            fill = -32000 + day if is_packed else -9999.0 - day
            variable = file.createVariable(name, "i2" if is_packed else "f4", order, fill_value=fill)
            variable.units, variable.long_name = units, f"the field {name}"
            if is_packed:
                variable.scale_factor, variable.add_offset = 0.002 * (day + 1), 275.0 + day
            variable[:] = np.ma.masked_array(values, land).transpose([FIELD.index(one) for one in order])
        file.createVariable("height", "f4", ("lat", "lon"))[:] = np.arange(np.prod(shape[2:])).reshape(shape[2:])
        file.createVariable("ps", "f8", ("time", "lat", "lon"))[:] = 1e5 + random.normal(size=shape)[:, 0]
    return path


def columns(paths, names, sample_dims=COLUMNS):
    """A row for each sample, in the order of the file, with the variables one after another."""
    rows = []
    for path in paths:
        with netCDF4.Dataset(path) as file:
            counting = [name for name in file["T"].dimensions if name in sample_dims.split()]
            sizes = [len(file.dimensions[name]) for name in counting]
            parts = []
            for variable in (file[name] for name in names.split()):
                dimensions = list(variable.dimensions)
                values = np.ma.filled(variable[:].astype("f8"), np.nan)
                for name in counting:
                    if name not in dimensions:
                        values, dimensions = values[..., None], [*dimensions, name]
                values = np.moveaxis(values, [dimensions.index(name) for name in counting], range(len(sizes)))
                values = np.broadcast_to(values, sizes + list(values.shape[len(sizes) :]))
                parts.append(values.reshape(np.prod(sizes), -1))
            rows.append(np.hstack(parts))
    return np.vstack(rows)


def at_sea(rows):
    return ~np.isnan(rows).any(1)
