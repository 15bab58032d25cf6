#include "cpu/pool/block_kernels.hpp"

#include <algorithm>

namespace neurtran::cpu {

std::optional<BlockKernels::Part> BlockKernels::part_of(std::size_t axis, const CellSet& windows,
                                                        const CellSet& cells) const {
  const PlacedAxis& whole = axes_[axis];
  if (windows.size() == whole.output && cells.size() == whole.input)
    return Part{whole.input, whole.output, whole.before, whole.after};
  if (!whole.is_plain() || windows.end() - windows.begin() != 1 || cells.end() - cells.begin() != 1) return {};
  const Range own = *windows.begin();
  const Range read = *cells.begin();
  const std::int64_t before = read.begin - whole.start(own.begin);
  const std::int64_t end = whole.start(own.end - 1) + whole.span();
  // Backward, a window that reached out of the block would have the wrong divisor, or a place in the padding.
  if (before < 0 || (job_.pass == PoolPass::backward && (before > 0 || std::min(end, whole.input) > read.end)))
    return {};
  return Part{read.size(), own.size(), before,
              std::max<std::int64_t>(0, std::min(end, whole.input + whole.after) - read.end)};
}

void BlockKernels::expect(std::size_t axis, const CellSet& windows, const CellSet& cells) {
  if (const std::optional<Part> part = part_of(axis, windows, cells)) expected_[axis].insert(*part);
}

void BlockKernels::prepare() {
  constexpr std::size_t most_kernels = 64;  // Keeps setting up quick.
  if (expected_[0].size() * expected_[1].size() * expected_[2].size() > most_kernels) return;
  for (const Part& depth : expected_[0]) {
    for (const Part& height : expected_[1]) {
      for (const Part& width : expected_[2]) {
        const Parts parts{depth, height, width};
        PoolJob job = job_;
        for (std::size_t i = max_spatial_rank - job.rule.placement.size(); PlacedAxis& axis : job.rule.placement) {
          const auto [input, output, before, after] = parts[i++];
          axis.input = input;
          axis.output = output;
          axis.before = before;
          axis.after = after;
        }
        // One that shares memory between threads cannot run within a block.
        if (auto kernel = pool_kernel(job); kernel->shared_bytes() == 0) kernels_[parts] = std::move(kernel);
      }
    }
  }
}

std::int64_t BlockKernels::scratch_bytes() const {
  std::int64_t most = 0;
  for (const auto& [parts, kernel] : kernels_) most = std::max(most, kernel->scratch_bytes());
  return most;
}

const PoolKernel* BlockKernels::find(const Block& windows, const Block& cells) const {
  Parts parts{};
  for (std::size_t axis = 0; axis < max_spatial_rank; ++axis) {
    const std::optional<Part> part = part_of(axis, windows.axes[axis], cells.axes[axis]);
    if (!part) return nullptr;
    parts[axis] = *part;
  }
  const auto found = kernels_.find(parts);
  return found == kernels_.end() ? nullptr : found->second.get();
}

}  // namespace neurtran::cpu
