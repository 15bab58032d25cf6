// Channels first, the backward pass of a maximum as a scatter, for a chunk of windows.
#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// Cells are counted in 16 bits, so that a vector works out many.
struct ScatterChunk {
  using Offset = std::int16_t;
  static constexpr std::int64_t most_windows = 1024;
  static constexpr std::int64_t most_columns = 128;  ///< Of a window. Up to there, a reciprocal gives a place's row.

  const void* source;
  const std::uint8_t* places;
  const Offset* starts;  ///< Of the windows.
  std::int64_t planes;
  std::int64_t windows;  ///< In each plane.

  std::int64_t columns;  ///< Of a window.
  std::int64_t column_gap;
  std::int64_t row_gap;

  void* target;
  std::int64_t origin;  ///< What `starts` count from, which may lie in the padding.
  Range reached;        ///< No place can lead out of these cells.
  Range owned;          ///< Only these are written.
  Range upcoming;       ///< These are cleared meanwhile, which hides the wait for memory.
};

using ScatterLoop = void (*)(const ScatterChunk& chunk);

ScatterLoop scatter_loop(DataType type);

}  // namespace neurtran::cpu
