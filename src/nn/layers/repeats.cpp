#include "nn/layers/repeats.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <vector>

#include "nn/build/layer_context.hpp"

namespace neurtran {
namespace {

Shape without_unit_extents(const Shape& shape) {
  Shape kept;
  std::ranges::copy_if(shape, std::back_inserter(kept), [](Extent extent) { return extent != 1; });
  return kept;
}

/// It looks through at most `moves` nodes.
Value unrepeated(Value x, int moves) {
  if (moves == 0) return x;
  const auto inner = [&] { return unrepeated(x.operand(), moves - 1); };
  if (const auto* op = made_by<ops::Broadcast>(x)) return with_unit_axes(inner(), op->first, op->added.size());
  if (const auto* op = made_by<ops::Permute>(x)) return ops::permute(inner(), op->order);
  if (made_by<ops::Cast>(x) != nullptr) return ops::cast(inner(), x.type());
  if (made_by<ops::Reshape>(x) == nullptr ||
      without_unit_extents(x.shape()) != without_unit_extents(x.operand().shape()))
    return x;
  const Value source = inner();
  Shape shape = x.shape();
  for (std::size_t from = 0; Extent& extent : shape) {
    if (extent == 1) continue;
    while (x.operand().shape()[from] == 1) ++from;
    extent = source.shape()[from++];
  }
  return ops::reshape(source, shape);
}

Value before_reshapes(Value x) {
  while (made_by<ops::Reshape>(x) != nullptr) x = x.operand();
  return x;
}

template <class Number>
std::optional<std::vector<Number>> known_elements(Value x) {
  if (!product(x.shape()).is_fixed()) return std::nullopt;
  x = before_reshapes(folded(before_reshapes(x)));
  const auto* const scalar = made_by<ops::Constant>(x);
  const auto* const literal = made_by<ops::Literal>(x);
  if (scalar == nullptr && literal == nullptr) return std::nullopt;
  const ConstView view = scalar != nullptr ? ConstView(&scalar->value, DataType::float64, {}) : literal->array->view();
  std::vector<Number> numbers(static_cast<std::size_t>(view.size()));
  copy(view, {numbers.data(), view.extents()});
  return numbers;
}

/// Whether `holds(number, first, place)` for each of the `numbers` of an array of the given shape. `place` is its index
/// along `axis`, and `first` the number at the index 0.
template <class Number, class Test>
bool all_along(const std::vector<Number>& numbers, const Shape& shape, std::size_t axis, const Test& holds) {
  const auto inner = static_cast<std::size_t>(product(shape, axis + 1).factor);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::size_t place = i / inner % static_cast<std::size_t>(shape[axis].factor);
    if (!holds(numbers[i], numbers[i - place * inner], static_cast<Number>(place))) return false;
  }
  return true;
}

constexpr auto is_first_again = [](auto number, auto first, auto /*place*/) { return number == first; };

}  // namespace

Value without_repeats(Value x) {
  constexpr int most_moves = 32;
  return unrepeated(x, most_moves);
}

std::optional<std::vector<std::int64_t>> known_integers(Value x) { return known_elements<std::int64_t>(x); }

Value integer_array(Builder& builder, const std::vector<std::int64_t>& numbers, const Shape& shape) {
  return constant_array(builder, {numbers.data(), span_of(fixed_extents(shape))}, DataType::int64);
}

Value compact_indices(Value indices) {
  indices = without_repeats(indices);
  const std::optional<std::vector<std::int64_t>> numbers = known_integers(indices);
  if (!numbers || numbers->empty()) return indices;
  const Shape shape = indices.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (all_along(*numbers, shape, axis, is_first_again)) indices = ops::slice(indices, axis, {0, 1});
  }
  return indices.shape() == shape ? integer_array(indices.builder(), *numbers, shape) : folded(indices);
}

Value before_rearranging(Value x) {
  while (made_by<ops::Reshape>(x) != nullptr || made_by<ops::Permute>(x) != nullptr) x = x.operand();
  return x;
}

bool is_all_zeros(Value x) {
  const auto* const scalar = made_by<ops::Constant>(before_rearranging(without_repeats(x)));
  return scalar != nullptr && scalar->value == 0;
}

Shape with_samples_of(const LayerContext& context, Shape shape, const Shape& other) {
  for (std::size_t axis = 0; axis < std::min(shape.size(), other.size()) && !has_rows(shape); ++axis) {
    if (other[axis] == sample_count && shape[axis] == context.declared_samples().value_or(-1))
      shape[axis] = sample_count;
  }
  return shape;
}

Value spread_over_batch(const LayerContext& context, Value x, const Shape& shape) {
  const auto axis = static_cast<std::size_t>(std::ranges::find(shape, sample_count) - shape.begin());
  const std::int64_t declared = context.declared_samples().value_or(1);
  if (declared == 1 || axis == shape.size() || x.rank() != shape.size() || x.shape()[axis] != declared)
    return ops::broadcast_to(x, shape);
  x = without_repeats(x);
  const auto is_its_place = [](std::int64_t number, std::int64_t /*first*/, std::int64_t place) {
    return number == place;
  };
  if (!is_index(x.type())) {
    const std::optional<std::vector<double>> reals = known_elements<double>(x);
    if (reals && all_along(*reals, x.shape(), axis, is_first_again)) x = ops::slice(x, axis, {0, 1});
  } else if (const std::optional<std::vector<std::int64_t>> numbers = known_integers(x)) {
    if (all_along(*numbers, x.shape(), axis, is_first_again)) {
      x = ops::slice(x, axis, {0, 1});
    } else if (all_along(*numbers, x.shape(), axis, is_its_place)) {
      x = along(ops::iota(x.builder(), sample_count), x, axis);
    }
  }
  return ops::broadcast_to(x, shape);
}

}  // namespace neurtran
