#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// Writes a number for each of `places`, from a hash of `key` and that place. It is 1 if the hash is below
/// `bound`, and else 0; or, from a uniform kernel, one of 2^23 evenly spaced numbers between 0 and 1.
using NoiseKernel = void (*)(std::uint64_t key, std::uint32_t bound, Range places, void* to);

NoiseKernel noise_kernel(DataType type, bool is_uniform);

}  // namespace neurtran::cpu
