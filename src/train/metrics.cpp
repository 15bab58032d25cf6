#include "train/metrics.hpp"

#include <array>
#include <cmath>
#include <limits>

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

Value signed_errors(const Comparison& given) {
  return mean_over_classes(ops::cast(given.output, given.type) - ops::cast(given.target, given.type), given.class_axis);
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

constexpr std::array<MetricKind, 6> metrics{{{"mse", errors<true>, itself},
                                             {"mae", errors<false>, itself},
                                             {"rmse", errors<true>, root},
                                             {"bias", signed_errors, itself},
                                             {"r2", errors<true>, nullptr},
                                             {"accuracy", hits, itself}}};

}  // namespace

const MetricKind& find_metric(std::string_view name) {
  for (const MetricKind& metric : metrics) {
    if (is_one_of(name, {metric.name})) return metric;
  }
  unsupported("a metric must be one of ", names_in(metrics), ", but is ", Quoted{name});
}

Values ElementSums::terms(const Comparison& given) {
  const Value wanted = ops::cast(given.target, given.type);
  const Value miss = ops::cast(given.output, given.type) - wanted;
  return {miss, miss * miss, ops::apply(Function::abs, miss), wanted, wanted * wanted};
}

double ElementSums::mean_r2() const {
  double sum = 0;
  double count = 0;
  for (const ScoresByElement all = scores(std::nullopt); const double r2 : all.at("r2").values) {
    if (std::isnan(r2)) continue;
    sum += r2;
    ++count;
  }
  return sum / std::max(1.0, count);
}

ScoresByElement ElementSums::scores(std::optional<std::size_t> axis) const {
  const std::size_t size = sums_.size() / row_count;
  const std::size_t count = axis ? static_cast<std::size_t>(sample_[*axis]) : size;
  const auto stride = static_cast<std::size_t>(axis ? checked_product(span_of(sample_).subspan(*axis + 1)) : 1);
  std::vector<std::array<double, row_count>> places(count);
  for (std::size_t at = 0; at < sums_.size(); ++at) places[at % size / stride % count][at / size] += sums_[at];
  ScoresByElement all;
  const auto add = [&](const char* name, const auto& score) {
    ElementScores& found = all[name];
    found.shape = axis ? std::vector{sample_[*axis]} : std::vector(sample_.begin(), sample_.end());
    for (const auto& sums : places)
      found.values.push_back(sums[weight] > 0 ? score(sums) : std::numeric_limits<double>::quiet_NaN());
  };
  add("mse", [](const auto& sums) { return sums[squared_error] / sums[weight]; });
  add("rmse", [](const auto& sums) { return std::sqrt(sums[squared_error] / sums[weight]); });
  add("mae", [](const auto& sums) { return sums[absolute_error] / sums[weight]; });
  add("bias", [](const auto& sums) { return sums[error] / sums[weight]; });
  // A target that does not vary scores 1 if it is met, to the rounding of float32, and else 0.
  add("r2", [](const auto& sums) {
    const double noise = 0x1p-44 * sums[squared_target];
    const double spread = sums[squared_target] - sums[target] * sums[target] / sums[weight];
    return spread > noise ? 1 - sums[squared_error] / spread : sums[squared_error] <= noise ? 1.0 : 0.0;
  });
  return all;
}

}  // namespace neurtran
