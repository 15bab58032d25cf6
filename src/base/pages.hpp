#pragma once

#include <cstdint>

#include "base/array.hpp"

namespace neurtran {

/// A block of more bytes is worth giving back to the system, though using it again then costs page faults.
inline constexpr std::int64_t large_block = 1 << 20;

/// Lets the system take the pages that lie wholly within a large block, whose contents are then lost. Freeing the block
/// is not enough, since the allocator may keep it.
void discard_pages(void* data, std::int64_t bytes);

inline void discard_pages(Memory& memory) { discard_pages(memory.data(), memory.size()); }
inline void discard_pages(Array& array) { discard_pages(array.view().mutable_data(), reach_of(array.view()).end); }

}  // namespace neurtran
