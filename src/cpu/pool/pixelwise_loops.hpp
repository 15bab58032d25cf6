// Channels last, a pooling pixel by pixel, in the order of memory. Tables say which taps each pixel gathers, so edges,
// phases of a stride and uneven windows cost nothing, and the target is written as one stream.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "base/window.hpp"
#include "cpu/convert.hpp"
#include "cpu/pool/sweep.hpp"

namespace neurtran::cpu {

template <class T>
struct PixelTables {
  using Code = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

  struct Tap {
    std::int64_t offset;
    T weight;
    Code code;
  };

  struct TapSet {
    std::size_t first;  ///< In `taps`.
    std::size_t count;
    T divisor;
  };

  /// A pixel's source and its number in `sets` are the sums of these over its three axes.
  struct Cell {
    std::int64_t source;
    std::size_t set;
  };

  /// A column of the source as a sliding sum meets it.
  struct Column {
    std::int64_t source;
    T weight;  ///< Zero on empty padding.
  };

  std::int64_t inner = 1;
  std::int64_t source_size = 0;  ///< Of an outer array.
  std::int64_t reach = 0;        ///< Forward, from the start of the rows of one pixel to their end.
  std::vector<Tap> taps;
  std::vector<TapSet> sets;
  std::array<std::vector<Cell>, max_spatial_rank> cells;

  /// If there are any, the taps are only those of one column, and pixel `i` of a row is the sum of `window` columns
  /// from `i` on. Each column is added up once, and kept in a ring.
  std::vector<Column> columns;
  std::int64_t window = 1;
};

struct PixelRun {
  const void* tables;  ///< The `PixelTables` of double for float64, and otherwise of float.
  const void* source;
  void* target;
  const std::uint8_t* places;  ///< Beside the source, for `select`.
  Range pixels;                ///< Counted through all the outer arrays.
  void* ring;                  ///< `window - 1` pixels, each rounded up to whole cache lines.
  Coding loading;
  Coding storing;
  bool bypasses_cache;
  std::int64_t shrinkage;  ///< If not zero, so many pixels beyond `reach` are prefetched for each pixel.
};

using PixelKernel = void (*)(const PixelRun& run);

/// For `mean`, `weighted`, `max` and `select`. Only the first two can slide. The maximum of 8-bit integers is
/// that of their codes. Null for a narrow type with less than a wide vector of channels.
PixelKernel pixel_kernel(DataType type, Combine combine, std::int64_t inner, bool slides);

}  // namespace neurtran::cpu
