#pragma once

#include <compare>
#include <cstdint>

#include "gpu/product/packs.hpp"
#include "gpu/product/product.hpp"
#include "runtime/driver.hpp"

namespace neurtran::gpu {

/// How the threads share a product. But for `parts`, and the columns of a pipeline, these are powers of two.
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
};

/// How a group takes an operand from the device's memory into shared memory, where it is (terms, side).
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

/// What follows from a tiling of the pipelined kernel.
struct Pipeline {
  /// The rows of a tile, where the epilogue sums over them.
  static constexpr std::int64_t summed_rows = 128;

  Pipeline(const Product& product, const Tiling& tiling, const Driver::Traits& traits);

  /// As `choose_tiling`.
  static Tiling choose(const Product& product, const Driver::Traits& traits, const SymbolValues& symbols);

  std::int64_t stage_elements;  ///< Of both factors.
  std::int64_t room_bytes;
  std::int64_t resident_groups;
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
