#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// A sum or a maximum over the middle axis of `[outer, count, inner]`. A sum is pairwise, in an order that depends only
/// on `count` and `inner`.
struct Reduction {
  const void* source;
  void* target;
  std::int64_t outer;
  std::int64_t count;
  std::int64_t inner;
  double divisor = 1;              ///< Of a sum.
  std::int32_t* places = nullptr;  ///< If wanted, of the first maximum or the last NaN, along the middle axis.
  bool inner_varies = false;       ///< With the batch, so that the order of a sum must not depend on it.
  bool accumulates = false;        ///< A sum is added to the target.
};

using ReduceKernel = void (*)(const Reduction& reduction, Share share);

ReduceKernel reduce_kernel(DataType type);

/// The transpose of the sum, for an `inner` of 1: the source has one element for each line of the target.
ReduceKernel repeat_kernel(DataType type);

ReduceKernel maximum_kernel(DataType type);

/// Adds `count` reals to as many others.
void add_vector(DataType type, void* to, const void* from, std::int64_t count);

}  // namespace neurtran::cpu
