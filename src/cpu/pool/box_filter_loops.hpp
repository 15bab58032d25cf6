#pragma once

#include <cstdint>
#include <span>

#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// A sum over 3 × 3 cells around each cell of consecutive planes, which are taken as one long line. However short
/// their rows are, every vector is then full, and is stored aligned and in order. Masks keep the neighbouring rows and
/// planes out.
struct BoxFilterArguments {
  static constexpr std::int64_t most_lanes = 16;  ///< Of a vector. A plane has at least so many cells.
  static constexpr std::int64_t vectors_per_turn = 4;

  /// The source, and each table, is read at most this far beyond its ends.
  static constexpr std::int64_t margin(std::int64_t width) { return width + (vectors_per_turn + 1) * most_lanes; }

  const void* source;
  void* target;
  std::int64_t count;                    ///< The cells of whole planes.
  std::span<const std::int64_t> slices;  ///< The offsets in the source of the planes that are added up.
  std::int64_t width;
  std::int64_t plane;

  // Tables of the arrays' type. A mask has all its bits set, or none.
  const void* not_first_row;     ///< For each cell of a plane.
  const void* not_first_column;  ///< For each cell of a row.
  const void* divisors;          ///< For each cell of a plane, or null for ones.

  double divisor;
  bool bypasses_cache;
};

using BoxFilterLoop = void (*)(const BoxFilterArguments& job);

/// Null on a CPU with no wide vectors.
BoxFilterLoop box_filter_loop(DataType type);

}  // namespace neurtran::cpu
