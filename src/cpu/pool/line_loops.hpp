// The pass of a separable pooling that runs along the rows. It takes all the rows of a box as one line, so short rows
// fill the vectors as well as long ones. A table says which lanes of each vector matter.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/pool/sweep.hpp"

namespace neurtran::cpu {

/// The steps along a line, one vector each.
struct LineTable {
  static constexpr std::uint8_t no_lane = 255;

  std::vector<std::int32_t> sources;
  std::vector<std::int32_t> targets;
  std::vector<std::uint8_t> lanes;   ///< For each lane of each step's result, the lane that it comes from.
  std::vector<std::uint8_t> counts;  ///< For `gather`: the taps that each lane has, unless it has all.
};

/// Elements that strips will meet next, in an order that the hardware cannot foresee. They may lie beyond the array.
struct Upcoming {
  const void* array;
  Range elements;
};

struct Line {
  const LineTable* table;
  std::int64_t steps;
  const void* source;
  void* target;
  std::int64_t size;  ///< Of the side that is no buffer. Nothing beyond it is touched.
  std::int64_t taps;
  std::int64_t gap;  ///< Between the taps of `gather`.
  double divisor;    ///< Of a sum. It is a whole number.
  Upcoming upcoming;
};

using LineLoop = void (*)(const Line& line);

/// The longest window that `slide` and `spread` take.
inline constexpr std::int64_t longest_slide = 63;

/// A maximum keeps NaNs.
struct LineLoops {
  std::int64_t lanes;
  std::int64_t phases;  ///< The cells that a lane of `slide` stands for. It is 1 or the stride.

  /// Joins the `taps` cells that end in each lane of an aligned buffer, and writes the lanes where windows end.
  LineLoop slide;

  /// The transpose of a sum's `slide`: puts each window in its first cell, and writes all the sums to the buffer.
  LineLoop spread;

  /// For any windows: each lane joins its own number of taps, from its own first one. The source is a buffer.
  LineLoop gather;

  /// `to[i] = from[i] / (divisor * divisors[i])`
  void (*divide)(const void* from, const void* divisors, double divisor, std::int64_t count, void* to);
};

LineLoops line_loops(DataType type, bool is_max, const WindowAxis& window);

}  // namespace neurtran::cpu
