#include "train/metrics.hpp"

#include <array>
#include <cmath>

#include "base/attributes.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "ops/sort.hpp"

namespace neurtran {
namespace {

Value mean_over_classes(Value x, std::optional<std::size_t> axis) {
  return axis ? ops::sum(x, *axis, *axis + 1) / static_cast<double>(x.shape()[*axis].fixed()) : x;
}

template <bool Squared>
Value errors(const Comparison& given) {
  const Value error = ops::cast(given.output, given.type) - ops::cast(given.target, given.type);
  return mean_over_classes(Squared ? error * error : ops::apply(Function::abs, error), given.class_axis);
}

/// A NaN in the output is a miss.
Value hits(const Comparison& given) {
  const auto equal = [&](Value a, Value b) { return ops::cast(ops::apply(Function::equal, a, b), given.type); };
  const Value nans = mean_over_classes(1 - equal(given.output, given.output), given.class_axis);
  const Value is_number = equal(nans, ops::zeros_like(nans));
  if (const std::optional<std::size_t> axis = given.class_axis) {
    const auto first_largest = [&](Value x) {
      return ops::reshape(ops::argsort(x, *axis, true, 1), is_number.shape());
    };
    return is_number * equal(first_largest(given.output), first_largest(given.target));
  }
  const auto exceeds = [](Value x, double limit) {
    return ops::apply(Function::less, ops::constant(x.builder(), x.type(), limit), x);
  };
  return is_number * equal(exceeds(given.output, given.threshold), exceeds(given.target, 0.5));
}

double itself(double mean) { return mean; }
double root(double mean) { return std::sqrt(mean); }

constexpr std::array<MetricKind, 4> metrics{{{"mse", errors<true>, itself},
                                             {"mae", errors<false>, itself},
                                             {"rmse", errors<true>, root},
                                             {"accuracy", hits, itself}}};

}  // namespace

const MetricKind& find_metric(std::string_view name) {
  for (const MetricKind& metric : metrics) {
    if (is_one_of(name, {metric.name})) return metric;
  }
  unsupported("a metric must be one of ", names_in(metrics), ", but is ", Quoted{name});
}

}  // namespace neurtran
