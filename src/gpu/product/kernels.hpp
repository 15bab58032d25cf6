// The texts of the products' kernels. Each adds to a source that has the buffers `a`, `b` and, if there are parts,
// `parts`, and the macros of an `ElementLoop` whose given values are the sums.
#pragma once

#include "gpu/product/tiling.hpp"
#include "gpu/source.hpp"

namespace neurtran::gpu {

/// Groups that take the operands through shared memory, and threads with a tile of sums in registers.
Source tiled_kernel(Source source, const Product& product, const Tiling& tiling, const Driver::Traits& traits);

/// For factors in bfloat16, which go to shared memory several stages ahead of the tensor cores. If the loop has sums,
/// each tile writes its own to a row of the buffer `column_sums`, as `PartialSums` has them.
Source pipelined_kernel(Source source, const Product& product, const Tiling& tiling, const Driver::Traits& traits);

/// Threads that read their own operands, side by side along the columns and then the batches.
Source direct_kernel(Source source, const Product& product, const Tiling& tiling);

/// Sums the parts, which are (parts, batches, rows, columns). A group takes `joined_by_group` outputs.
Source joining_kernel(Source source, const Product& product, const Tiling& tiling, const Driver::Traits& traits);
std::int64_t joined_by_group(const Tiling& tiling, const Driver::Traits& traits);

struct Finishing {
  Source source;
  std::int64_t share;  ///< The elements of a group.
};

/// Runs the loop on sums that are already in the buffer of that name.
Finishing finishing_kernel(Source source, const Product& product, std::string_view sums, bool has_long_indices,
                           const Driver::Traits& traits);

/// What all but the last start with: the types, the extents, `locate_a` to `locate_c`, and `locate_sum`, which says
/// where a sum goes. With parts, the loop's macros then write to those. `DELIVER(sum, at)` runs them on one element.
void add_product(Source& source, const Product& product, const Tiling& tiling);

/// Defines the tile, and gives statements that find a group's `batch`, `part`, `first_row` and `first_column`, and the
/// `begin` and the `end` of its terms.
std::string add_tile_place(Source& source, const Product& product, const Tiling& tiling);

}  // namespace neurtran::gpu
