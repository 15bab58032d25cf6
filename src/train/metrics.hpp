#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "graph/builder.hpp"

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
  double (*finish)(double mean);
};

const MetricKind& find_metric(std::string_view name);

}  // namespace neurtran
