// Attention that never writes its scores. A group keeps a block of its *own* tokens of one head in shared memory, and
// goes through the *other* side's tokens in blocks. The derivatives compute the scores again.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "control/composite.hpp"
#include "gpu/product/register_tile.hpp"

namespace neurtran::gpu {

struct AttentionShape {
  DataType type;
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t depth;  ///< The length of a query or a key.
  std::int64_t value_depth;
  bool is_causal;
};

AttentionShape attention_shape(const ops::Composite& op);

/// Longer tokens do not fit a thread's registers.
inline bool suits_tensor_cores(const AttentionShape& shape) { return std::max(shape.depth, shape.value_depth) <= 128; }

/// Each pass writes only what belongs to its own tokens, so none needs atomics.
enum class AttentionPass : std::uint8_t {
  value,          ///< Its own are queries. It writes `result` and `notes`.
  query_adjoint,  ///< Its own are queries. It writes `d_queries`.
  key_adjoint,    ///< Its own are keys. It writes `d_keys` and `d_values`.
};

struct AttentionTiling {
  /// The one that a model of a GPU finds fastest, if any fits the device. It does not depend on the number of heads.
  static std::optional<AttentionTiling> best(const AttentionShape& shape, AttentionPass pass,
                                             const Driver::Traits& traits);

  /// For tokens and a cotangent in bfloat16. It has no `RegisterTile`s.
  static AttentionTiling for_tensor_cores(const AttentionShape& shape, AttentionPass pass);

  std::int64_t own;
  std::int64_t other;
  Occupancy occupancy;
  std::int64_t blocks = 0;  ///< The groups of a head.
  std::int64_t room_bytes = 0;
  RegisterTile scores{};          // NOLINT(readability-redundant-member-init): so that it can be left out.
  RegisterTile by_depth{};        // NOLINT(readability-redundant-member-init): (own, depth).
  RegisterTile by_value_depth{};  // NOLINT(readability-redundant-member-init): (own, value_depth).
  bool on_tensor_cores = false;
};

/// Adds the kernel to a source that has the macro `MASK(head, query, key)`, and the buffers `queries`, `keys`, `values`
/// and `notes`. Those hold the largest score of each query, and then the inverse of each sum of exponentials. The
/// adjoints also read `d_result`, and `dots`: the product of each row of that with the result's. A result is written
/// only if there is a macro such as `HAS_d_keys` for it.
void add_attention(Source& source, const AttentionShape& shape, AttentionPass pass, const AttentionTiling& tiling);

/// The part of that which is only for tensor cores.
void add_tensor_attention(Source& source, const AttentionShape& shape, AttentionPass pass);

}  // namespace neurtran::gpu
