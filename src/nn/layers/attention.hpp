#pragma once

#include "graph/builder.hpp"

namespace neurtran {

/// `softmax(queries keys^T + mask) values`. All three arrays have the same leading axes, and a row for each token.
struct Attention {
  Value queries;
  Value keys;
  Value values;
  Value mask{};            // NOLINT(readability-redundant-member-init): it may be left out, and it broadcasts.
  bool is_causal = false;  ///< Whether a query sees no key that comes after it.

  /// In plain operators.
  [[nodiscard]] Value defined() const;

  /// As a composite, whose kernel does not keep the scores. With free extents it is `defined`.
  [[nodiscard]] Value fused() const;
};

/// `ops::matmul(weights, values)`, which is fused if the weights are those of an attention as exporters write it.
Value matmul_or_attention(Value weights, Value values);

}  // namespace neurtran
