// The arithmetic before and after the sums or maxima of a pooling with powers, masks or weights.
#pragma once

#include <cstdint>

#include "base/pooling_rule.hpp"
#include "cpu/convert.hpp"

namespace neurtran::cpu {

/// Each function works in place on its first array. The arrays start on a cache line, and have room for whole ones.
/// Without masks and weights, `weights` and `totals`, which are the pooled weights, are null.
struct Terms {
  /// Clears the weights of the cells that the mask, of the given type, leaves out. It needs no room or alignment.
  void (*mask)(const void* flags, DataType type, const Lines& lines, void* weights);

  /// From the cells' values to what is added up or compared.
  void (*prepare)(const PoolingRule& rule, std::int64_t count, void* cells, const void* weights);

  /// From what that gave for each window to the result.
  void (*finish)(const PoolingRule& rule, std::int64_t count, void* values, const void* totals, double fill);

  /// The transposed derivative of `finish`. Only a power needs `values`, and may change them.
  void (*unfinish)(const PoolingRule& rule, std::int64_t count, void* gradient, void* values, const void* totals);

  /// The transposed derivative of `prepare`. Only a power needs `cells`.
  void (*unprepare)(const PoolingRule& rule, std::int64_t count, void* gradient, const void* cells,
                    const void* weights);
};

Terms terms_for(DataType type);

}  // namespace neurtran::cpu
