#include "base/shape.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace neurtran {
namespace {

void check_rank(std::size_t rank) {
  if (rank > max_rank) unsupported("an array can have at most ", max_rank, " axes, but this one has ", rank);
}

/// A size as its largest whole factor, and the formula that is left.
std::pair<std::int64_t, const Polynomial*> factored(Size size) {
  if (size.is_number() || size.has_symbol()) return {size.fixed(), nullptr};
  if (!size.is_whole()) refuse_formula(size);
  std::int64_t factor = 0;
  for (const auto& term : size.formula()->terms) factor = std::gcd(factor, Size(std::abs(term.second)).fixed());
  const Polynomial* const rest = floor_divide(size, factor).formula();
  for (const Polynomial* const formula : {size.formula(), rest})
    formula->facts.least = std::max(formula->facts.least, 0.0);
  return {factor, rest};
}

/// Null stands for 1.
const Polynomial* times(const Polynomial* a, const Polynomial* b) {
  return a == nullptr ? b : b == nullptr ? a : Extent(Size(*a) * Size(*b)).free;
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

Extent::Extent(Size cells, Symbol of, Size apart) : symbol(of) {
  std::tie(factor, free) = factored(cells);
  std::tie(step, free_step) = factored(apart);
}

Size Extent::per_row() const { return free == nullptr ? Size(factor) : factor * Size(*free); }
Size Extent::distance() const { return free_step == nullptr ? Size(step) : step * Size(*free_step); }

Size Extent::size() const {
  require_no_rows(*this);
  if (has_length()) unsupported("this needs a plan for each length");
  return per_row();
}

void require_no_rows(Extent extent) {
  if (extent.has_rows())
    unsupported("this would work across the ", name_of(extent.rows()), " of a batch, which must stay apart");
}

Extent operator*(Extent a, Extent b) {
  if (a.has_rows() && b.has_rows())
    unsupported("only one axis of an array can count ",
                a.rows() == b.rows() ? name_of(a.rows()) : "samples, nodes or edges");
  const Symbol rows = std::max(a.rows(), b.rows());
  const std::int64_t cells = checked_product(a.factor, b.factor);  // The step is no larger.
  Extent both(cells, rows, a.has_rows() ? a.step * b.factor : b.step);
  if (a.has_length() || b.has_length()) {
    if ((a.has_length() && b.has_length()) || rows > Symbol::samples) unsupported("this needs a plan for each length");
    both.symbol = rows == Symbol::one ? Symbol::length : Symbol::samples_by_length;
  }
  if (both.is_empty()) return both;
  both.free = times(a.free, b.free);
  both.free_step = a.has_rows() ? times(a.free_step, b.free) : b.free_step;
  return both;
}

bool may_be_equal(Extent a, Extent b) {
  if (a.free == nullptr && b.free == nullptr) return a == b;
  return a.symbol == b.symbol && may_be_equal(a.per_row(), b.per_row()) && may_be_equal(a.distance(), b.distance());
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

std::string text_of(Extent extent) {
  std::string cells = extent.free == nullptr ? std::to_string(extent.factor) : text_of(extent.per_row());
  if (extent.symbol == Symbol::one) return cells;
  const bool is_sum = extent.free != nullptr && extent.free->terms.size() > 1;
  return (cells == "1" ? "" : is_sum ? "(" + cells + ") * " : cells + " * ").append(name_of(extent.symbol));
}

Text& operator<<(Text& text, const Shape& shape) {
  std::vector<std::string> entries;
  for (const Extent extent : shape) entries.push_back(text_of(extent));
  return text.add_per_axis(entries);
}

}  // namespace neurtran
