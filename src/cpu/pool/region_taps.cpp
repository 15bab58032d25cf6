#include "cpu/pool/region_taps.hpp"

#include <utility>

namespace neurtran::cpu {

/// The source cells that `targets` gather from.
CellSet footprint(const Runs& runs, const CellSet& targets) {
  CellSet cells;
  for (const Range range : targets) {
    for_each_run_within(runs, range, [&](const Run& run) {
      run.for_each_piece([&](const Taps& taps) {
        const std::int64_t first = run.source + taps.offset;
        const std::int64_t last = first + (taps.count - 1) * taps.gap;
        if (taps.count > 0)
          cells.add({std::min(first, last), std::max(first, last) + (run.count - 1) * run.advance + 1});
      });
    });
  }
  return cells;
}

RegionTaps::RegionTaps(const PoolJob& job, Separation separation)
    : job_(job),
      stencil_(job.rule.placement, is_backward() ? Direction::transposed : Direction::forward, !is_max()),
      sweep_(sweep_kernel(job.type)),
      separation_(separation) {}

double RegionTaps::divisor(const Stencil::Triple& output, std::size_t axes) const {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < axes; ++axis) count *= job_.rule.divisor(stencil_.axes[axis], output[axis]);
  return static_cast<double>(count);
}

Sweep RegionTaps::sweep_of(const PoolArrays& arrays, const Region& region, Range outer, std::size_t axes, Tap* taps,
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

Combine RegionTaps::combine() const {
  if (job_.pass == PoolPass::pick) return Combine::pick;
  if (is_backward()) return is_max() ? Combine::select : Combine::weighted;
  if (!is_max()) return Combine::mean;
  return job_.places == PlaceFormat::none ? Combine::max : Combine::max_with_places;
}

bool RegionTaps::separates() const {
  if (separation_ == Separation::always) return true;
  if (job_.is_uniform) return false;
  const std::int64_t across = stencil_.runs[2].most_taps();
  const std::int64_t down = stencil_.most_taps() / across;
  const bool gathers_lanes = !is_backward() && job_.inner == 1 && stencil_.axes[2].stride > 2;  // Which is slow.
  return job_.places == PlaceFormat::none && (across * down > 2 * (across + down) || (gathers_lanes && down > 1));
}

std::int64_t RegionTaps::most_taps_at_once() const {
  const std::int64_t across = stencil_.runs[2].most_taps();
  return separates() ? std::max(across, stencil_.most_taps() / across) : stencil_.most_taps();
}

std::int64_t RegionTaps::box_bytes(std::int64_t cells) const {
  return bytes_of_taps(most_taps_at_once()) + (separates() ? cells * job_.inner * element_size_ : 0);
}

Sweep RegionTaps::with_lines(Sweep sweep) const {
  Level& columns = sweep.lines.levels[3];
  if (columns.source == job_.inner && columns.target == job_.inner) {
    sweep.line = {std::exchange(columns.count, 1) * job_.inner, 1, 1};
  } else if (job_.inner == 1) {
    sweep.line = std::exchange(columns, {});
  } else {
    sweep.line = {job_.inner, 1, 1};
  }
  return sweep;
}

void RegionTaps::sweep_separately(const PoolArrays& arrays, const Box& box, std::byte* scratch,
                                  const Blocks* blocks) const {
  auto* const taps = reinterpret_cast<Tap*>(scratch);
  std::byte* const buffer = scratch + bytes_of_taps(most_taps_at_once());
  const std::int64_t inner = job_.inner;
  const CellSet columns = footprint(stencil_.runs[2], box[3]);
  for_each_row_set(stencil_, box, [&](const Run& depth, const Run& height) {
    const std::array<std::int64_t, 3> pitches{depth.count * height.count * columns.size() * inner,
                                              height.count * columns.size() * inner, columns.size() * inner};
    for (const Range range : columns) {
      const Run whole{.first = box[3].begin, .count = range.size(), .source = range.begin};
      Sweep down = sweep_of(arrays, {depth, height, whole}, box[0], 2, taps, blocks);
      down.target = buffer;
      down.lines.target = columns.before(range.begin) * inner;
      for (std::size_t i = 0; i < pitches.size(); ++i) down.lines.levels[i].target = pitches[i];
      sweep_(combine() == Combine::mean ? Combine::sum : combine(), with_lines(down));
    }
    for_each_run_within(stencil_.runs[2], box[3], [&](const Run& width) {
      const auto untapped = [](const Run& run) { return Run{run.first, run.count, run.step}; };
      Sweep across = sweep_of(arrays, {untapped(depth), untapped(height), untapped(width)}, box[0],
                              is_backward() ? 0 : 3, taps, blocks);
      std::size_t count = 0;
      width.for_each_tap([&](std::int64_t source, std::int64_t /*number*/) {
        const double weight = is_backward() ? 1 / static_cast<double>(job_.rule.divisor(stencil_.axes[2], source)) : 1;
        taps[count++] = {columns.before(source) * inner, 0, weight};
      });
      across.source = buffer;
      across.taps = {taps, count};
      across.lines.source = 0;
      for (std::size_t i = 0; i < pitches.size(); ++i) across.lines.levels[i].source = pitches[i];
      across.lines.levels[3].source = width.advance * inner;
      sweep_(combine(), with_lines(across));
    });
  });
}

void RegionTaps::sweep_box(const PoolArrays& arrays, const Box& box, std::byte* scratch, const Blocks* blocks) const {
  if (separates()) return sweep_separately(arrays, box, scratch, blocks);
  for_each_region(stencil_, box, [&](const Region& region) {
    sweep_(combine(),
           with_lines(sweep_of(arrays, region, box[0], max_spatial_rank, reinterpret_cast<Tap*>(scratch), blocks)));
  });
}

}  // namespace neurtran::cpu
