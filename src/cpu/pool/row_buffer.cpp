// Channels first, a row is too short, or too ragged at its edges, for all the taps to be gathered at once. So the
// first stage combines whole source rows into a buffer with a halo, and the second works along the buffer's rows,
// where every cell has every tap.
#include <algorithm>
#include <limits>

#include "cpu/pool/boxes.hpp"
#include "cpu/pool/kernels.hpp"
#include "cpu/pool/region_taps.hpp"

namespace neurtran::cpu {
namespace {

class RowBuffer final : public PoolKernel, RegionTaps {
 public:
  explicit RowBuffer(const PoolJob& job)
      : RegionTaps(job),
        along_(stencil_.axes[2]),
        window_runs_(along_, Direction::forward),
        planes_(is_backward() && is_max() ? along_.kernel : 1),
        boxes_(cut()),
        pitch_(pitch_for(boxes_.width())) {
    if (!is_backward() || along_.stride <= 2) return;
    const std::int64_t count = along_.stride + cache_line;
    divisions_ = Memory(2 * count * element_size_);
    with_index_type(element_size_ == 4 ? DataType::int32 : DataType::int64, [&]<class Code>(Code) {
      auto* const table = reinterpret_cast<Code*>(divisions_.data());
      for (std::int64_t i = 0; i < count; ++i) {
        table[i] = static_cast<Code>(i / along_.stride);
        table[count + i] = static_cast<Code>(i % along_.stride);
      }
    });
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return row_tap_bytes() + bytes_of_taps(along_.kernel) + (1 + boxes_.rows() * planes_) * pitch_ * element_size_ +
           2 * cache_line;
  }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    Buffer buffer;
    buffer.row_taps = reinterpret_cast<Tap*>(scratch.own);
    buffer.column_taps = reinterpret_cast<Tap*>(scratch.own + row_tap_bytes());
    buffer.factors = scratch.own + row_tap_bytes() + bytes_of_taps(along_.kernel);
    buffer.rows = buffer.factors + pitch_ * element_size_;
    boxes_.for_each(arrays.outer, share, [&](const Box& box) {
      if (box[3] != buffer.target_columns)
        prepare(buffer, box[3], std::min(boxes_.rows(), arrays.outer * rows_per_array()));
      for_each_row_set(stencil_, box, [&](const Run& depth, const Run& height) {
        const Region region{depth, height, Run{.first = box[3].begin, .source = buffer.present.begin}};
        const Sweep whole = sweep_of(arrays, region, box[0], 2, buffer.row_taps);
        combine_rows(whole, buffer);
        combine_columns(whole, buffer);
      });
    });
  }

 private:
  struct Buffer {
    Tap* row_taps = nullptr;
    Tap* column_taps = nullptr;
    std::byte* factors = nullptr;  ///< An average's divisor for each window, or backward its reciprocal.
    std::byte* rows = nullptr;     ///< For each row of a box, `planes_` rows of `pitch_` elements.
    Range target_columns;
    Range present;            ///< The source columns that the buffer holds, without the halo.
    std::int64_t origin = 0;  ///< Where source column 0 would lie in a row of the buffer.
  };

  [[nodiscard]] std::int64_t row_tap_bytes() const {
    return bytes_of_taps(stencil_.runs[0].most_taps() * stencil_.runs[1].most_taps());
  }
  [[nodiscard]] std::int64_t rows_per_array() const { return stencil_.target[0] * stencil_.target[1]; }

  /// The source columns, halo included, that the given target columns gather from.
  [[nodiscard]] Range source_columns(Range target) const {
    if (!is_backward()) return {along_.start(target.begin), along_.start(target.end - 1) + along_.span()};
    return {floor_divide(target.begin + along_.before - along_.span() + 1, along_.stride),
            floor_divide(target.end - 1 + along_.before, along_.stride) + 1};
  }

  /// There is room to slide a row until its first present column starts a cache line.
  [[nodiscard]] std::int64_t pitch_for(std::int64_t width) const {
    const std::int64_t line = cache_line / element_size_;
    const bool has_halo = source_columns({0, 1}).begin < 0;
    return round_up(source_columns({0, width}).size() + (is_backward() ? 1 : 0) + (has_halo ? line - 1 : 0), line);
  }

