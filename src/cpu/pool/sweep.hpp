#pragma once

#include <cstdint>
#include <span>

#include "cpu/lattice.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// One element that every cell of a sweep reads.
struct Tap {
  std::int64_t offset;    ///< From the cell's start in the source.
  std::int64_t code = 0;  ///< What stands for this tap in an array of places.
  double weight = 1;
};

/// How the taps of a cell become its value.
enum class Combine : std::uint8_t {
  sum,
  mean,             ///< The sum, over `divisor` times the cell's column factor.
  weighted,         ///< The sum by the taps' weights, times the cell's column factor.
  max,              ///< A NaN if there is one.
  max_with_places,  ///< Also writes the code of the first maximum, or of the last NaN, beside the target.
  pick,             ///< The tap whose code is the place beside the target.
  select,           ///< The sum of the taps whose code is the place beside the source.
  interleave,       ///< Two neighbouring values: the sums of the taps with the codes 0 and 1.
  select_pair,      ///< Two neighbouring values: as `select`, for twice each tap's code and for the next code.
  repeat,           ///< Along a line of cells, the sum of the windows that read each. See `Repeats`.
};

/// The line's cell `i` is the tap `(i + phase) % stride` of the window `(i + phase) / stride`. A `Tap` leads to an
/// earlier window, which counts if that remainder is below its code.
struct Repeats {
  std::int64_t stride;
  const void* quotients;  ///< Of the numbers up to a vector past the stride, in integers as wide as the values.
  const void* remainders;
  std::int64_t phase = 0;
};

/// The one loop nest of pooling: lines of `length` cells, each of which combines the same taps. Vectors run along
/// the lines. The cells are independent, so their bits do not depend on how a job is cut into sweeps.
struct Sweep {
  const void* source = nullptr;
  void* target = nullptr;
  std::span<const Tap> taps;

  Lattice lines;  ///< Where each line starts.
  Level line;     ///< The cells of a line.

  double divisor = 1;
  const void* column_factors = nullptr;  ///< One for each cell of a line, or null for ones.

  const Repeats* repeats = nullptr;

  void* places = nullptr;
  DataType place_type = DataType::uint8;
  bool as_positions = false;  ///< Write the code plus the cell's start in the source plus `origin`.
  std::int64_t origin = 0;
};

/// Only `mean`, `max`, `max_with_places` and `pick` may read a line with a step other than 1, and `weighted` and
/// `repeat` with a step of 0. Only `sum`, `interleave` and `select_pair` may write one. With no taps, the cells become
/// zero.
using SweepKernel = void (*)(Combine combine, const Sweep& sweep);

SweepKernel sweep_kernel(DataType type);

}  // namespace neurtran::cpu
