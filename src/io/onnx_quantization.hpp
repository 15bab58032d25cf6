#pragma once

#include <filesystem>

#include "io/onnx_proto.hpp"

namespace neurtran::io::onnx {

/// Turns each quantised pooling into a plain node, with its scales and zero points as `own_attributes`. That is a
/// pooling between a DequantizeLinear and a QuantizeLinear, or ONNX Runtime's QLinearAveragePool and its global form.
void fold_quantized_poolings(File& file, const std::filesystem::path& path);

}  // namespace neurtran::io::onnx
