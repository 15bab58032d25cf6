#pragma once

#include <cstddef>

#include "base/window.hpp"
#include "nn/layers/recipe.hpp"

namespace neurtran {

/// The ONNX nodes for a layer of `spatial_kinds`, or for a dense layer on more than a vector. Empty for any other.
Recipe recipe_of(const Layer& layer, const Shape& input, Layout layout);

/// Puts the pads of `placement` round the axes from `first_axis` on. Where an axis has no edges, they hold `fill`.
Recipe padding_recipe(const Placement& placement, std::size_t first_axis, double fill);

/// In the attribute `edges`, spells "zero" and "constant" as "none", since that is what a window finds there.
void respell_constant_edges(Attributes& attributes);

}  // namespace neurtran
