#include "base/team.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>

#include "base/crowding.hpp"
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

int barrier_patience() { return shares_any_work ? 0 : 4096; }

/// What each thread of a team is to do.
struct TeamTask {
  void run(Share share, Barrier& barrier) const {
    const OwnFloatMode own;
    const TeamLimit no_nesting(1);
    own_barrier = &barrier;
    call(body, share);
  }

  // libgomp ends the workers that a region leaves out, and their `threadprivate` data with them. So a region never has
  // fewer threads than the host's, and spare ones pass it by. Where cores are short, as a limit on the threads also
  // says, those would still spin, so neurtran then has workers of its own. It needs them after a fork too, which
  // libgomp's do not survive.
  void share_out(int threads, bool are_cores_short) const {
    Barrier barrier(barrier_patience());
    if (threads == 1) return run({}, barrier);
    const int hosts_threads = omp_get_max_threads();
    if (is_forked() || ((are_cores_short || available_threads() != hosts_threads) && !are_threads_bound())) {
      return run_on_own_workers(threads, this, [](const void* erased, Share share, Barrier& own) {
        static_cast<const TeamTask*>(erased)->run(share, own);
      });
    }
    const TeamTask task = *this;
#pragma omp parallel num_threads(std::max({threads, hosts_threads, available_threads()})) default(none) \
    firstprivate(task, threads) shared(barrier)
    {
      const Share share{omp_get_thread_num(), std::min(threads, omp_get_num_threads())};
      if (share.index < share.count) {
        task.run(share, barrier);
        if (task.ends_at_barrier) barrier.wait(share.count);
      }
    }
  }

  const void* body;
  void (*call)(const void*, Share);
  bool ends_at_barrier = false;  ///< The wait at the end of a region does not show whether cores are shared.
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
  if (share.count > 1) own_barrier->wait(share.count);
}

void run_team(int threads, const void* body, void (*call)(const void*, Share)) {
  // OpenMP's workers outlive the call and go on to serve the host, so they must be born with its traps.
  const HostFloatMode host;
  TeamTask task{body, call};
  if (thread_limit.load(std::memory_order_relaxed) > 0 || shares_any_work.load(std::memory_order_relaxed))
    return task.share_out(threads, false);
  thread_local Crowding crowding;
  const auto start = Crowding::Clock::now();
  const auto given_away = Barrier::time_given_away();
  const int size = crowding.team_size(threads, available_threads(), start);
  thread_local Crowding::Clock::time_point last_barrier;
  task.ends_at_barrier = start > last_barrier + std::chrono::milliseconds(1);  // Short calls mostly do without it.
  if (task.ends_at_barrier) last_barrier = start;
  task.share_out(size, size < threads);
  if (size > 1) crowding.note(start, Crowding::Clock::now(), Barrier::time_given_away() - given_away);
}

Teams teams_for(std::int64_t tasks, std::int64_t threads, std::int64_t most_teams, std::int64_t largest_team) {
  constexpr double gain_of_sharing = 0.85;  // Threads that share each kernel wait for each other.
  Teams best;
  double least = std::numeric_limits<double>::infinity();
  for (std::int64_t count = 1; count <= std::min({tasks, threads, most_teams}); ++count) {
    const Teams teams{count, std::min(threads / count, largest_team)};
    const double time =
        static_cast<double>(ceil_divide(tasks, count)) / std::pow(static_cast<double>(teams.size), gain_of_sharing);
    if (time < least) best = teams;
    least = std::min(least, time);
  }
  return best;
}

// There may be fewer threads than were asked for. The teams then shrink, and at last take turns.
void run_teams(Teams teams, const std::function<void(std::int64_t, Share)>& body) {
  std::deque<Barrier> barriers;
  for (std::int64_t team = 0; team < teams.count && teams.size > 1; ++team) barriers.emplace_back(barrier_patience());
  run_team(static_cast<int>(teams.count * teams.size), [&](Share share) {
    const std::int64_t members = std::max<std::int64_t>(1, share.count / teams.count);
    const std::int64_t first = share.index / members;
    if (first >= teams.count) return;
    Barrier* const outer = own_barrier;
    if (members > 1) own_barrier = &barriers[static_cast<std::size_t>(first)];
    for (std::int64_t team = first; team < teams.count; team += share.count / members)
      body(team, {share.index % members, members});
    own_barrier = outer;
  });
}

}  // namespace neurtran
