#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "graph/builder.hpp"
#include "neurtran/training.hpp"

namespace neurtran {

/// An output beside its targets.
struct Comparison {
  Value output;
  Value target;                           ///< Of the output's shape and type: labels are one-hot.
  std::optional<std::size_t> class_axis;  ///< As the loss has it.
  double threshold;                       ///< Without a class axis, an output above this means "yes".
  DataType type;                          ///< Of the scores.
};

/// A metric is a function of the weighted mean of its scores.
struct MetricKind {
  std::string_view name;
  Value (*scores)(const Comparison&);  ///< They have the output's shape without the class axis, as the weights do.
  double (*finish)(double mean);       ///< Null for R², which follows from `ElementSums`.
};

const MetricKind& find_metric(std::string_view name);

/// Weighted sums over the samples, for each element of one output's target. It has an array for each `Row`.
class ElementSums {
 public:
  enum Row : std::uint8_t { weight, error, squared_error, absolute_error, target, squared_target, row_count };

  /// What to sum, for each row after the first.
  static Values terms(const Comparison& given);

  ElementSums(std::span<const double> sums, Extents sample) : sums_(sums), sample_(std::move(sample)) {}

  /// The mean of R² over the elements that have had a target.
  [[nodiscard]] double mean_r2() const;

  /// With an `axis` of the sample, the elements at each place along it count as one.
  [[nodiscard]] ScoresByElement scores(std::optional<std::size_t> axis) const;

 private:
  std::span<const double> sums_;
  Extents sample_;
};

}  // namespace neurtran
