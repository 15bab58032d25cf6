#include "split/region.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

bool is_like(const Band& a, const Band& b) { return a.axis == b.axis && a.period == b.period; }

}  // namespace

void Region::restrict_to(const Band& band) {
  std::erase_if(bands_, [&](const Band& one) { return is_like(one, band); });
  if (band.range.size() == band.period) return;
  bands_.push_back(band);
  std::ranges::sort(bands_, {}, [](const Band& one) { return std::pair(one.axis, -one.period); });
}

Range Region::range_on(std::size_t axis, std::int64_t period) const {
  const auto found = std::ranges::find_if(bands_, [&](const Band& one) { return is_like(one, {axis, period, {}}); });
  return found == bands_.end() ? Range{0, period} : found->range;
}

std::vector<Range> Region::runs_on(std::size_t axis, std::int64_t extent) const {
  std::vector<Range> runs{{0, extent}};
  for (const Band& band : bands_) {
    if (band.axis != axis) continue;
    for (const Range outer : std::exchange(runs, {})) {
      for (std::int64_t start = outer.begin; start < outer.end; start += band.period)
        runs.push_back({start + band.range.begin, start + band.range.end});
    }
  }
  return runs;
}

double Region::fraction() const {
  double part = 1;
  for (const Band& band : bands_) part *= static_cast<double>(band.range.size()) / static_cast<double>(band.period);
  return part;
}

bool Region::contains(const Region& other) const {
  return std::ranges::all_of(bands_, [&](const Band& band) {
    const Range inner = other.range_on(band.axis, band.period);
    return intersect(inner, band.range) == inner;
  });
}

Shape Region::shape_in(Shape whole) const {
  for (const Band& band : std::views::reverse(bands_)) {
    Extent& extent = whole[band.axis];
    const std::int64_t common = std::gcd(band.period, band.range.size());
    extent.factor = extent.factor / (band.period / common) * (band.range.size() / common);
    if (extent.has_rows()) extent.step = extent.step / (band.period / common) * (band.range.size() / common);
  }
  return whole;
}

Region Region::reshaped(const Shape& from, const Shape& to) const {
  Region result;
  for (const Band& band : bands_) {
    const Extent inside = product(from, band.axis + 1);
    const std::int64_t period = band.period * inside.factor;
    const std::optional<StridedAxis> found = inside.is_fixed() ? axis_with_period(to, period) : std::nullopt;
    if (!found) continue;
    result.restrict_to({found->axis,
                        period / found->stride,
                        {band.range.begin * inside.factor / found->stride,
                         ceil_divide(band.range.end * inside.factor, found->stride)}});
  }
  return result;
}

std::optional<StridedAxis> axis_with_period(const Shape& shape, std::int64_t period) {
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0 && !shape[axis].has_length() && !shape[axis].is_empty();) {
    const std::int64_t end = stride * (shape[axis].has_rows() ? shape[axis].step : shape[axis].factor);
    if (period <= end && end > stride)
      return period % stride == 0 && end % period == 0 ? std::optional(StridedAxis{axis, stride}) : std::nullopt;
    if (shape[axis].has_rows()) break;
    stride = end;
  }
  return std::nullopt;
}

Region hull(const Region& a, const Region& b) {
  Region both;
  for (const Band& band : a.bands()) {
    const Range other = b.range_on(band.axis, band.period);
    both.restrict_to(
        {band.axis, band.period, {std::min(band.range.begin, other.begin), std::max(band.range.end, other.end)}});
  }
  return both;
}

void add_region(std::vector<Region>& regions, Region region) {
  while (true) {
    const auto joins = [&](const Region& one) {
      return hull(one, region).fraction() <= one.fraction() + region.fraction();
    };
    const auto found = std::ranges::find_if(regions, joins);
    if (found == regions.end()) return regions.push_back(std::move(region));
    region = hull(*found, region);
    regions.erase(found);
  }
}

Value cut_out(Value x, const Shape& whole, Region held, const Region& wanted) {
  for (const Band& band : wanted.bands()) {
    const Range before = held.range_on(band.axis, band.period);
    if (before == band.range) continue;
    // The inner bands of this axis have already thinned out its entries.
    Region inner;
    for (const Band& one : held.bands()) {
      if (one.axis == band.axis && one.period < band.period) inner.restrict_to({0, one.period, one.range});
    }
    const auto entries = [&](std::int64_t count) { return inner.shape_in({count})[0].factor; };
    const std::int64_t length = entries(before.size());
    const Range taken{entries(band.range.begin - before.begin), entries(band.range.end - before.begin)};
    held.restrict_to(band);
    const Extent extent = x.shape()[band.axis];
    if (extent == length) {
      x = ops::slice(x, band.axis, taken);
      continue;
    }
    const Shape lines{product(x.shape(), 0, band.axis) * Extent(extent.factor / length, extent.symbol), length,
                      product(x.shape(), band.axis + 1)};
    x = ops::reshape(ops::slice(ops::reshape(x, lines), 1, taken), held.shape_in(whole));
  }
  return x;
}

}  // namespace neurtran
