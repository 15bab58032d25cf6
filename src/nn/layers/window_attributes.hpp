// Windows from a layer's options. Nothing here allocates unless it fails.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/window.hpp"
#include "nn/layers/table.hpp"

namespace neurtran {

/// With the given `kernel`. If it `pads_with_zeros`, "zero" and "constant" are further names for the edge "none".
Window read_window(const layers::Windowed& options, const IntegerList& kernel, bool pads_with_zeros);

Padding read_padding(const layers::Windowed& options);

void require_few_taps(std::int64_t taps);

/// The option `layout`, or else `inherited`.
Layout read_layout(std::optional<std::string_view> text, Layout inherited);

}  // namespace neurtran
