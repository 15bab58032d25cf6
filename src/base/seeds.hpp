#pragma once

#include <cstdint>

namespace neurtran {

/// The seed for a network that is given none: 0 for the first, and then another each time. Every run of a program gets
/// the same sequence, and each process that it forks gets one of its own.
std::int64_t next_seed();

}  // namespace neurtran
