// The checkpoint format, which docs/checkpoints.md describes. A change to it needs a new version, and a file of that
// version in tests/data.
#pragma once

#include <filesystem>
#include <string>

#include "io/file_image.hpp"
#include "io/model_file.hpp"

namespace neurtran::io {

/// The bytes of the file. It borrows the network's arrays.
FileImage checkpoint_image(const TrainableModel& net);

TrainableModel read_checkpoint(const std::filesystem::path& path, const Overrides& overrides);

/// From the bytes that `checkpoint_image` gives.
TrainableModel read_checkpoint_image(std::string& bytes, const Overrides& overrides);

/// Fails, and names the object, if this HDF5 file holds anything that is no part of a checkpoint.
void require_only_checkpoint(const std::filesystem::path& path);

}  // namespace neurtran::io
