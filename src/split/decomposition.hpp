#pragma once

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/window.hpp"
#include "distributed/ranks.hpp"

namespace neurtran {

/// A range of cells along each axis of a field.
using CellBox = ShortList<Range, max_spatial_rank>;

/// For each axis of the field, the axis of an array that runs along it, if one does. The list is empty for an array
/// that is no part of the field.
using FieldPlace = ShortList<std::optional<std::size_t>, max_spatial_rank>;

bool is_empty(const CellBox& box);
std::int64_t cells_in(const CellBox& box);
CellBox overlap(const CellBox& a, const CellBox& b);

/// Refuses extents that are not those of a field.
Extents field_extents(std::span<const std::int64_t> field);

/// How the ranks have split a field into boxes.
class Decomposition {
 public:
  /// All the ranks make one together. It fails unless their boxes cover the field, and do so only once.
  Decomposition(Ranks ranks, const Subdomain& own);

  [[nodiscard]] const Ranks& ranks() const { return ranks_; }
  [[nodiscard]] const Extents& field() const { return field_; }
  [[nodiscard]] bool is_periodic(std::size_t dim) const { return is_periodic_[dim]; }
  [[nodiscard]] bool has_periodic_axis() const { return is_periodic_.any(); }
  [[nodiscard]] bool has_cells(int rank) const { return !is_empty(boxes_[static_cast<std::size_t>(rank)]); }

  /// Those of more than one cell.
  [[nodiscard]] std::size_t long_axes() const {
    return field_.size() - static_cast<std::size_t>(std::ranges::count(field_, 1));
  }

  /// The cells that a rank holds along the axis `dim` of the field, in an array that has `cells` of them there. A
  /// coarser or finer cell belongs to the rank in whose box it starts.
  [[nodiscard]] Range owned(int rank, std::size_t dim, std::int64_t cells) const;

  /// This rank's part of an array.
  [[nodiscard]] Shape own_shape(Shape whole, const FieldPlace& place) const;

 private:
  void require_partition() const;

  Ranks ranks_;
  Extents field_;
  std::bitset<max_spatial_rank> is_periodic_;
  std::vector<CellBox> boxes_;
};

}  // namespace neurtran
