#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "cpu/pool/pool.hpp"

namespace neurtran::cpu {

/// Most blocks of a large array are small poolings in their own right, with pads where they meet an edge. This holds a
/// kernel for each such pooling.
class BlockKernels {
 public:
  explicit BlockKernels(const PoolJob& job) : job_(job), axes_(three_axes(job.rule.placement)) {}

  /// Notes that a block may have these windows along `axis`, and these cells.
  void expect(std::size_t axis, const CellSet& windows, const CellSet& cells);

  /// Makes the kernels for all the expected blocks.
  void prepare();

  [[nodiscard]] std::int64_t scratch_bytes() const;

  /// Null if the block is no pooling of its own.
  [[nodiscard]] const PoolKernel* find(const Block& windows, const Block& cells) const;

 private:
  /// The input, the output and the two pads.
  using Part = std::array<std::int64_t, 4>;
  using Parts = std::array<Part, max_spatial_rank>;

  [[nodiscard]] std::optional<Part> part_of(std::size_t axis, const CellSet& windows, const CellSet& cells) const;

  PoolJob job_;
  std::array<PlacedAxis, max_spatial_rank> axes_;
  std::array<std::set<Part>, max_spatial_rank> expected_;
  std::map<Parts, std::unique_ptr<const PoolKernel>> kernels_;
};

}  // namespace neurtran::cpu
