// What trains in the files of PyTorch's two exporters.
#pragma once

#include <filesystem>

#include "io/onnx/weights.hpp"

namespace neurtran::io::onnx {

/// Whether the file has the default exporter's list of the module's parameters and buffers.
bool has_signature(const File& file);

/// Reads the roles from that list, and from what the exporter notes on each initialiser and node. It gives the nodes
/// back their biases of zeros, and adds a stand-in for each other parameter that the exporter dropped.
Roles roles_from_signature(File& file);

/// For the older exporter, which marks no parameter. Only the weights of PyTorch's own layers can be recognised. A
/// copy of an initialiser that proves to be an array of its own loses its `original`.
Roles roles_of_torch_layers(File& file, const std::filesystem::path& path);

}  // namespace neurtran::io::onnx
