#include "nn/layers/weighted_pooling.hpp"

#include <cstddef>
#include <limits>

#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {

Value masked_cells(Value x, Value weights, double neutral) {
  if (!weights) return x;
  const auto number = [&](double value) { return ops::constant(x.builder(), x.type(), value); };
  return ops::select(ops::apply(Function::less, number(0), weights), x, number(neutral));
}

Value pooled_with(const WindowReducer& reduce, Value x, const PlacedPooling& pooling, Value weights, double fill) {
  const PoolingRule& rule = pooling.rule;
  const bool is_max = rule.mode == PoolMode::max;
  const auto raised_to = [&](Value base, double power) {
    return ops::apply(Function::power, base, ops::constant(x.builder(), x.type(), power));
  };
  Value y = masked_cells(x, weights, is_max ? -std::numeric_limits<double>::infinity() : 0);
  if (rule.power != 0) y = raised_to(y, rule.power);
  y = reduce(weights && !is_max ? y * weights : y, pooling, weights && !is_max ? PoolMode::sum : rule.mode);
  Value totals;
  if (weights) {
    Shape shape = weights.shape();
    for (std::size_t i = 0; i < rule.placement.size(); ++i)
      shape[pooling.first_axis + i] = x.shape()[pooling.first_axis + i];
    totals = reduce(ops::broadcast_to(weights, shape), pooling, PoolMode::sum);
    if (rule.mode == PoolMode::average) y = y / masked_cells(totals, totals, 1);
  }
  return masked_cells(rule.power == 0 ? y : raised_to(y, 1 / rule.power), totals, fill);
}

}  // namespace neurtran
