#include "train/optimizers/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "train/settings.hpp"

namespace neurtran {

struct RateSchedule::Kind {
  struct Moment {
    double periods;  ///< The updates since the warm-up, divided by `steps`.
    double cuts;
    double factor;
    double base;
    double least;
  };

  std::string_view name;
  std::vector<Setting> settings;
  double (*rate)(const Moment&);
};

namespace {

using Moment = RateSchedule::Kind::Moment;

double cosine(const Moment& now) {
  return now.least + (now.base - now.least) * (1 + std::cos(std::numbers::pi * std::min(now.periods, 1.0))) / 2;
}

const RateSchedule::Kind* find_schedule(std::string_view name) {
  const auto unchanged = [](const Moment& now) { return now.base; };
  static const std::vector<RateSchedule::Kind> kinds{
      {"constant", {}, unchanged},
      {"step",
       {count_setting("steps", std::nullopt, 1), {"factor", 0.1, 0, 1}},
       [](const Moment& now) { return now.base * std::pow(now.factor, std::floor(now.periods)); }},
      {"exponential",
       {count_setting("steps", 1, 1), {"factor", std::nullopt, 0, 1}},
       [](const Moment& now) { return now.base * std::pow(now.factor, now.periods); }},
      {"inverse",
       {count_setting("steps", 1, 1), {"factor", std::nullopt}},
       [](const Moment& now) { return now.base / (1 + now.factor * now.periods); }},
      {"cosine", {count_setting("steps", std::nullopt, 1)}, cosine},
      {"plateau",
       {count_setting("steps", 0, 0),
        {.name = "factor", .fallback = 0.1, .below = 1},
        count_setting("patience", 10, 0),
        {.name = "threshold", .fallback = 1e-4, .below = 1}},
       [](const Moment& now) { return now.base * std::pow(now.factor, now.cuts); }},
      {"warmup", {count_setting("steps", std::nullopt, 1)}, unchanged}};
  for (const RateSchedule::Kind& kind : kinds) {
    if (is_one_of(name, {kind.name})) return &kind;
  }
  unsupported("the schedule must be one of ", names_in(kinds), ", but is ", Quoted{name});
}

}  // namespace

RateSchedule::RateSchedule(const Schedule& schedule)
    : kind_(find_schedule(schedule.name)), description_{std::string(kind_->name)} {
  const bool only_warms = kind_->name == "warmup";
  Attributes given = schedule.attributes;
  if (only_warms && given.contains("warmup")) given.emplace("steps", given.at("warmup"));
  std::vector<Setting> settings = kind_->settings;
  settings.insert(settings.end(), {count_setting("warmup", 0, 0), {"minimum", 0}});
  Attributes& checked = description_.attributes;
  checked = checked_settings(given, settings, Text::of("schedule ", kind_->name));

  warmup_ = read_integer(checked, "warmup").value_or(0);
  period_ = read_integer(checked, "steps").value_or(0);
  factor_ = read_real(checked, "factor").value_or(1);
  minimum_ = setting_of(checked, "minimum");
  if (only_warms && warmup_ != 0 && warmup_ != period_)
    invalid("schedule warmup: steps and warmup both give its length, but are ", period_, " and ", warmup_);
  if (only_warms) warmup_ = period_;
}

double RateSchedule::rate(double base, std::int64_t steps, const State& state) const {
  if (steps < warmup_) return base * (static_cast<double>(steps + 1) / static_cast<double>(warmup_));
  const double least = std::min(minimum_, base);
  const double periods = static_cast<double>(steps - warmup_) / static_cast<double>(std::max<std::int64_t>(period_, 1));
  return std::max(kind_->rate({periods, static_cast<double>(state.cuts), factor_, base, least}), least);
}

void RateSchedule::note_step(std::int64_t steps, double loss, State& state) const {
  if (kind_->name != "plateau") return;
  if (steps <= warmup_) {
    state = {};  // The epochs of the warm-up do not count.
  } else if (period_ > 0) {
    state.loss_sum += loss;
    if ((steps - warmup_) % period_ != 0) return;
    judge(state.loss_sum / static_cast<double>(period_), state);
    state.loss_sum = 0;
  }
}

void RateSchedule::note_epoch(double loss, State& state) const {
  if (kind_->name == "plateau" && period_ == 0) judge(loss, state);
}

void RateSchedule::judge(double loss, State& state) const {
  const Attributes& settings = description_.attributes;
  if (loss < state.best * (1 - std::copysign(setting_of(settings, "threshold"), state.best))) {
    state.best = loss;
    state.waited = 0;
  } else if (static_cast<double>(++state.waited) > setting_of(settings, "patience")) {
    ++state.cuts;
    state.waited = 0;
  }
}

}  // namespace neurtran
