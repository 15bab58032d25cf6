#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "cpu/pool/line_loops.hpp"
#include "cpu/pool/pool.hpp"

namespace neurtran::cpu {

/// What the sums of a pooling's windows are divided by, channels first.
template <class T>
class Divisors {
 public:
  Divisors(const PoolingRule& rule, const LineLoops& loops) : divide_(loops.divide) {
    const auto axes = three_axes(rule.placement);
    std::array<std::vector<std::int64_t>, max_spatial_rank> counts;
    bool is_even = true;
    for (std::size_t axis = 0; axis < max_spatial_rank && rule.mode == PoolMode::average; ++axis) {
      for (std::int64_t i = 0; i < axes[axis].output; ++i) counts[axis].push_back(rule.divisor(axes[axis], i));
      is_even &= std::ranges::count(counts[axis], counts[axis][0]) == axes[axis].output;
      common_ *= static_cast<double>(counts[axis][0]);
    }
    if (is_even) return;
    common_ = 1;
    for (const std::int64_t depth : counts[0]) {
      for (const std::int64_t height : counts[1]) rows_.push_back(static_cast<double>(depth * height));
    }
    for (const std::int64_t width : counts[2]) columns_.push_back(static_cast<T>(width));
    for (std::size_t i = 0; i < most_cells && rows_.size() * columns_.size() <= most_cells; i = cells_.size()) {
      for (const double row : rows_) {
        for (const T column : columns_) cells_.push_back(static_cast<T>(row) * column);
      }
    }
  }

  /// If all the windows have one divisor, that is `common`, and `divide` is not needed. Otherwise `common` is 1.
  [[nodiscard]] bool is_even() const { return rows_.empty(); }
  [[nodiscard]] double common() const { return common_; }

  /// Divides some rows of windows, which are counted through the slices and the outer arrays. `from` has no gaps.
  void divide(const T* from, Range rows, T* to, std::int64_t to_pitch) const {
    const std::int64_t width = std::ssize(columns_);
    std::int64_t row = rows.begin % std::ssize(rows_);
    if (!cells_.empty() && to_pitch == width) {
      for (std::int64_t done = 0, first = row * width; done < rows.size() * width; first = 0) {
        const std::int64_t count = std::min(rows.size() * width - done, std::ssize(cells_) - first);
        divide_(from + done, cells_.data() + first, 1, count, to + done);
        done += count;
      }
      return;
    }
    for (std::int64_t i = 0; i < rows.size(); ++i, row = row + 1 == std::ssize(rows_) ? 0 : row + 1)
      divide_(from + i * width, columns_.data(), rows_.begin()[row], width, to + i * to_pitch);
  }

 private:
  static constexpr std::size_t most_cells = 2048;

  decltype(LineLoops::divide) divide_;
  double common_ = 1;
  std::vector<double> rows_;
  std::vector<T> columns_;
  std::vector<T> cells_;  ///< Of several whole outer arrays, if those are small.
};

}  // namespace neurtran::cpu
