#pragma once

#include <cstdint>

/// Only reads `source` and writes `target`, on OpenMP's threads. The sizes are in bytes.
void read_and_write(const void* source, std::int64_t source_size, void* target, std::int64_t target_size);
