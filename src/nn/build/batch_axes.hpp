#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/shape.hpp"

namespace neurtran {

struct Architecture;

/// For each input, the axis that counts its samples. An input without one serves all the samples.
using BatchAxes = std::vector<std::optional<std::size_t>>;

/// Whether no input has one, as in a model that works across its batch.
inline bool has_no_batch(const BatchAxes& axes) { return axes == BatchAxes(axes.size()); }

/// Where the samples may lie, by the rules in docs/onnx.md and in their order.
std::vector<BatchAxes> batch_axis_candidates(const Architecture& architecture);

/// The same for a call of a network whose inputs declare no shapes. The last entry has no batch.
std::vector<BatchAxes> batch_axis_candidates(std::span<const ConstView> arrays);

/// Whether the file gives two of these axes different names.
bool have_different_names(const Architecture& architecture, const BatchAxes& axes);

/// `extents` without the axis of samples.
Extents without(Extents extents, std::optional<std::size_t> axis);

}  // namespace neurtran
