// Makes the tables of box_filter_loops.hpp, and cuts a job into its calls.
#include <algorithm>
#include <bit>
#include <vector>

#include "cpu/pool/box_filter_loops.hpp"
#include "cpu/pool/boxes.hpp"
#include "cpu/pool/kernels.hpp"
#include "cpu/streaming.hpp"

namespace neurtran::cpu {
namespace {

constexpr std::size_t most_slices = 8;

template <class T>
class BoxFilter final : public PoolKernel {
 public:
  BoxFilter(const PoolJob& job, BoxFilterLoop kernel)
      : rule_(job.rule),
        backward_(job.pass == PoolPass::backward),
        axes_(three_axes(job.rule.placement)),
        depth_runs_(axes_[0], backward_ ? Direction::transposed : Direction::forward),
        kernel_(kernel) {
    const T kept = std::bit_cast<T>(std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>{-1});
    for (std::int64_t i = 0; i < plane_ + margin_; ++i) {
      const std::int64_t row = i % plane_ / width_;
      not_first_row_.push_back(row > 0 ? kept : 0);
      if (i < width_ + margin_) not_first_column_.push_back(i % width_ > 0 ? kept : 0);
      if (!is_even(rule_))
        divisors_.push_back(static_cast<T>(rule_.divisor(axes_[1], row) * rule_.divisor(axes_[2], i % width_)));
    }
  }

  static bool is_even(const PoolingRule& rule) { return rule.mode == PoolMode::sum || rule.count_padding; }

  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return axes_[0].kernel * (plane_ + 2 * margin_) * std::int64_t{sizeof(T)};
  }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    const std::int64_t depth = backward_ ? axes_[0].input : axes_[0].output;
    const std::int64_t source_depth = backward_ ? axes_[0].output : axes_[0].input;
    const Range mine = share.of(arrays.outer * depth);
    const Call call{
        {static_cast<const T*>(arrays.source.data), static_cast<std::size_t>(arrays.outer * source_depth * plane_)},
        static_cast<T*>(arrays.target.data),
        reinterpret_cast<T*>(scratch.own),
        is_beyond_caches(arrays.outer * depth * plane_ * std::int64_t{sizeof(T)})};
    if (axes_[0].is_identity()) {
      run_planes(call, {.first = mine.begin, .count = mine.size(), .source = mine.begin}, 0, 0);
    } else {
      for (std::int64_t outer = mine.begin / depth; outer * depth < mine.end; ++outer) {
        for_each_run_within(depth_runs_, {mine.begin - outer * depth, mine.end - outer * depth},
                            [&](const Run& run) { run_planes(call, run, outer * source_depth, outer * depth); });
      }
    }
    if (call.bypasses_cache) finish_streaming();
  }

 private:
  struct Call {
    std::span<const T> source;
    T* target;
    T* copies;
    bool bypasses_cache;
  };

  /// A plane at an end of the source is done from a copy that has margins.
  void run_planes(const Call& call, const Run& run, std::int64_t source_start, std::int64_t target_start) const {
    ShortList<std::int64_t, most_slices> slices;
    run.for_each_tap(
        [&](std::int64_t source, std::int64_t /*number*/) { slices.push_back((source_start + source) * plane_); });
    const std::int64_t counted = rule_.divisor(axes_[0], backward_ || axes_[0].is_identity() ? 0 : run.first);
    BoxFilterArguments job{
        .width = width_,
        .plane = plane_,
        .not_first_row = not_first_row_.data(),
        .not_first_column = not_first_column_.data(),
        .divisors = divisors_.empty() ? nullptr : divisors_.data(),
        .divisor = static_cast<double>(counted * (rule_.mode == PoolMode::average && rule_.count_padding ? 9 : 1)),
        .bypasses_cache = call.bypasses_cache};
    const auto [lowest, highest] = std::ranges::minmax(slices);
    const Range safe{ceil_divide(margin_ - lowest, plane_),
                     floor_divide(std::ssize(call.source) - margin_ - highest, plane_)};
    for (std::int64_t done = 0; done < run.count; done += job.count / plane_) {
      const bool is_safe = done >= safe.begin && done < safe.end;
      ShortList<std::int64_t, most_slices> offsets = slices;
      for (std::size_t i = 0; i < slices.size(); ++i) {
        offsets[i] += done * plane_;
        if (is_safe) continue;
        const std::int64_t place = static_cast<std::int64_t>(i) * (plane_ + 2 * margin_) + margin_;
        std::copy_n(call.source.begin() + std::exchange(offsets[i], place), plane_, call.copies + place);
      }
      job.source = is_safe ? call.source.data() : call.copies;
      job.target = call.target + (target_start + run.first + done) * plane_;
      job.count = (is_safe ? std::min(run.count, safe.end) - done : 1) * plane_;
      job.slices = {offsets.data(), offsets.size()};
      kernel_(job);
    }
  }

  PoolingRule rule_;
  bool backward_;
  std::array<PlacedAxis, max_spatial_rank> axes_;
  Runs depth_runs_;
  BoxFilterLoop kernel_;
  std::int64_t width_ = axes_[2].input;
  std::int64_t plane_ = axes_[1].input * width_;
  std::int64_t margin_ = BoxFilterArguments::margin(width_);
  std::vector<T> not_first_row_;
  std::vector<T> not_first_column_;
  std::vector<T> divisors_;
};

}  // namespace

PoolKernelRow box_filter_kernel() {
  const auto takes = [](const PoolJob& job) {
    constexpr std::int64_t largest_plane = 4096;  // Its table must stay in the first-level cache.
    const auto [depth, height, width] = three_axes(job.rule.placement);
    const auto slides = [](const PlacedAxis& axis) {
      return axis.is_plain() && axis.stride == 1 && axis.dilation == 1;
    };
    const auto is_centred = [&](const PlacedAxis& axis) {
      return slides(axis) && axis.kernel == 3 && axis.before == 1 && axis.output == axis.input;
    };
    if (!job.has_plain_planes() || job.rule.mode == PoolMode::max || !is_centred(height) || !is_centred(width))
      return false;
    if (!slides(depth) || std::cmp_greater(depth.kernel, most_slices)) return false;
    if (!Range{BoxFilterArguments::most_lanes, largest_plane + 1}.contains(height.input * width.input)) return false;
    // The transpose is the same sum only if all the windows have one divisor.
    return (job.pass != PoolPass::backward || BoxFilter<float>::is_even(job.rule)) &&
           box_filter_loop(job.type) != nullptr;
  };
  const auto make = [](const PoolJob& job) {
    return with_real_type(job.type,
                          [&]<class T>(T) { return make_pool_kernel<BoxFilter<T>>(job, box_filter_loop(job.type)); });
  };
  return {"box_filter", takes, make};
}

}  // namespace neurtran::cpu
