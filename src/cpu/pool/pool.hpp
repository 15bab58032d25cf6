#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/pooling_rule.hpp"
#include "base/range.hpp"

namespace neurtran::cpu {

/// How the places of maxima are kept.
enum class PlaceFormat : std::uint8_t {
  none,
  taps,         ///< Tap numbers, of the rule's `place_type`.
  positions32,  ///< Positions in the whole input. Only the forward pass writes these.
  positions64,
};

/// One pass of one pooling, for any number of `outer` arrays.
struct PoolJob {
  PoolingRule rule;
  PoolPass pass;
  DataType type;
  std::int64_t inner;
  PlaceFormat places;
};

struct PoolArrays {
  const void* source;
  void* target;
  void* places;  ///< Shaped like the pooling's output. Only the forward pass writes it.
  std::int64_t outer;
  std::int64_t origin = 0;  ///< What positions count from.
};

class PoolKernel {
 public:
  PoolKernel() = default;
  PoolKernel(const PoolKernel&) = delete;
  PoolKernel& operator=(const PoolKernel&) = delete;
  virtual ~PoolKernel() = default;

  /// What each thread needs, starting on a cache line.
  [[nodiscard]] virtual std::int64_t scratch_bytes() const = 0;

  virtual void run(const PoolArrays& arrays, Share share, std::byte* scratch) const = 0;
};

/// The first of the kernels below that takes the job.
std::unique_ptr<const PoolKernel> pool_kernel(PoolJob job);

/// The work for one `outer` array.
std::int64_t pool_work(const PoolJob& job);

/// A sum or an average over whole axes is a reduction, and its transpose a broadcast. Null for any other job.
std::unique_ptr<const PoolKernel> global_average_kernel(const PoolJob& job);

/// Channels first, the common small windows in one pass. Null for any other job.
std::unique_ptr<const PoolKernel> walking_kernel(const PoolJob& job);

/// Channels first, pools the rows into a buffer and then the buffer's columns. Null where that does not pay.
std::unique_ptr<const PoolKernel> two_stage_kernel(const PoolJob& job);

/// Gathers all the taps of each cell at once. Takes every job.
std::unique_ptr<const PoolKernel> direct_kernel(const PoolJob& job);

}  // namespace neurtran::cpu
