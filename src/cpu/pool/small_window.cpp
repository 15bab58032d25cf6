#include <algorithm>

#include "cpu/pool/boxes.hpp"
#include "cpu/pool/kernels.hpp"
#include "cpu/pool/region_taps.hpp"
#include "cpu/pool/small_window_loops.hpp"
#include "cpu/product/product.hpp"

namespace neurtran::cpu {
namespace {

class SmallWindow final : public PoolKernel, RegionTaps {
 public:
  explicit SmallWindow(const PoolJob& job) : RegionTaps(job), boxes_(cut()) {
    arguments_.rows = stencil_.axes[1];
    arguments_.columns = stencil_.axes[2];
    if (!is_max()) describe_average();
    const Combine combine = !is_max() ? Combine::mean : is_backward() ? Combine::select : Combine::max;
    const std::int64_t narrowest = (stencil_.target[2] - 1) % boxes_.width() + 1;
    const PlacedAxis& depth = stencil_.axes[0];
    const bool one_slice = depth.kernel == 1 && depth.stride == 1 && depth.is_plain();
    kernel_ = (combine == Combine::select ? small_window_backward : small_window_forward)(
        {job.type, combine, arguments_.columns, narrowest, one_slice});
  }

  /// An average's transpose is an average only with a stride of 1 and one divisor.
  [[nodiscard]] bool can_run() const {
    const bool has_one_divisor = !arguments_.count_edges && is_divided_evenly(stencil_.axes[0]);
    const bool transposes = stencil_.axes[2].stride == 1 && has_one_divisor && stencil_.axes[0].dilation == 1 &&
                            stencil_.axes[0].is_plain() && stencil_.axes[0].stride == 1;
    return kernel_ != nullptr && (is_max() || !is_backward() || transposes);
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override { return bytes_of_taps(stencil_.runs[0].most_taps()); }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    SmallWindowArguments arguments = arguments_;
    arguments.source = arrays.source.data;
    arguments.target = arrays.target.data;
    arguments.places = static_cast<const std::uint8_t*>(arrays.places.data);
    arguments.source_size = arrays.outer * stencil_.source_cells();
    boxes_.for_each(arrays.outer, share, [&](const Box& box) {
      arguments.target_rows = box[2];
      arguments.target_columns = box[3];
      for_each_run_within(stencil_.runs[0], box[1], [&](const Run& depth) {
        choose_planes(box[0], depth, reinterpret_cast<Tap*>(scratch.own), arguments);
        look_ahead(box, depth, arguments);
        kernel_(arguments);
      });
    });
  }

 private:
  /// Every strip passes over the whole box, so a box must stay in the first-level cache.
  [[nodiscard]] Boxes cut() const {
    constexpr std::int64_t budget = 24 << 10;
    const std::int64_t least_rows =
        stencil_.axes[0].kernel > 1 ? 32 : 16;  // A band repeats the rows that it shares with its neighbours.
    const std::int64_t stride = stencil_.axes[2].stride;
    const std::int64_t per_cell = 1 + (is_backward() ? 0 : stride * stride * stencil_.axes[0].kernel);
    const std::int64_t cells = budget / (element_size_ * per_cell);
    const std::int64_t width = std::min<std::int64_t>(stencil_.target[2], 2048);
    return {stencil_.target, width, std::max(least_rows, cells / width)};
  }

  void choose_planes(Range outer, const Run& depth, Tap* slices, SmallWindowArguments& arguments) const {
    const std::int64_t source_plane = stencil_.source[1] * stencil_.source[2];
    const std::int64_t target_plane = stencil_.target[1] * stencil_.target[2];
    arguments.outer = {outer.size(), stencil_.source[0] * source_plane, stencil_.target[0] * target_plane};
    arguments.inner = {depth.count, depth.advance * source_plane, depth.step * target_plane};
    arguments.source_start = outer.begin * arguments.outer.source + depth.source * source_plane;
    arguments.target_start = outer.begin * arguments.outer.target + depth.first * target_plane;
    std::size_t count = 0;
    depth.for_each_tap([&](std::int64_t source, std::int64_t number) {
      slices[count++] = {(source - depth.source) * source_plane,
                         number * arguments_.rows.kernel * arguments_.columns.kernel};
    });
    arguments.slices = {slices, count};
    if (!is_max()) arguments.divisor = arguments_.divisor * divisor({is_backward() ? 0 : depth.first}, 1);
  }

