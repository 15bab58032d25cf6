// Makes the tables of pixelwise_loops.hpp.
#include <algorithm>
#include <map>
#include <tuple>

#include "base/memory.hpp"
#include "cpu/pool/kernels.hpp"
#include "cpu/pool/pixelwise_loops.hpp"
#include "cpu/streaming.hpp"

namespace neurtran::cpu {
namespace {

constexpr std::int64_t longest_axis = 1 << 16;
constexpr std::int64_t largest_table = 1 << 14;
constexpr std::int64_t longest_sum = 48;  ///< A longer one needs compensation, and gains from two stages.

/// What a cell gathers along one axis. Cells that are alike in this share their tap sets.
struct Pattern {
  struct Tap {
    std::int64_t offset;
    std::int64_t number;   ///< Only for the backward pass of a maximum.
    std::int64_t divisor;  ///< Only for the backward pass of an average.

    friend auto operator<=>(const Tap&, const Tap&) = default;
  };

  std::vector<Tap> taps;
  std::int64_t divisor = 1;

  friend auto operator<=>(const Pattern&, const Pattern&) = default;
};

template <class T>
class Pixelwise final : public PoolKernel {
 public:
  Pixelwise(const PoolJob& job, bool slides)
      : job_(job),
        backward_(job.pass == PoolPass::backward),
        is_max_(job.rule.mode == PoolMode::max),
        stencil_(job.rule.placement, backward_ ? Direction::transposed : Direction::forward, !is_max_),
        kernel_(pixel_kernel(job.type, combine(), job.inner, slides)) {
    tables_.inner = job.inner;
    tables_.source_size = job.inner;
    if (slides) add_columns(stencil_.axes[2]);
    std::array<std::vector<Pattern>, max_spatial_rank> patterns;
    std::size_t sets = 1;
    std::int64_t taps = 1;
    for (std::size_t axis = max_spatial_rank; axis-- > 0;) {
      patterns[axis] = add_cells(axis, tables_.source_size, sets, slides && axis == 2);
      if (axis < 2) tables_.reach += (stencil_.axes[axis].span() - (axis == 0 ? 1 : 0)) * tables_.source_size;
      tables_.source_size *= stencil_.source[axis];
      sets *= patterns[axis].size();
      std::int64_t own = 0;
      for (const Pattern& pattern : patterns[axis]) own += std::max<std::int64_t>(1, std::ssize(pattern.taps));
      taps = std::min(taps * own, largest_table + 1);
    }
    const std::int64_t most_taps = stencil_.most_taps() / (slides ? stencil_.runs[2].most_taps() : 1);
    if (taps > largest_table || (most_taps > longest_sum && !(is_max_ && backward_))) return;
    for (const Pattern& depth : patterns[0]) {
      for (const Pattern& height : patterns[1]) {
        for (const Pattern& width : patterns[2]) add_set(depth, height, width);
      }
    }
  }

  [[nodiscard]] bool can_run() const { return kernel_ != nullptr && !tables_.sets.empty(); }

  [[nodiscard]] std::int64_t scratch_bytes() const override {
    return (tables_.window - 1) * round_up(job_.inner * std::int64_t{sizeof(T)}, cache_line);
  }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    const std::int64_t pixels = arrays.outer * stencil_.target_cells();
    const bool streams = is_beyond_caches(pixels * job_.inner * size_of(job_.type));
    // The hardware does not follow several taps that take turns within long pixels.
    const bool prefetches = job_.inner * size_of(job_.type) >= 256 &&
                            stencil_.axes[1].stride * stencil_.axes[2].stride <= 4 &&
                            is_beyond_caches(arrays.outer * tables_.source_size * size_of(job_.type) / share.count);
    kernel_({&tables_, arrays.source.data, arrays.target.data, static_cast<const std::uint8_t*>(arrays.places.data),
             share.of(pixels), scratch.own, coding_of(job_.rule.input, job_.rule.output),
             coding_of(job_.rule.output, job_.rule.input), streams,
             prefetches ? stencil_.axes[1].stride * stencil_.axes[2].stride : 0});
    if (streams) finish_streaming();
  }

 private:
  using Tables = PixelTables<T>;

  [[nodiscard]] Combine combine() const {
    if (is_max_) return backward_ ? Combine::select : Combine::max;
    return backward_ ? Combine::weighted : Combine::mean;
  }

  void add_columns(const PlacedAxis& axis) {
    tables_.window = axis.kernel;
    const std::int64_t first = backward_ ? axis.before - (axis.kernel - 1) : -axis.before;
    const Range present = backward_ ? Range{0, axis.output} : axis.counted(false);
    for (std::int64_t column = first; column < first + stencil_.target[2] + axis.kernel - 1; ++column) {
      if (!present.contains(column)) {
        tables_.columns.push_back({0, 0});
      } else if (backward_) {
        tables_.columns.push_back({column * job_.inner, T{1} / static_cast<T>(job_.rule.divisor(axis, column))});
      } else {
        tables_.columns.push_back({axis.cell_of(0, column - first) * job_.inner, 1});
      }
    }
  }

