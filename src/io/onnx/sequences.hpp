#pragma once

#include <filesystem>

#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {

/// Rewrites the nodes that make and use sequences, so that only arrays are left. The file is flat and upgraded.
void resolve_sequences(File& file, const std::filesystem::path& path);

}  // namespace neurtran::io::onnx
