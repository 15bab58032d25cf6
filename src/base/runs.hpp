#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/window.hpp"

namespace neurtran {

/// Evenly spaced taps: tap `t` is the window's tap number `number + t * number_step`, and reads the source
/// `offset + t * gap` cells past the run's own `source`.
struct Taps {
  std::int64_t count = 1;
  std::int64_t gap = 1;
  std::int64_t number = 0;
  std::int64_t number_step = 1;
  std::int64_t offset = 0;
};

/// Evenly spaced cells along one axis of a target array that all gather the same taps from a source array.
/// Cutting each axis into runs takes every test for an edge out of the kernels' loops.
///
/// Cell `i` of the run is `first + i * step`, and its first tap reads the source at `source + i * advance`.
struct Run {
  std::int64_t first = 0;
  std::int64_t count = 1;
  std::int64_t step = 1;
  std::int64_t source = 0;
  std::int64_t advance = 1;
  Taps taps;
  std::span<const Taps> more_taps;  ///< Where a window reaches round an edge, or windows are uneven.

  template <class Visitor>
  void for_each_piece(const Visitor& visit) const {
    for (std::size_t piece = 0; piece <= more_taps.size(); ++piece) visit(piece == 0 ? taps : more_taps[piece - 1]);
  }

  /// Calls `visit(source, number)` for each tap of the first cell.
  template <class Visitor>
  void for_each_tap(const Visitor& visit) const {
    for_each_piece([&](const Taps& these) {
      for (std::int64_t t = 0; t < these.count; ++t)
        visit(source + these.offset + t * these.gap, these.number + t * these.number_step);
    });
  }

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

/// The runs that cover the target once.
class Runs {
 public:
  Runs() = default;

  /// With `even_divisors`, the windows behind each tap of a transposed run also have one `divisor`; those of a
  /// forward run always do.
  Runs(const PlacedAxis& axis, Direction direction, bool even_divisors = false);

  Runs(Runs&&) = default;
  Runs& operator=(Runs&&) = default;
  ~Runs() = default;

  [[nodiscard]] auto begin() const { return runs_.begin(); }
  [[nodiscard]] auto end() const { return runs_.end(); }
  [[nodiscard]] std::size_t size() const { return runs_.size(); }
  [[nodiscard]] std::int64_t most_taps() const { return most_taps_; }

 private:
  /// Adds a run of one cell, whose taps have their places in the source as offsets.
  void add_cell(std::int64_t cell, std::vector<Taps> pieces);

  void add_forward_with_edges(const PlacedAxis& axis);
  void add_transposed_with_edges(const PlacedAxis& axis, bool even_divisors);
  void add_adaptive(const PlacedAxis& axis, Direction direction);

  std::vector<Run> runs_;
  std::vector<std::vector<Taps>> more_taps_;
  std::int64_t most_taps_ = 1;
};

/// A window as kernels see it: always three axes, the missing leading ones of extent 1.
inline std::array<PlacedAxis, max_spatial_rank> three_axes(const Placement& placement) {
  std::array<PlacedAxis, max_spatial_rank> axes;
  std::ranges::copy_backward(placement, axes.end());
  return axes;
}

/// Those axes, each cut into runs.
struct Stencil {
  Stencil(const Placement& placement, Direction direction, bool even_divisors = false);

  using Triple = std::array<std::int64_t, max_spatial_rank>;

  std::array<PlacedAxis, max_spatial_rank> axes;
  std::array<Runs, max_spatial_rank> runs;
  Triple source{};        ///< The extents of the source.
  Triple target{};        ///< The extents of the target.
  std::int64_t taps = 1;  ///< Of the window.

  /// The most that one cell gathers.
  [[nodiscard]] std::int64_t most_taps() const {
    return runs[0].most_taps() * runs[1].most_taps() * runs[2].most_taps();
  }
  [[nodiscard]] std::int64_t source_cells() const { return source[0] * source[1] * source[2]; }
  [[nodiscard]] std::int64_t target_cells() const { return target[0] * target[1] * target[2]; }
};

/// One run of each axis: a lattice of target cells that all gather the same taps.
using Region = std::array<Run, max_spatial_rank>;

/// Calls `visit(region)` for every region of the stencil.
template <class Visitor>
void for_each_region(const Stencil& stencil, const Visitor& visit) {
  for (const Run& depth : stencil.runs[0]) {
    for (const Run& height : stencil.runs[1]) {
      for (const Run& width : stencil.runs[2]) visit(Region{depth, height, width});
    }
  }
}

/// Calls `visit(source, number)` for each tap of the first cell of `region`. Forward, they are in the
/// order of the window; transposed with no edges, in that of the source.
/// `source` is the cell that the tap reads, and `number` the tap's row-major place in the window.
template <class Visitor>
void for_each_tap(const Stencil& stencil, const Region& region, const Visitor& visit) {
  region[0].for_each_tap([&](std::int64_t depth, std::int64_t slice) {
    region[1].for_each_tap([&](std::int64_t height, std::int64_t row) {
      const std::int64_t first = (slice * stencil.axes[1].kernel + row) * stencil.axes[2].kernel;
      region[2].for_each_tap([&](std::int64_t width, std::int64_t column) {
        visit(Stencil::Triple{depth, height, width}, first + column);
      });
    });
  });
}

/// The row-major place of `cell` in a volume of the given extents.
constexpr std::int64_t flat_index(const Stencil::Triple& cell, const Stencil::Triple& extents) {
  return (cell[0] * extents[1] + cell[1]) * extents[2] + cell[2];
}

}  // namespace neurtran
