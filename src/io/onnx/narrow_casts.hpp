#pragma once

#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {

/// Makes each Cast to an integer of 8 or 16 bits one to int64, which wraps round into that range. Its result may then
/// be moved, compared and cast again. Arithmetic on it would not wrap round as it should, and is refused.
void widen_narrow_casts(File& file);

}  // namespace neurtran::io::onnx