  [[nodiscard]] Pattern pattern_of(std::size_t axis, const Run& run, std::int64_t pitch, bool slides) const {
    const PlacedAxis& placed = stencil_.axes[axis];
    Pattern pattern{.divisor = backward_ ? 1 : job_.rule.divisor(placed, run.first)};
    if (slides) return {{{0, 0, 1}}, pattern.divisor};
    run.for_each_tap([&](std::int64_t source, std::int64_t number) {
      pattern.taps.push_back({(source - run.source) * pitch, backward_ && is_max_ ? number : 0,
                              backward_ ? job_.rule.divisor(placed, source) : 1});
    });
    return pattern;
  }

  /// The cells of the source are `pitch` elements apart, and the sets of the patterns `spacing`.
  std::vector<Pattern> add_cells(std::size_t axis, std::int64_t pitch, std::size_t spacing, bool slides) {
    std::vector<Pattern> patterns;
    std::map<Pattern, std::size_t> numbers;
    tables_.cells[axis].resize(static_cast<std::size_t>(stencil_.target[axis]));
    for (const Run& run : stencil_.runs[axis]) {
      const auto [entry, is_new] = numbers.emplace(pattern_of(axis, run, pitch, slides), patterns.size());
      if (is_new) patterns.push_back(entry->first);
      for (std::int64_t i = 0; i < run.count; ++i)
        tables_.cells[axis].data()[run.first + i * run.step] = {(run.source + i * run.advance) * pitch,
                                                                entry->second * spacing};
    }
    return patterns;
  }

  void add_set(const Pattern& depth, const Pattern& height, const Pattern& width) {
    tables_.sets.push_back({tables_.taps.size(), depth.taps.size() * height.taps.size() * width.taps.size(),
                            static_cast<T>(depth.divisor * height.divisor * width.divisor)});
    for (const Pattern::Tap& d : depth.taps) {
      for (const Pattern::Tap& h : height.taps) {
        for (const Pattern::Tap& w : width.taps) {
          const std::int64_t number =
              (d.number * stencil_.axes[1].kernel + h.number) * stencil_.axes[2].kernel + w.number;
          tables_.taps.push_back({d.offset + h.offset + w.offset,
                                  T{1} / static_cast<T>(d.divisor * h.divisor * w.divisor),
                                  static_cast<typename Tables::Code>(number)});
        }
      }
    }
  }

  PoolJob job_;
  bool backward_;
  bool is_max_;
  Stencil stencil_;
  PixelKernel kernel_;
  Tables tables_;
};

bool can_slide(const PoolJob& job) {
  constexpr std::int64_t largest_ring = 128 << 10;
  const PlacedAxis& along = job.rule.placement.back();
  const bool is_regular = along.stride == 1 && along.dilation == 1 && !along.is_adaptive &&
                          (along.edge == Edge::none || job.pass == PoolPass::forward);
  return job.rule.mode != PoolMode::max && is_regular && along.kernel > 1 && along.kernel <= longest_sum &&
         tap_count(job.rule.placement) >= 6 && (along.kernel - 1) * job.inner * size_of(job.type) <= largest_ring;
}

}  // namespace

PoolKernelRow pixelwise_kernel() {
  const auto takes = [](const PoolJob& job) {
    const bool reads_bytes = job.pass == PoolPass::backward && job.rule.place_type() == DataType::uint8;
    if (job.needs_more_than_converting() || (job.places != PlaceFormat::none && !reads_bytes)) return false;
    const bool compares_codes = is_quantized(job.type) && job.rule.mode == PoolMode::max;
    if ((compares_codes && job.rule.input != job.rule.output) || (!is_real(job.type) && job.inner < 8)) return false;
    return std::ranges::none_of(job.rule.placement, [](const PlacedAxis& axis) {
      return std::max(axis.input, axis.output) > longest_axis || axis.kernel * axis.kernel > 4 * largest_table;
    });
  };
  const auto make = [](const PoolJob& job) {
    return with_real_type(is_real(job.type) ? job.type : DataType::float32,
                          [&]<class T>(T) { return make_pool_kernel<Pixelwise<T>>(job, can_slide(job)); });
  };
  // Channels first it has no vectors.
  const auto gains = [](const PoolJob& job) {
    return job.inner > 1 && (job.pass == PoolPass::backward || !job.is_global());
  };
  return {"pixelwise", takes, make, gains};
}

}  // namespace neurtran::cpu
