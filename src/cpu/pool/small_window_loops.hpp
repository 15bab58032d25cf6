#pragma once

#include <cstdint>
#include <span>

#include "base/window.hpp"
#include "cpu/pool/sweep.hpp"

namespace neurtran::cpu {

/// A channels-first pooling with a small square window, in one pass. A vector of columns walks down the rows, and
/// what neighbouring windows share stays in registers.
struct SmallWindowArguments {
  const void* source = nullptr;
  void* target = nullptr;
  const std::uint8_t* places = nullptr;  ///< Beside the source, for the backward pass of a maximum.
  std::int64_t source_size = 0;          ///< The elements of the whole source, beyond which nothing is read.

  /// The planes, as two loops, and where the first lies.
  Level outer;
  Level inner;
  std::int64_t source_start = 0;
  std::int64_t target_start = 0;
  std::span<const Tap> slices;  ///< The source planes of a target plane. Their codes are those of their first taps.

  PlacedAxis rows;
  PlacedAxis columns;
  Range target_rows;
  Range target_columns;

  /// An average divides by this and, if `count_edges`, by the taps of its window that lie inside `counted`.
  double divisor = 1;
  bool count_edges = false;
  Range counted_rows;
  Range counted_columns;

  /// The elements that the next call will read and write.
  Range next_source;
  Range next_target;
};

using SmallWindowLoop = void (*)(const SmallWindowArguments& arguments);

struct SmallWindowChoice {
  DataType type;
  Combine combine;
  WindowAxis window;
  std::int64_t columns;  ///< The fewest that the target of a call has.
  bool one_slice;
};

// Each gives null unless there is code for the window, and the target has a vector's worth of columns.

/// For `mean` and `max`.
SmallWindowLoop small_window_forward(const SmallWindowChoice& choice);

/// For `select`, as the backward pass of a maximum.
SmallWindowLoop small_window_backward(const SmallWindowChoice& choice);

}  // namespace neurtran::cpu
