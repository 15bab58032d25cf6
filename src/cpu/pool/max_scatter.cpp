#include <algorithm>
#include <bit>
#include <vector>

#include "cpu/pool/kernels.hpp"

namespace neurtran::cpu {
namespace {

/// A thread owns a stretch of the target, and clears it just ahead of the windows, which come in the order of memory.
template <class T, class Place>
class MaxScatter final : public PoolKernel {
 public:
  explicit MaxScatter(const PoolJob& job) : axes_(three_axes(job.rule.placement)), inner_(job.inner) {
    for (std::size_t axis = max_spatial_rank; axis-- > 0;) {
      pitches_[axis] = size_;
      size_ *= axes_[axis].input;
      reach_ += (axes_[axis].span() - 1) * pitches_[axis];
    }
    for (std::int64_t slice = 0; slice < axes_[0].kernel; ++slice) {
      for (std::int64_t row = 0; row < axes_[1].kernel; ++row) {
        for (std::int64_t column = 0; column < axes_[2].kernel; ++column) {
          offsets_.push_back(slice * axes_[0].dilation * pitches_[0] + row * axes_[1].dilation * pitches_[1] +
                             column * axes_[2].dilation * pitches_[2]);
        }
      }
    }
    offsets_.resize(std::bit_ceil(std::max<std::size_t>(offsets_.size(), 256)));  // No place can lead out of it.
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override { return 0; }

  void run(const PoolArrays& arrays, Share share, Scratch /*scratch*/) const override {
    const Range mine = share.of(arrays.outer * size_, 16);
    auto* const target = static_cast<T*>(arrays.target.data);
    const auto [depth, height, width] = axes_;
    const std::int64_t piece = std::clamp<std::int64_t>(clearing_step / (width.stride * inner_), 1, width.output);
    std::int64_t cleared = mine.begin;
    const auto clear_up_to = [&](std::int64_t end) {
      if (end <= cleared) return;
      end = std::min(mine.end, end + clearing_step);
      std::fill(target + cleared, target + end, T{0});
      cleared = end;
    };
    for (std::int64_t outer = mine.begin / size_; outer * size_ < mine.end; ++outer) {
      std::int64_t from = outer * depth.output * height.output * width.output * inner_;
      for (std::int64_t slice = 0; slice < depth.output; ++slice) {
        for (std::int64_t row = 0; row < height.output; ++row) {
          const std::int64_t start = outer * size_ + start_of(0, slice) + start_of(1, row);
          for (std::int64_t column = 0; column < width.output; column += piece) {
            const std::int64_t count = std::min(piece, width.output - column);
            const Range reached{start + start_of(2, column), start + start_of(2, column + count - 1) + reach_ + inner_};
            const Range owned = intersect(reached, mine);
            if (!owned.empty()) {
              clear_up_to(owned.end);
              owned == reached ? add<false>(arrays, from, count, reached.begin, owned)
                               : add<true>(arrays, from, count, reached.begin, owned);
            }
            from += count * inner_;
          }
        }
      }
    }
    clear_up_to(mine.end);
  }

 private:
  static constexpr std::int64_t clearing_step = 4096 / sizeof(T);

  [[nodiscard]] std::int64_t start_of(std::size_t axis, std::int64_t window) const {
    return (window * axes_[axis].stride - axes_[axis].before) * pitches_[axis];
  }

  /// For `count` neighbouring windows, the first of which starts at `to`.
  template <bool checked>
  void add(const PoolArrays& arrays, std::int64_t from, std::int64_t count, std::int64_t to, Range owned) const {
    const T* const source = static_cast<const T*>(arrays.source.data) + from;
    const Place* const places = static_cast<const Place*>(arrays.places.data) + from;
    auto* const target = static_cast<T*>(arrays.target.data);
    const std::int64_t* const offsets = offsets_.data();
    const std::size_t last_place = sizeof(Place) == 1 ? 255 : offsets_.size() - 1;
    const std::int64_t step = axes_[2].stride * inner_;
    const auto add_one = [&](std::int64_t i, std::int64_t start) {
      const std::int64_t cell = start + offsets[static_cast<std::size_t>(places[i]) & last_place];
      if (!checked || owned.contains(cell)) target[cell] += source[i];
    };
    if (inner_ == 1) {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < count; ++i) add_one(i, to + i * step);
      return;
    }
    for (std::int64_t i = 0; i < count; ++i) {
      for (std::int64_t channel = 0; channel < inner_; ++channel)
        add_one(i * inner_ + channel, to + i * step + channel);
    }
  }

  std::array<PlacedAxis, max_spatial_rank> axes_;
  std::int64_t inner_;
  Stencil::Triple pitches_{};
  std::int64_t size_ = inner_;  ///< Of an outer array of the target.
  std::int64_t reach_ = 0;      ///< From a window's first tap to its last.
  std::vector<std::int64_t> offsets_;
};

}  // namespace

PoolKernelRow max_scatter_kernel() {
  const auto takes = [](const PoolJob& job) {
    constexpr std::int64_t most_taps = 1 << 16;  // Keeps the table of offsets small.
    return !job.needs_staging() && job.pass == PoolPass::backward && job.rule.mode == PoolMode::max &&
           tap_count(job.rule.placement) <= most_taps && std::ranges::all_of(job.rule.placement, &PlacedAxis::is_plain);
  };
  const auto make = [](const PoolJob& job) {
    return with_real_type(job.type, [&]<class T>(T) {
      return with_place_type(job.rule, [&]<class Place>(Place) { return make_pool_kernel<MaxScatter<T, Place>>(job); });
    });
  };
  // A gather looks at every tap, but with a vector of channels or, with a stride of 1, of neighbouring cells.
  const auto gains = [](const PoolJob& job) {
    const bool has_vectors = job.inner >= 8 || job.rule.placement.back().stride == 1 || hands_whole_vectors_back(job);
    return !has_vectors || tap_count(job.rule.placement) > 16;
  };
  return {"max_scatter", takes, make, gains};
}

}  // namespace neurtran::cpu
