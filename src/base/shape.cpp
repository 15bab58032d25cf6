#include "base/shape.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace neurtran {
namespace {

void check_rank(std::size_t rank) {
  if (rank > max_rank) unsupported("an array can have at most ", max_rank, " axes, but this one has ", rank);
}

}  // namespace

void refuse_product(std::int64_t a, std::int64_t b) {
  if (a < 0 || b < 0) invalid("an extent cannot be negative, but one is ", std::min(a, b));
  unsupported("an array can have at most 2^48 elements, but this one would have at least ", a, " * ", b);
}

std::int64_t checked_product(std::span<const std::int64_t> counts) {
  std::int64_t result = 1;
  for (const std::int64_t count : counts) result = checked_product(result, count);
  return result;
}

std::int64_t Extent::fixed() const {
  if (!is_fixed()) unsupported("this would work across the ", name_of(symbol), " of a batch, which must stay apart");
  return factor;
}

Extent operator*(Extent a, Extent b) {
  if (!a.is_fixed() && !b.is_fixed())
    unsupported("only one axis of an array can count ",
                a.symbol == b.symbol ? name_of(a.symbol) : "samples, nodes or edges");
  const std::int64_t factor = checked_product(a.factor, b.factor);
  return a.is_fixed() ? Extent(factor, b.symbol, b.step) : Extent(factor, a.symbol, a.step * b.factor);
}

Shape axes_of(const Shape& shape, std::size_t first, std::size_t last) {
  last = std::min(last, shape.size());
  return {shape.nth(std::min(first, last)), shape.nth(last)};
}

Extent product(const Shape& shape, std::size_t first, std::size_t last) {
  Extent result;
  for (std::size_t axis = first; axis < std::min(last, shape.size()); ++axis) result = result * shape[axis];
  return result;
}

Shape join(const Shape& front, const Shape& back) {
  check_rank(front.size() + back.size());
  Shape both = front;
  for (const Extent extent : back) both.push_back(extent);
  return both;
}

Shape shape_of(std::span<const std::int64_t> extents) {
  check_rank(extents.size());
  return {extents.begin(), extents.end()};
}

Extents fixed_extents(const Shape& shape) {
  Extents extents;
  for (const Extent extent : shape) extents.push_back(extent.fixed());
  return extents;
}

Text& operator<<(Text& text, const Shape& shape) {
  std::vector<std::string> entries;
  for (const Extent extent : shape) {
    const std::string factor = std::to_string(extent.factor);
    if (extent.is_fixed()) {
      entries.push_back(factor);
    } else {
      entries.push_back((extent.factor == 1 ? "" : factor + " * ").append(name_of(extent.symbol)));
    }
  }
  return text.add_per_axis(entries);
}

}  // namespace neurtran
