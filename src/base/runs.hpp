#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/window.hpp"

namespace neurtran {

/// Evenly spaced cells along one axis of a target array that all gather the same taps from a source array.
/// Cutting each axis into runs takes every test for an edge out of the kernels' loops.
///
/// Cell `i` of the run is `first + i * step`. Its tap `t` is the window's tap number `tap + t * tap_step`, and
/// reads the source at `source + i * advance + t * gap`.
struct Run {
  std::int64_t first = 0;
  std::int64_t count = 1;
  std::int64_t step = 1;
  std::int64_t source = 0;
  std::int64_t advance = 1;
  std::int64_t taps = 1;
  std::int64_t gap = 1;
  std::int64_t tap = 0;
  std::int64_t tap_step = 1;

  /// The part of the run that lies within `cells`. Its count may be zero.
  [[nodiscard]] constexpr Run within(Range cells) const {
    const std::int64_t skipped = cells.begin <= first ? 0 : ceil_divide(cells.begin - first, step);
    const std::int64_t last = first + (count - 1) * step;
    const std::int64_t end = cells.end > last ? count : ceil_divide(cells.end - first, step);
    Run part = *this;
    part.first += skipped * step;
    part.source += skipped * advance;
    part.count = std::max<std::int64_t>(0, end - skipped);
    return part;
  }
};

/// Forward, each window gathers from the input. Transposed, each input cell gathers from the windows that read it.
enum class Direction : std::uint8_t { forward, transposed };

/// The runs that cover the target once. With `even_divisors`, the windows behind each tap of a transposed run also
/// have one `divisor`; those of a forward run always do.
std::vector<Run> runs_of(const PlacedAxis& axis, Direction direction, bool even_divisors = false);

/// A window as kernels see it: always three axes, the missing leading ones of extent 1, each cut into runs.
struct Stencil {
  Stencil(const Placement& placement, Direction direction, bool even_divisors = false);

  using Triple = std::array<std::int64_t, max_spatial_rank>;

  std::array<PlacedAxis, max_spatial_rank> axes;
  std::array<std::vector<Run>, max_spatial_rank> runs;
  Triple source{};  ///< The extents of the source.
  Triple target{};  ///< The extents of the target.
  std::int64_t taps = 1;

  [[nodiscard]] std::int64_t source_cells() const { return source[0] * source[1] * source[2]; }
  [[nodiscard]] std::int64_t target_cells() const { return target[0] * target[1] * target[2]; }
};

/// One run of each axis: a lattice of target cells that all gather the same taps.
using Region = std::array<Run, max_spatial_rank>;

/// Calls `visit(region)` for every region of the stencil.
template <class Visit>
void for_each_region(const Stencil& stencil, const Visit& visit) {
  for (const Run& depth : stencil.runs[0]) {
    for (const Run& height : stencil.runs[1]) {
      for (const Run& width : stencil.runs[2]) visit(Region{depth, height, width});
    }
  }
}

/// Calls `visit(source, number)` for each tap of the first cell of `region`, in the order of the source.
/// `source` is the cell that the tap reads, and `number` the tap's row-major place in the window.
template <class Visit>
void for_each_tap(const Stencil& stencil, const Region& region, const Visit& visit) {
  const auto& [d, h, w] = region;
  for (std::int64_t i = 0; i < d.taps; ++i) {
    for (std::int64_t j = 0; j < h.taps; ++j) {
      const std::int64_t row = (d.tap + i * d.tap_step) * stencil.axes[1].kernel + h.tap + j * h.tap_step;
      for (std::int64_t k = 0; k < w.taps; ++k) {
        visit(Stencil::Triple{d.source + i * d.gap, h.source + j * h.gap, w.source + k * w.gap},
              row * stencil.axes[2].kernel + w.tap + k * w.tap_step);
      }
    }
  }
}

/// The row-major place of `cell` in a volume of the given extents.
constexpr std::int64_t flat_index(const Stencil::Triple& cell, const Stencil::Triple& extents) {
  return (cell[0] * extents[1] + cell[1]) * extents[2] + cell[2];
}

}  // namespace neurtran
