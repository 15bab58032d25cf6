#include "base/crowding.hpp"

#include <utility>

namespace neurtran {

// One crowded stretch may be a daemon's short turn, so it takes two in a row. Each try with all the threads costs those
// two, so the rests grow while the crowd stays.
void Crowding::note(Clock::time_point start, Clock::time_point end, Clock::duration lost) {
  constexpr Clock::duration stretch = std::chrono::milliseconds(15);
  constexpr Clock::duration shortest_rest = std::chrono::milliseconds(250);
  constexpr Clock::duration longest_rest = std::chrono::seconds(2);
  constexpr int most_halvings = 12;
  busy_ += end - start;
  lost_ += lost;
  if (busy_ < stretch) return;
  const bool is_crowded = 4 * std::exchange(lost_, {}) > std::exchange(busy_, {});
  if (!std::exchange(was_crowded_, is_crowded) || !is_crowded) return;
  was_crowded_ = false;
  halvings_ = start < until_ ? std::min(halvings_ + 1, most_halvings) : 1;
  rest_ = start < until_ + rest_ ? std::min(2 * rest_, longest_rest) : shortest_rest;
  until_ = end + rest_;
}

}  // namespace neurtran
