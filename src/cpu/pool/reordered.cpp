// Channels first, short rows leave vectors idle. So blocks of planes are reordered to channels last, pooled, and
// reordered back.
#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/pool/kernels.hpp"
#include "cpu/rearrange.hpp"

namespace neurtran::cpu {
namespace {

class Reordered final : public PoolKernel {
 public:
  explicit Reordered(PoolJob job)
      : element_size_(size_of(job.type)),
        backward_(job.pass == PoolPass::backward),
        has_places_(job.places != PlaceFormat::none),
        rearrange_(rearrange_kernel(job.type)) {
    const auto cells = [&](auto member) { return checked_product(span_of(each(job.rule.placement, member))); };
    windows_ = cells(&PlacedAxis::output);
    source_cells_ = backward_ ? windows_ : cells(&PlacedAxis::input);
    target_cells_ = backward_ ? cells(&PlacedAxis::input) : windows_;
    for (std::int64_t bytes = widest_pixel; Width& width : widths_) {
      job.inner = width.planes = bytes / element_size_;
      if (const PoolKernelRow row = pixelwise_kernel(); row.takes(job)) width.kernel = row.make(job);
      bytes /= 4;
    }
  }

  [[nodiscard]] bool can_run() const {
    return std::ranges::all_of(widths_, [](const Width& width) { return width.kernel != nullptr; });
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return (source_cells_ + target_cells_) * widest_pixel + places_bytes() + widths_[0].kernel->scratch_bytes();
  }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    for (Range left = share.of(arrays.outer, widths_[1].planes); !left.empty();) {
      const Width& width = widths_[left.size() > widths_[1].planes ? 0 : 1];
      const Range block{left.begin, std::min(left.end, left.begin + width.planes)};
      run_block(arrays, block, width, scratch.own);
      left.begin = block.end;
    }
  }

 private:
  static constexpr std::int64_t widest_pixel = 4 * cache_line;

  /// A channel's bits do not depend on the others, so a few planes may take a narrower kernel.
  struct Width {
    std::int64_t planes = 0;
    std::unique_ptr<const PoolKernel> kernel;
  };

  [[nodiscard]] std::int64_t places_bytes() const {
    return has_places_ ? round_up(windows_ * widths_[0].planes, cache_line) : 0;
  }

  void run_block(const PoolArrays& arrays, Range block, const Width& width, std::byte* source) const {
    std::byte* const target = source + source_cells_ * widest_pixel;
    std::byte* const places = target + target_cells_ * widest_pixel;
    const std::int64_t pitch = width.planes;
    if (block.size() < pitch) std::memset(source, 0, static_cast<std::size_t>(source_cells_ * pitch * element_size_));
    rearrange_(std::array<Level, 2>{{{source_cells_, 1, pitch}, {block.size(), source_cells_, 1}}},
               advance(arrays.source.data, block.begin * source_cells_, element_size_), source, Share{});
    if (has_places_) {
      const std::int64_t windows = windows_;  // A copy that no store can alias.
      const auto* from = static_cast<const std::byte*>(arrays.places.data) + block.begin * windows;
      for (std::int64_t window = 0; window < windows; ++window) {
#pragma GCC unroll 4
        for (std::int64_t plane = 0; plane < block.size(); ++plane)
          places[window * pitch + plane] = from[plane * windows + window];
      }
    }
    width.kernel->run({.source = source, .target = target, .places = places, .outer = 1}, Share{},
                      {places + places_bytes()});
    rearrange_(std::array<Level, 2>{{{block.size(), 1, target_cells_}, {target_cells_, pitch, 1}}}, target,
               advance(arrays.target.data, block.begin * target_cells_, element_size_), Share{});
  }

  std::int64_t element_size_;
  bool backward_;
  bool has_places_;
  RearrangeKernel rearrange_;
  std::int64_t windows_ = 0;
  std::int64_t source_cells_ = 0;
  std::int64_t target_cells_ = 0;
  std::array<Width, 2> widths_;
};

/// Strips take planes with rows of a vector. For lines and volumes, the other kernels cope with shorter rows forward
/// than backward, where a stride splits a row into its phases.
bool gains_by_reordering(const PoolJob& job) {
  const PlacedAxis& along = job.rule.placement.back();
  const std::int64_t cells = checked_product(span_of(each(job.rule.placement, &PlacedAxis::input)));
  if (job.rule.placement.size() == 2)
    return along.input < 8 && (job.pass == PoolPass::forward || job.rule.mode != PoolMode::max);
  if (job.pass == PoolPass::forward) return along.output < 8;
  if (job.rule.mode == PoolMode::max && tap_count(job.rule.placement) > 16) return false;  // A scatter is quicker.
  return along.input < (hands_whole_vectors_back(job) ? 8 : cells == along.input ? 16 : 48);
}

}  // namespace

PoolKernelRow reordered_kernel() {
  const auto takes = [](const PoolJob& job) {
    const std::int64_t cells = checked_product(span_of(each(job.rule.placement, &PlacedAxis::input)));
    const std::int64_t windows = checked_product(span_of(each(job.rule.placement, &PlacedAxis::output)));
    return job.has_plain_planes() && job.pass != PoolPass::pick &&
           std::max(cells, windows) <= (job.pass == PoolPass::forward ? 1024 : 4096);
  };
  return {"reordered", takes, make_pool_kernel<Reordered>, gains_by_reordering};
}

}  // namespace neurtran::cpu
