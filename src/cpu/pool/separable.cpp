// Channels first, a pooling in two passes through a buffer: strips run down the rows of cells, and one line runs along
// all the rows of windows. Backward, the line comes first. Where there is no code for strips, sweeps do their work.
#include <algorithm>
#include <limits>
#include <optional>

#include "cpu/pool/divisors.hpp"
#include "cpu/pool/kernels.hpp"
#include "cpu/pool/line_layout.hpp"
#include "cpu/pool/region_taps.hpp"
#include "cpu/pool/strip_loops.hpp"

namespace neurtran::cpu {
namespace {

/// The same job with sums in place of averages, whose divisors the line sees to.
PoolJob undivided(PoolJob job) {
  if (job.rule.mode == PoolMode::average) job.rule.mode = PoolMode::sum;
  return job;
}

template <class T>
class Separable : public PoolKernel, protected RegionTaps {
 protected:
  static constexpr std::int64_t size = sizeof(T);

  explicit Separable(const PoolJob& job)
      : RegionTaps(undivided(job)),
        line_(job),
        divisors_(job.rule, line_.loops),
        pitch_(is_backward() ? line_.target_pitch : line_.source_pitch),
        boxes_(cut()) {}

  [[nodiscard]] std::int64_t tap_bytes() const {
    return bytes_of_taps(stencil_.runs[0].most_taps() * stencil_.runs[1].most_taps());
  }

  /// The rows of a box follow each other in the target.
  [[nodiscard]] Range rows_of(const Box& box) const {
    const std::int64_t first = (box[0].begin * stencil_.target[0] + box[1].begin) * stencil_.target[1] + box[2].begin;
    return {first, first + box[0].size() * box[1].size() * box[2].size()};
  }

  /// Whether each slice of the target has the same one of the source to itself, as strips need.
  [[nodiscard]] bool has_planes() const { return stencil_.axes[0].is_identity(); }

  LineLayout line_;
  Divisors<T> divisors_;
  std::int64_t pitch_;  ///< Of the buffer between the passes.
  Boxes boxes_;

 private:
  /// A box has rows of windows forward, and rows of cells backward.
  [[nodiscard]] Boxes cut() const {
    const PlacedAxis& rows = stencil_.axes[1];
    const std::int64_t row_bytes = pitch_ * size;
    if (is_backward()) return {stencil_.target, stencil_.target[2], rows_for_strips(rows, row_bytes)};
    const bool is_tall = rows.kernel >= tall_block * rows.stride;
    const std::int64_t count = is_tall ? round_up(ceil_divide(16 << 10, row_bytes), tall_block)
                                       : ceil_divide(rows_for_strips(rows, row_bytes) * rows.output, rows.input);
    return {stencil_.target, stencil_.target[2], count};
  }
};

template <class T>
class Forward final : public Separable<T> {
  using Base = Separable<T>;
  using Base::boxes_, Base::divisors_, Base::line_, Base::pitch_, Base::size, Base::stencil_;

 public:
  explicit Forward(const PoolJob& job) : Base(job) {
    line_.prepare(boxes_.rows());
    if (!this->has_planes()) return;
    strips_ = plain_strip_loop(job, stencil_.axes[1], line_.source_columns);
    shares_prefetches_ = strips_ != nullptr;
    if (strips_ == nullptr) strips_ = tall_strip_loop(job, stencil_.axes[1], line_.source_columns);
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return this->tap_bytes() + line_.buffer_size(boxes_.rows(), pitch_) * size;
  }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    T* const buffer = reinterpret_cast<T*>(scratch.own + this->tap_bytes());
    const std::int64_t most_rows = std::min(boxes_.rows(), arrays.outer * stencil_.target[0] * stencil_.target[1]);
    // Nothing else writes the padding.
    std::fill_n(buffer, line_.buffer_size(most_rows, pitch_), this->is_max() ? -std::numeric_limits<T>::infinity() : 0);
    boxes_.for_each(arrays.outer, share, [&](const Box& box) {
      const Range rows = this->rows_of(box);
      // Each pass asks for half, so that memory is never idle.
      Upcoming upcoming = source_after(arrays, box);
      const Range early{upcoming.elements.begin,
                        upcoming.elements.begin + (shares_prefetches_ ? upcoming.elements.size() / 2 : 0)};
      upcoming.elements.begin = early.end;
      if (strips_ == nullptr || run_strips(arrays, box, buffer, early))
        sweep_rows(arrays, box, buffer, reinterpret_cast<Tap*>(scratch.own));
      for (std::int64_t row = 0; !line_.images.empty() && row < rows.size(); ++row) {
        for (const auto [from, to] : line_.images) buffer[row * pitch_ + to] = buffer[row * pitch_ + from];
      }
      const std::int64_t width = stencil_.target[2];
      T* const target = static_cast<T*>(arrays.target.data) + rows.begin * width;
      line_.run(buffer, target, rows.size(), divisors_.common(), upcoming);
      if (!divisors_.is_even()) divisors_.divide(target, rows, target, width);
    });
  }

