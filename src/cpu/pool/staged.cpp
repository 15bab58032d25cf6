// Cuts the target into boxes, and stages for each the cells and the windows that it needs.
#include <algorithm>
#include <optional>

#include "cpu/pool/block_kernels.hpp"
#include "cpu/pool/boxes.hpp"
#include "cpu/pool/kernels.hpp"
#include "cpu/pool/region_taps.hpp"
#include "cpu/pool/staging_buffers.hpp"

namespace neurtran::cpu {
namespace {

/// A plain sum, average or maximum from one buffer to another.
class Core {
 public:
  /// Blocks that are whole arrays can take any kernel. So can most others, and the rest go region by region.
  Core(const PoolJob& staged, PoolPass pass, bool on_whole_arrays) : backward_(pass == PoolPass::backward) {
    const bool is_max = staged.rule.mode == PoolMode::max;
    const PoolingRule rule{is_max || staged.weighting == Weighting::none ? staged.rule.mode : PoolMode::sum,
                           staged.rule.count_padding, staged.rule.placement};
    const bool has_places = is_max && (staged.pass == PoolPass::backward || staged.places != PlaceFormat::none);
    const PoolJob job{rule, pass, computed_type(staged), block_pitch(staged),
                      has_places ? PlaceFormat::taps : PlaceFormat::none};
    if (on_whole_arrays) {
      kernel_ = pool_kernel(job);
    } else {
      regions_.emplace(job);
      blocks_.emplace(job);
    }
  }

  [[nodiscard]] std::int64_t scratch_bytes(std::int64_t largest_block) const {
    if (!regions_ || !blocks_) return kernel_->scratch_bytes();
    return std::max(regions_->box_bytes(largest_block), blocks_->scratch_bytes());
  }

  void expect(std::size_t axis, const CellSet& windows, const CellSet& cells) {
    if (blocks_) blocks_->expect(axis, windows, cells);
  }

  void prepare() {
    if (blocks_) blocks_->prepare();
  }

  [[nodiscard]] CellSet sources_of(std::size_t axis, const CellSet& targets, std::int64_t extent) const {
    return regions_ ? footprint(regions_->stencil().runs[axis], targets) : Range{0, extent};
  }

  void run(const void* source, const Block& from, void* target, const Block& to, void* places,
           std::byte* scratch) const {
    const PoolArrays arrays{source, target, places, to.outer.size()};
    if (!regions_ || !blocks_) return kernel_->run(arrays, Share{}, {scratch});
    if (const PoolKernel* const kernel = backward_ ? blocks_->find(from, to) : blocks_->find(to, from))
      return kernel->run(arrays, Share{}, {scratch});
    const RegionTaps::Blocks blocks{from, to};
    for (const Range depth : to.axes[0]) {
      for (const Range height : to.axes[1]) {
        for (const Range width : to.axes[2])
          regions_->sweep_box(arrays, {Range{0, arrays.outer}, depth, height, width}, scratch, &blocks);
      }
    }
  }

 private:
  bool backward_;
  std::unique_ptr<const PoolKernel> kernel_;
  std::optional<BlockKernels> blocks_;
  std::optional<RegionTaps> regions_;
};

class Staged final : public PoolKernel {
 public:
  explicit Staged(const PoolJob& job)
      : backward_(job.pass == PoolPass::backward), axes_(three_axes(job.rule.placement)), pitch_(block_pitch(job)) {
    const std::int64_t size = pitch_ * std::max(product_of(&PlacedAxis::input), product_of(&PlacedAxis::output));
    const bool is_whole = size <= 2 * block_budget(job);
    for (std::size_t axis = 0; axis < max_spatial_rank; ++axis) sides_[axis] = extent(axis);
    if (!is_whole) cut(block_budget(job) / pitch_);
    group_ = std::max<std::int64_t>(1, block_budget(job) / 4 / size);
    if (StagingBuffers::pools_input(job) || StagingBuffers::pools_weights(job))
      forward_.emplace(job, PoolPass::forward, is_whole);
    if (backward_) transposed_.emplace(job, PoolPass::backward, is_whole);

    std::int64_t cells = group_ * pitch_;
    std::int64_t windows = cells;
    hull_ = group_;
    for (std::size_t axis = 0; axis < max_spatial_rank; ++axis) {
      std::int64_t most_cells = 0;
      std::int64_t most_windows = 0;
      for (std::int64_t begin = 0; begin < extent(axis); begin += sides_[axis]) {
        const Needs needs = needs_along(axis, begin);
        if (forward_) forward_->expect(axis, needs.windows, needs.cells);
        if (transposed_) transposed_->expect(axis, needs.windows, needs.target);
        most_cells = std::max({most_cells, needs.cells.size(), backward_ ? sides_[axis] : 0});
        most_windows = std::max(most_windows, needs.windows.size());
      }
      cells *= most_cells;
      windows *= most_windows;
      hull_ *= std::max(most_cells, most_windows);
    }
    if (forward_) forward_->prepare();
    if (transposed_) transposed_->prepare();
    stage_ = std::make_unique<StagingBuffers>(job, cells, windows);
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return stage_->bytes() +
           std::max(forward_ ? forward_->scratch_bytes(hull_) : 0, transposed_ ? transposed_->scratch_bytes(hull_) : 0);
  }

