#include "base/team.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "base/workers.hpp"
#include "neurtran/settings.hpp"

namespace neurtran {
namespace {

constexpr int max_threads = 4096;
std::atomic<int> thread_limit{0};
std::atomic<bool> shares_any_work{false};
thread_local int own_limit = max_threads;
thread_local Barrier* own_barrier = nullptr;

/// A thread that neurtran starts would inherit the one place that its maker is bound to.
bool are_threads_bound() { return omp_get_proc_bind() != omp_proc_bind_false; }

int available_threads() {
  if (is_forked() && are_threads_bound()) return 1;
  const int limit = thread_limit.load(std::memory_order_relaxed);
  return limit > 0 ? limit : omp_get_max_threads();
}

/// What each thread of a team is to do.
struct TeamTask {
  /// With no `barrier`, the team is a whole OpenMP region.
  void run(Share share, Barrier* barrier) const {
    const OwnFloatMode own;
    const TeamLimit no_nesting(1);
    own_barrier = barrier;
    call(body, share);
  }

  const void* body;
  void (*call)(const void*, Share);
};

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
  if (shares_any_work.load(std::memory_order_relaxed)) work = max_threads * work_per_thread;
  if (work < 2 * work_per_thread || omp_in_parallel() != 0) return 1;
  return static_cast<int>(std::min<std::int64_t>({work / work_per_thread, own_limit, available_threads()}));
}

EagerTeams::EagerTeams() { shares_any_work = true; }

EagerTeams::~EagerTeams() { shares_any_work = false; }

TeamLimit::TeamLimit(int count) : before_(std::exchange(own_limit, count)) {}

TeamLimit::~TeamLimit() { own_limit = before_; }

void wait_for_team(Share share) {
  // Without the test, a team of one would wait at a barrier of the host's region.
  if (share.count <= 1) return;
  if (own_barrier != nullptr) return own_barrier->wait(share.count);
#pragma omp barrier
}

void run_team(int threads, const void* body, void (*call)(const void*, Share)) {
  // OpenMP's workers outlive the call and go on to serve the host, so they must be born with its traps.
  const HostFloatMode host;
  const TeamTask task{body, call};
  // libgomp ends the workers that a region leaves out, and their `threadprivate` data with them. So a region never has
  // fewer threads than the host's, and spare ones pass it by. Under a limit, which is set because cores are short,
  // those would still spin, so neurtran then has workers of its own. It needs them after a fork too, which libgomp's do
  // not survive.
  const int hosts_threads = omp_get_max_threads();
  if (is_forked() || (available_threads() != hosts_threads && !are_threads_bound())) {
    return run_on_own_workers(threads, &task, [](const void* erased, Share share, Barrier& barrier) {
      static_cast<const TeamTask*>(erased)->run(share, &barrier);
    });
  }
  Barrier barrier;
#pragma omp parallel num_threads(std::max({threads, hosts_threads, available_threads()})) default(none) \
    firstprivate(task, threads) shared(barrier)
  {
    const Share share{omp_get_thread_num(), std::min(threads, omp_get_num_threads())};
    if (share.index < share.count) task.run(share, share.count < omp_get_num_threads() ? &barrier : nullptr);
  }
}

}  // namespace neurtran
