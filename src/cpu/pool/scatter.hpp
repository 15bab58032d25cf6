#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// The backward pass of a maximum from positions, which need not lie in their windows: each element of `source`
/// is added to the element of a cleared `target` that its position names.
struct Scatter {
  const void* source;
  const void* positions;
  void* target;
  DataType type;
  DataType position_type;  ///< int32 or int64.
  std::int64_t origin;
  std::int64_t outer;
  std::int64_t source_size;  ///< The elements of one outer array.
  std::int64_t target_size;
};

/// The first element of this share whose position lies outside its own outer array, or -1.
std::int64_t first_stray_position(const Scatter& job, Share share);

/// A thread owns a stretch of the target, so sums have one order. No position may be stray.
void scatter(const Scatter& job, Share share);

}  // namespace neurtran::cpu
