#include <algorithm>
#include <utility>

#include "cpu/pool/boxes.hpp"
#include "cpu/pool/gathering.hpp"

namespace neurtran::cpu {
namespace {

class Direct final : public Gathering {
 public:
  explicit Direct(const PoolJob& job) : Gathering(job), boxes_(cut()) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override { return bytes_of_taps(stencil_.most_taps()); }

  void run(const PoolArrays& arrays, Share share, std::byte* scratch) const override {
    boxes_.for_each(arrays.outer, share, [&](const Box& box) {
      for_each_row_set(stencil_, box, [&](const Run& depth, const Run& height) {
        for_each_run_within(stencil_.runs[2], box[3], [&](const Run& width) {
          run_region(arrays, {depth, height, width}, box[0], reinterpret_cast<Tap*>(scratch));
        });
      });
    });
  }

 private:
  /// The regions of a box are done one after another, so a box must stay in the second-level cache.
  [[nodiscard]] Boxes cut() const {
    constexpr std::int64_t box_bytes = 64 << 10;
    const std::int64_t shrinkage = ceil_divide(stencil_.source_cells(), stencil_.target_cells());
    const std::int64_t cells = box_bytes / (shrinkage * job_.inner * element_size_);
    const std::int64_t width = std::max<std::int64_t>(cells, 64);
    return {stencil_.target, width, cells / std::min(width, stencil_.target[2])};
  }

  [[nodiscard]] Combine combine() const {
    if (job_.pass == PoolPass::pick) return Combine::pick;
    if (is_backward()) return is_max() ? Combine::select : Combine::weighted;
    if (!is_max()) return Combine::mean;
    return job_.places == PlaceFormat::none ? Combine::max : Combine::max_with_places;
  }

  void run_region(const PoolArrays& arrays, const Region& region, Range outer, Tap* taps) const {
    Sweep sweep = sweep_of(arrays, region, outer, max_spatial_rank, taps);
    Level& columns = sweep.lines.levels[3];
    if (columns.source == job_.inner && columns.target == job_.inner) {
      sweep.line = {std::exchange(columns.count, 1) * job_.inner, 1, 1};
    } else if (job_.inner == 1) {
      sweep.line = std::exchange(columns, {});
    } else {
      sweep.line = {job_.inner, 1, 1};
    }
    sweep_(combine(), sweep);
  }

  Boxes boxes_;
};

}  // namespace

std::unique_ptr<const PoolKernel> direct_kernel(const PoolJob& job) { return std::make_unique<Direct>(job); }

}  // namespace neurtran::cpu
