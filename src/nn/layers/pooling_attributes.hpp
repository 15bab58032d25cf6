#pragma once

#include "base/array.hpp"
#include "base/pooling_rule.hpp"
#include "neurtran/cells.hpp"
#include "nn/layers/table.hpp"

namespace neurtran {

/// The pooling of `layer` on an input whose spatial axes come last or, channels last, just before the last. A global
/// pooling, and one with no `kernel_shape`, takes the input to have one axis of samples and one of channels.
/// It allocates nothing unless it fails.
PlacedPooling place_pooling(const layers::Pooling& layer, DataType type, const Shape& input, Layout layout);

/// The same for a pooling on its own, which is not parsed yet.
PlacedPooling place_pooling(const Layer& layer, DataType type, const Shape& input);

/// The mask and the weights as one array, with those spatial extents of the input that are not free.
Array cell_weights(const Cells& given, const PlacedPooling& pooling, DataType type, const Shape& input);

/// Warns of the `initializers` that came with a node's attributes.
void warn_of_initializers(const Layer& layer, const Text& owner);

/// Whether it leaves its kernel to the default.
bool lacks_kernel(const layers::Pooling& layer);

/// A pooling that comes from a file may not do that.
void require_kernel_shape(const Layer& layer);

}  // namespace neurtran
