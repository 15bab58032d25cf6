#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "base/range.hpp"
#include "base/runs.hpp"

namespace neurtran::cpu {

/// One loop of a nest: its length, and how far a turn moves in the source and in the target, in elements.
struct Level {
  std::int64_t count = 1;
  std::int64_t source = 0;
  std::int64_t target = 0;
};

/// The cells of a region in every array of a batch, as four loops from the outermost to the innermost.
struct Lattice {
  std::array<Level, 4> levels;
  std::int64_t source = 0;  ///< Where the first tap of the first cell reads.
  std::int64_t target = 0;  ///< Where the first cell lies.

  [[nodiscard]] std::int64_t size() const {
    return levels[0].count * levels[1].count * levels[2].count * levels[3].count;
  }

  /// Calls `visit(source, target, count)` for each piece of the innermost loop within `cells`.
  template <class Visitor>
  void for_each_line(Range cells, const Visitor& visit) const {
    if (cells.empty()) return;
    std::array<std::int64_t, 4> at{};
    for (std::int64_t rest = cells.begin, i = 3; rest > 0; --i) {
      const auto level = static_cast<std::size_t>(i);
      at[level] = rest % levels[level].count;
      rest /= levels[level].count;
    }
    for (std::int64_t left = cells.size(); left > 0;) {
      std::int64_t from = source;
      std::int64_t to = target;
      for (std::size_t i = 0; i < 4; ++i) {
        from += at[i] * levels[i].source;
        to += at[i] * levels[i].target;
      }
      const std::int64_t count = std::min(left, levels[3].count - at[3]);
      visit(from, to, count);
      left -= count;
      at[3] = 0;
      for (std::size_t i = 3; i-- > 0 && ++at[i] == levels[i].count;) at[i] = 0;
    }
  }

  /// Moves the loops of one turn outwards, so that the innermost ones are those that do something.
  void compact() {
    std::size_t kept = 4;
    for (std::size_t i = 4; i-- > 0;) {
      if (levels[i].count != 1) std::swap(levels[i], levels[--kept]);
    }
  }
};

/// The lattice of `region` in the arrays `outer` of a source with `source_inner` elements in a cell, and of a
/// target with `target_inner`.
inline Lattice lattice_of(const Stencil::Triple& source, const Stencil::Triple& target, const Region& region,
                          Range outer, std::int64_t source_inner, std::int64_t target_inner) {
  Lattice lattice;
  std::int64_t source_pitch = source_inner;
  std::int64_t target_pitch = target_inner;
  for (std::size_t axis = max_spatial_rank; axis-- > 0;) {
    const Run& run = region[axis];
    lattice.levels[axis + 1] = {run.count, run.advance * source_pitch, run.step * target_pitch};
    lattice.source += run.source * source_pitch;
    lattice.target += run.first * target_pitch;
    source_pitch *= source[axis];
    target_pitch *= target[axis];
  }
  lattice.levels[0] = {outer.size(), source_pitch, target_pitch};
  lattice.source += outer.begin * source_pitch;
  lattice.target += outer.begin * target_pitch;
  return lattice;
}

/// How many cells past the first tap of `region` the cell `source` lies, in a source of the given extents.
inline std::int64_t tap_offset(const Stencil::Triple& extents, const Region& region, const Stencil::Triple& source) {
  return flat_index({source[0] - region[0].source, source[1] - region[1].source, source[2] - region[2].source},
                    extents);
}

}  // namespace neurtran::cpu
