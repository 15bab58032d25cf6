#pragma once

#include <cstddef>
#include <cstdint>

#include "base/range.hpp"
#include "cpu/product/product.hpp"
#include "cpu/rearrange.hpp"

namespace neurtran::cpu {

/// A kernel takes at most so many queries at a time.
constexpr std::int64_t query_band_for(std::int64_t element_size) { return 256 / element_size; }

/// One head of `result = softmax(queries keys^T + mask) values`, where each array has a row for each token.
struct AttentionHead {
  std::int64_t query_count;
  std::int64_t key_count;
  std::int64_t depth;  ///< The length of a query or a key.
  std::int64_t value_depth;
  std::int64_t mask_key_step = 0;
  bool mask_has_queries = false;  ///< Then they are its last axis.
  bool is_causal = false;

  void* queries = nullptr;
  void* keys = nullptr;
  void* values = nullptr;
  void* mask = nullptr;  ///< May be null.
  void* result = nullptr;
  void* notes = nullptr;  ///< The largest score of each query, and then the inverse of each sum of exponentials.

  // These are tangents or cotangents. The first three may be null. The adjoint adds to those of the keys and values.
  void* d_queries = nullptr;
  void* d_keys = nullptr;
  void* d_values = nullptr;
  void* d_result = nullptr;
};

/// It goes through blocks of keys, whose scores stay in the first-level cache. The derivatives compute them again.
struct AttentionKernel {
  using Pass = void (*)(const AttentionKernel&, const AttentionHead&, Range queries, std::byte* scratch);

  Pass value;
  Pass tangent;
  Pass adjoint;
  ProductKernel product;
  RearrangeKernel rearrange;
};

AttentionKernel attention_kernel(DataType type);

std::int64_t attention_scratch_bytes(const AttentionHead& head, DataType type);

}  // namespace neurtran::cpu
