#pragma once

#include <cstdint>
#include <type_traits>

#include "base/array.hpp"
#include "base/pooling_rule.hpp"
#include "neurtran/cells.hpp"

namespace neurtran {

/// Whether a cell with this entry in its mask counts. NaN is how some tools say that it does not.
template <class Flag>
bool is_set(Flag flag) {
  if constexpr (std::is_integral_v<Flag>) return flag != 0;
  return flag > Flag{} || flag < Flag{};
}

/// A mask and weights that fit the input of a pooling. Both have its rank, and the same `extents`, each of which is
/// the input's or 1.
struct AlignedCells : Cells {
  /// Checks all but the values of the weights.
  AlignedCells(const Cells& given, const PlacedPooling& pooling, DataType type, const Shape& input);

  /// Writes the weight of each of `elements`: zero if it is masked, and otherwise 1 if there are no `weights`.
  void read(Range elements, double* to) const;

  /// The first element of this share whose weight is negative or not finite, or -1.
  [[nodiscard]] std::int64_t first_bad_weight(Share share) const;

  void require_good_weights() const;

  Extents extents;
};

}  // namespace neurtran
