#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// A layer normalisation of rows of `count` elements.
struct NormalizedRows {
  const void* source;
  const void* scale;
  const void* bias;  ///< May be null.
  void* target;
  void* notes;  ///< The mean and the inverse deviation of each row.
  std::int64_t count;
  double epsilon;
  bool centers;  ///< Without it, a row is divided by its root mean square.
};

/// All but the first may be null. Those of the scale and the bias are sums over the rows of one call.
struct NormalizationCotangents {
  const void* target;
  void* source;
  void* scale;
  void* bias;
};

struct NormalizationKernel {
  void (*value)(const NormalizedRows& arrays, Range rows);
  void (*adjoint)(const NormalizedRows& arrays, const NormalizationCotangents& cotangents, Range rows);
};

NormalizationKernel normalization_kernel(DataType type);

}  // namespace neurtran::cpu
