#include "train/optimizers/lbfgs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>
#include <utility>

#include "train/optimizers/line_search.hpp"
#include "train/settings.hpp"

namespace neurtran {
namespace {

using Vector = std::vector<double>;
using Span = std::span<const double>;

// The state: the last move and the gradient before it; and the history, as rows with the oldest first.
constexpr const char* last_move = "last_move";
constexpr const char* last_gradient = "last_gradient";
constexpr const char* moves = "moves";
constexpr const char* changes = "gradient_changes";

/// Several partial sums let the compiler vectorise it without a choice of order.
double dot(Span a, Span b) {
  std::array<double, 8> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= a.size(); i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void add_scaled(Vector& sum, double factor, Span x) {
  for (std::size_t i = 0; i < x.size(); ++i) sum[i] += factor * x[i];
}

Vector scaled(double factor, Span x) {
  Vector result(x.size());
  std::ranges::transform(x, result.begin(), [&](double value) { return factor * value; });
  return result;
}

double largest_size(Span x) {
  return std::accumulate(x.begin(), x.end(), 0.0, [](double most, double v) { return std::max(most, std::abs(v)); });
}

double total_size(Span x) {
  return std::accumulate(x.begin(), x.end(), 0.0, [](double sum, double value) { return sum + std::abs(value); });
}

bool all_finite(Span x) {
  return std::ranges::all_of(x, [](double value) { return std::isfinite(value); });
}

Span part_of(const Lbfgs::State& state, std::string_view name) {
  const auto found = state.find(name);
  return found == state.end() ? Span() : Span(found->second);
}

/// What the moves so far have shown of the Hessian. It reads the state's history in place, and changes it only in
/// `store`.
class Curvature {
 public:
  Curvature(const Lbfgs::State& state, std::size_t size, std::size_t capacity) : capacity_(capacity) {
    const Span old_moves = part_of(state, moves);
    const Span old_changes = part_of(state, changes);
    for (std::size_t at = 0; at < old_moves.size(); at += size) {
      const Span move = old_moves.subspan(at, size);
      const Span change = old_changes.subspan(at, size);
      pairs_.push_back({move, change, dot(move, change), {}, {}});
    }
  }

  [[nodiscard]] bool is_empty() const { return pairs_.empty(); }

  /// A pair that shows too little curvature is left out, which keeps the estimate positive definite.
  void learn(Vector move, Vector change) {
    constexpr double least_cosine = 1e-10;
    const double product = dot(move, change);
    const double lengths = std::sqrt(dot(move, move)) * std::sqrt(dot(change, change));
    if (!(product > least_cosine * lengths) || !(lengths > 0) || std::isinf(product)) return;
    if (pairs_.size() == capacity_) pairs_.pop_front();
    Pair& pair = pairs_.emplace_back(Pair{{}, {}, product, std::move(move), std::move(change)});
    pair.move = pair.new_move;
    pair.change = pair.new_change;
  }

  /// Minus the inverse Hessian times the gradient, by the two-loop recursion.
  [[nodiscard]] Vector descent(Span gradient) const {
    Vector direction = scaled(-1, gradient);
    if (pairs_.empty()) return direction;
    Vector shares(pairs_.size());
    for (std::size_t i = pairs_.size(); i-- > 0;) {
      shares[i] = dot(pairs_[i].move, direction) / pairs_[i].product;
      add_scaled(direction, -shares[i], pairs_[i].change);
    }
    const Pair& newest = pairs_.back();
    direction = scaled(newest.product / dot(newest.change, newest.change), direction);
    for (std::size_t i = 0; i < pairs_.size(); ++i)
      add_scaled(direction, shares[i] - dot(pairs_[i].change, direction) / pairs_[i].product, pairs_[i].move);
    return direction;
  }

  /// Ends this object's use. If memory runs out, the history stays as it was.
  void store(Lbfgs::State& state) const {
    if (pairs_.empty()) return;
    const std::size_t size = pairs_.back().move.size();
    const auto kept = std::ranges::count_if(pairs_, [](const Pair& pair) { return pair.new_move.empty(); });
    for (const char* name : {moves, changes}) state[name].reserve(pairs_.size() * size);
    for (const auto& [name, row] : {std::pair(moves, &Pair::new_move), std::pair(changes, &Pair::new_change)}) {
      Vector& rows = state.find(name)->second;
      rows.erase(rows.begin(), rows.end() - kept * static_cast<std::ptrdiff_t>(size));
      for (const Pair& pair : pairs_) rows.insert(rows.end(), (pair.*row).begin(), (pair.*row).end());
    }
  }

 private:
  struct Pair {
    Span move;
    Span change;
    double product;
    Vector new_move;  ///< With `new_change`, what the spans show unless they lie in the state.
    Vector new_change;
  };

  std::size_t capacity_;
  std::deque<Pair> pairs_;
};

/// A tolerance is absolute for sizes from 1 up, and relative below, so that it stops no problem for being small.
double tolerance_at(double size, double tolerance) { return tolerance * std::min(1.0, std::abs(size)); }

/// The longest step along `direction` that changes no entry of `x` by more than the tolerance.
double negligible_length(Span x, Span direction, double tolerance) {
  double length = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (direction[i] != 0) length = std::min(length, tolerance_at(x[i], tolerance) / std::abs(direction[i]));
  }
  return length;
}

Line line_from(const Vector& x, const Vector& direction, const Lbfgs::Objective& objective) {
  return [&](double length) -> std::optional<LinePoint> {
    Vector trial = x;
    add_scaled(trial, length, direction);
    if (!all_finite(trial)) return std::nullopt;
    Vector gradient(x.size());
    const double value = objective(trial, gradient);
    if (!std::isfinite(value) || !all_finite(gradient)) return std::nullopt;
    const double slope = dot(gradient, direction);
    return LinePoint{length, value, slope, std::move(gradient)};
  };
}

}  // namespace

Lbfgs::Lbfgs(const Attributes& settings)
    : iterations_(static_cast<std::int64_t>(setting_of(settings, "iterations"))),
      history_(static_cast<std::size_t>(setting_of(settings, "history"))),
      gradient_tolerance_(setting_of(settings, "gradient_tolerance")),
      change_tolerance_(setting_of(settings, "change_tolerance")),
      searches_(read_text(settings, "line_search") != "none") {}

void Lbfgs::check(const State& state, std::int64_t size) const {
  const auto count = static_cast<std::size_t>(size);
  for (const auto& [name, values] : state) {
    const bool is_history = name == moves || name == changes;
    if (!is_history && name != last_move && name != last_gradient) invalid("L-BFGS has no state ", Quoted{name});
    const std::size_t rows = count == 0 ? 0 : values.size() / count;
    if (rows * count != values.size() || rows > (is_history ? history_ : 1))
      invalid("L-BFGS's ", name, " has ", values.size(), " numbers, which does not suit ", size, " parameters");
    if (!all_finite(values)) invalid("L-BFGS's ", name, " is not finite");
  }
  for (const auto& [a, b] : {std::pair(last_move, last_gradient), std::pair(moves, changes)}) {
    if (part_of(state, a).size() != part_of(state, b).size()) invalid("L-BFGS's ", a, " and ", b, " differ in length");
  }
}

void Lbfgs::step(std::span<double> x, double value, Span gradient, double rate, const Objective& objective,
                 State& state) const {
  if (largest_size(gradient) <= tolerance_at(value, gradient_tolerance_)) return;
  Curvature curvature(state, x.size(), history_);
  Vector place(x.begin(), x.end());
  Vector move = scaled(1, part_of(state, last_move));
  Vector gradient_before = scaled(1, part_of(state, last_gradient));
  LinePoint here{0, value, 0, {gradient.begin(), gradient.end()}};

  const std::int64_t most_trials = iterations_ + iterations_ / 4;
  std::int64_t trials = 1;
  for (std::int64_t iteration = 0; iteration < iterations_; ++iteration) {
    double length = rate;
    if (move.empty()) {
      length *= std::min(1.0, 1 / total_size(here.gradient));
    } else {
      Vector change = here.gradient;
      add_scaled(change, -1, gradient_before);
      curvature.learn(std::move(move), std::move(change));
    }
    gradient_before = here.gradient;
    const Vector direction = curvature.descent(here.gradient);
    here.length = 0;
    here.slope = dot(here.gradient, direction);
    // Nothing tells the scale yet, so the first trial is to promise a fall that rounding does not hide.
    constexpr double visible_fall = 1e-4;
    const double visible = searches_ && curvature.is_empty() ? visible_fall * std::abs(here.value / here.slope) : 0;
    if (std::isfinite(visible)) length = std::max(length, visible);
    if (std::max(1.0, length) * here.slope >= -tolerance_at(here.value, change_tolerance_)) {
      move = scaled(0, direction);
      break;
    }

    const Line line = line_from(place, direction, objective);
    const SearchLimits limits{most_trials - trials + 1, negligible_length(place, direction, change_tolerance_),
                              iteration == 0};
    SearchResult found =
        searches_ ? strong_wolfe(line, here, length, limits) : SearchResult{finite_point(line, 0, length), 1};
    const double fall = here.value - found.point.value;
    here = std::move(found.point);
    trials += found.trials;
    move = scaled(here.length, direction);
    add_scaled(place, 1, move);
    if (trials >= most_trials || largest_size(here.gradient) <= tolerance_at(here.value, gradient_tolerance_) ||
        here.length <= limits.resolution || std::abs(fall) < tolerance_at(here.value, change_tolerance_)) {
      break;
    }
  }

  Vector& stored_move = state[last_move];
  Vector& stored_gradient = state[last_gradient];
  curvature.store(state);
  stored_move = std::move(move);
  stored_gradient = std::move(gradient_before);
  std::ranges::copy(place, x.begin());
}

}  // namespace neurtran
