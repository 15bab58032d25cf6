#pragma once

#include <filesystem>

#include "io/model_file.hpp"

namespace neurtran::io {

/// Turns each node of an ONNX file into the layer of the same name, and each initialiser into a `Constant` layer.
TrainableModel import_onnx(const std::filesystem::path& path, const Overrides& overrides);

}  // namespace neurtran::io