  /// The buffer of a box should stay in the first-level cache.
  [[nodiscard]] Boxes cut() const {
    constexpr std::int64_t buffer_bytes = 16 << 10;
    const std::int64_t elements = buffer_bytes / element_size_ / planes_;
    const std::int64_t width =
        std::min(stencil_.target[2],
                 std::max<std::int64_t>(16, is_backward() ? elements * along_.stride : elements / along_.stride));
    return {stencil_.target, width, elements / pitch_for(width)};
  }

  void fill(std::byte* base, Range elements, double value) const {
    with_real_type(job_.type, [&]<class T>(T) {
      std::fill_n(reinterpret_cast<T*>(base) + elements.begin, elements.size(), static_cast<T>(value));
    });
  }

  [[nodiscard]] bool has_factors() const { return job_.rule.mode == PoolMode::average && window_runs_.size() > 1; }

  /// Lays the buffer out for boxes with the given columns, and writes the halos, which no sweep touches.
  void prepare(Buffer& buffer, Range columns, std::int64_t rows) const {
    const Range wanted = source_columns(columns);
    const std::int64_t begin = std::clamp<std::int64_t>(0, wanted.begin, wanted.end);
    buffer.target_columns = columns;
    buffer.present = {begin, std::clamp(stencil_.source[2], begin, wanted.end)};
    buffer.origin = round_up(begin - wanted.begin, cache_line / element_size_) - begin;
    const double neutral = is_max() && !is_backward() ? -std::numeric_limits<double>::infinity() : 0;
    for (std::int64_t row = 0; row < rows * planes_; ++row) {
      const std::int64_t at = row * pitch_ + buffer.origin;
      fill(buffer.rows, {at + wanted.begin, at + buffer.present.begin}, neutral);
      fill(buffer.rows, {at + buffer.present.end, at + wanted.end}, neutral);
    }
    if (!has_factors()) return;
    const Range windows = is_backward() ? buffer.present : columns;
    for_each_run_within(window_runs_, windows, [&](const Run& run) {
      const double count = column_divisor(run.first);
      fill(buffer.factors, {run.first - windows.begin, run.first - windows.begin + run.count},
           is_backward() ? 1 / count : count);
    });
  }

  [[nodiscard]] double column_divisor(std::int64_t window) const {
    return static_cast<double>(job_.rule.divisor(along_, window));
  }

  /// Makes one side of `lines` step through the buffer, whose rows are in the order of the loops.
  void through_buffer(Lattice& lines, std::int64_t Level::* side) const {
    std::int64_t step = pitch_ * planes_;
    for (std::size_t level = 3; level-- > 0;) {
      lines.levels[level].*side = step;
      step *= lines.levels[level].count;
    }
  }

  void combine_rows(Sweep sweep, const Buffer& buffer) const {
    if (buffer.present.empty()) return;
    const std::span<Tap> taps(buffer.row_taps, sweep.taps.size());
    sweep.target = buffer.rows;
    sweep.line = {buffer.present.size(), 1, 1};
    sweep.lines.target = buffer.origin + buffer.present.begin;
    through_buffer(sweep.lines, &Level::target);
    if (!is_backward()) return sweep_(is_max() ? Combine::max : Combine::sum, sweep);
    if (!is_max()) {
      if (has_factors()) {
        sweep.column_factors = buffer.factors;
      } else {
        for (Tap& tap : taps) tap.weight /= column_divisor(0);
      }
      return sweep_(Combine::weighted, sweep);
    }
    // Plane `j` receives what the windows hand to their column tap `j`.
    for (std::int64_t plane = 0; plane < planes_; ++plane, sweep.lines.target += pitch_) {
      sweep_(Combine::select, sweep);
      for (Tap& tap : taps) ++tap.code;
    }
  }

  void combine_columns(Sweep sweep, const Buffer& buffer) const {
    sweep.source = buffer.rows;
    through_buffer(sweep.lines, &Level::source);
    if (is_backward()) return along_.stride > 2 ? repeat_columns(sweep, buffer) : spread_columns(sweep, buffer);
    for (std::int64_t tap = 0; tap < along_.kernel; ++tap) buffer.column_taps[tap] = {tap * along_.dilation};
    sweep.taps = {buffer.column_taps, static_cast<std::size_t>(along_.kernel)};
    sweep.lines.source = buffer.origin + along_.start(buffer.target_columns.begin);
    sweep.line = {buffer.target_columns.size(), along_.stride, 1};
    if (has_factors()) {
      sweep.column_factors = buffer.factors;
    } else {
      sweep.divisor *= column_divisor(0);
    }
    sweep_(is_max() ? Combine::max : Combine::mean, sweep);
  }

