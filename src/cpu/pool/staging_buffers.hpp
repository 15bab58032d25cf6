// The other kernels take sums and maxima of dense float32 or float64 arrays. Everything else reaches them in blocks,
// through each thread's buffers: other types, arrays with gaps, powers, masks and weights.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/pool/pool.hpp"
#include "cpu/pool/terms.hpp"

namespace neurtran::cpu {

/// The type that the buffers of a job hold.
DataType computed_type(const PoolJob& job);

/// How many elements of that type a block should have at most, and how many channels.
std::int64_t block_budget(const PoolJob& job);
std::int64_t block_pitch(const PoolJob& job);
inline constexpr std::int64_t max_block_pitch = 64;  ///< For a global pooling.

/// One thread's buffers. One that the job does not need is null.
struct Buffers {
  // With an element for each cell of a block:
  void* terms = nullptr;  ///< What is pooled; and backward, the gradient of that.
  void* weights = nullptr;
  void* own_cells = nullptr;  ///< Backward, the input where the gradient is wanted, without the cells around that.
  void* own_weights = nullptr;

  // With an element for each window:
  void* values = nullptr;
  void* totals = nullptr;  ///< The pooled weights.
  void* gradient = nullptr;
  void* places = nullptr;
  void* first_valid = nullptr;  ///< The place of the first cell that is not masked.
  std::int64_t* positions = nullptr;

  std::byte* rest = nullptr;  ///< What follows them.
};

/// The steps between the arrays of a job and the buffers.
class StagingBuffers {
 public:
  /// The blocks will have at most so many elements for `cells`, and for `windows`.
  StagingBuffers(const PoolJob& job, std::int64_t cells, std::int64_t windows);

  [[nodiscard]] const PoolJob& job() const { return job_; }
  [[nodiscard]] std::int64_t bytes() const;
  [[nodiscard]] Buffers buffers_in(std::byte* scratch) const;

  /// Whether the pass pools the input, and whether it pools the weights.
  [[nodiscard]] static bool pools_input(const PoolJob& job);
  [[nodiscard]] static bool pools_weights(const PoolJob& job);

  /// For a maximum they become 0 or 1.
  void load_weights(const PoolArrays& arrays, const Block& cells, void* to) const;

  /// Needs `weights`.
  void load_terms(const PoolArrays& arrays, const Block& cells, const Buffers& buffers) const;

  /// A masked cell takes part in a maximum as minus infinity, but must not win a tie with a valid one.
  void settle_places(std::int64_t count, const Buffers& buffers) const;

  /// Needs `values`, `totals` and `places`.
  void write_output(const PoolArrays& arrays, const Block& windows, const Buffers& buffers) const;

  /// Sets `gradient`, and `places` if the caller has them. Needs `values` and `totals`.
  void load_gradient(const PoolArrays& arrays, const Block& windows, const Buffers& buffers) const;

  /// Needs `terms` and `own_weights`.
  void write_gradient(const PoolArrays& arrays, const Block& cells, const Buffers& buffers) const;

 private:
  template <class Place>
  void lay_out(const Place& place) const;

  void load(const Field& field, const Converter& converter, const Block& block, void* to) const;
  void store(const void* from, const Block& block, const Field& field) const;
  void locate(const Block& windows, const PoolArrays& arrays, const Buffers& buffers) const;

  PoolJob job_;
  DataType computed_;
  std::int64_t cells_;
  std::int64_t windows_;
  Converter values_;
  Converter weights_;
  Terms terms_;
};

}  // namespace neurtran::cpu
