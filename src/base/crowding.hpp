#pragma once

#include <algorithm>
#include <chrono>

namespace neurtran {

/// Notices when other processes want the same cores. A team then waits at each barrier for a thread that has lost its
/// core, and is slower than one thread. So the teams are halved for a while, and again if that is not enough.
class Crowding {
 public:
  using Clock = std::chrono::steady_clock;

  /// How many of the `wanted` threads a team should have, if there are `available` ones.
  [[nodiscard]] int team_size(int wanted, int available, Clock::time_point now) const {
    return now < until_ ? std::clamp(available >> halvings_, 1, wanted) : wanted;
  }

  /// A team has worked from `start` to `end`, and its threads have left their cores to others for the time `lost`.
  void note(Clock::time_point start, Clock::time_point end, Clock::duration lost);

 private:
  Clock::duration busy_{};
  Clock::duration lost_{};
  bool was_crowded_ = false;
  int halvings_ = 0;
  Clock::duration rest_{};
  Clock::time_point until_;
};

}  // namespace neurtran
