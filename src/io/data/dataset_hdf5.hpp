// The datasets of an HDF5 file, with their types and attributes. All of this needs a `Session`.
#pragma once

#include <string>
#include <vector>

#include "io/hdf5/hdf5.hpp"
#include "io/stored_numbers.hpp"

namespace neurtran::io {

/// Fails if there is something at `path` that cannot be opened.
bool is_dataset(const hdf5::Id& file, const std::string& path);

/// For a message. One that cannot be opened says so.
std::vector<Text> dataset_titles(const hdf5::Id& file);

/// Whether NetCDF has left its marks on the object, or on the root of its file.
bool is_from_netcdf(const hdf5::Id& object);

NumberType number_type(const hdf5::Id& type);

/// The type in which a `Coding` takes the dataset's numbers.
hdf5::Id memory_type_of(const hdf5::Id& dataset);

/// It serves as long as `dataset` is open.
AttributeFinder attributes_of(const hdf5::Id& dataset);

}  // namespace neurtran::io
