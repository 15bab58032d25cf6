#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/shape.hpp"
#include "graph/builder.hpp"
#include "neurtran/description.hpp"

namespace neurtran {

/// An optimiser's update of the flat parameters, as a graph.
class UpdateRule {
 public:
  using Scalars = ShortList<double, 16>;

  /// Checks the attributes, and fills in those that were left out.
  explicit UpdateRule(const Optimizer& optimizer);

  [[nodiscard]] const Optimizer& description() const { return description_; }

  [[nodiscard]] double learning_rate() const { return settings_[0]; }

  /// L-BFGS has its settings checked here, but has no slots and no update.
  [[nodiscard]] bool is_lbfgs() const { return description_.name == "lbfgs"; }

  /// The vectors of state, each as long as the parameters.
  [[nodiscard]] std::vector<std::string_view> slots() const;

  /// The numbers that the graph takes at the given step, counted from 1. They change without a new plan.
  [[nodiscard]] Scalars scalars(std::int64_t step, double rate) const;

  /// The new parameters and then the new slots. Each may overwrite the old: nothing reads an old one afterwards.
  [[nodiscard]] Values update(Value parameters, Value gradient, const Values& slots, const Values& scalars) const;

  struct Kind;

 private:
  const Kind* kind_;
  Optimizer description_;
  Scalars settings_;
};

}  // namespace neurtran
