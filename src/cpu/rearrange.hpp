#pragma once

#include <span>

#include "base/range.hpp"
#include "cpu/lattice.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// Copies a share of the elements that a nest of at most `max_rank` loops visits: a transposition, a broadcast or
/// a plain copy. The innermost loop writes consecutive elements.
using RearrangeKernel = void (*)(std::span<const Level> levels, const void* source, void* target, Share share);

RearrangeKernel rearrange_kernel(DataType type);

}  // namespace neurtran::cpu
