// A network as Fortran or C source.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "train/trainer.hpp"

namespace neurtran::io {

/// Whether the name ends in .f90, .F90 or .c.
bool is_source_name(const std::filesystem::path& path);

/// `shapes` has the whole shape of each input, or is empty if the model has no free extents. It also writes the header
/// of a C source, and the weights of a large network. It replaces only files that it has written, and that nobody has
/// changed.
void save_source(const std::filesystem::path& path, const TrainableModel& net,
                 const std::vector<std::vector<std::int64_t>>& shapes);

}  // namespace neurtran::io
