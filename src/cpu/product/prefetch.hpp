#pragma once

#include <algorithm>
#include <cstdint>

#include "base/memory.hpp"
#include "base/range.hpp"

namespace neurtran::cpu {

/// Memory that products fetch into the second-level cache while they work, at an even pace, for those that follow.
class Prefetch {
 public:
  /// A register tile calls `step` after so many terms.
  static constexpr std::int64_t terms_per_step = 32;

  Prefetch() = default;

  /// Fetches `rows` stretches of `bytes` that lie `pitch` bytes apart, while tiles sum `terms` terms in all. They may
  /// lie beyond the end of the array.
  Prefetch(const void* array, std::int64_t offset, std::int64_t rows, std::int64_t bytes, std::int64_t pitch,
           std::int64_t terms)
      : at_(reinterpret_cast<std::uintptr_t>(array) + static_cast<std::uintptr_t>(offset)),
        row_lines_(ceil_divide(bytes, cache_line)),
        left_in_row_(row_lines_),
        left_(rows * row_lines_),
        gap_(static_cast<std::uintptr_t>(pitch - row_lines_ * cache_line)),
        lines_per_step_(std::min(most_lines, ceil_divide(left_ * terms_per_step, std::max<std::int64_t>(1, terms)))) {}

  /// Has `other` fetch beside this one.
  void share_steps_with(Prefetch& other) { other_ = &other; }

  [[nodiscard]] bool is_done() const { return left_ <= 0 && (other_ == nullptr || other_->left_ <= 0); }

  __attribute__((always_inline)) void step() {
    for (Prefetch* each = this; each != nullptr; each = each->other_) each->fetch_lines();
  }

  /// Fetches all the rest at once. As a function of its own it would have no effect that GCC keeps.
  __attribute__((always_inline)) void finish() {
    while (left_ > 0) fetch_lines();
  }

 private:
  static constexpr std::int64_t most_lines = 40;  ///< More at once would stall the core.

  __attribute__((always_inline)) void fetch_lines() {
    if (left_ <= 0) return;
    left_ -= lines_per_step_;
    std::uintptr_t at = at_;
    for (std::int64_t wanted = lines_per_step_; wanted > 0;) {
      const std::int64_t lines = std::min(wanted, left_in_row_);
      for (const std::uintptr_t end = at + static_cast<std::uintptr_t>(lines * cache_line); at != end; at += cache_line)
        __builtin_prefetch(reinterpret_cast<const void*>(at), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      wanted -= lines;
      left_in_row_ -= lines;
      if (left_in_row_ > 0) break;
      left_in_row_ = row_lines_;
      at += gap_;
    }
    at_ = at;
  }

  Prefetch* other_ = nullptr;
  std::uintptr_t at_ = 0;
  std::int64_t row_lines_ = 0;
  std::int64_t left_in_row_ = 0;
  std::int64_t left_ = 0;
  std::uintptr_t gap_ = 0;
  std::int64_t lines_per_step_ = 0;
};

}  // namespace neurtran::cpu
