#pragma once

#include "gpu/kernel_writer.hpp"

namespace neurtran::gpu {

/// Sorts each line of `count` int64 `keys` stably into `sorted`, and writes to `entries` where in its line each came
/// from.
void emit_sort(ValueId keys, Extent count, ValueId sorted, ValueId entries, const Emitter& emitter);

}  // namespace neurtran::gpu