  void repeat_columns(Sweep sweep, const Buffer& buffer) const {
    const std::int64_t first = buffer.target_columns.begin + along_.before;
    const Repeats repeats{along_.stride, divisions_.data(), divisions_.data() + divisions_.size() / 2,
                          first % along_.stride};
    const std::int64_t count = ceil_divide(along_.kernel, along_.stride);
    for (std::int64_t back = 0; back < count; ++back)
      buffer.column_taps[back] = {-back, along_.kernel - back * along_.stride};
    sweep.taps = {buffer.column_taps, static_cast<std::size_t>(count)};
    sweep.repeats = &repeats;
    sweep.lines.source = buffer.origin + first / along_.stride;
    sweep.line = {buffer.target_columns.size(), 0, 1};
    sweep_(Combine::repeat, sweep);
  }

  /// The cells of a row that are a stride apart take the same taps from neighbouring windows. With a stride of 2,
  /// the two sets are done at once, so that whole vectors are stored.
  void spread_columns(Sweep sweep, const Buffer& buffer) const {
    const Range columns = buffer.target_columns;
    const std::int64_t row_start = sweep.lines.target - columns.begin;
    const auto spread = [&](Combine combine, Range first_cells, std::int64_t repeats) {
      std::size_t count = 0;
      for (std::int64_t cell = first_cells.begin; cell < first_cells.end; ++cell) {
        for (std::int64_t tap = along_.kernel; tap-- > 0;) {
          const std::int64_t reach = cell + along_.before - tap * along_.dilation;
          if (reach % along_.stride != 0) continue;
          const std::int64_t offset = (is_max() ? tap * pitch_ : 0) + buffer.origin + reach / along_.stride;
          buffer.column_taps[count++] = {offset, cell - first_cells.begin};
        }
      }
      sweep.taps = {buffer.column_taps, count};
      sweep.lines.source = 0;
      sweep.lines.target = row_start + first_cells.begin;
      sweep.line = {repeats, 1, along_.stride};
      if (repeats > 0) sweep_(combine, sweep);
    };
    if (along_.stride == 1) return spread(Combine::sum, {columns.begin, columns.begin + 1}, columns.size());
    spread(Combine::interleave, {columns.begin, columns.begin + 2}, columns.size() / 2);
    spread(Combine::sum, {columns.end - 1, columns.end}, columns.size() % 2);
  }

  PlacedAxis along_;
  Runs window_runs_;
  std::int64_t planes_;
  Boxes boxes_;
  std::int64_t pitch_;
  Memory divisions_;  ///< The two tables of `Repeats`.
};

}  // namespace

PoolKernelRow row_buffer_kernel() {
  const auto takes = [](const PoolJob& job) {
    constexpr std::int64_t widest_span = 512;   // Keeps the buffer small.
    constexpr std::int64_t most_selected = 16;  // The backward pass of a maximum has a plane for each tap of a row.
    const PlacedAxis& along = job.rule.placement.back();
    if (!job.has_plain_planes() || job.pass == PoolPass::pick || std::max(along.span(), along.stride) > widest_span ||
        !along.is_plain())
      return false;
    if (job.pass == PoolPass::forward) return job.places == PlaceFormat::none;
    if (job.rule.mode == PoolMode::max) return tap_count(job.rule.placement) <= most_selected && along.stride <= 2;
    return along.stride <= 2 || along.dilation == 1;
  };
  const auto gains = [](const PoolJob& job) {
    const PlacedAxis& along = job.rule.placement.back();
    if (!pools_plain_lines(job)) return along.dilation > 1 && job.pass == PoolPass::forward && along.stride <= 2;
    const std::int64_t taps = tap_count(job.rule.placement);
    const bool is_one_long_row = along.output >= 256;
    if (job.pass == PoolPass::backward) return !hands_whole_vectors_back(job) && (along.stride > 1 || !is_one_long_row);
    return !is_one_long_row && (taps > 4 || Runs(along, Direction::forward).size() != 1);
  };
  return {"row_buffer", takes, make_pool_kernel<RowBuffer>, gains};
}

}  // namespace neurtran::cpu
