#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "graph/builder.hpp"

namespace neurtran {

struct LossOperands {
  Value output;
  Value target;          ///< Of the shape of `LossKind::estimate`.
  std::size_t channels;  ///< The axis of `output` that holds the classes, unless a final softmax says otherwise.
  double huber_delta = 1;
};

/// A loss is the mean of its terms, after those along `class_axis` have been added up.
struct LossTerms {
  Value terms;                            ///< Of the target's shape.
  std::optional<std::size_t> class_axis;  ///< Set if class labels may stand for the target.
  double threshold = 0.5;                 ///< Without a class axis, an output above this means "yes".
};

struct LossKind {
  /// The part of an output that estimates the target: all of it, or else the means.
  [[nodiscard]] Value estimate(Value output, std::size_t channels) const;

  std::string name;
  std::function<LossTerms(const LossOperands&)> build;
  bool takes_probabilities = false;  ///< Its targets must be from 0 to 1.

  /// The first half of the output's channels are means, and the second the logarithms of standard deviations.
  bool has_spread = false;
  int degree = 0;  ///< Small errors times `c` have `c` to this power times the loss, if there is such a power.
};

/// By its name, or from a formula in `y` and `target`.
LossKind find_loss(std::string_view name);

}  // namespace neurtran
