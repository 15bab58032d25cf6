#include "cpu/pool/gathering.hpp"

#include <utility>

namespace neurtran::cpu {

Gathering::Gathering(const PoolJob& job)
    : job_(job),
      stencil_(job.rule.placement, is_backward() ? Direction::transposed : Direction::forward, !is_max()),
      sweep_(sweep_kernel(job.type)) {}

double Gathering::divisor(const Stencil::Triple& output, std::size_t axes) const {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < axes; ++axis) count *= job_.rule.divisor(stencil_.axes[axis], output[axis]);
  return static_cast<double>(count);
}

Sweep Gathering::sweep_of(const PoolArrays& arrays, const Region& region, Range outer, std::size_t axes, Tap* taps,
                          const Blocks* blocks) const {
  const Stencil::Triple sources = blocks == nullptr ? stencil_.source : blocks->source.extents();
  const Stencil::Triple targets = blocks == nullptr ? stencil_.target : blocks->target.extents();
  Region placed = region;
  for (std::size_t axis = 0; blocks != nullptr && axis < max_spatial_rank; ++axis) {
    placed[axis].source = blocks->source.axes[axis].before(region[axis].source);
    placed[axis].first = blocks->target.axes[axis].before(region[axis].first);
  }
  const bool weighted = is_backward() && !is_max();
  std::size_t count = 0;
  for_each_tap(stencil_, region, [&](const Stencil::Triple& source, std::int64_t number) {
    const std::int64_t offset =
        tap_offset(sources, placed, blocks == nullptr ? source : blocks->source.place_of(source)) * job_.inner;
    taps[count++] = {offset, job_.has_positions() ? offset : number, weighted ? 1 / divisor(source, axes) : 1};
  });
  const DataType position_type = job_.places == PlaceFormat::positions32 ? DataType::int32 : DataType::int64;
  return {.source = arrays.source.data,
          .target = arrays.target.data,
          .taps = {taps, count},
          .lines = lattice_of(sources, targets, placed, outer, job_.inner, job_.inner),
          .divisor = is_max() || is_backward() ? 1 : divisor({region[0].first, region[1].first, region[2].first}, axes),
          .places = arrays.places.data,
          .place_type = job_.has_positions() ? position_type : tap_number_type_,
          .as_positions = job_.has_positions(),
          .origin = arrays.origin};
}

Combine Gathering::combine() const {
  if (job_.pass == PoolPass::pick) return Combine::pick;
  if (is_backward()) return is_max() ? Combine::select : Combine::weighted;
  if (!is_max()) return Combine::mean;
  return job_.places == PlaceFormat::none ? Combine::max : Combine::max_with_places;
}

void Gathering::sweep_box(const PoolArrays& arrays, const Box& box, std::byte* scratch, const Blocks* blocks) const {
  for_each_region(stencil_, box, [&](const Region& region) {
    Sweep sweep = sweep_of(arrays, region, box[0], max_spatial_rank, reinterpret_cast<Tap*>(scratch), blocks);
    Level& columns = sweep.lines.levels[3];
    if (columns.source == job_.inner && columns.target == job_.inner) {
      sweep.line = {std::exchange(columns.count, 1) * job_.inner, 1, 1};
    } else if (job_.inner == 1) {
      sweep.line = std::exchange(columns, {});
    } else {
      sweep.line = {job_.inner, 1, 1};
    }
    sweep_(combine(), sweep);
  });
}

}  // namespace neurtran::cpu