  // The boxes at one place in all the outer arrays follow each other, so that weights which they share are pooled once.
  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    const Buffers all = stage_->buffers_in(scratch.own);
    Buffers buffers = all;
    const std::int64_t inner = stage_->job().inner;
    const std::int64_t group = std::clamp<std::int64_t>(arrays.outer / (4 * share.count), 1, group_);
    const std::int64_t strips = ceil_divide(inner, pitch_);
    const std::int64_t at_one_place = ceil_divide(arrays.outer, group) * strips;
    const bool shares_weights = arrays.mask.is_only_spatial() && arrays.weights.is_only_spatial();
    const Range mine = share.of(cuts(0) * cuts(1) * cuts(2) * at_one_place);
    Blocks blocks;
    for (std::int64_t index = mine.begin; index < mine.end; ++index) {
      if (index == mine.begin || index % at_one_place == 0) {
        blocks = blocks_at(index / at_one_place, group);
        const bool reads_own_cells =
            all.weights != nullptr && std::ranges::equal(blocks.cells.axes, blocks.target.axes, std::ranges::equal);
        buffers.own_weights = backward_ && reads_own_cells ? all.weights : all.own_weights;
        if (shares_weights) weigh(arrays, blocks, buffers);
      }
      const std::int64_t outer = index % at_one_place / strips * group;
      const std::int64_t channel = index % strips * pitch_;
      for (Block* block : {&blocks.target, &blocks.windows, &blocks.cells}) {
        block->outer = {outer, std::min(arrays.outer, outer + group)};
        block->channels = {channel, std::min(inner, channel + pitch_)};
      }
      if (!shares_weights) weigh(arrays, blocks, buffers);
      run_box(arrays, blocks, buffers);
    }
  }

 private:
  /// Along one axis, a box needs the results of `windows`, for which it reads `cells`.
  struct Needs {
    CellSet target;
    CellSet windows;
    CellSet cells;
  };

  struct Blocks {
    Block target;
    Block windows;
    Block cells;
  };

  [[nodiscard]] std::int64_t product_of(std::int64_t PlacedAxis::* member) const {
    return axes_[0].*member * axes_[1].*member * axes_[2].*member;
  }
  [[nodiscard]] std::int64_t extent(std::size_t axis) const {
    return backward_ ? axes_[axis].input : axes_[axis].output;
  }
  [[nodiscard]] std::int64_t cuts(std::size_t axis) const { return ceil_divide(extent(axis), sides_[axis]); }

