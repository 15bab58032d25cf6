#include "io/data/series_reader.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/data_type.hpp"
#include "train/data/source.hpp"

namespace neurtran::io {
namespace {

/// One loop of a copy.
struct Stride {
  std::int64_t count;
  std::int64_t from;
  std::int64_t to;
};

template <class Value, class Element, class Assign>
void assign_nested(const Value* from, Element* to, std::span<const Stride> loops, const Assign& assign) {
  const auto [count, from_step, to_step] = loops[0];
  if (loops.size() > 1) {
    for (std::int64_t i = 0; i < count; ++i)
      assign_nested(from + i * from_step, to + i * to_step, loops.subspan(1), assign);
  } else if (from_step == 1 && to_step == 1) {
    for (std::int64_t i = 0; i < count; ++i) assign(to[i], from[i]);
  } else {
    for (std::int64_t i = 0; i < count; ++i) assign(to[i * to_step], from[i * from_step]);
  }
}

/// How the values of a tile of a variable go to the samples of a box.
struct TileMap {
  TileMap(const FileSeries::Part& part, std::span<const std::optional<std::size_t>> axes, const Box& tile,
          const Box& box, bool has_elements)
      : samples(box), to(has_elements ? part.first : 0) {
    const Extents sizes = sizes_of(tile);
    const auto stride_of = [&](std::optional<std::size_t> axis) {
      return axis ? checked_product(span_of(sizes).subspan(*axis + 1)) : 0;
    };
    for (std::size_t i = 0; i < box.size(); ++i) {
      if (const std::optional<std::size_t> axis = axes[i]) samples[i] = tile[*axis];
      strides.push_back(stride_of(axes[i]));
    }
    for (std::size_t i = 0; i < part.filled.size(); ++i) {
      const std::optional<std::size_t> axis = axes[box.size() + i];
      const Range range = axis ? tile[*axis] : Range{0, part.filled_extents[i]};
      const Stride loop{range.size(), stride_of(axis),
                        has_elements ? part.step * checked_product(span_of(part.filled_extents).subspan(i + 1)) : 0};
      to += range.begin * loop.to;
      if (Stride& last = loops.back();
          loops.size() > 1 && last.from == loop.count * loop.from && last.to == loop.count * loop.to) {
        last = {last.count * loop.count, loop.from, loop.to};
      } else if (loop.count != 1) {
        loops.push_back(loop);
      }
    }
  }

  /// Calls `visit(positions, from)` for each line of the samples along their last axis.
  template <class Visitor>
  void for_each_line(const SampleGrid& grid, std::size_t file, const Visitor& visit, std::size_t axis = 0,
                     std::int64_t position = 0, std::int64_t from = 0) const {
    const Range range = samples[axis];
    if (axis == 0) position = grid.positions(file).begin;
    if (axis + 1 == samples.size()) return visit(Range{position + range.begin, position + range.end}, from);
    for (std::int64_t i = range.begin; i < range.end; ++i)
      for_each_line(grid, file, visit, axis + 1, position + i * grid.stride(file, axis),
                    from + (i - range.begin) * strides[axis]);
  }

