#pragma once

#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {

/// Makes a file one flat list of nodes. A call of one of the file's functions becomes a copy of the function's nodes.
/// The graphs of `If`, `Loop` and `Scan` go between the markers of nn/build/control_flow.hpp.
void flatten(File& file);

}  // namespace neurtran::io::onnx
