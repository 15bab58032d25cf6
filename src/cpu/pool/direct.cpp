#include <algorithm>

#include "cpu/pool/gathering.hpp"

namespace neurtran::cpu {
namespace {

class Direct final : public PoolKernel, Gathering {
 public:
  /// With `repeats`, each cell of the job's target stands for that many equal elements.
  Direct(const PoolJob& job, std::int64_t repeats) : Gathering(job), repeats_(repeats), boxes_(cut()) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override { return tap_bytes(); }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    boxes_.for_each(arrays.outer, share, [&](const Box& box) {
      if (repeats_ == 1) return sweep_box(arrays, box, scratch.own);
      for_each_region(stencil_, box, [&](const Region& region) {
        repeat(arrays, region, box[0], reinterpret_cast<Tap*>(scratch.own));
      });
    });
  }

 private:
  /// The regions of a box are done one after another, so a box must stay in the second-level cache.
  [[nodiscard]] Boxes cut() const {
    constexpr std::int64_t box_bytes = 64 << 10;
    const std::int64_t shrinkage = ceil_divide(stencil_.source_cells(), stencil_.target_cells());
    const std::int64_t cells = box_bytes / (shrinkage * job_.inner * repeats_ * element_size_);
    const std::int64_t width = std::max<std::int64_t>(cells, 64);
    return {stencil_.target, width, cells / std::min(width, stencil_.target[2])};
  }

  void repeat(const PoolArrays& arrays, const Region& region, Range outer, Tap* taps) const {
    Sweep sweep = sweep_of(arrays, region, outer, max_spatial_rank, taps);
    sweep.lines = lattice_of(stencil_.source, stencil_.target, region, outer, 1, repeats_);
    sweep.line = {repeats_, 0, 1};
    const double share = job_.rule.mode == PoolMode::average ? 1 / static_cast<double>(repeats_) : 1;
    for (Tap& tap : std::span(taps, sweep.taps.size())) tap.weight *= share;
    sweep_(Combine::weighted, sweep);
  }

  std::int64_t repeats_;
  Boxes boxes_;
};

}  // namespace

std::unique_ptr<const PoolKernel> direct_kernel(const PoolJob& job) {
  // Channels first, windows that tile a row hand the same gradient to neighbouring elements, which makes a vector.
  const PlacedAxis& along = job.rule.placement.back();
  const bool tiles = along.kernel == along.stride && along.dilation == 1 && along.before == 0 && !along.is_adaptive &&
                     along.input == along.output * along.stride;
  if (job.pass != PoolPass::backward || job.rule.mode == PoolMode::max || job.inner != 1 || !tiles)
    return std::make_unique<Direct>(job, 1);
  PoolJob by_windows = job;
  by_windows.rule.placement.back() = {{}, along.output, along.output};
  return std::make_unique<Direct>(by_windows, along.kernel);
}

}  // namespace neurtran::cpu
