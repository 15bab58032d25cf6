#include <algorithm>
#include <utility>

#include "base/memory.hpp"
#include "cpu/pool/kernels.hpp"
#include "cpu/pool/sweep.hpp"
#include "cpu/reduce.hpp"

namespace neurtran::cpu {
namespace {

class GlobalSum final : public PoolKernel {
 public:
  explicit GlobalSum(const PoolJob& job)
      : forward_(job.pass == PoolPass::forward),
        cells_(tap_count(job.rule.placement)),
        divisor_(job.rule.mode == PoolMode::sum ? 1 : static_cast<double>(cells_)),
        inner_(job.inner),
        reduce_((forward_ ? reduce_kernel : repeat_kernel)(job.type)),
        sweep_(sweep_kernel(job.type)) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override { return 0; }

  void run(const PoolArrays& arrays, Share share, Scratch /*scratch*/) const override {
    if (forward_ || inner_ == 1)
      return reduce_({arrays.source.data, arrays.target.data, arrays.outer, cells_, inner_, divisor_}, share);

    const bool by_outer = arrays.outer >= 4 * share.count;
    const Range outer = by_outer ? share.of(arrays.outer) : Range{0, arrays.outer};
    const Range cells = by_outer ? Range{0, cells_} : share.of(cells_);
    if (cells.empty()) return;
    const Tap tap{.offset = 0, .weight = 1 / divisor_};
    Sweep sweep{.source = arrays.source.data, .target = arrays.target.data, .taps = {&tap, 1}};
    sweep.lines.source = outer.begin * inner_;
    sweep.lines.target = (outer.begin * cells_ + cells.begin) * inner_;
    sweep.lines.levels[2] = {outer.size(), inner_, cells_ * inner_};
    sweep.lines.levels[3] = {cells.size(), 0, inner_};
    sweep.line = {inner_, 1, 1};
    sweep_(Combine::weighted, sweep);
  }

 private:
  bool forward_;
  std::int64_t cells_;
  double divisor_;
  std::int64_t inner_;
  ReduceKernel reduce_;
  SweepKernel sweep_;
};

class GlobalMaximum final : public PoolKernel {
 public:
  explicit GlobalMaximum(const PoolJob& job) : job_(job), maximum_(maximum_kernel(job.type)) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return places_bytes() + (job_.pass == PoolPass::backward ? batch_ * job_.inner * size_ : 0);
  }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    const std::int64_t inner = job_.inner;
    if (job_.pass == PoolPass::pick) return pick(arrays, share.of(arrays.outer * inner));
    if (job_.pass == PoolPass::backward) return hand_back(arrays, share, scratch.own);
    if (job_.places == PlaceFormat::none)
      return maximum_({arrays.source.data, arrays.target.data, arrays.outer, cells_, inner}, share);
    auto* const places = reinterpret_cast<std::int32_t*>(scratch.own);
    const bool by_outer = arrays.outer >= 4 * share.count;
    const Range mine = by_outer ? share.of(arrays.outer) : Range{0, arrays.outer};
    const Share part = by_outer ? Share{} : share;
    for (std::int64_t outer = mine.begin; outer < mine.end; outer += batch_) {
      const std::int64_t count = std::min(batch_, mine.end - outer);
      maximum_({advance(arrays.source.data, outer * cells_ * inner, size_),
                advance(arrays.target.data, outer * inner, size_), count, cells_, inner, 1, places},
               part);
      write_places(arrays, outer, part.of(count * inner), places);
    }
  }

 private:
  [[nodiscard]] std::int64_t places_bytes() const {
    return round_up(batch_ * job_.inner * std::int64_t{sizeof(std::int32_t)}, cache_line);
  }

  /// Finds the places in the input, and clears each outer array just before they get their gradients.
  void hand_back(const PoolArrays& arrays, Share share, std::byte* scratch) const {
    const std::int64_t inner = job_.inner;
    auto* const places = reinterpret_cast<std::int32_t*>(scratch);
    const Range mine = share.of(arrays.outer);
    for (std::int64_t first = mine.begin; first < mine.end; first += batch_) {
      const std::int64_t count = std::min(batch_, mine.end - first);
      maximum_({advance(arrays.input.data, first * cells_ * inner, size_), scratch + places_bytes(), count, cells_,
                inner, 1, places},
               Share{});
      with_real_type(job_.type, [&]<class T>(T) {
        for (std::int64_t i = 0; i < count; ++i) {
          T* const target = static_cast<T*>(arrays.target.data) + (first + i) * cells_ * inner;
          const T* const gradient = static_cast<const T*>(arrays.source.data) + (first + i) * inner;
          std::fill_n(target, cells_ * inner, T{0});
          for (std::int64_t channel = 0; channel < inner; ++channel)
            target[places[i * inner + channel] * inner + channel] = gradient[channel];
        }
      });
    }
  }

  void pick(const PoolArrays& arrays, Range results) const {
    with_real_type(job_.type, [&]<class T>(T) {
      with_place_type(job_.rule, [&]<class Place>(Place) {
        for (std::int64_t i = results.begin; i < results.end; ++i) {
          const std::int64_t cell = i / job_.inner * cells_ + static_cast<const Place*>(arrays.places.data)[i];
          static_cast<T*>(arrays.target.data)[i] =
              static_cast<const T*>(arrays.source.data)[cell * job_.inner + i % job_.inner];
        }
      });
    });
  }

  /// For the `results` that are counted from those of the given outer array.
  void write_places(const PoolArrays& arrays, std::int64_t outer, Range results, const std::int32_t* places) const {
    const auto write = [&]<class Place>(Place) {
      Place* const to = static_cast<Place*>(arrays.places.data) + outer * job_.inner;
      for (std::int64_t i = results.begin; i < results.end; ++i) {
        const auto position = [&] {
          return ((outer + i / job_.inner) * cells_ + places[i]) * job_.inner + i % job_.inner;
        };
        to[i] = static_cast<Place>(job_.has_positions() ? arrays.origin + position() : places[i]);
      }
    };
    if (!job_.has_positions()) return with_place_type(job_.rule, write);
    job_.places == PlaceFormat::positions64 ? write(std::int64_t{}) : write(std::int32_t{});
  }

  PoolJob job_;
  std::int64_t cells_ = tap_count(job_.rule.placement);
  std::int64_t size_ = size_of(job_.type);
  std::int64_t batch_ = ceil_divide(256, job_.inner);  ///< The outer arrays whose places are found at once.
  ReduceKernel maximum_;
};

}  // namespace

bool is_global_maximum_without_places(const PoolJob& job) {
  return job.is_global() && job.rule.mode == PoolMode::max && job.pass == PoolPass::backward &&
         job.places == PlaceFormat::none && job.is_dense && is_real(job.type) && job.weighting == Weighting::none;
}

PoolKernelRow global_kernel() {
  const auto takes = [](const PoolJob& job) {
    if (is_global_maximum_without_places(job)) return true;
    return !job.needs_staging() && job.is_global() &&
           (job.rule.mode != PoolMode::max || job.pass != PoolPass::backward);
  };
  const auto make = [](const PoolJob& job) {
    return job.rule.mode == PoolMode::max ? make_pool_kernel<GlobalMaximum>(job) : make_pool_kernel<GlobalSum>(job);
  };
  return {"global", takes, make};
}

}  // namespace neurtran::cpu
