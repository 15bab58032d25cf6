// Gathers and scatters along one axis.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/builder.hpp"

namespace neurtran {

/// How a scatter joins the entries for one place with what is there. With `none`, the last entry stays.
enum class ScatterReduction : std::uint8_t { none, add, mul, max, min };

/// A place along an axis of some data for each entry along that axis of another array.
struct AxisIndices {
  /// The entries at these places of `data`.
  [[nodiscard]] Value taken_from(Value data) const;

  /// `data`, with `entries` put at these places. Integers stay exact.
  [[nodiscard]] Value put_into(Value data, Value entries, ScatterReduction reduction) const;

  std::size_t axis;

  /// These are int64, and negative ones count from the end. They are one vector that serves all the other axes, or they
  /// have the shape of the entries.
  Value indices;
};

/// `index` as a place from 0 on an axis of the given extent. It is an error if there is none.
std::int64_t place_within(std::int64_t index, std::int64_t extent);

/// The same for an array. One that is not known yet is checked when the graph runs.
Value places_within(Value indices, Size extent);

/// `x`, backwards along an axis.
Value reversed_along(Value x, std::size_t axis);

}  // namespace neurtran
