#pragma once

#include <algorithm>
#include <utility>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "split/field_axes.hpp"

namespace neurtran {

/// How the arrays that hold boxes of one field lie in memory.
class BoxLayout {
 public:
  BoxLayout(TensorType whole, FieldAxes axes) : whole_(std::move(whole)), axes_(std::move(axes)) {
    auto next = axes_.begin();
    gaps_.emplace_back(1);
    for (std::size_t axis = 0; axis < whole_.shape.size(); ++axis) {
      Extent left = whole_.shape[axis];
      for (; next != axes_.end() && next->axis == axis; left = next++->unit()) {
        gaps_.back() = gaps_.back() * Extent(left.factor / next->period, left.symbol);
        gaps_.emplace_back(1);
      }
      gaps_.back() = gaps_.back() * left;
    }
  }

  [[nodiscard]] TensorType type_of(const CellBox& box) const {
    return {whole_.type, region_of(axes_, box).value_or(Region()).shape_in(whole_.shape)};
  }

  /// A vector with room for so many cells.
  [[nodiscard]] TensorType buffer_for(std::int64_t cells) const {
    return {whole_.type, {product(gaps_) * std::max<std::int64_t>(1, cells)}};
  }

  /// The place of a cell in such a vector.
  [[nodiscard]] char* cell_in(void* buffer, std::int64_t cell, const SymbolValues& symbols) const {
    return static_cast<char*>(buffer) + cell * product(gaps_).at(symbols) * size_of(whole_.type);
  }

  /// Copies the cells that two arrays, which hold these boxes, have in common.
  void copy_shared(void* from, const CellBox& source, void* to, const CellBox& target,
                   const SymbolValues& symbols) const {
    const CellBox cells = overlap(source, target);
    if (is_empty(cells)) return;
    const Extents gaps = extents_for(gaps_, symbols);
    copy(view_of(from, gaps, source, cells), view_of(to, gaps, target, cells));
  }

 private:
  [[nodiscard]] View view_of(void* data, const Extents& gaps, const CellBox& held, const CellBox& cells) const {
    Extents extents(2 * held.size() + 1);
    Extents strides(extents.size());
    std::int64_t first = 0;
    std::int64_t stride = 1;
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      const std::size_t i = axis / 2;
      strides[axis] = stride;
      extents[axis] = axis % 2 == 0 ? gaps[i] : cells[i].size();
      if (axis % 2 == 1) first += (cells[i].begin - held[i].begin) * stride;
      stride *= axis % 2 == 0 ? gaps[i] : held[i].size();
    }
    return {advance(data, first, size_of(whole_.type)), whole_.type, span_of(extents), span_of(strides)};
  }

  TensorType whole_;
  FieldAxes axes_;
  Shape gaps_;  ///< What lies before, between and after the axes of the field.
};

}  // namespace neurtran
