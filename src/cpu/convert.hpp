// Moves values between an array of any pooling type and a buffer of a type that kernels compute in.
#pragma once

#include <cstdint>

#include "base/pooling_rule.hpp"
#include "cpu/lattice.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// Lines of elements. The `source` steps are those of the stored array, and the `target` steps those of the buffer,
/// whose lines have no gaps.
struct Lines {
  Level rows;
  Level line;
};

/// For 8-bit integers, loading subtracts the zero point. Storing multiplies by `factor`, rounds ties to even, adds the
/// zero point and saturates.
struct Coding {
  double zero_point = 0;
  double factor = 1;
};

/// Every pooling commutes with a positive factor, so the scales are applied once, to its result.
inline Coding coding_of(Quantization own, Quantization other) { return {own.zero_point, other.scale / own.scale}; }

struct Converter {
  void (*load)(const void* stored, const Lines& lines, const Coding& coding, void* buffer);
  void (*store)(const void* buffer, const Lines& lines, const Coding& coding, void* stored);
};

/// `stored` is not int32 or int64, and is float64 only if `computed` is.
Converter converter(DataType stored, DataType computed);

}  // namespace neurtran::cpu
