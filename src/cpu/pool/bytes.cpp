// Small windows of 8-bit integers, region by region, in integer arithmetic.
#include "cpu/pool/byte_sweep.hpp"
#include "cpu/pool/kernels.hpp"
#include "cpu/pool/region_taps.hpp"

namespace neurtran::cpu {
namespace {

class Bytes final : public PoolKernel, RegionTaps {
 public:
  explicit Bytes(const PoolJob& job) : RegionTaps(job), boxes_(cut()) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override { return bytes_of_taps(stencil_.most_taps()); }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    boxes_.for_each(arrays.outer, share, [&](const Box& box) {
      for_each_region(stencil_, box, [&](const Region& region) {
        const Sweep sweep = sweep_of(arrays, region, box[0], max_spatial_rank, reinterpret_cast<Tap*>(scratch.own));
        kernel_(is_max() ? Combine::max : Combine::mean, with_lines(sweep), job_.type,
                static_cast<std::int64_t>(job_.rule.input.zero_point));
      });
    });
  }

 private:
  /// The regions of a box are done one after another, so a box must stay in the second-level cache.
  [[nodiscard]] Boxes cut() const {
    const std::int64_t cells =
        (64 << 10) / (ceil_divide(stencil_.source_cells(), stencil_.target_cells()) * job_.inner);
    const std::int64_t width = std::max<std::int64_t>(cells, 64);
    return {stencil_.target, width, cells / std::min(width, stencil_.target[2])};
  }

  Boxes boxes_;
  ByteSweepKernel kernel_ = byte_sweep_kernel();
};

}  // namespace

PoolKernelRow bytes_kernel() {
  const auto takes = [](const PoolJob& job) {
    const PoolingRule& rule = job.rule;
    const PlacedAxis& along = rule.placement.back();
    const bool has_lines =
        job.inner > 1 || (!along.is_adaptive && along.stride <= (rule.mode == PoolMode::max ? 2 : 1));
    return is_quantized(job.type) && !job.needs_more_than_converting() && job.places == PlaceFormat::none &&
           rule.input == rule.output && rule.mode != PoolMode::sum && has_lines &&
           tap_count(rule.placement) <= largest_byte_divisor;
  };
  // It reads every tap of every window, and needs lines of a vector. The pixelwise kernel compares codes too.
  const auto gains = [](const PoolJob& job) {
    const PlacedAxis& along = job.rule.placement.back();
    const bool joins_pixels = job.inner == 1 || (along.stride == 1 && !along.is_adaptive);
    const std::int64_t line = job.inner * (joins_pixels ? along.output - along.before - along.after : 1);
    return line >= 16 && tap_count(job.rule.placement) <= 27 && (job.inner == 1 || job.rule.mode != PoolMode::max);
  };
  return {"bytes", takes, make_pool_kernel<Bytes>, gains};
}

}  // namespace neurtran::cpu
