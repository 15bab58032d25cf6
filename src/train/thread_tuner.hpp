#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace neurtran {

/// Finds by trial how many threads make a short step fastest. That depends on how far apart the cores lie, which no
/// estimate of the work knows. No result depends on the choice.
class ThreadTuner {
 public:
  /// The most threads for the next step, where `available` could be had.
  [[nodiscard]] int limit(int available) const;

  /// How long that step took, in all and for each sample.
  void note(int available, double seconds, double per_sample);

 private:
  static constexpr std::size_t stretch = 7;
  static constexpr std::int64_t shortest_rest = 16;

  int halvings_ = 0;
  int trial_ = 0;  ///< What is added to `halvings_` for now: 1 or -1 during a trial.
  int next_trial_ = 1;
  double standard_ = 0;  ///< The time before the trial.
  std::int64_t rest_ = shortest_rest;
  std::int64_t count_ = 0;  ///< Of the steps since a trial began or ended.
  std::array<double, stretch> times_{};
};

}  // namespace neurtran
