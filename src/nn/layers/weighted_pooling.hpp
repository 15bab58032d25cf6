// A pooling with a power, a mask or weights, in terms of plain ones.
#pragma once

#include <functional>

#include "base/pooling_rule.hpp"
#include "graph/builder.hpp"

namespace neurtran {

/// Joins the cells of each of a pooling's windows by their sum, their mean or their maximum.
using WindowReducer = std::function<Value(Value x, const PlacedPooling& pooling, PoolMode mode)>;

/// The forward pass. `weights` are those of the cells, or empty, and `fill` is the result of a window without any.
Value pooled_with(const WindowReducer& reduce, Value x, const PlacedPooling& pooling, Value weights, double fill);

/// `x`, with `neutral` in the cells that have no weight.
Value masked_cells(Value x, Value weights, double neutral);

}  // namespace neurtran
