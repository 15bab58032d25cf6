// Which products go to the vendor's libraries.
#pragma once

#include "gpu/kernel_writer.hpp"
#include "gpu/product/launcher.hpp"

namespace neurtran::gpu {

/// Whether a convolution of bfloat16 is faster there than with an epilogue of its own.
bool is_left_to_libraries(const ConvolutionShape& shape, const Emitter& emitter);

/// For a `product` of dense matrices.
Delegation delegate_matrices(const Product& product, const Emitter& emitter);

/// `product` is that of `shape`. For the weights of a dense layer, it is transposed.
Delegation delegate_convolution(const ConvolutionShape& shape, const Product& product, const Emitter& emitter);

}  // namespace neurtran::gpu