 private:
  /// What the next box will read first, if it is as large as this one.
  [[nodiscard]] Upcoming source_after(const PoolArrays& arrays, const Box& box) const {
    const PlacedAxis& rows = stencil_.axes[1];
    const std::int64_t last_slice =
        std::min(stencil_.source[0], stencil_.axes[0].start(box[1].end - 1) + stencil_.axes[0].span()) - 1;
    const bool ends_plane = box[2].end == rows.output;
    const std::int64_t row = ends_plane ? rows.input : rows.start(box[2].end - 1) + rows.span();
    const std::int64_t first = ((box[0].end - 1) * stencil_.source[0] + last_slice) * rows.input + row;
    const std::int64_t count = box[2].size() == rows.output
                                   ? box[0].size() * box[1].size() * rows.input
                                   : box[2].size() * stride_ + (ends_plane ? rows.span() - stride_ : 0);
    return {arrays.source.data, {first * stencil_.source[2], (first + count) * stencil_.source[2]}};
  }

  /// Gives whether they may have lost a NaN.
  bool run_strips(const PoolArrays& arrays, const Box& box, T* buffer, Range upcoming) const {
    const PlacedAxis& rows = stencil_.axes[1];
    const std::int64_t width = stencil_.source[2];
    const std::int64_t plane = rows.input * width;
    const std::int64_t planes = box[0].size() * box[1].size();
    const std::int64_t first = box[0].begin * stencil_.source[0] + box[1].begin;
    const std::int64_t end = std::min(rows.input, rows.start(box[2].end - 1) + rows.kernel);
    return strips_({.source = static_cast<const T*>(arrays.source.data) + first * plane,
                    .target = buffer + line_.source_start,
                    .planes = {planes, plane, box[2].size() * pitch_},
                    .source_pitch = width,
                    .target_pitch = pitch_,
                    .source_rows = {0, end},
                    .target_rows = box[2],
                    .window = rows,
                    .columns = line_.source_columns,
                    .upcoming = {upcoming.begin - first * plane, upcoming.end - first * plane}});
  }

  void sweep_rows(const PoolArrays& arrays, const Box& box, T* buffer, Tap* taps) const {
    const std::array pitches{box[1].size() * box[2].size() * pitch_, box[2].size() * pitch_, pitch_};
    for_each_row_set(stencil_, box, [&](const Run& depth, const Run& height) {
      Sweep sweep = this->sweep_of(arrays, {depth, height, Run{}}, box[0], 0, taps);
      sweep.target = buffer;
      sweep.line = {line_.source_columns, 1, 1};
      sweep.lines.target =
          (depth.first - box[1].begin) * pitches[1] + (height.first - box[2].begin) * pitch_ + line_.source_start;
      sweep.lines.levels[0].target = pitches[0];
      sweep.lines.levels[1].target = depth.step * pitches[1];
      sweep.lines.levels[2].target = height.step * pitch_;
      this->sweep_(this->is_max() ? Combine::max : Combine::sum, sweep);
    });
  }

  StripLoop strips_ = nullptr;
  bool shares_prefetches_ = false;
  std::int64_t stride_ = ceil_divide(stencil_.source[1], stencil_.target[1]);
};

template <class T>
class Backward final : public Separable<T> {
  using Base = Separable<T>;
  using Base::boxes_, Base::divisors_, Base::line_, Base::pitch_, Base::size, Base::stencil_;

