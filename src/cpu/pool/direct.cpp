#include <algorithm>
#include <utility>

#include "cpu/pool/kernels.hpp"
#include "cpu/pool/region_taps.hpp"

namespace neurtran::cpu {
namespace {

class Direct final : public PoolKernel, RegionTaps {
 public:
  /// With `repeats`, each cell of the job's target stands for that many elements: the taps of a window along a row.
  Direct(const PoolJob& job, std::int64_t repeats) : RegionTaps(job), repeats_(repeats), boxes_(cut()) {
    std::int64_t widest = 0;
    for (std::int64_t begin = 0; begin < stencil_.target[2]; begin += boxes_.width())
      widest = std::max(widest, footprint(stencil_.runs[2], Range{begin, begin + boxes_.width()}).size());
    scratch_bytes_ = box_bytes(boxes_.rows() * widest);
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override { return scratch_bytes_; }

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
    constexpr std::int64_t budget = 64 << 10;
    const std::int64_t shrinkage = ceil_divide(stencil_.source_cells(), stencil_.target_cells());
    const std::int64_t cells = budget / (shrinkage * job_.inner * repeats_ * element_size_);
    const std::int64_t overlap = stencil_.runs[2].most_taps() * stencil_.target[2] / stencil_.source[2];
    const std::int64_t width = std::max({cells, std::int64_t{job_.inner == 1 ? 64 : 8}, 4 * overlap});
    return {stencil_.target, width, cells / std::min(width, stencil_.target[2])};
  }

  void repeat(const PoolArrays& arrays, const Region& region, Range outer, Tap* taps) const {
    Sweep sweep = sweep_of(arrays, region, outer, max_spatial_rank, taps);
    sweep.lines = lattice_of(stencil_.source, stencil_.target, region, outer, 1, repeats_);
    if (is_max()) {
      sweep.line = std::exchange(sweep.lines.levels[3], {});
      if (!sweep.taps.empty()) return sweep_(Combine::select_pair, sweep);
      sweep.line = {2 * sweep.line.count, 1, 1};
      return sweep_(Combine::select, sweep);
    }
    sweep.line = {repeats_, 0, 1};
    const double share = job_.rule.mode == PoolMode::average ? 1 / static_cast<double>(repeats_) : 1;
    for (Tap& tap : std::span(taps, sweep.taps.size())) tap.weight *= share;
    sweep_(Combine::weighted, sweep);
  }

  std::int64_t repeats_;
  Boxes boxes_;
  std::int64_t scratch_bytes_;
};

}  // namespace

bool hands_whole_vectors_back(const PoolJob& job) {
  const PlacedAxis& along = job.rule.placement.back();
  const bool tiles = along.kernel == along.stride && along.dilation == 1 && along.before == 0 && !along.is_adaptive &&
                     along.input == along.output * along.stride;
  if (job.pass != PoolPass::backward || job.inner != 1 || !tiles) return false;
  if (job.rule.mode != PoolMode::max) return along.kernel * size_of(job.type) >= 16;
  return along.kernel == 2 && job.rule.place_type() == DataType::uint8;
}

PoolKernelRow direct_kernel() {
  const auto make = [](const PoolJob& job) {
    if (job.is_uniform || !hands_whole_vectors_back(job)) return make_pool_kernel<Direct>(job, 1);
    const PlacedAxis& along = job.rule.placement.back();
    PoolJob by_windows = job;
    by_windows.rule.placement.back() = {{}, along.output, along.output};
    return make_pool_kernel<Direct>(by_windows, along.kernel);
  };
  return {"direct", [](const PoolJob& job) { return !job.needs_staging(); }, make};
}

}  // namespace neurtran::cpu
