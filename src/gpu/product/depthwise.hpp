// Convolutions in which each channel keeps to itself. A thread takes four channels of a strip of cells along the last
// axis, so that it reads each cell once for all the taps along that axis.
#pragma once

#include "gpu/elements/element_loop.hpp"
#include "gpu/product/product.hpp"

namespace neurtran::gpu {

/// Whether these kernels take the convolution.
bool is_depthwise(const ConvolutionShape& shape);

/// The weights that it reads are (taps, channels). For the gradient of the weights, `ending` must be a plain store.
void emit_depthwise(const ConvolutionShape& shape, ValueId a, ValueId b, const ElementLoop& ending,
                    const Emitter& emitter);

}  // namespace neurtran::gpu
