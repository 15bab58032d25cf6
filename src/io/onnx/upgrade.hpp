#pragma once

#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {

/// Before it, shapes and types were attributes in forms that no exporter writes any more.
inline constexpr std::int64_t oldest_opset = 6;

/// Turns Constant nodes into entries of `file.constants`, and rewrites what the file's opset spells otherwise than the
/// layers do.
void upgrade(File& file);

}  // namespace neurtran::io::onnx
