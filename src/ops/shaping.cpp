#include "ops/shaping.hpp"
#include "base/data_type.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <numeric>

namespace neurtran::ops {
namespace {

AxisOrder unchanged_order(std::size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// The extent of the axis that lies `back` axes before the last; 1 where there is none.
Extent from_the_end(const Shape& shape, std::size_t back) {
  return back < shape.size() ? shape[shape.size() - 1 - back] : Extent(1);
}

}  // namespace

std::optional<Size> step_within(Extent total, const Shape& shape, std::size_t axis) {
  // Either what lies inside the samples or what lies outside them may be the easier one to divide.
  const Size own = shape[axis].per_row();
  const auto divided = [](std::optional<Size> a, std::optional<Size> b) {
    return a && b ? exact_quotient(*a, *b) : std::nullopt;
  };
  const std::optional<Size> step = divided(total.distance(), product(shape, axis + 1).per_row());
  if (divided(own, step)) return step;
  return divided(own, divided(divided(total.per_row(), total.distance()), product(shape, 0, axis).per_row()));
}

Text Constant::signature() const { return Text::of("constant ", type, " ", std::bit_cast<std::uint64_t>(value)); }

std::vector<TensorType> Constant::output_types(const Values& /*inputs*/) const { return {{type, {}}}; }

Text Literal::signature() const { return Text::of("literal ", std::bit_cast<std::uintptr_t>(array.get())); }

std::vector<TensorType> Literal::output_types(const Values& /*inputs*/) const {
  return {{array->view().type(), shape_of(array->view().extents())}};
}

Value Expand::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return reshape(cotangent, inputs[0].shape());
}

Value Cast::linearize(const Values& /*inputs*/, const Values& /*outputs*/, std::size_t /*which*/, Value tangent) const {
  return is_real(type) ? cast(tangent, type) : Value();
}

Value Cast::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return cast(cotangent, inputs[0].type());
}

Text Reshape::signature() const { return Text::of("reshape ", shape); }

std::vector<TensorType> Reshape::output_types(const Values& inputs) const {
  const Extent size = product(inputs[0].shape());
  if (size.is_empty() ? !product(shape).is_empty() : !may_be_equal(product(shape), size))
    invalid("cannot reshape ", inputs[0].shape(), " to ", shape);
  return {{inputs[0].type(), shape}};
}

Value Reshape::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return reshape(cotangent, inputs[0].shape());
}

Text Permute::signature() const { return Text::of("permute ", Extents(order.begin(), order.end())); }

std::vector<TensorType> Permute::output_types(const Values& inputs) const {
  Shape shape;
  for (const std::size_t axis : order) shape.push_back(inputs[0].shape()[axis]);
  return {{inputs[0].type(), shape}};
}

Value Permute::transpose(const Values& /*inputs*/, std::size_t /*which*/, Value cotangent) const {
  return permute(cotangent, inverse(order));
}

Text Broadcast::signature() const { return Text::of("broadcast ", added, " at ", first); }

std::vector<TensorType> Broadcast::output_types(const Values& inputs) const {
  const Shape& shape = inputs[0].shape();
  return {{inputs[0].type(), join(join(axes_of(shape, 0, first), added), axes_of(shape, first))}};
}

Value Broadcast::transpose(const Values& /*inputs*/, std::size_t /*which*/, Value cotangent) const {
  return sum(cotangent, first, first + added.size());
}

Text Sum::signature() const { return Text::of("sum ", first, " to ", last); }

std::vector<TensorType> Sum::output_types(const Values& inputs) const {
  const Shape& shape = inputs[0].shape();
  return {{inputs[0].type(), join(axes_of(shape, 0, first), axes_of(shape, last))}};
}

Value Sum::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return broadcast(cotangent, first, axes_of(inputs[0].shape(), first, last));
}

Value constant(Builder& builder, DataType type, double value) {
  return builder.apply(std::make_shared<Constant>(type, value), {})[0];
}

Value literal(Builder& builder, std::shared_ptr<const Array> array) {
  return builder.apply(std::make_shared<Literal>(std::move(array)), {})[0];
}

Value measure(Builder& builder, Size size) {
  if (!size.is_number()) return builder.apply(std::make_shared<Measure>(size), {})[0];
  return constant(builder, size.is_whole() ? DataType::int64 : DataType::float64, size.number());
}

Value iota(Builder& builder, Extent count) {
  if (!count.is_fixed()) return builder.apply(std::make_shared<Iota>(count), {})[0];
  if (count.factor > max_known_elements)
    unsupported("it can number at most ", max_known_elements, " entries of an axis, but would number ", count.factor);
  const auto numbers = std::make_shared<Array>(DataType::int64, std::array{count.factor});
  auto* const first = static_cast<std::int64_t*>(numbers->view().mutable_data());
  std::iota(first, first + count.factor, 0);
  return literal(builder, numbers);
}

Value cast(Value x, DataType type) { return !x || x.type() == type ? x : make_node<Cast>({x}, type); }

Value zeros_like(Value x) { return broadcast(constant(x.builder(), x.type(), 0), 0, x.shape()); }