 public:
  explicit Backward(const PoolJob& job) : Base(job) {
    if (this->has_planes()) strips_ = plain_strip_loop(job, stencil_.axes[1], stencil_.target[2]);
    if (this->has_planes() && strips_ == nullptr) {
      strips_ = tall_strip_loop(job, rows_, stencil_.target[2]);
      rows_.before = rows_.kernel - 1 - rows_.before;  // With a stride of 1, the transpose is a pooling too.
    }
    most_rows_ = boxes_.side(0);
    for (const std::size_t axis : {0U, 1U}) {
      std::int64_t most = 1;
      for (std::int64_t begin = 0; begin < stencil_.target[axis]; begin += boxes_.side(axis + 1))
        most = std::max(
            most, windows_of(axis, {begin, std::min(stencil_.target[axis], begin + boxes_.side(axis + 1))}).size());
      most_rows_ *= most;
    }
    line_.prepare(most_rows_);
  }

  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return this->tap_bytes() + (copy_size(most_rows_) + line_.buffer_size(most_rows_, pitch_)) * size;
  }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    T* const copy = reinterpret_cast<T*>(scratch.own + this->tap_bytes());
    T* const buffer = copy + copy_size(most_rows_);
    if (line_.pads_source()) std::fill(copy, buffer, T{0});
    boxes_.for_each(arrays.outer, share, [&](const Box& box) {
      const Block windows{box[0], {windows_of(0, box[1]), windows_of(1, box[2]), Range{0, pitch_}}, {0, 1}, 1};
      std::int64_t done = 0;
      Range cells{this->rows_of(box).begin * stencil_.target[2], this->rows_of(box).end * stencil_.target[2]};
      for_each_stretch(windows, [&](Range rows) {
        spread_rows(arrays, rows, copy, buffer + done * pitch_, std::exchange(cells, {}));
        done += rows.size();
      });
      if (strips_ != nullptr) return run_strips(arrays, box, *windows.axes[1].begin(), buffer + line_.target_start);
      sweep_rows(arrays, box, windows, buffer + line_.target_start, reinterpret_cast<Tap*>(scratch.own));
    });
  }

 private:
  [[nodiscard]] bool copies() const { return line_.pads_source() || !divisors_.is_even(); }
  [[nodiscard]] std::int64_t copy_size(std::int64_t rows) const {
    return copies() ? line_.buffer_size(rows, line_.source_pitch) : 0;
  }

  /// The windows that read `cells`, and perhaps some more.
  [[nodiscard]] CellSet windows_of(std::size_t axis, Range cells) const {
    const PlacedAxis& placed = stencil_.axes[axis];
    if (cells.size() == placed.input) return Range{0, placed.output};
    if (!placed.is_plain()) return footprint(stencil_.runs[axis], cells);
    const auto within = [&](std::int64_t window) { return std::clamp<std::int64_t>(window, 0, placed.output); };
    return Range{within(ceil_divide(cells.begin + placed.before - placed.span() + 1, placed.stride)),
                 within((cells.end - 1 + placed.before) / placed.stride + 1)};
  }

  /// Calls `visit(rows)` for the rows of `windows` that follow each other in the source.
  template <class Visitor>
  void for_each_stretch(const Block& windows, const Visitor& visit) const {
    const std::int64_t height = stencil_.source[1];
    const std::int64_t first = windows.outer.begin * stencil_.source[0];
    if (windows.outer.size() > 1) return visit({first * height, windows.outer.end * stencil_.source[0] * height});
    for (const Range slices : windows.axes[0]) {
      if (windows.axes[1].size() == height) {
        visit({(first + slices.begin) * height, (first + slices.end) * height});
        continue;
      }
      for (std::int64_t slice = first + slices.begin; slice < first + slices.end; ++slice) {
        for (const Range rows : windows.axes[1]) visit({slice * height + rows.begin, slice * height + rows.end});
      }
    }
  }

  void spread_rows(const PoolArrays& arrays, Range rows, T* copy, T* buffer, Range cells) const {
    const std::int64_t width = stencil_.source[2];
    const T* const source = static_cast<const T*>(arrays.source.data) + rows.begin * width;
    if (!copies()) return line_.run(source, buffer, rows.size(), divisors_.common(), {arrays.target.data, cells});
    if (!divisors_.is_even()) divisors_.divide(source, rows, copy + line_.source_start, line_.source_pitch);
    for (std::int64_t i = 0; line_.pads_source() && i < rows.size(); ++i) {
      T* const row = copy + i * line_.source_pitch;
      if (divisors_.is_even()) std::copy_n(source + i * width, width, row + line_.source_start);
      for (const auto [from, to] : line_.images) row[to] = row[from];
    }
    line_.run(copy, buffer, rows.size(), divisors_.common(), {arrays.target.data, cells});
  }

  void run_strips(const PoolArrays& arrays, const Box& box, Range windows, const T* buffer) const {
    const std::int64_t width = stencil_.target[2];
    const Range rows = this->rows_of(box);
    strips_({.source = buffer,
             .target = static_cast<T*>(arrays.target.data) + rows.begin * width,
             .planes = {box[0].size() * box[1].size(), windows.size() * pitch_, box[2].size() * width},
             .source_pitch = pitch_,
             .target_pitch = width,
             .source_rows = windows,
             .target_rows = box[2],
             .window = rows_,
             .columns = width});
  }

  void sweep_rows(const PoolArrays& arrays, const Box& box, const Block& windows, const T* buffer, Tap* taps) const {
    const Stencil::Triple& extents = stencil_.target;
    const Block whole{{}, {Range{0, extents[0]}, Range{0, extents[1]}, Range{0, extents[2]}}, {0, 1}, 1};
    const RegionTaps::Blocks blocks{windows, whole};
    for_each_row_set(stencil_, box, [&](const Run& depth, const Run& height) {
      Sweep sweep = this->sweep_of(arrays, {depth, height, Run{}}, box[0], 0, taps, &blocks);
      sweep.source = buffer;
      sweep.lines.source -= box[0].begin * windows.cells();
      sweep.line = {extents[2], 1, 1};
      this->sweep_(Combine::sum, sweep);
    });
  }

  StripLoop strips_ = nullptr;
  PlacedAxis rows_ = stencil_.axes[1];
  std::int64_t most_rows_ = 0;  ///< Of windows, for one box.
};

