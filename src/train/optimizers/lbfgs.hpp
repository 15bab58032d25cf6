#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "neurtran/description.hpp"

namespace neurtran {

/// Limited-memory BFGS, in float64 whatever the network's type.
class Lbfgs {
 public:
  /// Gives the value at `x`, and writes the gradient. At a trial point either may fail to be finite.
  using Objective = std::function<double(std::span<const double> x, std::span<double> gradient)>;

  /// All that it remembers between steps, by name. It is empty at first.
  using State = std::map<std::string, std::vector<double>, std::less<>>;

  /// From the attributes as `UpdateRule` has checked them.
  explicit Lbfgs(const Attributes& settings);

  /// Refuses a state from a file that does not suit `size` parameters.
  void check(const State& state, std::int64_t size) const;

  /// Moves `x` by up to `iterations` iterations. `value` and `gradient` are those at `x`, and are finite. It ends at a
  /// point where both are finite, or throws; `x` and `state` are then as they were.
  void step(std::span<double> x, double value, std::span<const double> gradient, double rate,
            const Objective& objective, State& state) const;

 private:
  std::int64_t iterations_;
  std::size_t history_;
  double gradient_tolerance_;
  double change_tolerance_;
  bool searches_;
};

}  // namespace neurtran
