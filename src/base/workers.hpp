#pragma once

#include <atomic>
#include <cstdint>

#include "base/memory.hpp"
#include "base/range.hpp"

namespace neurtran {

/// The barrier of a team that is not the whole of an OpenMP region, whose own barrier waits for all its threads.
class Barrier {
 public:
  void wait(std::int64_t threads);

 private:
  alignas(cache_line) std::atomic<std::int64_t> arrived_{0};
  alignas(cache_line) std::atomic<unsigned> round_{0};
};

/// Whether this process is a fork that has not started another program. The OpenMP workers that it may remember are
/// gone.
bool is_forked();

/// Calls `call(task, share, barrier)` on this thread and on workers that are not OpenMP's, `threads` in all, or fewer
/// if the system gives no more. The workers belong to the calling thread, and end with it.
void run_on_own_workers(int threads, const void* task, void (*call)(const void*, Share, Barrier&));

}  // namespace neurtran
