#include <algorithm>
#include <utility>

#include "cpu/pool/pool.hpp"
#include "cpu/pool/sweep.hpp"
#include "cpu/reduce.hpp"

namespace neurtran::cpu {
namespace {

class GlobalAverage final : public PoolKernel {
 public:
  explicit GlobalAverage(const PoolJob& job)
      : forward_(job.pass == PoolPass::forward),
        cells_(tap_count(job.rule.placement)),
        divisor_(job.rule.mode == PoolMode::sum ? 1 : static_cast<double>(cells_)),
        inner_(job.inner),
        reduce_(reduce_kernel(job.type)),
        sweep_(sweep_kernel(job.type)) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override { return 0; }

  void run(const PoolArrays& arrays, Share share, std::byte* /*scratch*/) const override {
    if (forward_) return reduce_({arrays.source, arrays.target, arrays.outer, cells_, inner_, divisor_}, share);

    const bool by_outer = arrays.outer >= 4 * share.count;
    const Range outer = by_outer ? share.of(arrays.outer) : Range{0, arrays.outer};
    const Range cells = by_outer ? Range{0, cells_} : share.of(cells_);
    if (cells.empty()) return;
    const Tap tap{0};
    Sweep sweep{.source = arrays.source, .target = arrays.target, .taps = {&tap, 1}, .divisor = divisor_};
    sweep.lines.source = outer.begin * inner_;
    sweep.lines.target = (outer.begin * cells_ + cells.begin) * inner_;
    sweep.lines.levels[2] = {outer.size(), inner_, cells_ * inner_};
    sweep.line = {cells.size(), 0, inner_};
    if (inner_ == 1) return sweep_(Combine::mean, sweep);

    // Only the first cell of each array is divided. The others are copies of it.
    sweep.line = {inner_, 1, 1};
    sweep_(Combine::mean, sweep);
    sweep.source = arrays.target;
    sweep.lines.source = std::exchange(sweep.lines.target, sweep.lines.target + inner_);
    sweep.lines.levels[2].source = cells_ * inner_;
    sweep.lines.levels[3] = {cells.size() - 1, 0, inner_};
    sweep_(Combine::sum, sweep);
  }

 private:
  bool forward_;
  std::int64_t cells_;
  double divisor_;
  std::int64_t inner_;
  ReduceKernel reduce_;
  SweepKernel sweep_;
};

}  // namespace

std::unique_ptr<const PoolKernel> global_average_kernel(const PoolJob& job) {
  if (job.rule.mode == PoolMode::max || !std::ranges::all_of(job.rule.placement, &PlacedAxis::is_global)) {
    return nullptr;
  }
  return std::make_unique<GlobalAverage>(job);
}

}  // namespace neurtran::cpu
