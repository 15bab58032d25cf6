#pragma once

#include <memory>

#include "neurtran/training.hpp"
#include "train/data/source.hpp"

namespace neurtran::io {

/// Opens a variable of an HDF5 or NetCDF-4 file, as docs/datasets.md describes. Its errors name both.
std::shared_ptr<const Source> open_dataset(const Dataset& dataset);

/// Whether a source may be read while the host runs, which may be calling HDF5 or NetCDF itself.
bool can_read_in_background();

}  // namespace neurtran::io
