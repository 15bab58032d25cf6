// What a layer's attributes ask of training besides the gradient of the loss: penalties and constraints.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/attributes.hpp"
#include "nn/build/architecture.hpp"

namespace neurtran {

struct LayerKind;

/// After each update, the norms along `axes` move the fraction `rate` of the way into their limits.
struct NormConstraint {
  Extents shape;  ///< The weight is seen in this shape.
  std::vector<std::size_t> axes;
  double least;
  double most;
  double rate;
};

/// The rules for one weight. Each is an attribute whose name starts with the weight's, as `W_penalty` does.
struct Regularization {
  Regularization(const Architecture& architecture, const Weight& weight);

  [[nodiscard]] bool has_constraint() const { return is_non_negative || norm.has_value(); }

  double l1 = 0;
  double l2 = 0;
  bool is_non_negative = false;
  std::optional<NormConstraint> norm;
  std::optional<std::int64_t> trained_count;  ///< Only so many of its first elements get a gradient.
};

/// The attributes for each of the weights of a kind of layer.
std::vector<AttributeRule> regularization_rules(const LayerKind& kind);

/// Whether the result of any layer adds to the loss.
bool has_activity_penalty(const Architecture& architecture);

/// What the result `y` of a layer with an `activity_penalty` adds to the loss, summed over the samples.
Value activity_penalty(const TypedLayer& layer, Value y);

/// These fail if a layer that is not frozen came with a setting that cannot be applied to the loss, or to training.
void require_known_penalties(const Architecture& architecture);
void require_trainable(const Architecture& architecture);

}  // namespace neurtran
