// Cuts a job into the chunks of scatter_loops.hpp: some rows of windows, or all those of some small planes.
#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

#include "cpu/pool/kernels.hpp"
#include "cpu/pool/scatter_loops.hpp"

namespace neurtran::cpu {
namespace {

/// A thread owns a stretch of the target, and clears it just ahead of the chunks.
class PlaneScatter final : public PoolKernel {
 public:
  explicit PlaneScatter(const PoolJob& job)
      : axes_(three_axes(job.rule.placement)), size_(size_of(job.type)), loop_(scatter_loop(job.type)) {
    constexpr std::int64_t most_windows = ScatterChunk::most_windows;
    const std::int64_t budget = (8 << 10) / size_;
    const std::int64_t pitch = rows_.stride * columns_.input;
    const std::int64_t most_rows = std::min(most_windows / columns_.output, (budget + reach_) / pitch);
    height_ = ceil_divide(rows_.output, ceil_divide(rows_.output, std::max<std::int64_t>(1, most_rows)));
    if (height_ == rows_.output) group_ = std::max<std::int64_t>(1, std::min(most_windows / windows_, budget / cells_));
    advance_ = height_ == rows_.output ? group_ * cells_ : height_ * pitch;
    const std::int64_t last = (group_ - 1) * cells_ + (height_ - 1) * pitch + (columns_.output - 1) * columns_.stride;
    if (last + reach_ > std::numeric_limits<ScatterChunk::Offset>::max()) return;
    for (std::int64_t row = 0; row < group_ * height_; ++row) {
      for (std::int64_t column = 0; column < columns_.output; ++column) {
        const std::int64_t start = row / height_ * cells_ + row % height_ * pitch + column * columns_.stride;
        starts_.push_back(static_cast<ScatterChunk::Offset>(start));
      }
    }
  }

  [[nodiscard]] bool can_run() const { return !starts_.empty(); }
  [[nodiscard]] std::int64_t scratch_bytes() const override { return 0; }

  void run(const PoolArrays& arrays, Share share, Scratch /*scratch*/) const override {
    const std::int64_t planes = arrays.outer * axes_[0].input;
    const Range mine = share.of(planes * cells_, 16);
    ScatterChunk chunk{.starts = starts_.data(),
                       .columns = columns_.kernel,
                       .column_gap = columns_.dilation,
                       .row_gap = rows_.dilation * columns_.input,
                       .target = arrays.target.data};
    std::int64_t cleared = mine.begin;
    const auto clear_up_to = [&](std::int64_t end) {
      if (end > cleared)
        std::memset(advance(chunk.target, cleared, size_), 0, static_cast<std::size_t>((end - cleared) * size_));
      cleared = std::max(cleared, end);
    };
    for (std::int64_t plane = mine.begin / cells_; plane * cells_ < mine.end; plane += group_) {
      chunk.planes = std::min(group_, planes - plane);
      for (std::int64_t row = 0; row < rows_.output; row += height_) {
        chunk.windows = std::min(height_, rows_.output - row) * columns_.output;
        chunk.origin = plane * cells_ + rows_.start(row) * columns_.input - columns_.before;
        chunk.reached =
            intersect({chunk.origin, chunk.origin + chunk.starts[chunk.planes * chunk.windows - 1] + reach_},
                      {plane * cells_, (plane + chunk.planes) * cells_});
        chunk.owned = intersect(chunk.reached, mine);
        if (chunk.owned.empty()) continue;
        clear_up_to(chunk.owned.end);
        const std::int64_t first = plane * windows_ + row * columns_.output;
        chunk.source = advance(arrays.source.data, first, size_);
        chunk.places = static_cast<const std::uint8_t*>(arrays.places.data) + first;
        chunk.upcoming = {cleared, std::clamp(round_up(chunk.owned.end + advance_, 16), cleared, mine.end)};
        loop_(chunk);
        cleared = chunk.upcoming.end;
      }
    }
    clear_up_to(mine.end);
  }

 private:
  std::array<PlacedAxis, max_spatial_rank> axes_;
  const PlacedAxis& rows_ = axes_[1];
  const PlacedAxis& columns_ = axes_[2];
  std::int64_t size_;
  ScatterLoop loop_;
  std::int64_t cells_ = rows_.input * columns_.input;  ///< Of a plane, as are the windows.
  std::int64_t windows_ = rows_.output * columns_.output;
  std::int64_t reach_ = (rows_.span() - 1) * columns_.input + columns_.span();  ///< The cells that a window spans.
  std::int64_t height_ = 1;                                                     ///< The rows of windows in a chunk.
  std::int64_t group_ = 1;                                                      ///< The planes in a chunk.
  std::int64_t advance_ = 0;  ///< The cells from one chunk to the next.
  std::vector<ScatterChunk::Offset> starts_;
};

}  // namespace

PoolKernelRow plane_scatter_kernel() {
  const auto takes = [](const PoolJob& job) {
    const auto [depth, rows, columns] = three_axes(job.rule.placement);
    return job.has_plain_planes() && job.pass == PoolPass::backward && job.rule.mode == PoolMode::max &&
           job.rule.place_type() == DataType::uint8 && depth.is_identity() && rows.is_plain() && columns.is_plain() &&
           columns.output <= ScatterChunk::most_windows && columns.kernel <= ScatterChunk::most_columns;
  };
  const auto gains = [](const PoolJob& job) {
    const auto [depth, rows, columns] = three_axes(job.rule.placement);
    if (pools_plain_lines(job)) return max_scatter_kernel().gains(job);
    // Where windows are few, clearing is all the work, and long calls of `memset` do that best.
    if (rows.stride * columns.stride >= 16 && columns.output >= 64) return false;
    return !hands_whole_vectors_back(job) || rows.kernel > rows.stride || columns.output < 32;
  };
  return {"plane_scatter", takes, make_pool_kernel<PlaneScatter>, gains};
}

}  // namespace neurtran::cpu
