#include "train/thread_tuner.hpp"

#include <algorithm>
#include <utility>

namespace neurtran {

int ThreadTuner::limit(int available) const { return std::max(1, available >> (halvings_ + trial_)); }

// A trial that gains is followed up at once, in the same direction. One that does not makes the next come later.
void ThreadTuner::note(int available, double seconds, double per_sample) {
  constexpr double longest_step = 0.005;  // A longer one hides what the threads cost.
  constexpr double least_gain = 0.9;
  constexpr std::int64_t longest_rest = 1024;
  times_[static_cast<std::size_t>(count_++) % stretch] = per_sample;
  if (std::cmp_less(count_, trial_ == 0 ? rest_ : std::int64_t{stretch})) return;
  count_ = 0;
  std::ranges::sort(times_);
  const double median = times_[stretch / 2];
  if (trial_ == 0) {
    const bool may_halve = limit(available) > 1 && seconds < longest_step;
    standard_ = median;
    if (may_halve || halvings_ > 0) trial_ = next_trial_ = !may_halve ? -1 : halvings_ == 0 ? 1 : next_trial_;
    return;
  }
  const bool gains = median < least_gain * standard_;
  if (gains) halvings_ += trial_;
  next_trial_ = gains ? trial_ : -trial_;
  rest_ = gains ? shortest_rest : std::min(4 * rest_, longest_rest);
  trial_ = 0;
}

}  // namespace neurtran
