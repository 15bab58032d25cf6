// The arrays of a pooling with any strides, and the blocks of them that are staged in buffers.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/runs.hpp"
#include "base/shape.hpp"
#include "cpu/convert.hpp"

namespace neurtran::cpu {

/// An array of the form `[outer, depth, height, width, inner]`.
struct Field {
  /// For kernels that take only dense arrays.
  Field(const void* dense = nullptr) : data(const_cast<void*>(dense)) {}

  /// At most one axis of `view` follows the spatial ones.
  Field(const ConstView& view, std::size_t first_axis, std::size_t spatial_rank) : Field(view.data()) {
    type = view.type();
    for (std::size_t axis = first_axis; axis-- > 0;) {
      const Level level{view.extents()[axis], view.strides()[axis]};
      if (level.count == 1) continue;
      if (!outer.empty() && level.source == outer.back().count * outer.back().source) {
        outer.back().count *= level.count;
      } else {
        outer.push_back(level);
      }
    }
    std::ranges::copy(view.strides().subspan(first_axis), strides.begin() + (max_spatial_rank - spatial_rank));
  }

  explicit operator bool() const { return data != nullptr; }

  /// Whether all the outer arrays, and all the channels, are the same.
  [[nodiscard]] bool is_only_spatial() const {
    return strides[3] == 0 && std::ranges::all_of(outer, [](const Level& level) { return level.source == 0; });
  }

  /// Where an outer array starts, and the evenly spaced ones from there on.
  [[nodiscard]] std::pair<std::int64_t, Level> outer_from(std::int64_t index) const {
    if (outer.empty()) return {0, {}};
    const Level rest{outer[0].count - index % outer[0].count, outer[0].source};
    std::int64_t offset = 0;
    for (const Level& level : outer) offset += std::exchange(index, index / level.count) % level.count * level.source;
    return {offset, rest};
  }

  void* data;
  DataType type = DataType::float32;
  ShortList<Level> outer;  ///< From the innermost to the outermost.
  std::array<std::int64_t, max_spatial_rank + 1> strides{};
};

/// Some cells of an axis, which a buffer holds side by side. There are several ranges where windows reach round an
/// edge.
class CellSet {
 public:
  CellSet() = default;
  CellSet(Range cells) : ranges_{cells} {}

  /// May add the cells of a gap too.
  void add(Range cells) {
    ranges_.insert(std::ranges::upper_bound(ranges_, cells.begin, {}, &Range::begin), cells);
    while (ranges_.size() > 1) {
      std::size_t nearest = 1;
      const auto gap = [&](std::size_t i) { return ranges_[i].begin - ranges_[i - 1].end; };
      for (std::size_t i = 2; i < ranges_.size(); ++i) nearest = gap(i) < gap(nearest) ? i : nearest;
      if (gap(nearest) > 0 && ranges_.size() < capacity) break;
      ranges_[nearest - 1].end = std::max(ranges_[nearest - 1].end, ranges_[nearest].end);
      ranges_.erase(ranges_.begin() + static_cast<std::ptrdiff_t>(nearest));
    }
  }

  /// How many cells of the set lie before `cell`, which is that cell's place in the buffer.
  [[nodiscard]] std::int64_t before(std::int64_t cell) const {
    std::int64_t count = 0;
    for (const Range range : ranges_) count += std::clamp<std::int64_t>(cell - range.begin, 0, range.size());
    return count;
  }

  [[nodiscard]] std::int64_t size() const { return before(max_elements); }
  [[nodiscard]] auto begin() const { return ranges_.begin(); }
  [[nodiscard]] auto end() const { return ranges_.end(); }

 private:
  static constexpr std::size_t capacity = 4;

  ShortList<Range, capacity> ranges_;
};

/// A part of a field. In a buffer it is a dense array, but for the gaps that make each cell `pitch` elements long.
struct Block {
  Range outer;
  std::array<CellSet, max_spatial_rank> axes;
  Range channels;
  std::int64_t pitch;

  [[nodiscard]] Stencil::Triple place_of(const Stencil::Triple& cell) const {
    return {axes[0].before(cell[0]), axes[1].before(cell[1]), axes[2].before(cell[2])};
  }
  [[nodiscard]] Stencil::Triple extents() const { return {axes[0].size(), axes[1].size(), axes[2].size()}; }
  [[nodiscard]] std::int64_t cells() const { return axes[0].size() * axes[1].size() * axes[2].size(); }
  [[nodiscard]] std::int64_t size() const { return outer.size() * cells() * pitch; }
};

/// Calls `visit(offset, place, lines)` on a nest of loops, of which the innermost have been joined where they can be.
template <class Visitor>
void for_each_lines(std::array<Level, 5> loops, std::int64_t offset, std::int64_t place, const Visitor& visit) {
  Level line = loops[4];
  std::size_t left = 4;
  for (; left > 0; --left) {
    const Level& next = loops[left - 1];
    const bool continues = next.target == line.count && (line.count == 1 || next.source == line.count * line.source);
    if (next.count != 1 && !continues) break;
    line = {line.count * next.count, line.count == 1 ? next.source : line.source, 1};
  }
  const Lines lines{left > 0 ? loops[--left] : Level{}, line};
  std::fill(loops.begin() + static_cast<std::ptrdiff_t>(left), loops.end(), Level{});
  for (std::int64_t i = 0; i < loops[0].count; ++i) {
    for (std::int64_t j = 0; j < loops[1].count; ++j) {
      for (std::int64_t k = 0; k < loops[2].count; ++k) {
        visit(offset + i * loops[0].source + j * loops[1].source + k * loops[2].source,
              place + i * loops[0].target + j * loops[1].target + k * loops[2].target, lines);
      }
    }
  }
}

/// Calls `visit(offset, place, lines)` until the block is covered. The lines start at `offset` in the field, and at
/// `place` in the buffer.
template <class Visitor>
void for_each_lines(const Field& field, const Block& block, const Visitor& visit) {
  const Stencil::Triple extents = block.extents();
  const Stencil::Triple pitches{extents[1] * extents[2] * block.pitch, extents[2] * block.pitch, block.pitch};
  for (std::int64_t index = block.outer.begin; index < block.outer.end;) {
    const auto [start, rest] = field.outer_from(index);
    const Level arrays{std::min(rest.count, block.outer.end - index), rest.source, extents[0] * pitches[0]};
    for (const Range depth : block.axes[0]) {
      for (const Range height : block.axes[1]) {
        for (const Range width : block.axes[2]) {
          const std::array ranges{depth, height, width};
          std::array<Level, 5> loops{arrays};
          loops[4] = {block.channels.size(), field.strides[3], 1};
          std::int64_t offset = start + block.channels.begin * field.strides[3];
          std::int64_t place = (index - block.outer.begin) * arrays.target;
          for (std::size_t axis = 0; axis < max_spatial_rank; ++axis) {
            loops[axis + 1] = {ranges[axis].size(), field.strides[axis], pitches[axis]};
            offset += ranges[axis].begin * field.strides[axis];
            place += block.axes[axis].before(ranges[axis].begin) * pitches[axis];
          }
          for_each_lines(loops, offset, place, visit);
        }
      }
    }
    index += arrays.count;
  }
}

}  // namespace neurtran::cpu
