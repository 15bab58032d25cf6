#pragma once

#include "graph/builder.hpp"

namespace neurtran {

class LayerContext;

namespace layers {

/// NumPy's product, of operands with at least two axes. The samples may lie on a leading axis, or along the rows of `a`
/// if `b` has no free extent or is one matrix.
Value matrix_product(const LayerContext& context, Value a, Value b);

}  // namespace layers
}  // namespace neurtran
