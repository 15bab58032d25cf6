// NVRTC, which needs neither a GPU nor its driver. An architecture is a number such as 90, for capability 9.0.
#pragma once

#include <string>

namespace neurtran::gpu::cuda {

/// Hopper. No later architecture has its instructions for groups of warps.
inline constexpr int with_warp_groups = 90;

/// All that decides the binary of a source.
std::string compiler_of(int architecture);

/// Machine code or, for a card that is newer than NVRTC, PTX.
std::string compile(const std::string& source, int architecture);

}  // namespace neurtran::gpu::cuda