Value reshape(Value x, Shape shape) {
  const Extent total = product(x.shape());
  const bool may_fit = !total.is_empty() && may_be_equal(total.per_row(), product(shape).per_row());
  for (std::size_t axis = 0; may_fit && axis < shape.size(); ++axis) {
    if (!shape[axis].has_rows()) continue;
    const std::optional<Size> step = step_within(total, shape, axis);
    if (!step && total.free != nullptr) refuse_formula(total.per_row());
    if (!step) unsupported("reshaping ", x.shape(), " to ", shape, " would mix the samples of a batch");
    shape[axis] = {shape[axis].per_row(), shape[axis].symbol, *step};
  }
  if (made_by<Reshape>(x) != nullptr && product(shape) == product(x.shape())) x = x.operand();
  return x.shape() == shape ? x : make_node<Reshape>({x}, shape);
}

Value permute(Value x, const AxisOrder& order) {
  const AxisOrder unchanged = unchanged_order(x.rank());
  if (!std::ranges::is_permutation(order, unchanged)) {
    invalid("a permutation of an array of shape ", x.shape(), " must name each of its ", x.rank(), " axes once");
  }
  if (const auto* earlier = made_by<Permute>(x)) {
    AxisOrder both;
    for (const std::size_t axis : order) both.push_back(earlier->order[axis]);
    return permute(x.operand(), both);
  }
  return order == unchanged ? x : make_node<Permute>({x}, order);
}

Value move_axis(Value x, std::size_t from, std::size_t to) {
  AxisOrder order = unchanged_order(x.rank());
  for (; from < to; ++from) std::swap(order[from], order[from + 1]);
  for (; from > to; --from) std::swap(order[from], order[from - 1]);
  return permute(x, order);
}

Value broadcast(Value x, std::size_t first, const Shape& added) {
  return added.empty() ? x : make_node<Broadcast>({x}, first, added);
}

Value sum(Value x, std::size_t first, std::size_t last) { return first == last ? x : make_node<Sum>({x}, first, last); }

Shape common_shape(const Shape& a, const Shape& b) {
  Shape shape;
  for (std::size_t back = std::max(a.size(), b.size()); back-- > 0;) {
    const Extent left = from_the_end(a, back);
    const Extent right = from_the_end(b, back);
    if (left == right || left == 1 || right == 1) {
      shape.push_back(left == 1 ? right : left);
    } else if (left.symbol != right.symbol || (left.free == nullptr && right.free == nullptr)) {
      invalid("the shapes ", a, " and ", b, " do not broadcast together");
    } else if (left.free == nullptr || right.free == nullptr || left.symbol != Symbol::one) {
      shape.push_back(right.free == nullptr ? right : left);
    } else if (!may_be_equal(left, right)) {
      left.free->table->lacked_number = true;  // A call may still make one of them 1.
      invalid("the shapes ", a, " and ", b, " do not broadcast together");
    } else {
      shape.emplace_back(larger(left.size(), right.size()));
    }
  }
  return shape;
}

std::optional<Shape> shared_shape(const Shape& a, const Shape& b) {
  if (!std::ranges::equal(a, b, [](Extent one, Extent other) { return may_be_equal(one, other); })) return std::nullopt;
  Shape shape = a;
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (b[axis].free == nullptr) shape[axis] = b[axis];
  }
  return shape;
}

Value broadcast_to(Value x, const Shape& shape) {
  const Shape from = x.shape();
  const Shape both = common_shape(from, shape);
  if (!shared_shape(both, shape)) invalid("cannot broadcast the shape ", from, " to ", shape);
  if (from == shape) return x;
  AxisSet added;
  Shape kept;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    added[axis] = from_the_end(from, shape.size() - 1 - axis) == 1;
    if (!added[axis]) kept.push_back(shape[axis]);
  }
  Shape own;
  std::ranges::copy_if(from, std::back_inserter(own), [](Extent extent) { return extent != 1; });
  x = reshape(x, own);
  return repeated({own == kept ? x : make_node<Expand>({x}, kept), added}, shape);
}

Repetition repetition_of(Value x) {
  AxisOrder left = unchanged_order(x.rank());
  AxisSet added;
  for (; made_by<Broadcast>(x) != nullptr; x = x.operand()) {
    const auto* op = made_by<Broadcast>(x);
    const auto first = left.begin() + static_cast<std::ptrdiff_t>(op->first);
    const auto last = first + std::ssize(op->added);
    std::for_each(first, last, [&](std::size_t axis) { added.set(axis); });
    left.erase(first, last);
  }
  return {x, added};
}

Value repeated(const Repetition& repetition, const Shape& shape) {
  Value x = repetition.source;
  for (std::size_t first = 0; first < shape.size();) {
    std::size_t last = first;
    while (last < shape.size() && repetition.added[last]) ++last;
    x = broadcast(x, first, axes_of(shape, first, last));
    first = last + 1;
  }
  return x;
}

AxisOrder inverse(const AxisOrder& order) {
  AxisOrder result(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) result[order[axis]] = axis;
  return result;
}

}  // namespace neurtran::ops
