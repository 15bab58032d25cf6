// Cuts a job into the calls of max_gather_loops.hpp.
#include <algorithm>

#include "cpu/pool/boxes.hpp"
#include "cpu/pool/kernels.hpp"
#include "cpu/pool/max_gather_loops.hpp"

namespace neurtran::cpu {
namespace {

class MaxGathering final : public PoolKernel {
 public:
  explicit MaxGathering(const PoolJob& job)
      : axes_(three_axes(job.rule.placement)),
        loop_(max_gather_loop(job.type, axes_[1])),
        boxes_({1, axes_[1].input, axes_[2].input}, axes_[2].input,
               rows_for_strips(axes_[1], axes_[2].input * size_of(job.type))) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override { return 0; }

  void run(const PoolArrays& arrays, Share share, Scratch /*scratch*/) const override {
    const std::int64_t planes = arrays.outer * axes_[0].input;
    boxes_.for_each(planes, share, [&](const Box& box) {
      loop_.run({arrays.source.data, static_cast<const std::uint8_t*>(arrays.places.data), arrays.target.data,
                 planes * axes_[1].output * axes_[2].output, box[0], box[2], &axes_[1], &axes_[2]});
    });
  }

 private:
  std::array<PlacedAxis, max_spatial_rank> axes_;
  MaxGatherLoop loop_;
  Boxes boxes_;
};

/// Compares rough counts of cycles for a row of windows. A gather looks at every tap, a vector at a time, and a scatter
/// visits each window alone.
bool beats_scatter(const PoolJob& job) {
  const auto [depth, rows, columns] = three_axes(job.rule.placement);
  const std::int64_t vectors = ceil_divide(columns.input, max_gather_loop(job.type, rows).lanes);
  return 2 * vectors * columns.kernel * (rows.span() + 1) < 3 * columns.output + rows.stride * columns.input / 4;
}

}  // namespace

PoolKernelRow max_gather_kernel() {
  const auto takes = [](const PoolJob& job) {
    const auto [depth, rows, columns] = three_axes(job.rule.placement);
    return job.has_plain_planes() && job.pass == PoolPass::backward && job.rule.mode == PoolMode::max &&
           depth.is_identity() && rows.is_plain() && columns.is_plain() && columns.stride == 1 &&
           columns.span() <= most_gathered_columns && max_gather_loop(job.type, rows).run != nullptr;
  };
  return {"max_gather", takes, make_pool_kernel<MaxGathering>, beats_scatter};
}

}  // namespace neurtran::cpu
