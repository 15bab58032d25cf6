#pragma once

#include <cstddef>
#include <cstdint>

#include "base/pooling_rule.hpp"
#include "base/team.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// Moves values between the elements of `pooled` and their `positions` in `unpooled`, which need not lie in their
/// windows. The arrays may have any strides. Positions count in row-major order from `origin`, and each must lie in
/// its own outer array or be `no_position`.
///
/// A thread owns stretches of `unpooled`, so sums have one order. A first pass notes the range of each block of
/// positions, so that a stretch need look at only the few blocks that reach it.
struct Scatter {
  ScatterPass pass;
  ConstView pooled;
  ConstView positions;
  ConstView unpooled;
  std::int64_t origin;
  std::int64_t no_position = -1;
  std::int64_t outer;
  Quantization pooled_scale;
  Quantization unpooled_scale;

  /// What each thread needs.
  static std::int64_t scratch_bytes(std::int64_t unpooled_size_of_one);

  /// What the threads need in common.
  static std::int64_t shared_bytes(std::int64_t pooled_size);

  /// All the threads of a team must call it. If a position is out of its range, it writes nothing and gives false.
  [[nodiscard]] bool run(Share share, Scratch scratch) const;
};

/// Fails unless each position lies in its own of the `outer` arrays, which have `size` elements each, or is `origin -
/// 1`.
void require_positions(const ConstView& positions, std::int64_t origin, std::int64_t outer, std::int64_t size);

}  // namespace neurtran::cpu