  Box samples;
  Extents strides;                ///< Of those, in the tile.
  std::vector<Stride> loops{{}};  ///< The first is left for the samples of a run.
  std::int64_t to;                ///< The first element within a sample.
};

/// With whole lines of the last dimension, a range takes one box for each entry of the first, and unpacks no chunk
/// twice.
Range in_whole_lines(const SampleGrid& grid, Range positions, std::int64_t sample_size) {
  constexpr std::int64_t most_elements = 1 << 18;
  const auto line_at = [&](std::int64_t position) {
    const std::size_t file = grid.file_at(position);
    const std::int64_t length = grid.sizes(file).back();
    if (grid.dimensions.size() < 2 || length > most_elements / std::max<std::int64_t>(1, sample_size))
      return Range{position, position + 1};
    const std::int64_t begin = position - (position - grid.positions(file).begin) % length;
    return Range{begin, begin + length};
  };
  return {line_at(positions.begin).begin, line_at(positions.end - 1).end};
}

}  // namespace

SeriesReader::SeriesReader(std::shared_ptr<const FileSeries> series, std::optional<double> fill)
    : series_(std::move(series)), fill_(fill), type_(series_->type), open_(series_->parts.size()) {
  if (fill && type_ == DataType::int64 && (*fill != std::trunc(*fill) || std::abs(*fill) >= 0x1p63))
    type_ = DataType::float64;
  for (std::size_t part = 0; part < open_.size(); ++part) open(part, 0);
}

const SeriesReader::Open& SeriesReader::open(std::size_t part, std::size_t file) {
  Open& held = open_[part];
  if (held.variable && held.file == file) return held;
  const FileSeries::Part& wanted = series_->parts[part];
  const std::filesystem::path& path = series_->path_of(wanted, file);
  const auto is_there = [&](const Open& one) { return one.variable && one.variable->file()->path() == path; };
  const auto reopen = [&] {
    std::unique_ptr<StoredVariable> variable = is_there(held) ? std::move(held.variable) : nullptr;
    held.variable.reset();
    if (const auto other = std::ranges::find_if(open_, is_there); !variable)
      variable = std::make_unique<StoredVariable>(
          other != open_.end() ? other->variable->file() : std::make_shared<DataFile>(path), wanted.name, fill_,
          is_real(type_));
    if (variable->type() != type_ && type_ != DataType::float64)
      fail(Status::file_error, "its type has changed since it was first opened");
    held = {nullptr, series_->axes_of(*variable, wanted, file), file};
    held.variable = std::move(variable);
  };
  in_context(reopen, title_of(wanted.name, path));
  return held;
}

template <class Element, class Assign>
void SeriesReader::scatter(std::span<const SampleRun> runs, Element* to, bool has_elements, const Assign& assign) {
  if (runs.empty()) return;
  const SampleGrid& grid = series_->grid;
  const std::int64_t sample_size = checked_product(span_of(series_->sample));
  const std::int64_t row_size = has_elements ? sample_size : 1;
  const auto scatter_tile = [&]<class Value>(TileMap map, std::size_t file, const Value* values) {
    map.for_each_line(grid, file, [&](Range line, std::int64_t from) {
      auto run = std::ranges::upper_bound(runs, line.begin, {}, [](const SampleRun& one) { return one.positions.end; });
      for (; run != runs.end() && run->positions.begin < line.end; ++run) {
        const Range both = intersect(line, run->positions);
        map.loops[0] = {both.size(), map.strides.back(), row_size};
        assign_nested(values + from + (both.begin - line.begin) * map.strides.back(),
                      to + (run->row + both.begin - run->positions.begin) * row_size + map.to, map.loops, assign);
      }
    });
  };
  const Range all = in_whole_lines(grid, {runs.front().positions.begin, runs.back().positions.end}, sample_size);
  grid.for_each_box(all, [&](std::size_t file, const Box& box) {
    for (std::size_t i = 0; i < open_.size(); ++i) {
      const FileSeries::Part& part = series_->parts[i];
      const Open& held = open(i, file);
      Box stored;
      for (const std::int64_t extent : held.variable->extents) stored.push_back({0, extent});
      for (std::size_t k = 0; k < box.size(); ++k) {
        if (const std::optional<std::size_t> axis = held.axes[k]) stored[*axis] = box[k];
      }
      const auto take = [&](const Box& tile, const void* values) {
        const TileMap map(part, held.axes, tile, box, has_elements);
        if (held.variable->type() == DataType::float32)
          return scatter_tile(map, file, static_cast<const float*>(values));
        if (held.variable->type() == DataType::float64)
          return scatter_tile(map, file, static_cast<const double*>(values));
        scatter_tile(map, file, static_cast<const std::int64_t*>(values));
      };
      in_context([&] { held.variable->read(stored, take); }, title_of(part.name, series_->path_of(part, file)));
    }
  });
}

void SeriesReader::read(std::span<const SampleRun> runs, const View& to) {
  const auto into = [&]<class Element>(Element* elements) {
    scatter(runs, elements, true, [](Element& element, auto value) { element = static_cast<Element>(value); });
  };
  if (type_ == DataType::float32) return into(static_cast<float*>(to.mutable_data()));
  if (type_ == DataType::float64) return into(static_cast<double*>(to.mutable_data()));
  into(static_cast<std::int64_t*>(to.mutable_data()));
}

void SeriesReader::find_gaps(Range positions, std::span<std::uint8_t> is_whole) {
  const SampleRun run{positions, 0};
  scatter({&run, 1}, is_whole.data(), false, []<class Value>(std::uint8_t& flag, Value value) {
    if (is_gap(value)) flag = 0;
  });
}

}  // namespace neurtran::io
