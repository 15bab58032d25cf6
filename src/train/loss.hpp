#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "graph/builder.hpp"

namespace neurtran {

/// A loss is the mean of `terms` terms for each sample.
struct LossSum {
  Value sum;
  std::int64_t terms;
  std::optional<std::size_t> class_axis;  ///< Set if class labels may stand for the target.
};

struct LossKind {
  std::string_view name;
  /// `channels` is the axis of `output` that holds the classes, unless a final softmax says otherwise.
  LossSum (*build)(Value output, Value target, std::size_t channels);
};

const LossKind& find_loss(std::string_view name);

}  // namespace neurtran
