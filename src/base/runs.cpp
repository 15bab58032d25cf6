#include "base/runs.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace neurtran {
namespace {

/// Calls `visit` on each longest range of `0 .. count - 1` in which `key` does not change. Every part of the key
/// is monotonic, so bisection finds the ends, and a long axis costs no more than a short one.
template <class Key, class Visitor>
void for_each_group(std::int64_t count, const Key& key, const Visitor& visit) {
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
                    .taps = {taps.size(), axis.dilation, taps.begin}});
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
                      .taps = {taps.size(), gap, lowest + (taps.end - 1) * period, -period}});
    });
  }
  return runs;
}

}  // namespace

Runs::Runs(const PlacedAxis& axis, Direction direction, bool even_divisors) {
  const bool forward = direction == Direction::forward;
  if (axis.is_adaptive) {
    add_adaptive(axis, direction);
  } else if (axis.edge == Edge::none) {
    runs_ = forward ? forward_runs(axis) : transposed_runs(axis, even_divisors);
  } else if (forward) {
    add_forward_with_edges(axis);
  } else {
    add_transposed_with_edges(axis, even_divisors);
  }
  for (const Run& run : runs_) {
    std::int64_t taps = run.taps.count;
    for (const Taps& more : run.more_taps) taps += more.count;
    most_taps_ = std::max(most_taps_, taps);
  }
}

void Runs::add_cell(std::int64_t cell, std::vector<Taps> pieces) {
  std::erase_if(pieces, [](const Taps& taps) { return taps.count == 0; });
  if (pieces.empty()) pieces.push_back({.count = 0});
  Run& run = runs_.emplace_back(Run{.first = cell, .source = pieces[0].offset});
  for (Taps& taps : pieces) taps.offset -= run.source;
  run.taps = pieces[0];
  if (pieces.size() > 1) run.more_taps = more_taps_.emplace_back(pieces.begin() + 1, pieces.end());
}

void Runs::add_forward_with_edges(const PlacedAxis& axis) {
  const Range inside{0, axis.input};
  const std::int64_t gap_outside = axis.edge == Edge::periodic  ? axis.dilation
                                   : axis.edge == Edge::reflect ? -axis.dilation
                                                                : 0;
  for (const Run& run : forward_runs(axis)) {
    if (run.taps.count == axis.divisor(run.first, true)) {
      runs_.push_back(run);
      continue;
    }
    for (std::int64_t window = run.first; window < run.first + run.count; ++window) {
      const auto piece = [&](Range cells) {
        const Range taps = axis.taps_on(window, cells);
        const std::int64_t cell = axis.start(window) + taps.begin * axis.dilation;
        if (cells == inside) return Taps{taps.size(), axis.dilation, taps.begin, 1, cell};
        return Taps{taps.size(), gap_outside, taps.begin, 1, axis.image_of(cell)};
      };
      add_cell(window, {piece({-axis.before, 0}), piece(inside), piece({axis.input, axis.input + axis.after})});
    }
  }
}

// A cell gathers what it, and each of its images, would gather as a cell of the padded axis.
void Runs::add_transposed_with_edges(const PlacedAxis& axis, bool even_divisors) {
  const PlacedAxis padded{
      {axis.kernel, axis.stride, axis.dilation}, axis.before + axis.input + axis.after, axis.output};
  const std::int64_t margin = std::min(axis.input, std::max(axis.before, axis.after) + 1);
  const Range middle{margin, std::max(margin, axis.input - margin)};  // These cells have no images.
  std::map<std::int64_t, std::vector<Taps>> pieces_of;
  for (Run run : transposed_runs(padded, even_divisors)) {
    run.first -= axis.before;
    if (const Run part = run.within(middle); part.count > 0) runs_.push_back(part);
    for (const Range end : {Range{-axis.before, middle.begin}, Range{middle.end, axis.input + axis.after}}) {
      const Run part = run.within(end);
      for (std::int64_t i = 0; i < part.count; ++i) {
        const std::int64_t cell = part.first + i * part.step;
        const bool is_inside = cell >= 0 && cell < axis.input;
        pieces_of[is_inside ? cell : axis.image_of(cell)].emplace_back(part.taps).offset =
            part.source + i * part.advance;
      }
    }
  }
  for (auto& [cell, pieces] : pieces_of) add_cell(cell, std::move(pieces));
}

void Runs::add_adaptive(const PlacedAxis& axis, Direction direction) {
  for (std::int64_t window = 0; direction == Direction::forward && window < axis.output; ++window) {
    add_cell(window, {{.count = axis.divisor(window, false), .offset = axis.start(window)}});
  }
  for (std::int64_t cell = 0; direction == Direction::transposed && cell < axis.input; ++cell) {
    std::vector<Taps> pieces;
    const Range windows{cell * axis.output / axis.input, ceil_divide((cell + 1) * axis.output, axis.input)};
    for (std::int64_t window = windows.begin; window < windows.end; ++window)
      pieces.push_back({.number = cell - axis.start(window), .offset = window});
    add_cell(cell, std::move(pieces));
  }
}

Stencil::Stencil(const Placement& placement, Direction direction, bool even_divisors)
    : axes(three_axes(placement)), taps(tap_count(placement)) {
  for (std::size_t i = 0; i < max_spatial_rank; ++i) {
    runs[i] = Runs(axes[i], direction, even_divisors);
    source[i] = direction == Direction::forward ? axes[i].input : axes[i].output;
    target[i] = direction == Direction::forward ? axes[i].output : axes[i].input;
  }
}

}  // namespace neurtran
