#include "train/optimizers/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.hpp"

namespace neurtran {
namespace {

constexpr double decrease_factor = 1e-4;
constexpr double flatness_factor = 0.9;
constexpr std::int64_t spare_trials = 25;

/// Where the cubic through two points has its minimum, within limits; halfway between those if it has none.
double cubic_minimum(const LinePoint& a, const LinePoint& b, double least, double most) {
  const double span = b.length - a.length;
  const double bend = a.slope + b.slope - 3 * (b.value - a.value) / span;
  const double root = std::copysign(std::sqrt(bend * bend - a.slope * b.slope), span);
  const double place = b.length - span * ((b.slope + root - bend) / (b.slope - a.slope + 2 * root));
  return std::isnan(place) ? std::midpoint(least, most) : std::clamp(place, least, most);
}

class Search {
 public:
  Search(const Line& line, const LinePoint& start, const SearchLimits& limits)
      : line_(line), start_(start), limits_(limits), low_(start), high_{} {}

  SearchResult run(double length) {
    if (enclose(length)) narrow();
    return {std::move(low_), trials_};
  }

 private:
  LinePoint try_at(double length) {
    ++trials_;
    return finite_point(line_, low_.length, length);
  }

  [[nodiscard]] bool falls_enough(const LinePoint& point) const {
    return point.value <= start_.value + decrease_factor * point.length * start_.slope;
  }

  [[nodiscard]] bool is_flat(const LinePoint& point) const {
    return std::abs(point.slope) <= -flatness_factor * start_.slope;
  }

  [[nodiscard]] bool may_go_on() const {
    return trials_ < limits_.trials + (limits_.must_descend && low_.length == 0 ? spare_trials : 0);
  }

  /// Makes `point` the end opposite `low_`, or `low_` itself if it is lower.
  void bound_by(LinePoint point) {
    high_ = std::move(point);
    if (high_.value < low_.value) std::swap(low_, high_);
  }

  /// Goes outwards. Gives true once a good point lies between `low_` and `high_`, and false if `low_` is the answer.
  bool enclose(double length) {
    for (;;) {
      LinePoint point = try_at(length);
      const bool is_spent = trials_ >= limits_.trials;
      if (is_spent) low_ = start_;
      const bool rose = !falls_enough(point) || (trials_ > 2 && point.value >= low_.value);
      if (is_spent || rose || (point.slope >= 0 && !is_flat(point))) {
        bound_by(std::move(point));
        return true;
      }
      // Beyond a point that was shortened, the line is not finite.
      const bool is_last = is_flat(point) || point.length != length;
      length = cubic_minimum(low_, point, length + 0.01 * (length - low_.length), 10 * length);
      low_ = std::move(point);
      if (is_last) return false;
    }
  }

  /// A guess may lie in the outer tenths of the interval, but not twice running, and not on an end.
  double next_length(double near, double far) {
    const double guess = cubic_minimum(low_, high_, near, far);
    const double margin = 0.1 * (far - near);
    const double inside = std::clamp(guess, near + margin, far - margin);
    was_marginal_ = guess != inside && !was_marginal_ && guess != near && guess != far;
    return was_marginal_ ? guess : inside;
  }

  void narrow() {
    while (may_go_on() && std::abs(high_.length - low_.length) >= limits_.resolution) {
      LinePoint point = try_at(next_length(std::min(low_.length, high_.length), std::max(low_.length, high_.length)));
      if (!falls_enough(point) || point.value >= low_.value) {
        bound_by(std::move(point));
        continue;
      }
      if (point.slope * (high_.length - low_.length) >= 0) std::swap(low_, high_);
      low_ = std::move(point);
      if (is_flat(low_)) return;
    }
  }

  const Line& line_;
  const LinePoint& start_;
  SearchLimits limits_;
  LinePoint low_;
  LinePoint high_;
  std::int64_t trials_ = 0;
  bool was_marginal_ = false;
};

}  // namespace

LinePoint finite_point(const Line& line, double safe, double length) {
  constexpr int most_halvings = 60;
  for (int halvings = 0; halvings <= most_halvings; ++halvings) {
    if (auto point = line(length)) return std::move(*point);
    length = std::midpoint(safe, length);
  }
  fail(Status::not_finite, "L-BFGS found no step, however short, after which the loss and its gradient are finite");
}

SearchResult strong_wolfe(const Line& line, const LinePoint& start, double length, const SearchLimits& limits) {
  return Search(line, start, limits).run(length);
}

}  // namespace neurtran