  /// Halves the box until it reads at most `budget` cells, or would read mostly those of its neighbours.
  void cut(std::int64_t budget) {
    constexpr std::int64_t row_preference = 64;  // Vectors run along the rows, unless there are channels.
    Stencil::Triple windows{axes_[0].output, axes_[1].output, axes_[2].output};
    const auto stride = [&](std::size_t axis) {
      return axes_[axis].is_adaptive ? ceil_divide(axes_[axis].input, axes_[axis].output) : axes_[axis].stride;
    };
    const auto reach = [&](std::size_t axis) { return windows[axis] * stride(axis) + halo(axis, stride(axis)); };
    const auto merit = [&](std::size_t axis) {
      if (windows[axis] == 1 || windows[axis] * stride(axis) <= halo(axis, stride(axis))) return std::int64_t{0};
      return windows[axis] * stride(axis) * (axis == 2 ? std::min(pitch_, row_preference) : row_preference);
    };
    while (static_cast<double>(reach(0)) * static_cast<double>(reach(1)) * static_cast<double>(reach(2)) >
           static_cast<double>(budget)) {
      const std::size_t axis = std::ranges::max({std::size_t{0}, std::size_t{1}, std::size_t{2}}, {}, merit);
      if (merit(axis) == 0) break;
      windows[axis] = ceil_divide(windows[axis], 2);
    }
    for (std::size_t axis = 0; axis < max_spatial_rank; ++axis)
      sides_[axis] =
          windows[axis] == axes_[axis].output ? extent(axis) : windows[axis] * (backward_ ? stride(axis) : 1);
  }

  [[nodiscard]] std::int64_t halo(std::size_t axis, std::int64_t stride) const {
    return std::max<std::int64_t>(0, axes_[axis].span() - stride);
  }

  [[nodiscard]] Needs needs_along(std::size_t axis, std::int64_t begin) const {
    Needs needs{Range{begin, std::min(extent(axis), begin + sides_[axis])}};
    needs.windows = transposed_ ? transposed_->sources_of(axis, needs.target, axes_[axis].output) : needs.target;
    if (forward_) needs.cells = forward_->sources_of(axis, needs.windows, axes_[axis].input);
    return needs;
  }

  [[nodiscard]] Blocks blocks_at(std::int64_t place, std::int64_t group) const {
    const Block full{{0, group}, {}, {0, pitch_}, pitch_};
    Blocks blocks{full, full, full};
    for (std::size_t axis = max_spatial_rank; axis-- > 0; place /= cuts(axis)) {
      const Needs needs = needs_along(axis, place % cuts(axis) * sides_[axis]);
      blocks.target.axes[axis] = needs.target;
      blocks.windows.axes[axis] = needs.windows;
      blocks.cells.axes[axis] = needs.cells;
    }
    return blocks;
  }

  void weigh(const PoolArrays& arrays, const Blocks& blocks, const Buffers& buffers) const {
    if (buffers.own_weights != nullptr && buffers.own_weights != buffers.weights)
      stage_->load_weights(arrays, blocks.target, buffers.own_weights);
    if (!forward_ || buffers.weights == nullptr) return;
    stage_->load_weights(arrays, blocks.cells, buffers.weights);
    forward_->run(buffers.weights, blocks.cells, buffers.totals, blocks.windows, buffers.first_valid, buffers.rest);
  }

  void run_box(const PoolArrays& arrays, const Blocks& blocks, const Buffers& buffers) const {
    if (forward_ && buffers.values != nullptr) {
      stage_->load_terms(arrays, blocks.cells, buffers);
      forward_->run(buffers.terms, blocks.cells, buffers.values, blocks.windows, buffers.places, buffers.rest);
      stage_->settle_places(blocks.windows.size(), buffers);
    }
    if (!transposed_) return stage_->write_output(arrays, blocks.windows, buffers);
    stage_->load_gradient(arrays, blocks.windows, buffers);
    transposed_->run(buffers.gradient, blocks.windows, buffers.terms, blocks.target, buffers.places, buffers.rest);
    stage_->write_gradient(arrays, blocks.target, buffers);
  }

  bool backward_;
  std::array<PlacedAxis, max_spatial_rank> axes_;
  std::int64_t pitch_;
  Stencil::Triple sides_{};  ///< Of a box of the target.
  std::int64_t group_;       ///< The most outer arrays in a box.
  std::int64_t hull_;        ///< The cells of a block that is as long as any along each axis.
  std::optional<Core> forward_;
  std::optional<Core> transposed_;
  std::unique_ptr<const StagingBuffers> stage_;
};

}  // namespace

PoolKernelRow staged_kernel() {
  return {"staged", [](const PoolJob& job) { return job.needs_staging(); }, make_pool_kernel<Staged>,
          [](const PoolJob& job) { return !is_global_maximum_without_places(job); }};
}

}  // namespace neurtran::cpu
