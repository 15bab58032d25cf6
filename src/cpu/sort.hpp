#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// From `[outer, extent, inner]` to the positions `[outer, count, inner]`, with the meaning of `ops::ArgSort`.
struct Sorting {
  DataType type;
  const void* source;
  std::int64_t* target;
  std::int64_t outer;
  std::int64_t extent;
  std::int64_t count;
  std::int64_t inner;
  bool is_descending;
};

std::int64_t sorting_scratch_bytes(std::int64_t extent, std::int64_t count);

void argsort(const Sorting& job, Share share, void* scratch);

}  // namespace neurtran::cpu
