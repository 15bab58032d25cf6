// How NetCDF-4 lays its variables and dimensions out in HDF5. All of this needs a `Session`.
#pragma once

#include <string>

#include "io/hdf5/hdf5.hpp"

namespace neurtran::io {

/// The path of the HDF5 dataset that holds `variable`. If there is none, the error lists the file's variables.
std::string locate_variable(const hdf5::Id& file, const std::string& variable);

bool is_netcdf_variable(const hdf5::Id& dataset);

/// The lengths of the variable's dimensions. An unlimited one is as long as the longest variable that has it.
Extents dimension_lengths(const hdf5::Id& dataset);

}  // namespace neurtran::io
