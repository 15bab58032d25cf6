// Follows the axes of a field through a graph.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "split/locality.hpp"

namespace neurtran {

/// Where the axis `dim` of the field lies in an array: `cells` of them, and more than one, evenly spread over a period
/// along `axis`.
struct FieldAxis {
  [[nodiscard]] std::int64_t unit() const { return period / cells; }

  std::size_t dim;
  std::size_t axis;
  std::int64_t period;
  std::int64_t cells;

  /// So many cells of the input lie as far as so many of these: 2 and 1 after a stride of 2.
  std::int64_t input_cells = 1;
  std::int64_t own_cells = 1;
};

/// In the order of a region's bands.
using FieldAxes = ShortList<FieldAxis, max_spatial_rank>;

/// For an array whose axes at `place` are those of the field.
FieldAxes field_axes_at(const Shape& shape, const FieldPlace& place);

struct FieldSurvey {
  std::vector<FieldAxes> axes;  ///< By value.

  /// For each axis of the field, the least shift of the input that all the strides take part in evenly. It is 0 if a
  /// gather follows no such pattern.
  std::array<std::int64_t, max_spatial_rank> multiples{1, 1, 1};
};

/// `inputs` has a place for each of the graph's first inputs.
FieldSurvey survey_field(const Graph& graph, std::span<const Locality> localities, std::span<const FieldPlace> inputs);

/// The cells of a rank, in the order of `axes`.
CellBox owned_box(const FieldAxes& axes, const Decomposition& decomposition, int rank);

/// Nothing for an empty box.
std::optional<Region> region_of(const FieldAxes& axes, const CellBox& box);

/// The least box that holds a region.
CellBox box_around(const FieldAxes& axes, const Region& region);

}  // namespace neurtran
