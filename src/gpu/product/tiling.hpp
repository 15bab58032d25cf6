#pragma once

#include <compare>
#include <cstdint>

#include "gpu/product/packs.hpp"
#include "gpu/product/product.hpp"
#include "runtime/driver.hpp"

namespace neurtran::gpu {

/// How the threads share a product. All but `parts` are powers of two.
struct Tiling {
  [[nodiscard]] bool is_direct() const { return depth == 0; }
  [[nodiscard]] std::int64_t threads() const { return rows / thread_rows * (columns / thread_columns) * slices; }

  friend auto operator<=>(const Tiling&, const Tiling&) = default;

  std::int64_t rows = 1;  ///< Of a group's tile. In the direct kernel, the rows and columns of all its threads.
  std::int64_t columns = 1;
  std::int64_t depth = 0;  ///< The terms that a group holds in shared memory. The direct kernel holds none.
  std::int64_t thread_rows = 1;
  std::int64_t thread_columns = 1;
  std::int64_t slices = 1;  ///< The threads of a group that share each sum.
  std::int64_t parts = 1;   ///< The groups that share each sum. A second kernel joins their results, in order.
  bool has_long_indices = false;

  /// A warp's threads then stand eight down and four across, and a slice takes a block of terms at a time.
  bool on_tensor_cores = false;
};

/// How a group takes an operand from the device's memory into shared memory, where it is (terms, side). For tensor
/// cores it is bfloat16 there, and keeps the order that it had.
struct Staging {
  Staging(const Product::Matrix& matrix, DataType type, std::int64_t side, const Tiling& tiling);

  std::int64_t width;  ///< The elements of one load.
  std::int64_t side_lanes;
  std::int64_t term_lanes;
  std::int64_t side_rounds;
  std::int64_t term_rounds;
  std::int64_t pitch;
  std::int64_t room;  ///< In elements of the product's type.
};

/// The shared memory for one stage of both operands.
std::int64_t stage_bytes(const Product& product, const Tiling& tiling);

std::int64_t group_count(const Product& product, const Tiling& tiling, const SymbolValues& symbols);

/// The most elements that the parts of a product can have, for any number of samples.
std::int64_t room_for_parts(const Product& product, const Driver::Traits& traits);

/// The next number with two significant bits. Up to there, all numbers of samples share their kernels.
std::int64_t alike_samples(std::int64_t samples);

/// The tiling that a model of a GPU finds fastest. It follows from the arguments alone, and so do the result's bits.
Tiling choose_tiling(const Product& product, const Driver::Traits& traits, std::int64_t samples);

}  // namespace neurtran::gpu
