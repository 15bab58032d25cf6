// Windows from ONNX's attributes. Nothing here allocates unless it fails.
#pragma once

#include <cstdint>

#include "base/attributes.hpp"
#include "base/window.hpp"
#include "neurtran/description.hpp"

namespace neurtran {

/// From `kernel_shape`, `strides`, `dilations`, `pads`, `auto_pad` or `padding`, `ceil_mode` and `edges`.
Window read_window(const Attributes& attributes);

/// With `kernel` in place of `kernel_shape`.
Window read_window(const Attributes& attributes, const IntegerList& kernel);

void require_few_taps(std::int64_t taps);

/// Spells the window out as ONNX does, with a number for each axis.
void write_window(const Window& window, Attributes& attributes);

/// The `layout` attribute, or else `inherited`.
Layout read_layout(const Attributes& attributes, Layout inherited);

}  // namespace neurtran
