#pragma once

#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {

/// PyTorch exports `y[mask] = number` as a scatter to the places from `NonZero`, whose count depends on the data. This
/// turns it into a `Where`, and drops the nodes that only it needed. The file is flat and upgraded.
void resolve_masked_fills(File& file);

}  // namespace neurtran::io::onnx
