#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gpu/product/register_tile.hpp"
#include "gpu/rows/row_program.hpp"

namespace neurtran::gpu {

/// How the groups share the rows of a program. A group takes one tile after another, and keeps its sums over the rows
/// in registers until its last.
struct RowTiling {
  static constexpr std::int64_t most_resident = 4;

  /// The one that a model of a GPU finds fastest for `rows`, if any fits the device. Whether one does is the same for
  /// any number of rows. It follows from the arguments alone, and so do the result's bits.
  static std::optional<RowTiling> best(const RowProgram& program, const Driver::Traits& traits, std::int64_t rows);

  [[nodiscard]] std::int64_t groups(std::int64_t rows, const Driver::Traits& traits) const {
    return std::min(ceil_divide(rows, tile_rows), traits.units * occupancy.resident_groups);
  }

  std::int64_t tile_rows;
  Occupancy occupancy;
  std::int64_t room_bytes = 0;
  std::vector<RegisterTile> tiles;  ///< For each stage that is a product or a weight gradient.
};

}  // namespace neurtran::gpu
