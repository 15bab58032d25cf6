// An operation with several kernels has a table of them, the most special first. Each row has a name and says which
// jobs it takes. The first row that takes a job does it.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

namespace neurtran {

/// While it lives, the plans that this thread makes try the kernel of this name before the others. Tests use it.
class ForcedKernel {
 public:
  explicit ForcedKernel(std::string_view name) : name_(name), outer_(std::exchange(latest, this)) {}
  ~ForcedKernel() { latest = outer_; }
  ForcedKernel(const ForcedKernel&) = delete;
  ForcedKernel& operator=(const ForcedKernel&) = delete;

  /// How many jobs that kernel has taken.
  [[nodiscard]] std::int64_t jobs() const { return jobs_; }

  /// Calls `attempt(row, is_forced)` on the rows of `table` until it gives true.
  template <class Table, class Attempt>
  static void choose(const Table& table, const Attempt& attempt) {
    for (const auto& row : table) {
      if (latest == nullptr || row.name != latest->name_ || !attempt(row, true)) continue;
      ++latest->jobs_;
      return;
    }
    for (const auto& row : table) {
      if (attempt(row, false)) return;
    }
  }

 private:
  static inline thread_local ForcedKernel* latest = nullptr;

  std::string_view name_;
  ForcedKernel* outer_;
  std::int64_t jobs_ = 0;
};

}  // namespace neurtran
