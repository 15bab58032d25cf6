// Windows and poolings from ONNX's attributes. Nothing here allocates unless it fails.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/pooling_rule.hpp"
#include "base/window.hpp"
#include "neurtran/description.hpp"

namespace neurtran {

/// From `kernel_shape`, `strides`, `dilations`, `pads`, `auto_pad` or `padding`, `ceil_mode` and `edges`.
Window read_window(const Attributes& attributes);

/// Spells the window out as ONNX does, with a number for each axis.
void write_window(const Window& window, Attributes& attributes);

/// The `layout` attribute, or else `inherited`.
Layout read_layout(const Attributes& attributes, Layout inherited);

struct PlacedPooling {
  PoolingRule rule;
  std::size_t first_axis;
};

/// The pooling of `layer` on an input whose spatial axes come last or, channels last, just before the last.
/// A global pooling takes the input to have one axis of samples and one of channels.
PlacedPooling place_pooling(const Layer& layer, const Shape& input, Layout layout);

}  // namespace neurtran
