// Channels first, small windows in one pass: cuts a row into the shuffled strips of strip_loops.hpp.
#include <algorithm>
#include <vector>

#include "cpu/pool/kernels.hpp"
#include "cpu/pool/region_taps.hpp"
#include "cpu/pool/strip_loops.hpp"

namespace neurtran::cpu {
namespace {

/// The source columns of each target column, along an axis with no edges and no dilation.
std::vector<Range> sources_by_column(const Stencil& stencil) {
  std::vector<Range> columns(static_cast<std::size_t>(stencil.target[2]));
  for (const Run& run : stencil.runs[2]) {
    std::int64_t count = 0;
    run.for_each_piece([&](const Taps& taps) { count += taps.count; });
    for (std::int64_t i = 0, first = run.source; i < run.count; ++i, first += run.advance)
      columns.begin()[run.first + i * run.step] = {first, first + count};
  }
  return columns;
}

class Shuffled final : public PoolKernel, RegionTaps {
 public:
  explicit Shuffled(const PoolJob& job) : RegionTaps(job, Separation::always), boxes_(cut()) {
    if (stencil_.runs[2].most_taps() > ShuffledStrip::most_taps) return;
    const PlacedAxis& rows = stencil_.axes[1];
    loop_ = shuffled_strip_loop(job, rows, 16);
    strips_ = cut_row(16);
    // Two vectors cost twice the work down the rows, but lose fewer lanes to the overlap.
    if (const StripLoop wide = shuffled_strip_loop(job, rows, 32)) {
      std::vector<ShuffledStrip> strips = cut_row(32);
      if (3 * strips.size() < 2 * strips_.size()) {
        loop_ = wide;
        strips_ = std::move(strips);
      }
    }
    for (std::int64_t row = 0; row < rows.output; ++row)
      row_divisors_.push_back(static_cast<double>(job.rule.divisor(rows, row)));
    const auto greatest = std::ranges::max_element(row_divisors_);
    even_rows_.begin = greatest - row_divisors_.begin();
    even_rows_.end = even_rows_.begin + std::ranges::count(row_divisors_, *greatest);
  }

  [[nodiscard]] bool can_run() const { return loop_ != nullptr; }
  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return is_max() ? box_bytes(boxes_.rows() * stencil_.source[2]) : 0;
  }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    const PlacedAxis& rows = stencil_.axes[1];
    const std::int64_t size = size_of(job_.type);
    const std::int64_t source_plane = stencil_.source[1] * stencil_.source[2];
    Strips strips{.planes = {1, source_plane, stencil_.target[1] * stencil_.target[2]},
                  .source_pitch = stencil_.source[2],
                  .target_pitch = stencil_.target[2],
                  .source_rows = {0, stencil_.source[1]},
                  .window = rows,
                  .shuffled = strips_,
                  .row_divisors = row_divisors_.data(),
                  .even_rows = even_rows_};
    // A few stores wait for memory in the shadow of many loads.
    const bool prefetches_windows = is_backward() || 2 * stencil_.target_cells() > stencil_.source_cells();
    const bool has_bands = boxes_.side(2) < stencil_.target[1];
    const std::int64_t band = is_backward() ? boxes_.side(2) / rows.stride : boxes_.side(2);
    boxes_.for_each(arrays.outer, share, [&](const Box& box) {
      const std::int64_t plane = box[0].begin * stencil_.target[0] + box[1].begin;
      strips.source = advance(arrays.source.data, plane * source_plane, size);
      strips.target =
          advance(arrays.target.data, (plane * stencil_.target[1] + box[2].begin) * stencil_.target[2], size);
      strips.planes.count = box[0].size() * box[1].size();
      strips.target_rows = box[2];
      strips.ahead = (has_bands ? band * rows.stride : strips.planes.count * rows.input) * stencil_.axes[2].input;
      if (prefetches_windows)
        strips.windows_ahead = (has_bands ? band : strips.planes.count * rows.output) * stencil_.axes[2].output;
      const bool may_lack_nans = loop_(strips);
      if (may_lack_nans) sweep_box(arrays, box, scratch.own);
    });
  }

 private:
  [[nodiscard]] Boxes cut() const {
    const PlacedAxis& rows = stencil_.axes[1];
    const std::int64_t cell_rows = rows_for_strips(rows, stencil_.axes[2].input * element_size_);
    return {stencil_.target, stencil_.target[2],
            is_backward() ? cell_rows : ceil_divide(cell_rows * rows.output, rows.input)};
  }

  /// Each strip takes as many columns as fit.
  [[nodiscard]] std::vector<ShuffledStrip> cut_row(std::int64_t most_sources) const {
    const std::vector<Range> columns = sources_by_column(stencil_);
    std::vector<ShuffledStrip> strips;
    for (std::int64_t begin = 0; begin < std::ssize(columns); begin = strips.back().target.end) {
      ShuffledStrip& strip = strips.emplace_back(ShuffledStrip{.target = {begin, begin}});
      const std::int64_t limit = std::min(std::ssize(columns), begin + cache_line / element_size_);
      for (std::size_t lane = 0; strip.target.end < limit; ++strip.target.end, ++lane) {
        const Range sources = columns.begin()[strip.target.end];
        if (sources.empty()) continue;
        if (strip.source.empty()) strip.source = sources;
        if (sources.end - strip.source.begin > most_sources) break;
        strip.source.end = sources.end;
        strip.firsts[lane] = static_cast<std::uint8_t>(sources.begin - strip.source.begin);
        strip.counts[lane] = static_cast<std::uint8_t>(sources.size());
      }
      strip.divisors.fill(1);
      const Range windows = is_backward() ? strip.source : strip.target;
      for (std::int64_t i = 0; i < windows.size(); ++i)
        strip.divisors.begin()[i] = static_cast<std::uint8_t>(job_.rule.divisor(stencil_.axes[2], windows.begin + i));
    }
    return strips;
  }

  StripLoop loop_ = nullptr;
  Boxes boxes_;
  std::vector<ShuffledStrip> strips_;
  std::vector<double> row_divisors_;
  Range even_rows_;
};

}  // namespace

PoolKernelRow shuffled_kernel() {
  const auto takes = [](const PoolJob& job) {
    constexpr std::int64_t longest_axis = 1 << 14;  // Keeps the tables small.
    const auto [depth, height, width] = three_axes(job.rule.placement);
    return job.has_plain_planes() && job.pass != PoolPass::pick && job.places == PlaceFormat::none &&
           depth.is_identity() && width.edge == Edge::none && width.dilation == 1 && width.kernel < 256 &&
           std::max({width.input, width.output, height.output}) <= longest_axis &&
           shuffled_strip_loop(job, height, 16) != nullptr;
  };
  const auto gains = [](const PoolJob& job) { return !pools_plain_lines(job) && job.rule.placement.back().input >= 6; };
  return {"shuffled", takes, make_pool_kernel<Shuffled>, gains};
}

}  // namespace neurtran::cpu
