// Stores that bypass the caches need not read the lines that they fill, which saves a third or more of the traffic.
#pragma once

#include <hwy/cache_control.h>

#include <cstdint>

namespace neurtran::cpu {

/// Whether a target of this size would be gone from the caches by the time that it is read.
constexpr bool is_beyond_caches(std::int64_t bytes) { return bytes > (16 << 20); }

/// Makes such stores visible to other threads.
inline void finish_streaming() { hwy::FlushStream(); }

}  // namespace neurtran::cpu
