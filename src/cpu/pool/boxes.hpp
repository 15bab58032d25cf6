#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/range.hpp"
#include "base/runs.hpp"

namespace neurtran::cpu {

/// A block of a target of the form `[outer, depth, height, width]`.
using Box = std::array<Range, 4>;

/// Cuts a target into boxes of about equal size, which fit a cache and which threads can share.
class Boxes {
 public:
  /// A box has at most `width` columns, and at most `rows` rows in all.
  Boxes(const Stencil::Triple& target, std::int64_t width, std::int64_t rows) : target_(target) {
    sides_[3] = even_side(target[2], width);
    for (std::size_t axis = 2; axis > 0; --axis) {
      sides_[axis] = even_side(target[axis - 1], rows);
      rows /= target[axis - 1];
    }
    sides_[0] = std::max<std::int64_t>(1, rows);
  }

  [[nodiscard]] std::int64_t side(std::size_t axis) const { return sides_[axis]; }
  [[nodiscard]] std::int64_t width() const { return sides_[3]; }
  [[nodiscard]] std::int64_t rows() const { return sides_[0] * sides_[1] * sides_[2]; }

  /// Calls `visit(box)` for a share of the boxes, in the order of memory.
  template <class Visitor>
  void for_each(std::int64_t outer, Share share, const Visitor& visit) const {
    const std::array<std::int64_t, 4> extents{outer, target_[0], target_[1], target_[2]};
    std::array<std::int64_t, 4> sides = sides_;
    sides[0] = std::clamp<std::int64_t>(outer / (4 * share.count), 1, sides[0]);
    std::array<std::int64_t, 4> counts{};
    for (std::size_t axis = 0; axis < 4; ++axis) counts[axis] = ceil_divide(extents[axis], sides[axis]);
    const Range mine = share.of(counts[0] * counts[1] * counts[2] * counts[3]);
    if (mine.empty()) return;
    Box box;
    const auto move_to = [&](std::size_t axis, std::int64_t begin) {
      box[axis] = {begin, std::min(extents[axis], begin + sides[axis])};
    };
    std::int64_t rest = mine.begin;
    for (std::size_t axis = 4; axis-- > 0; rest /= counts[axis]) move_to(axis, rest % counts[axis] * sides[axis]);
    for (std::int64_t left = mine.size(); left > 0; --left) {
      visit(box);
      std::size_t axis = 3;
      for (; axis > 0 && box[axis].end == extents[axis]; --axis) move_to(axis, 0);
      move_to(axis, box[axis].end);
    }
  }

 private:
  static std::int64_t even_side(std::int64_t extent, std::int64_t most) {
    return ceil_divide(extent, ceil_divide(extent, std::max<std::int64_t>(1, most)));
  }

  Stencil::Triple target_;
  std::array<std::int64_t, 4> sides_{};
};

/// The rows of cells in a box that strips go down. Every strip passes over the whole box, so that should stay in the
/// first-level cache. But a band repeats the rows that it shares with its neighbours, and a strip takes a while to
/// start.
inline std::int64_t rows_for_strips(const PlacedAxis& rows, std::int64_t row_bytes) {
  constexpr std::int64_t first_level = 16 << 10;
  constexpr std::int64_t second_level = 128 << 10;
  return std::max({first_level / row_bytes, std::min(16 * rows.span(), second_level / row_bytes), 2 * rows.span()});
}

/// Calls `visit(part)` for the part of each run that lies within `cells`.
template <class Visitor>
void for_each_run_within(const Runs& runs, Range cells, const Visitor& visit) {
  for (const Run& run : runs) {
    if (run.first >= cells.end || run.first + (run.count - 1) * run.step < cells.begin) continue;
    if (const Run part = run.within(cells); part.count > 0) visit(part);
  }
}

/// Calls `visit(depth, height)` for each set of rows of `box` that gather the same source rows.
template <class Visitor>
void for_each_row_set(const Stencil& stencil, const Box& box, const Visitor& visit) {
  for_each_run_within(stencil.runs[0], box[1], [&](const Run& depth) {
    for_each_run_within(stencil.runs[1], box[2], [&](const Run& height) { visit(depth, height); });
  });
}

/// Calls `visit(region)` for the part of each region that lies within `box`.
template <class Visitor>
void for_each_region(const Stencil& stencil, const Box& box, const Visitor& visit) {
  for_each_row_set(stencil, box, [&](const Run& depth, const Run& height) {
    for_each_run_within(stencil.runs[2], box[3], [&](const Run& width) { visit(Region{depth, height, width}); });
  });
}

}  // namespace neurtran::cpu
