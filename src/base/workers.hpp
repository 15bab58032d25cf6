#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/memory.hpp"
#include "base/range.hpp"

namespace neurtran {

/// The barrier of a team. OpenMP's would wait for all the threads of a region, and would spin on a core that another
/// thread needs.
class Barrier {
 public:
  /// A waiting thread looks so many times before it offers its core to others. A look takes some tens of nanoseconds.
  explicit Barrier(int patience) : patience_(patience) {}

  void wait(std::int64_t threads);

  /// How long, in all, the threads of this process have left their cores to others while they waited.
  static std::chrono::nanoseconds time_given_away();

 private:
  alignas(cache_line) std::atomic<std::int64_t> arrived_{0};
  alignas(cache_line) std::atomic<unsigned> round_{0};
  int patience_;
};

/// Whether this process is a fork that has not started another program. The OpenMP workers that it may remember are
/// gone.
bool is_forked();

/// Calls `call(task, share, barrier)` on this thread and on workers that are not OpenMP's, `threads` in all, or fewer
/// if the system gives no more. The workers belong to the calling thread, and end with it.
void run_on_own_workers(int threads, const void* task, void (*call)(const void*, Share, Barrier&));

}  // namespace neurtran
