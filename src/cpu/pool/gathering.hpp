#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/data_type.hpp"
#include "base/memory.hpp"
#include "base/runs.hpp"
#include "cpu/pool/pool.hpp"
#include "cpu/pool/sweep.hpp"

namespace neurtran::cpu {

/// What the kernels that work region by region share: the stencil of a job, and the taps of its regions.
class Gathering : public PoolKernel {
 protected:
  explicit Gathering(const PoolJob& job)
      : job_(job),
        stencil_(job.rule.placement, is_backward() ? Direction::transposed : Direction::forward, !is_max()),
        sweep_(sweep_kernel(job.type)) {}

  [[nodiscard]] bool is_max() const { return job_.rule.mode == PoolMode::max; }
  [[nodiscard]] bool is_backward() const { return job_.pass == PoolPass::backward; }

  [[nodiscard]] static std::int64_t bytes_of_taps(std::int64_t taps) {
    return round_up(taps * std::int64_t{sizeof(Tap)}, cache_line);
  }

  /// What an average divides the window at `output` by, counting only its first `axes` axes.
  [[nodiscard]] double divisor(const Stencil::Triple& output, std::size_t axes) const {
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      count *= job_.rule.divisor(stencil_.axes[axis], output[axis]);
    }
    return static_cast<double>(count);
  }

  /// A sweep of the cells of `region`, but for its line and its target. The taps go to `taps`. Those of a transposed
  /// average are weighted by the divisors of the first `axes` axes.
  [[nodiscard]] Sweep sweep_of(const PoolArrays& arrays, const Region& region, Range outer, std::size_t axes,
                               Tap* taps) const {
    const bool as_positions = job_.places == PlaceFormat::positions32 || job_.places == PlaceFormat::positions64;
    const bool weighted = is_backward() && !is_max();
    std::size_t count = 0;
    for_each_tap(stencil_, region, [&](const Stencil::Triple& source, std::int64_t number) {
      const std::int64_t offset = tap_offset(stencil_, region, source) * job_.inner;
      taps[count++] = {offset, as_positions ? offset : number, weighted ? 1 / divisor(source, axes) : 1};
    });
    const DataType position_type = job_.places == PlaceFormat::positions32 ? DataType::int32 : DataType::int64;
    return {
        .source = arrays.source,
        .target = arrays.target,
        .taps = {taps, count},
        .lines = lattice_of(stencil_, region, outer, job_.inner, job_.inner),
        .divisor = is_max() || is_backward() ? 1 : divisor({region[0].first, region[1].first, region[2].first}, axes),
        .places = arrays.places,
        .place_type = as_positions ? position_type : tap_number_type_,
        .as_positions = as_positions,
        .origin = arrays.origin};
  }

  PoolJob job_;
  Stencil stencil_;
  SweepKernel sweep_;
  DataType tap_number_type_ = job_.rule.place_type();
  std::int64_t element_size_ = size_of(job_.type);
};

}  // namespace neurtran::cpu
