// Any pooling as a gather of the windows and a reduction for each axis, for those that ONNX's nodes cannot do.
#pragma once

#include "base/pooling_rule.hpp"
#include "graph/builder.hpp"

namespace neurtran::io::onnx {

/// The forward pass. `weights` are those of the cells, or empty, and `fill` is the result of a window without any.
Value pooled_by_gathers(Value x, const PlacedPooling& pooling, Value weights = {}, double fill = 0);

/// For a max pooling, the int64 position in all of `x` of the first largest cell of each window.
Value positions_by_gathers(Value x, const PlacedPooling& pooling, Value weights);

}  // namespace neurtran::io::onnx
