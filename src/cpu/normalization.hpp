#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// A layer normalisation of each row of `[rows, count]`.
struct NormalizedRows {
  const void* source;
  const void* scale;
  const void* bias;  ///< May be null.
  void* target;
  std::int64_t rows;
  std::int64_t count;
  double epsilon;
  bool centers;  ///< Without it, a row is divided by its root mean square.
};

using NormalizationKernel = void (*)(const NormalizedRows& arrays, Share share);

NormalizationKernel normalization_kernel(DataType type);

}  // namespace neurtran::cpu
