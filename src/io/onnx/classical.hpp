#pragma once

#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {

/// Spells out the scalers and the linear models of the domain ai.onnx.ml, which scikit-learn's converter writes, in
/// ONNX's own operators. The other nodes of that domain stay.
void spell_out_classical(File& file);

}  // namespace neurtran::io::onnx