/// Whether the windows of a row go round it a whole number of times, so that the transpose has periodic edges too.
bool goes_round(const PlacedAxis& axis) {
  return axis.edge == Edge::periodic && axis.output * axis.stride == axis.input &&
         axis.span() <= axis.before + axis.after + axis.stride;
}

/// With strides of 1 and one divisor, the transpose of a pooling is another, whose forward pass repeats less work.
std::optional<PoolJob> as_forward(PoolJob job) {
  for (PlacedAxis& axis : job.rule.placement) {
    const bool slides = axis.stride == 1 && axis.dilation == 1 && (axis.is_plain() || goes_round(axis));
    const std::int64_t least = std::min(job.rule.divisor(axis, 0), job.rule.divisor(axis, axis.output - 1));
    if (!slides || axis.is_adaptive || (job.rule.mode == PoolMode::average && least != axis.kernel)) return {};
    std::swap(axis.input, axis.output);
    axis.before = axis.kernel - 1 - axis.before;
    axis.after = axis.output - axis.input + axis.kernel - 1 - axis.before;
    if (axis.before < 0 || axis.after < 0) return {};
  }
  job.pass = PoolPass::forward;
  job.rule.count_padding = true;
  return job;
}

}  // namespace

PoolKernelRow separable_kernel() {
  const auto takes = [](const PoolJob& job) {
    constexpr std::int64_t longest_row = 1 << 14;  // These keep the buffers and the tables small.
    constexpr std::int64_t most_cells = 1 << 20;
    if (!job.has_plain_planes() || job.pass == PoolPass::pick || job.places != PlaceFormat::none) return false;
    const auto [depth, height, width] = three_axes(job.rule.placement);
    const std::int64_t row = std::max(width.input, width.output * width.stride) + width.span();
    if (row > longest_row || width.kernel > longest_slide || depth.output * height.output > most_cells) return false;
    if (job.pass == PoolPass::forward) return true;
    return (width.edge == Edge::none || goes_round(width)) &&
           (!width.is_adaptive || width.output < longest_slide * width.input) &&
           row * std::min(depth.span(), depth.output) * std::min(height.span(), height.output) <= most_cells;
  };
  const auto make = [](const PoolJob& job) {
    const std::optional<PoolJob> forward = job.pass == PoolPass::forward ? job : as_forward(job);
    return with_real_type(job.type, [&]<class T>(T) {
      return forward ? make_pool_kernel<Forward<T>>(*forward) : make_pool_kernel<Backward<T>>(job);
    });
  };
  return {"separable", takes, make, [](const PoolJob& job) { return !pools_plain_lines(job); }};
}

}  // namespace neurtran::cpu
