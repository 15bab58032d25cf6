#include "base/runs.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace neurtran {
namespace {

/// Calls `visit` on each longest range of `0 .. count - 1` in which `key` does not change. Every part of the key
/// is monotonic, so bisection finds the ends, and a long axis costs no more than a short one.
template <class Key, class Visit>
void for_each_group(std::int64_t count, const Key& key, const Visit& visit) {
  for (std::int64_t begin = 0; begin < count;) {
    const auto wanted = key(begin);
    std::int64_t inside = begin;
    std::int64_t end = count;
    for (std::int64_t probe = begin + 1; inside + 1 < end; probe = std::midpoint(inside, end)) {
      (key(probe) == wanted ? inside : end) = probe;
    }
    visit(Range{begin, end});
    begin = end;
  }
}

std::vector<Run> forward_runs(const PlacedAxis& axis) {
  std::vector<Run> runs;
  const auto key = [&](std::int64_t window) {
    return std::tuple(axis.taps_on(window, {0, axis.input}), axis.divisor(window, true));
  };
  for_each_group(axis.output, key, [&](Range windows) {
    const Range taps = axis.taps_on(windows.begin, {0, axis.input});
    runs.push_back({.first = windows.begin,
                    .count = windows.size(),
                    .source = axis.start(windows.begin) + taps.begin * axis.dilation,
                    .advance = axis.stride,
                    .taps = taps.size(),
                    .gap = axis.dilation,
                    .tap = taps.begin});
  });
  return runs;
}

// Cells that are a stride apart form a phase. They are read by the same tap numbers, which are `period` apart,
// of windows that are `gap` apart.
std::vector<Run> transposed_runs(const PlacedAxis& axis, bool even_divisors) {
  const std::int64_t common = std::gcd(axis.stride, axis.dilation);
  const std::int64_t period = axis.stride / common;
  const std::int64_t gap = axis.dilation / common;
  const std::int64_t first_whole = ceil_divide(axis.before, axis.stride);
  const std::int64_t last_whole = floor_divide(axis.input + axis.before - axis.span(), axis.stride);

  std::vector<std::int64_t> lowest_tap(static_cast<std::size_t>(std::min(axis.stride, axis.input)), axis.kernel);
  for (std::int64_t tap = 0; tap < std::min(period, axis.kernel); ++tap) {
    const std::int64_t cell = axis.start(0) + tap * axis.dilation;
    const std::int64_t phase = cell - floor_divide(cell, axis.stride) * axis.stride;
    if (phase < axis.input) lowest_tap[static_cast<std::size_t>(phase)] = tap;
  }

  std::vector<Run> runs;
  for (std::int64_t phase = 0; phase < std::ssize(lowest_tap); ++phase) {
    const std::int64_t lowest = lowest_tap[static_cast<std::size_t>(phase)];
    const std::int64_t candidates = ceil_divide(axis.kernel - lowest, period);
    // The window that reads the phase's cell `i` with its candidate tap `m`.
    const auto window = [&](std::int64_t i, std::int64_t m) {
      return i + (phase + axis.before - lowest * axis.dilation) / axis.stride - m * gap;
    };
    const auto present = [&](std::int64_t i) {
      const auto first_below = [&](std::int64_t bound) {
        return std::clamp<std::int64_t>(floor_divide(window(i, 0) - bound, gap) + 1, 0, candidates);
      };
      return Range{first_below(axis.output), first_below(0)};
    };
    const auto key = [&](std::int64_t i) {
      if (!even_divisors || candidates == 0) return std::tuple(present(i), std::int64_t{0}, std::int64_t{0});
      return std::tuple(present(i), std::min(window(i, candidates - 1), first_whole),
                        std::max(window(i, 0), last_whole));
    };
    for_each_group(ceil_divide(axis.input - phase, axis.stride), key, [&](Range cells) {
      const Range taps = present(cells.begin);
      runs.push_back({.first = phase + cells.begin * axis.stride,
                      .count = cells.size(),
                      .step = axis.stride,
                      .source = window(cells.begin, taps.end - 1),
                      .taps = taps.size(),
                      .gap = gap,
                      .tap = lowest + (taps.end - 1) * period,
                      .tap_step = -period});
    });
  }
  return runs;
}

}  // namespace

std::vector<Run> runs_of(const PlacedAxis& axis, Direction direction, bool even_divisors) {
  return direction == Direction::forward ? forward_runs(axis) : transposed_runs(axis, even_divisors);
}

Stencil::Stencil(const Placement& placement, Direction direction, bool even_divisors) : taps(tap_count(placement)) {
  std::ranges::copy_backward(placement, axes.end());
  for (std::size_t i = 0; i < max_spatial_rank; ++i) {
    runs[i] = runs_of(axes[i], direction, even_divisors);
    source[i] = direction == Direction::forward ? axes[i].input : axes[i].output;
    target[i] = direction == Direction::forward ? axes[i].output : axes[i].input;
  }
}

}  // namespace neurtran
