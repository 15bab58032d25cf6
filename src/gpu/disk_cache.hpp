// Compiled kernels on disk, for any number of processes at once. A cache that cannot be read or written is no failure.
//
// It lies in neurtran/kernels under NEURTRAN_CACHE_DIR, else XDG_CACHE_HOME, else ~/.cache. An empty NEURTRAN_CACHE_DIR
// turns it off. A file holds its whole key and a checksum, so one that is another key's, or damaged, is only a miss.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace neurtran::gpu {

std::optional<std::string> read_cached(std::string_view key);
void write_cached(std::string_view key, std::string_view binary);

/// Removes the kernels that have been unused for longest, until the files hold at most `most_bytes`.
void trim_cache(std::uintmax_t most_bytes = 512 << 20);

}  // namespace neurtran::gpu
