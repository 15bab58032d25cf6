#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/range.hpp"
#include "cpu/rearrange.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// Fast Fourier transforms along the middle axis of arrays `[outer, count, inner]`, with the meaning of
/// `ops::FourierForm`. Each lane of a vector holds a line of its own, so no line's bits depend on another.
struct FourierJob {
  struct Side {
    std::array<void*, 2> parts;  ///< The second is null on a real side.
    std::span<const Range> places;
    std::int64_t count;
    bool has_twins;
  };

  Side from;
  Side to;
  std::int64_t outer;
  std::int64_t inner;
  std::int64_t length;
  bool is_inverse;

  /// Pairs of reals then count as complex numbers, in a transform of half the length. One side must be real.
  bool is_halved;

  std::span<const std::int64_t> radices;  ///< Each is 2, 3, 4, 5 or 7. Their product is the length, or half of it.
  const void* roots;                      ///< Both parts of each power of the transform's root of unity.
  RearrangeKernel rearrange;
};

struct FourierKernel {
  void (*run)(const FourierJob& job, Share share, void* scratch);
  std::int64_t scratch_per_position;  ///< In bytes.
};

FourierKernel fourier_kernel(DataType type);

}  // namespace neurtran::cpu
