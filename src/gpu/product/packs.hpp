#pragma once

#include <cstdint>

#include "gpu/source.hpp"

namespace neurtran::gpu {

/// The elements in 16 bytes.
std::int64_t pack_width(DataType type);

/// For a source that has the type `Real`, this adds `Pack`, which holds `PACK` of those, and the functions
/// `read_global`, `write_global`, `read_shared` and `write_shared`. The `width` of such a move must be known when it is
/// compiled.
void add_packs(Source& source, DataType type);

}  // namespace neurtran::gpu
