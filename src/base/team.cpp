#include "base/team.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "neurtran/settings.hpp"

namespace neurtran {
namespace {

constexpr int max_threads = 4096;
std::atomic<int> thread_limit{0};

}  // namespace

void set_num_threads(int count) {
  if (count < 0 || count > max_threads) {
    invalid("the number of threads must be from 1 to ", max_threads, ", or 0 for OpenMP's choice, but is ", count);
  }
  thread_limit = count;
}

Memory& thread_workspace() {
  thread_local Memory workspace;
  return workspace;
}

int threads_for(std::int64_t work) {
  if (work < 2 * work_per_thread || omp_in_parallel() != 0) return 1;
  const int limit = thread_limit.load(std::memory_order_relaxed);
  return static_cast<int>(std::min<std::int64_t>(work / work_per_thread, limit > 0 ? limit : omp_get_max_threads()));
}

void wait_for_team(Share share) {
  // Without the test, a team of one would wait at a barrier of the host's region.
  if (share.count > 1) {
#pragma omp barrier
  }
}

void run_team(int threads, const void* body, void (*call)(const void*, Share)) {
  // OpenMP's workers outlive the call and go on to serve the host, so they must be born with its traps.
  const HostFloatMode host;
#pragma omp parallel num_threads(threads) default(none) firstprivate(body, call)
  {
    const OwnFloatMode own;
    call(body, Share{omp_get_thread_num(), omp_get_num_threads()});
  }
}

}  // namespace neurtran
