// Copies along the middle axis of arrays `[outer, extent, inner]`.
#pragma once

#include <cstdint>
#include <optional>

#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// `count` rows of `bytes` bytes, and how many bytes apart they lie.
struct Rows {
  std::int64_t count;
  std::int64_t bytes;
  std::int64_t source_pitch;
  std::int64_t target_pitch;
};

/// Writes zeros if `source` is null.
void copy_rows(const Rows& rows, const void* source, void* target, Share share);

/// Between the whole array `[outer, extent, middle, inner]` and the gathered one `[outer, count, middle, inner]`. The
/// indices are `[outer, count, middle]` if it `is_batched`. Otherwise they are `[count]`, and `middle` is 1.
struct Indexing {
  DataType type;
  const void* source;
  const std::int64_t* indices;
  void* target;
  std::int64_t outer;
  std::int64_t extent;
  std::int64_t count;
  std::int64_t middle;
  std::int64_t inner;
  std::int64_t pitch;  ///< How many elements apart the rows of `inner` lie in the gathered array.
  bool is_batched;
};

// An index that names no position stands for zeros. These give such an index, in the share that meets it.

std::optional<std::int64_t> gather(const Indexing& job, Share share);

/// Each share owns a stretch of the target, and adds to it in the order of the indices.
std::optional<std::int64_t> scatter_add(const Indexing& job, Share share);
std::optional<std::int64_t> scatter_max(const Indexing& job, Share share);

}  // namespace neurtran::cpu
