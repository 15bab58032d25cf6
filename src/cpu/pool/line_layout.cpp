#include "cpu/pool/line_layout.hpp"

#include <algorithm>
#include <numeric>

#include "base/memory.hpp"

namespace neurtran::cpu {

LineLayout::LineLayout(const PoolJob& job)
    : loops(line_loops(job.type, job.rule.mode == PoolMode::max, job.rule.placement.back())),
      axis_(job.rule.placement.back()),
      backward_(job.pass == PoolPass::backward),
      gathers_(axis_.is_adaptive || axis_.span() != axis_.kernel),
      gap_(axis_.dilation / (backward_ ? std::gcd(axis_.stride, axis_.dilation) : 1)),
      taps_(gathers_ ? 1 : axis_.kernel),
      line_size_(cache_line / size_of(job.type)) {
  Range hull{0, 1};
  for (std::int64_t column = 0; column < target_columns(); ++column) {
    const auto [first, count] = gathered_by(column);
    hull = {std::min(hull.begin, first), std::max(hull.end, first + std::max<std::int64_t>(0, count - 1) * gap_ + 1)};
    if (gathers_) taps_ = std::max(taps_, count);
  }
  const bool has_edges = axis_.edge != Edge::none;
  source_columns = backward_ ? axis_.output : has_edges ? axis_.input : std::min(axis_.input, hull.end);
  hull.end = std::max(hull.end, source_columns);
  if (backward_ && !pads_source()) hull = {0, source_columns};
  source_start = -hull.begin;
  // Empty padding after one row is also that before the next.
  source_pitch = has_edges || backward_ ? hull.size() : std::max(source_start + source_columns, hull.end);
  if (!backward_ && !gathers_) source_pitch = round_up(source_pitch, loops.phases);
  target_pitch = target_columns();
  if (has_edges) add_images(hull);
  if (!backward_ || gathers_) return;
  target_start = axis_.before + source_start * axis_.stride;
  const std::int64_t last = (source_pitch - 1) * axis_.stride;
  target_pitch = std::max({target_start + axis_.input, last + 1, last + axis_.kernel - target_start});
}

LineLayout::Gathered LineLayout::gathered_by(std::int64_t column) const {
  if (!backward_)
    return {axis_.start(column), axis_.is_adaptive ? axis_.taps_on(column, {0, axis_.input}).size() : axis_.kernel};
  if (axis_.is_adaptive) {
    const std::int64_t first = column * axis_.output / axis_.input;
    return {first, ceil_divide((column + 1) * axis_.output, axis_.input) - first};
  }
  const std::int64_t cell = column + axis_.before;
  const std::int64_t last = cell / axis_.stride;
  for (std::int64_t window = ceil_divide(cell - axis_.span() + 1, axis_.stride); window <= last; ++window) {
    if ((cell - window * axis_.stride) % axis_.dilation == 0) return {window, (last - window) / gap_ + 1};
  }
  return {last, 0};
}

// The overhang of a window in ceil mode lies beyond the padding, and has no image.
void LineLayout::add_images(Range hull) {
  const std::int64_t end = backward_ ? hull.end : std::min(hull.end, axis_.counted(true).end);
  for (const Range outside : {Range{hull.begin, 0}, Range{source_columns, end}}) {
    for (std::int64_t column = outside.begin; column < outside.end; ++column) {
      const std::int64_t image =
          backward_ ? column - floor_divide(column, axis_.output) * axis_.output : axis_.image_of(column);
      images.push_back({source_start + image, source_start + column});
    }
  }
}

std::int64_t LineLayout::buffer_size(std::int64_t rows, std::int64_t pitch) const {
  return round_up(rows * pitch + axis_.span() + taps_ * gap_ + (loops.phases + 1) * loops.lanes, line_size_);
}

void LineLayout::add_step(std::int64_t source, std::int64_t target) {
  table_.sources.push_back(static_cast<std::int32_t>(source));
  table_.targets.push_back(static_cast<std::int32_t>(target));
  const std::size_t size = table_.lanes.size() + static_cast<std::size_t>(loops.lanes);
  table_.lanes.resize(size, backward_ && !gathers_ ? LineTable::no_lane : 0);
  if (gathers_) table_.counts.resize(size);
}

void LineLayout::list_slides(std::int64_t rows) {
  const std::int64_t lanes = loops.lanes;
  for (std::int64_t row = 0, window = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < axis_.output; ++column, ++window) {
      const std::int64_t end = (row * source_pitch + column * axis_.stride + axis_.kernel - 1) / loops.phases;
      while (std::ssize(table_.lanes) <= end) add_step(std::ssize(table_.lanes), window);
      const std::int64_t start = std::ssize(table_.lanes) - lanes;
      table_.lanes.begin()[start + window - table_.targets.back()] = static_cast<std::uint8_t>(end - start);
    }
  }
}

void LineLayout::list_spreads(std::int64_t rows) {
  for (std::int64_t row = 0, window = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < source_pitch; ++column, ++window) {
      const std::int64_t cell = row * target_pitch + column * axis_.stride;
      while (std::ssize(table_.lanes) <= cell) add_step(window, std::ssize(table_.lanes));
      table_.lanes.begin()[cell] = static_cast<std::uint8_t>(window - table_.sources.back());
    }
  }
  while (std::ssize(table_.lanes) < rows * target_pitch) add_step(rows * source_pitch, std::ssize(table_.lanes));
}

// A step takes as many columns as have their first taps within one vector.
void LineLayout::list_gathers(std::int64_t rows) {
  std::vector<Gathered> cells;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < target_pitch; ++column) {
      cells.push_back(gathered_by(column));
      cells.back().first += row * source_pitch + source_start;
    }
  }
  for (std::int64_t begin = 0, end = 0; begin < std::ssize(cells); begin = end) {
    Range firsts{cells.begin()[begin].first, cells.begin()[begin].first + 1};
    for (; end < std::min(std::ssize(cells), begin + loops.lanes); ++end) {
      const std::int64_t first = cells.begin()[end].first;
      const Range wider{std::min(firsts.begin, first), std::max(firsts.end, first + 1)};
      if (wider.size() > loops.lanes) break;
      firsts = wider;
    }
    const std::int64_t start = std::ssize(table_.lanes) - begin;
    add_step(firsts.begin, begin);
    for (std::int64_t cell = begin; cell < end; ++cell) {
      table_.lanes.begin()[start + cell] = static_cast<std::uint8_t>(cells.begin()[cell].first - firsts.begin);
      table_.counts.begin()[start + cell] = static_cast<std::uint8_t>(cells.begin()[cell].count);
    }
  }
  if (std::ranges::all_of(cells, [&](const Gathered& cell) { return cell.count == taps_; })) table_.counts.clear();
}

void LineLayout::prepare(std::int64_t rows) {
  if (gathers_) return list_gathers(rows);
  backward_ ? list_spreads(rows) : list_slides(rows);
}

void LineLayout::run(const void* source, void* target, std::int64_t rows, double divisor,
                     const Upcoming& upcoming) const {
  const bool spreads = backward_ && !gathers_;
  const std::int64_t steps = std::ranges::lower_bound(table_.targets, rows * target_pitch) - table_.targets.begin();
  (gathers_  ? loops.gather
   : spreads ? loops.spread
             : loops.slide)(
      {&table_, steps, source, target, rows * (spreads ? source_pitch : target_pitch), taps_, gap_, divisor, upcoming});
}

}  // namespace neurtran::cpu
