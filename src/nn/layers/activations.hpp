// The activations that users call by name.
#pragma once

#include <cstddef>
#include <optional>

#include "nn/layers/layer_kind.hpp"
#include "nn/layers/recipe.hpp"

namespace neurtran {

/// Lets a kind that has the attribute `activation` take every activation, with its parameters and its weights.
void admit_activations(LayerKind& kind);

/// The slot that `admit_activations` adds for the slopes of "prelu".
std::optional<std::size_t> slope_slot(const LayerKind& kind);

/// The attribute `activation`, on an array of the given rank. The operands are that array and, for "prelu", the slopes.
Recipe activation_recipe(const Attributes& attributes, std::size_t rank, std::size_t channels);

/// `y`, a layer's result, after the layer's activation if it has one.
Value activated(LayerContext& context, const LayerKind& kind, Value y);

}  // namespace neurtran
