#pragma once

#include <cstdint>
#include <limits>

#include "neurtran/description.hpp"

namespace neurtran {

/// How the learning rate changes as training goes on.
class RateSchedule {
 public:
  /// What a plateau schedule remembers.
  struct State {
    std::int64_t cuts = 0;  ///< How often it has lowered the rate.
    double best = std::numeric_limits<double>::infinity();
    std::int64_t waited = 0;
    double loss_sum = 0;  ///< Of the updates since it last judged.
  };

  /// Checks the attributes, and fills in those that were left out.
  explicit RateSchedule(const Schedule& schedule);

  [[nodiscard]] const Schedule& description() const { return description_; }

  /// For the update that follows `steps` others, if the optimiser's own rate is `base`.
  [[nodiscard]] double rate(double base, std::int64_t steps, const State& state) const;

  /// After the update that made the count `steps`.
  void note_step(std::int64_t steps, double loss, State& state) const;
  void note_epoch(double loss, State& state) const;

  struct Kind;

 private:
  void judge(double loss, State& state) const;

  const Kind* kind_;
  Schedule description_;
  std::int64_t warmup_ = 0;
  std::int64_t period_ = 0;  ///< The attribute `steps`.
  double factor_ = 1;
  double minimum_ = 0;
};

}  // namespace neurtran
