// The rows of the table of pooling kernels, in its order.
#pragma once

#include "cpu/pool/pool.hpp"

namespace neurtran::cpu {

/// A global pooling of a large field, which threads can share.
PoolKernelRow chunked_kernel();

/// Maxima and averages of 8-bit integers that keep their scale, without converting them.
PoolKernelRow bytes_kernel();

/// Channels last, pixel by pixel, for any type.
PoolKernelRow pixelwise_kernel();

/// Every other job that needs staging. Only this kernel and the first take more of their fields than the data.
PoolKernelRow staged_kernel();

/// Whether this is the backward pass of a global maximum that must find its places, and needs no staging otherwise.
bool is_global_maximum_without_places(const PoolJob& job);

/// A global pooling is a reduction, and the transpose of a global sum a broadcast.
PoolKernelRow global_kernel();

/// Channels first, the sum or the average of 3 × 3 cells around each cell of small planes.
PoolKernelRow box_filter_kernel();

/// Channels first, square windows of 2 and 3 in one pass.
PoolKernelRow small_window_kernel();

/// Channels first, small windows in one pass, with AVX-512.
PoolKernelRow shuffled_kernel();

/// Channels first, small planes, as the channels of the pixelwise kernel.
PoolKernelRow reordered_kernel();

/// Whether only the rows are pooled, by windows that are all alike. Strips then have nothing to go down.
bool pools_plain_lines(const PoolJob& job);

/// Channels first, such lines and dilated windows, in a buffer that gives the rows their padding.
PoolKernelRow row_buffer_kernel();

/// Channels first, pools down the rows into a buffer, and then along them.
PoolKernelRow separable_kernel();

/// The same for small windows with a stride of 1 along the rows. Each cell looks at the windows that read it.
PoolKernelRow max_gather_kernel();

/// As the next, channels first, for planes whose rows are not very long.
PoolKernelRow plane_scatter_kernel();

/// The backward pass of a maximum with few windows for its cells: clears the target, and visits each window's place.
PoolKernelRow max_scatter_kernel();

/// Whether this is a backward pass, channels first, whose windows tile the rows, so that the direct kernel has vectors.
bool hands_whole_vectors_back(const PoolJob& job);

/// Gathers all the taps of each cell at once. It takes every job that needs no staging.
PoolKernelRow direct_kernel();

}  // namespace neurtran::cpu