  /// Guesses that the next box is as large as this one, and starts where it ends.
  void look_ahead(const Box& box, const Run& depth, SmallWindowArguments& arguments) const {
    const std::int64_t cells = box[0].size() * depth.count * box[2].size() * box[3].size();
    const auto in_source = [&](std::int64_t count) {
      return static_cast<std::int64_t>(static_cast<double>(count) * shrinkage_);
    };
    const std::int64_t first = arguments.target_start + box[2].begin * stencil_.target[2];
    const std::int64_t plane = stencil_.source[1] * stencil_.source[2];
    const std::int64_t shared_slices =
        (arguments.slices.empty() ? 0 : arguments.slices.back().offset) - (depth.advance - 1) * plane;
    const std::int64_t rows_above = box[2].begin * stencil_.source[1] / stencil_.target[1];
    const std::int64_t source =
        arguments.source_start + shared_slices + rows_above * stencil_.source[2] + in_source(cells);
    arguments.next_target = {first + cells, first + 2 * cells};
    arguments.next_source = {source, source + in_source(cells)};
  }

  [[nodiscard]] bool is_divided_evenly(const PlacedAxis& axis) const {
    const PoolingRule& rule = job_.rule;
    return rule.mode == PoolMode::sum ||
           std::min(rule.divisor(axis, 0), rule.divisor(axis, axis.output - 1)) == axis.kernel;
  }

  void describe_average() {
    arguments_.count_edges = !is_divided_evenly(arguments_.rows) || !is_divided_evenly(arguments_.columns);
    arguments_.divisor = arguments_.count_edges || job_.rule.mode == PoolMode::sum
                             ? 1
                             : static_cast<double>(arguments_.rows.kernel * arguments_.columns.kernel);
    arguments_.counted_rows = arguments_.rows.counted(job_.rule.count_padding);
    arguments_.counted_columns = arguments_.columns.counted(job_.rule.count_padding);
    if (!is_backward()) return;
    for (PlacedAxis* axis : {&arguments_.rows, &arguments_.columns}) {
      std::swap(axis->input, axis->output);
      axis->before = axis->kernel - 1 - axis->before;
    }
  }

  Boxes boxes_;
  double shrinkage_ = static_cast<double>(stencil_.source_cells()) / static_cast<double>(stencil_.target_cells());
  SmallWindowArguments arguments_;
  SmallWindowLoop kernel_;
};

}  // namespace

PoolKernelRow small_window_kernel() {
  const auto takes = [](const PoolJob& job) {
    const Placement& axes = job.rule.placement;
    const bool reads_bytes = job.pass == PoolPass::backward && job.rule.place_type() == DataType::uint8;
    if (!job.has_plain_planes() || axes.size() < 2 || (job.places != PlaceFormat::none && !reads_bytes)) return false;
    const PlacedAxis& rows = axes[axes.size() - 2];
    const PlacedAxis& columns = axes.back();
    if (rows.kernel != columns.kernel || rows.stride != columns.stride || rows.dilation != 1 || columns.dilation != 1)
      return false;
    return rows.is_plain() && columns.is_plain() && columns.kernel <= 3 && columns.stride <= 2;
  };
  // The general kernels need a second pass through a buffer for a volume, and without AVX-512. With it, they
  // leave lanes idle on a row of little more than one vector.
  const auto gains = [](const PoolJob& job) {
    const PlacedAxis& columns = job.rule.placement.back();
    const bool is_wide = product_kernel(DataType::float32).lanes >= 16;
    if (job.pass == PoolPass::forward)
      return job.rule.placement.size() == 3 || (columns.stride == 2 && (!is_wide || columns.output / 16 == 1));
    return job.rule.mode == PoolMode::max && columns.stride == 2 &&
           (columns.input >= (is_wide ? 24 : 16) || job.rule.placement.size() == 3);
  };
  return {"small_window", takes, make_pool_kernel<SmallWindow>, gains};
}

}  // namespace neurtran::cpu
