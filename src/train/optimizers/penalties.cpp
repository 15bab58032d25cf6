#include "train/optimizers/penalties.hpp"

#include <map>
#include <tuple>

#include "nn/model/regularization.hpp"

namespace neurtran {

Penalties::Penalties(const Architecture& architecture, Penalty on_all) {
  if (on_all.l1 != 0 || on_all.l2 != 0) on_trained_.emplace_back(trained_parts(architecture), on_all);
  std::map<std::tuple<bool, double, double>, std::vector<Range>> groups;
  for (const Weight& weight : architecture.weights) {
    const Regularization rules(architecture, weight);
    const bool trains = architecture.trains(weight);

    if ((rules.l1 == 0 && rules.l2 == 0) || !(trains || architecture.layer(weight.layer).penalized_when_frozen))
      continue;
    groups[{trains, rules.l1, rules.l2}].push_back(
        {weight.offset, weight.offset + checked_product(span_of(weight.extents))});
  }
  for (const auto& [key, parts] : groups) {
    const auto [trains, l1, l2] = key;
    (trains ? on_trained_ : on_frozen_).emplace_back(parts, Penalty{l1, l2});
  }
}

double Penalties::value(const ConstView& parameters, const Target& target) const {
  double sum = 0;
  for (const auto* groups : {&on_trained_, &on_frozen_}) {
    for (const Vectors& group : *groups) sum += group.penalty_of(parameters, target);
  }
  return sum;
}

void Penalties::add_gradient(const ConstView& parameters, const View& gradient, const Target& target) const {
  for (const Vectors& group : on_trained_) group.add_penalty(parameters, gradient, target);
}

}  // namespace neurtran
