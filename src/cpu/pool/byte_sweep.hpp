#pragma once

#include <cstdint>

#include "cpu/pool/sweep.hpp"

namespace neurtran::cpu {

inline constexpr std::int64_t largest_byte_divisor = 128;  ///< Its sums fit 15 bits.

/// The `mean` or the `max` of 8-bit integers whose result has the same scale and zero point, without converting them.
/// A line of a mean has no gaps, and one of a maximum a step of 1 or 2 in the source.
using ByteSweepKernel = void (*)(Combine combine, const Sweep& sweep, DataType type, std::int64_t zero_point);

ByteSweepKernel byte_sweep_kernel();

}  // namespace neurtran::cpu
