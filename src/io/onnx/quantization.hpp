#pragma once

#include <filesystem>
#include <optional>

#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {

/// Turns the scale and the zero point of each QuantizeLinear and DequantizeLinear into `own_attributes`, and spells
/// ONNX Runtime's QLinearAveragePool, and its global form, out as a pooling between two such nodes.
///
/// If the network holds 8-bit integers, as its input or `type` says, each such three nodes become one pooling.
void read_quantization(File& file, const std::filesystem::path& path, std::optional<DataType> type);

}  // namespace neurtran::io::onnx
