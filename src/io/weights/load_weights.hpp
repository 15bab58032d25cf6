#pragma once

#include <filesystem>

#include "neurtran/weight_options.hpp"
#include "nn/model/model.hpp"

namespace neurtran::io::weights {

/// `model` with the weights in a file, whose kind its contents tell.
Model load(const std::filesystem::path& path, const Model& model, const WeightOptions& options);

}  // namespace neurtran::io::weights
