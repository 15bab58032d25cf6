// Softmax, and the layers that only move elements.
#include <algorithm>
#include <optional>

#include "nn/layer_kind.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"

namespace neurtran {
namespace {

/// The attribute `axis`, which counts from the end if it is negative, and must be below `bound`.
std::size_t read_axis(const Attributes& attributes, std::size_t fallback, Value x, std::size_t bound) {
  const std::int64_t given = read_integer(attributes, "axis").value_or(static_cast<std::int64_t>(fallback));
  const std::int64_t axis = given < 0 ? given + std::ssize(x.shape()) : given;
  if (axis < 0 || std::cmp_greater_equal(axis, bound)) invalid("an input of shape ", x.shape(), " has no axis ", given);
  return static_cast<std::size_t>(axis);
}

Value flatten_at(Value x, std::size_t axis) {
  return ops::reshape(x, {product(x.shape(), 0, axis), product(x.shape(), axis)});
}

}  // namespace

Value build_softmax(LayerContext& context) {
  const Value x = context.inputs[0];
  const bool logarithm = context.layer().op_type == "LogSoftmax";
  const std::size_t axis = read_axis(context.attributes(), context.channels, x, x.rank());
  context.attributes()["axis"] = static_cast<std::int64_t>(axis);
  if (!read_flag(context.attributes(), "through_last_axis").value_or(false) || product(x.shape(), axis + 1) == 1) {
    return ops::softmax(x, axis, logarithm);
  }
  return ops::reshape(ops::softmax(flatten_at(x, axis), 1, logarithm), x.shape());
}

Value build_flatten(LayerContext& context) {
  const Value x = context.inputs[0];
  context.channels = 1;
  return flatten_at(x, read_axis(context.attributes(), 1, x, x.rank() + 1));
}

Value build_reshape(LayerContext& context) {
  const Value x = context.inputs[0];
  const IntegerList wanted = required(read_integers(context.attributes(), "shape"), "shape");
  const std::int64_t batch_size = read_integer(context.attributes(), "batch_size").value_or(0);
  const bool zero_copies = !read_flag(context.attributes(), "allowzero").value_or(false);
  Shape shape = shape_of({wanted.data(), wanted.size()});
  const auto refuse = [&, given = shape] { invalid("cannot reshape ", x.shape(), " to ", given); };

  std::optional<std::size_t> inferred;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (wanted[axis] == -1 && !inferred) {
      shape[inferred.emplace(axis)] = 1;
    } else if (wanted[axis] == 0 && zero_copies && axis < x.rank()) {
      shape[axis] = x.shape()[axis];
    } else if (wanted[axis] < 1) {
      refuse();
    } else if (axis == 0 && batch_size > 0 && wanted[0] % batch_size == 0) {
      shape[0] = {wanted[0] / batch_size, Symbol::samples};
    }
  }
  const Extent total = product(x.shape());
  if (const Extent known = product(shape); inferred) {
    shape[*inferred] = {total.factor / known.factor, known.is_fixed() ? total.symbol : Symbol::one};
  }
  if (product(shape) != total) refuse();
  const bool keeps_last =
      context.channels + 1 == x.rank() && x.rank() > 2 && !shape.empty() && shape.back() == x.shape().back();
  context.channels = keeps_last ? shape.size() - 1 : channel_axis(context.layout, shape.size());
  return ops::reshape(x, shape);
}

Value build_transpose(LayerContext& context) {
  const Value x = context.inputs[0];
  const auto given = read_integers(context.attributes(), "perm");
  if (given && given->size() != x.rank())
    invalid("perm has ", given->size(), " numbers, but the input has the shape ", x.shape());
  ops::AxisOrder order;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    order.push_back(given ? static_cast<std::size_t>((*given)[axis]) : x.rank() - 1 - axis);
  }
  const Value y = ops::permute(x, order);
  context.channels = ops::inverse(order)[context.channels];
  return y;
}

}  // namespace neurtran
