#include "split/decomposition.hpp"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

namespace neurtran {
namespace {

void require_entries(std::size_t count, std::size_t axes, std::string_view name) {
  if (count != axes) invalid(name, " needs an entry for each of the field's ", axes, " axes, but has ", count);
}

/// An empty box keeps its other axes, which those of the rank's arrays must match.
CellBox box_in(const Extents& field, const Subdomain& own) {
  require_entries(own.begin.size(), field.size(), "the start of the box");
  require_entries(own.end.size(), field.size(), "the end of the box");
  CellBox box;
  for (std::size_t dim = 0; dim < field.size(); ++dim)
    box.push_back({own.begin[dim], std::max(own.begin[dim], own.end[dim])});
  for (std::size_t dim = 0; dim < field.size(); ++dim) {
    if (box[dim].empty()) box[dim] = {};
    if (box[dim].begin < 0 || box[dim].end > field[dim]) {
      invalid("the box must lie within the field, which has ", field[dim], " cells along axis ",
              AxisNumber{dim, field.size()}, ", but it goes from cell ", Position{box[dim].begin}, " to cell ",
              Position{box[dim].end - 1});
    }
  }
  return box;
}

}  // namespace

bool is_empty(const CellBox& box) { return std::ranges::any_of(box, &Range::empty); }

std::int64_t cells_in(const CellBox& box) {
  std::int64_t count = 1;
  for (const Range range : box) count *= std::max<std::int64_t>(0, range.size());
  return count;
}

CellBox overlap(const CellBox& a, const CellBox& b) {
  CellBox both;
  for (std::size_t i = 0; i < a.size(); ++i) both.push_back(intersect(a[i], b[i]));
  return both;
}

Extents field_extents(std::span<const std::int64_t> field) {
  constexpr std::int64_t longest = std::numeric_limits<std::int32_t>::max();
  if (field.empty() || field.size() > max_spatial_rank)
    invalid("a field needs 1 to ", max_spatial_rank, " axes, and each of its lists a whole number for each of them");
  if (std::ranges::min(field) < 1 || std::ranges::max(field) > longest)
    invalid("the extents of a field must be from 1 to ", longest, ", but are ", field);
  if (checked_product(field) == 1) invalid("a field needs more than one cell");
  return {field.begin(), field.end()};
}

Decomposition::Decomposition(Ranks ranks, const Subdomain& own)
    : ranks_(std::move(ranks)), field_(field_extents(own.field)) {
  if (!own.periodic.empty()) require_entries(own.periodic.size(), field_.size(), "periodic");
  for (std::size_t dim = 0; dim < own.periodic.size(); ++dim) is_periodic_[dim] = own.periodic[dim];
  const CellBox box = box_in(field_, own);
  ranks_.require_same("extents of the field", Text::of(field_).str());
  ranks_.require_same("periodic axes", is_periodic_.to_string());
  std::vector<std::int64_t> ends(2 * field_.size() * static_cast<std::size_t>(ranks_.size()));
  for (auto end = ends.begin() + 2 * std::ssize(field_) * ranks_.rank(); const Range range : box) {
    *end++ = range.begin;
    *end++ = range.end;
  }
  ranks_.sum({ends.data(), {std::ssize(ends)}});
  boxes_.resize(static_cast<std::size_t>(ranks_.size()));
  for (std::size_t i = 0; i < ends.size(); i += 2) boxes_[i / 2 / field_.size()].push_back({ends[i], ends[i + 1]});
  require_partition();
}

// Each rank looks for overlaps with its own box. Where there are none, only a gap can make the cells too few.
void Decomposition::require_partition() const {
  const CellBox& own = boxes_[static_cast<std::size_t>(ranks_.rank())];
  std::int64_t covered = 0;
  for (int rank = 0; const CellBox& box : boxes_) {
    const CellBox both = overlap(own, box);
    if (rank != ranks_.rank() && !is_empty(both)) {
      invalid("its box overlaps that of rank ", rank, " in ", cells_in(both),
              " cells; a box counts the cells of the whole field, and must not include its halo");
    }
    covered = std::min(max_elements, covered + cells_in(box));
    ++rank;
  }
  ranks_.require_same("boxes", {});
  if (const std::int64_t all = checked_product(span_of(field_)); covered != all)
    invalid("the boxes leave a gap: they hold ", covered, " of the field's ", all,
            " cells; a block of land needs a rank too");
}

Range Decomposition::owned(int rank, std::size_t dim, std::int64_t cells) const {
  const Range range = boxes_[static_cast<std::size_t>(rank)][dim];
  const std::int64_t extent = field_[dim];
  const auto scaled = [&](std::int64_t cell) {
    return cells / extent * cell + ceil_divide(cells % extent * cell, extent);
  };
  return {scaled(range.begin), scaled(range.end)};
}

Shape Decomposition::own_shape(Shape whole, const FieldPlace& place) const {
  for (std::size_t dim = 0; dim < place.size(); ++dim) {
    if (const std::optional<std::size_t> axis = place[dim])
      whole[*axis] = owned(ranks_.rank(), dim, whole[*axis].fixed()).size();
  }
  return whole;
}

}  // namespace neurtran
