#pragma once

#include <cstddef>

#include "graph/builder.hpp"

namespace neurtran {

class LayerContext;

struct BatchNormOptions {
  double momentum;  ///< The part of their old values that the running statistics keep.
  double epsilon;
  bool biased_variance;
};

struct BatchNormalized {
  Value y;
  Value running_mean;
  Value running_variance;
};

/// A batch normalisation in training, by the statistics of the batch on all the ranks. The operands are the input, the
/// scale, the bias, the running mean and the running variance.
BatchNormalized normalized_by_batch(const LayerContext& context, const Values& operands, std::size_t channels,
                                    const BatchNormOptions& options);

}  // namespace neurtran
