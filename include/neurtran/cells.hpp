#pragma once

#include <optional>

#include "neurtran/view.hpp"

namespace neurtran {

/// Says which cells of a field count in a pooling, and how much.
///
/// Each array has the spatial axes of the input, or more of its innermost axes. An extent of 1 is broadcast along its
/// axis. A cell is left out, whatever its value, if its mask is zero or NaN, or its weight is zero.
struct Cells {
  std::optional<ConstView> mask = std::nullopt;     ///< It may have any element type, including `bool`.
  std::optional<ConstView> weights = std::nullopt;  ///< float32 or float64; finite and not negative where not masked.

  /// The result of a window with no cell left. It may be NaN; for uint8 and int8 it is a real value, to be quantised.
  double fill = 0;
};

}  // namespace neurtran
