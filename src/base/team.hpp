#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "base/memory.hpp"
#include "base/range.hpp"

namespace neurtran {

/// Work, here and in kernels' estimates, counts elements moved; several multiply-adds count as one.
/// A thread that gets less than this costs more to wake than it saves.
inline constexpr std::int64_t work_per_thread = 1 << 15;

/// The working memory of one thread of a team. Both parts start on a cache line.
struct Scratch {
  std::byte* own;
  std::byte* shared = nullptr;
};

/// The memory from which a call on this thread takes that of its team. It only grows.
Memory& thread_workspace();

/// How many threads `work` deserves: one inside the host's own parallel region, and one for small work.
int threads_for(std::int64_t work);

/// While it lives, `threads_for` gives this thread no more than `count`.
class TeamLimit {
 public:
  explicit TeamLimit(int count);
  ~TeamLimit();
  TeamLimit(const TeamLimit&) = delete;
  TeamLimit& operator=(const TeamLimit&) = delete;

 private:
  int before_;
};

/// While it lives, any work deserves all the threads. Tests share out small kernels so.
class EagerTeams {
 public:
  EagerTeams();
  ~EagerTeams();
  EagerTeams(const EagerTeams&) = delete;
  EagerTeams& operator=(const EagerTeams&) = delete;
};

/// Waits for the other threads of the team that `share` belongs to.
void wait_for_team(Share share);

void run_team(int threads, const void* body, void (*call)(const void*, Share));

/// Calls `body(share)` on each of at most `threads` threads, in neurtran's floating-point mode. `body` must not
/// throw. This is the only place that opens a parallel region.
template <class Body>
void run_team(int threads, const Body& body) {
  // Even an inactive parallel region allocates, so one thread goes around it.
  if (threads <= 1) return body(Share{});
  run_team(threads, &body, [](const void* erased, Share share) { (*static_cast<const Body*>(erased))(share); });
}

/// So many teams side by side, each of `size` threads.
struct Teams {
  std::int64_t count = 1;
  std::int64_t size = 1;
};

/// The quickest way for `threads` to do equal tasks, of which each team takes whole ones.
Teams teams_for(std::int64_t tasks, std::int64_t threads, std::int64_t most_teams, std::int64_t largest_team);

/// As `run_team`, with `body(team, share)` for each of the teams.
void run_teams(Teams teams, const std::function<void(std::int64_t, Share)>& body);

}  // namespace neurtran
