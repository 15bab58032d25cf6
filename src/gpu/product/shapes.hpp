// What the nodes of a graph are as products.
#pragma once

#include <optional>

#include "gpu/product/product.hpp"
#include "transform/element_views.hpp"

namespace neurtran::gpu {

/// For any kind of convolution. One whose windows are single cells becomes a dense layer.
std::optional<ConvolutionShape> convolution_shape(const Graph& graph, const Node& node);

/// Whether the node is a product that can take factors in bfloat16. One with a very short side keeps its digits, and so
/// does one with a matrix that all batches share: that is a Fourier transform's or an interpolation's, which wait for
/// memory.
bool takes_rounded_factors(const Graph& graph, const ElementViews& views, const Node& node);

}  // namespace neurtran::gpu
