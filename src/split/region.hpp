// The parts of an array that a rank computes or holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "graph/builder.hpp"
#include "split/decomposition.hpp"

namespace neurtran {

/// The entries along an axis whose position, modulo `period`, lies in `range`. The period is shorter than the axis
/// where a reshape has joined several: the rows of `(samples * height * width, channels)` have a band for the height
/// and one for the width.
struct Band {
  std::size_t axis;
  std::int64_t period;
  Range range;

  friend bool operator==(const Band&, const Band&) = default;
};

/// The elements that lie in all of some bands, and so the whole array if there are none. A region is never empty. Where
/// two bands share an axis, the ends of the outer one are multiples of the inner one's period.
class Region {
 public:
  /// It replaces a band of the same axis and period.
  void restrict_to(const Band& band);

  /// By axis, and the outer ones first.
  [[nodiscard]] const std::vector<Band>& bands() const { return bands_; }
  [[nodiscard]] Range range_on(std::size_t axis, std::int64_t period) const;

  /// Its entries along an axis of that extent, in order.
  [[nodiscard]] std::vector<Range> runs_on(std::size_t axis, std::int64_t extent) const;

  /// Its part of all the elements.
  [[nodiscard]] double fraction() const;
  [[nodiscard]] bool contains(const Region& other) const;

  /// The shape of an array that holds just this region.
  [[nodiscard]] Shape shape_in(Shape whole) const;

  /// The least region of an array of the shape `to` that holds these elements, after a reshape.
  [[nodiscard]] Region reshaped(const Shape& from, const Shape& to) const;

  friend bool operator==(const Region&, const Region&) = default;

 private:
  std::vector<Band> bands_;
};

Region hull(const Region& a, const Region& b);

/// Adds a region to a list. Those whose hull is no larger than the two of them become that.
void add_region(std::vector<Region>& regions, Region region);

/// The region `wanted` of an array of the shape `whole`, out of `x`, which holds the larger region `held`.
Value cut_out(Value x, const Shape& whole, Region held, const Region& wanted);

/// An axis of an array, and how many elements lie between its entries.
struct StridedAxis {
  std::size_t axis;
  std::int64_t stride;
};

/// The axis along which a pattern that repeats after `period` elements does so, if that lies within one sample.
std::optional<StridedAxis> axis_with_period(const Shape& shape, std::int64_t period);

}  // namespace neurtran
