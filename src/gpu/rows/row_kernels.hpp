// The texts of a row program's kernels. Each adds to a source that has the buffers `in0`, `in1`, ... and `out0`, ... of
// the node, `packed` for the program's weights, and `parts` for what each group has added up.
#pragma once

#include <cstdint>

#include "gpu/rows/row_tiling.hpp"
#include "gpu/source.hpp"

namespace neurtran::gpu {

/// Writes the weights of each product as (depth, width) in whole quads, or for tensor cores. A thread takes one
/// element.
Source weight_packing_kernel(Source source, const RowProgram& program);

Source row_kernel(Source source, const RowProgram& program, const RowTiling& tiling, const Driver::Traits& traits);

/// The elements of the outputs that join the rows, which is the size of one group's part.
std::int64_t part_size(const RowProgram& program);

/// Adds up the parts in a fixed order. A group takes `part_elements_by_group` elements of each.
Source part_joining_kernel(Source source, const RowProgram& program, const RowTiling& tiling,
                           const Driver::Traits& traits);
inline constexpr std::int64_t part_elements_by_group = 32;

}  // namespace neurtran::gpu
