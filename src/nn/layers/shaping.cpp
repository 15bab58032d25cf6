// The layers that make constants and shapes, or that change a shape and move no element far.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "nn/layers/repeats.hpp"

namespace neurtran::layers {
namespace {

/// Finds the samples in a `shape` that was written for a batch of `count`. Where they lie between two axes, they go to
/// the one that was inferred, or else to one of their own, or else to the inner one unless it holds the features.
void free_the_samples(Shape& shape, Extent total, std::int64_t count, std::optional<std::size_t> inferred) {
  std::map<std::pair<int, std::size_t>, Shape> by_merit;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::optional<Size> cells = exact_quotient(shape[axis].per_row(), count);
    if (!cells) continue;
    Shape freed = shape;
    freed[axis] = sample_count * Extent(*cells, shape[axis].symbol);
    if (!ops::step_within(total, freed, axis)) continue;
    by_merit[shape[axis] == count ? std::pair(axis == inferred ? 4 : 3, max_rank - axis)
                                  : std::pair(axis + 1 == shape.size() ? 0
                                              : axis == inferred       ? 2
                                                                       : 1,
                                              axis)] = freed;
  }
  if (by_merit.empty() && total.free != nullptr) refuse_formula(total.per_row());
  if (by_merit.empty()) unsupported("the shape ", shape, " would mix the samples of a batch");
  shape = by_merit.rbegin()->second;
}

Value reshaped(const LayerContext& context, Value x, Shape shape, bool allows_zero) {
  const auto refuse = [&, given = shape] { invalid("cannot reshape ", x.shape(), " to ", given); };
  std::optional<std::size_t> inferred;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1 && !inferred) {
      shape[inferred.emplace(axis)] = 1;
    } else if (shape[axis] == 0 && !allows_zero && axis < x.rank()) {
      shape[axis] = x.shape()[axis];
    } else if (shape[axis].factor < 0) {
      refuse();
    }
  }
  const Extent total = product(x.shape());
  const Extent known = product(shape);
  // A shape without samples may have been written for the declared batch.
  const std::int64_t count = total.has_rows() && !known.has_rows() ? context.declared_samples().value_or(0) : 0;
  const Size cells = total.per_row() * std::max<std::int64_t>(1, count);
  if (inferred && !known.is_empty()) {
    const Symbol symbol = count == 0 ? total.symbol : total.has_length() ? Symbol::length : Symbol::one;
    const std::optional<Size> left = exact_quotient(context.size_of({1, symbol}), context.size_of({1, known.symbol}));
    if (!left) refuse();
    shape[*inferred] = Extent(floor_divide(cells, known.per_row()), context.extent_of(left.value_or(1)).symbol);
  }
  if (!may_be_equal(product(shape).per_row(), cells)) refuse();
  if (count > 0 && !total.is_empty()) free_the_samples(shape, total, count, inferred);
  return ops::reshape(x, shape);
}

Value vector_of(LayerContext& context, const Shape& extents) {
  Sizes sizes;
  for (const Extent extent : extents) sizes.push_back(context.size_of(extent));
  context.element_kind = ElementKind::int64;
  return context.list(sizes);
}

/// `y` has other axes than the input, so only the layout can tell where its channels lie.
Value with_channels_by_layout(LayerContext& context, Value y) {
  context.channels = channel_axis(context.layout, std::max<std::size_t>(2, y.rank()));
  return y;
}

Shape sample_of(Value x) {
  if (x.rank() == 0) invalid("it needs an input with samples, but got a scalar");
  return axes_of(x.shape(), 1);
}

}  // namespace

Value Identity::build(LayerContext& context) const { return context.inputs[0]; }

Value Output::build(LayerContext& context) const {
  if (channels) context.channels = axis_of(context.inputs[0], *channels);
  return context.inputs[0];
}

Value Constant::build(LayerContext& context) const {
  if (context.inputs[0]) return context.inputs[0];
  const IntegerList given = required(shape, "shape");
  const Shape extents = shape_of({given.data(), given.size()});
  if (std::ranges::any_of(given, [](std::int64_t extent) { return extent < 1; }))
    invalid("a parameter needs extents of at least 1, but has the shape ", extents);
  const std::int64_t outputs = given.empty() ? 1 : given[0];
  return context.weight(0, extents, Start::matrix(product(extents).fixed() / outputs, outputs, Start::Rule::constant));
}

Value Flatten::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t first = axis_of(x, axis, axis < 0 ? 0 : 1);
  context.channels = 1;
  return ops::reshape(x, {product(x.shape(), 0, first), product(x.shape(), first)});
}

Value Reshape::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  static_cast<void>(context.need(1));
  const Value y = reshaped(context, x, context.extents(1), allowzero);
  const bool keeps_last =
      context.channels + 1 == x.rank() && x.rank() > 2 && y.rank() > 0 && y.shape().back() == x.shape().back();
  context.channels = keeps_last ? y.rank() - 1 : channel_axis(context.layout, y.rank());
  return y;
}

Value Reshaping::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const Shape sample = sample_of(x);
  const Shape wanted = shape_of({shape.data(), shape.size()});
  std::int64_t known = 1;
  for (const std::int64_t extent : shape)
    known = extent == -1 ? known : checked_product(known, std::max<std::int64_t>(0, extent));
  const auto inferred = std::ranges::count(shape, -1);
  if (known == 0 || inferred > 1) invalid("the extents must be at least 1, but for one -1, and are ", wanted);
  if (const Extent size = product(sample);
      size.is_fixed() && (inferred == 1 ? size.factor % known != 0 : size != known))
    invalid("cannot reshape a sample from ", sample, " to ", wanted);
  return with_channels_by_layout(context, reshaped(context, x, join({x.shape()[0]}, wanted), true));
}

Value Squeeze::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::vector<std::size_t> axes = axes_in(x, context.integers(1));
  Shape shape;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const Extent extent = x.shape()[axis];
    // Without axes, the rank of its result depends on each extent that may be 1. A call finds that of a free one.
    if (axes.empty() &&
        (extent.has_length() || (drops_lone_sample && extent.has_rows() && !context.declared_samples())))
      static_cast<void>(extent.size());
    if (axes.empty() && drops_lone_sample && !extent.has_rows() && context.purpose() == Purpose::exporting)
      static_cast<void>(extent.fixed());
    const bool is_one = extent == 1 || (drops_lone_sample && extent == sample_count && context.declared_samples() == 1);
    if (axes.empty() ? !is_one : std::ranges::count(axes, axis) == 0) {
      shape.push_back(extent);
    } else if (!may_be_equal(extent.size(), 1)) {
      invalid("the axis ", AxisNumber{axis, x.rank()}, " of the shape ", x.shape(), " cannot be squeezed away");
    } else if (shape.size() < context.channels) {
      --context.channels;
    }
  }
  return ops::reshape(x, shape);
}

Value Unsqueeze::build(LayerContext& context) const {
  Value y = context.inputs[0];
  static_cast<void>(context.need(1));
  const std::vector<std::int64_t> given = context.integers(1);
  std::vector<std::size_t> axes = axes_in(y, given, given.size());
  std::ranges::sort(axes);
  for (const std::size_t axis : axes) y = with_unit_axes(y, axis);
  return y;
}

Value Transpose::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  if (perm && perm->size() != x.rank())
    invalid("perm has ", perm->size(), " numbers, but the input has the shape ", x.shape());
  ops::AxisOrder order;
  for (std::size_t axis = 0; axis < x.rank(); ++axis)
    order.push_back(perm ? static_cast<std::size_t>((*perm)[axis]) : x.rank() - 1 - axis);
  const Value y = ops::permute(x, order);
  if (context.channels < order.size()) context.channels = ops::inverse(order)[context.channels];
  return y;
}

Value Permutation::build(LayerContext& context) const {
  const Shape sample = sample_of(context.inputs[0]);
  IntegerList all(sample.size());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(order, all))
    invalid("the order must name each axis of a sample once, and a sample has the shape ", sample);
  ops::AxisOrder axes{0};
  for (const std::int64_t axis : order) axes.push_back(static_cast<std::size_t>(axis) + 1);
  return with_channels_by_layout(context, ops::permute(context.inputs[0], axes));
}

Value Expand::build(LayerContext& context) const {
  static_cast<void>(context.need(1));
  const Shape wanted = context.extents(1);
  static_cast<void>(product(wanted));
  Value x = context.inputs[0];
  if (x.rank() < wanted.size() && has_rows(wanted)) x = with_unit_axes(x, 0, wanted.size() - x.rank());
  const Shape aligned = join(Shape(x.rank() - std::min(x.rank(), wanted.size()), 1), wanted);
  x = spread_over_batch(context, x, with_samples_of(context, x.shape(), aligned));
  return ops::broadcast_to(x, ops::common_shape(x.shape(), wanted));
}

Value ShapeOf::build(LayerContext& context) const {
  const Shape& shape = context.inputs[0].shape();
  const auto bound = [rank = std::ssize(shape)](std::int64_t given) {
    return static_cast<std::size_t>(std::clamp<std::int64_t>(given < 0 ? given + rank : given, 0, rank));
  };
  return vector_of(context, axes_of(shape, bound(start), bound(end.value_or(max_rank))));
}

Value SizeOf::build(LayerContext& context) const {
  return ops::reshape(vector_of(context, {product(context.inputs[0].shape())}), {});
}

Value ConstantOfShape::build(LayerContext& context) const {
  const Shape shape = context.extents(0);
  static_cast<void>(product(shape));
  context.element_kind = context.element_kind_of(1);
  const Value value =
      context.inputs[1] ? context.inputs[1] : ops::constant(context.builder(), context.network_type(), 0);
  return ops::broadcast(ops::reshape(value, {}), 0, shape);
}

Value Arange::build(LayerContext& context) const {
  const auto scalar = [&](std::size_t slot) {
    if (product(context.need(slot).shape()) != 1)
      invalid("its inputs must be scalars, but one has the shape ", context.inputs[slot].shape());
    return context.sizes(slot)[0];
  };
  const Size start = scalar(0);
  const Size step = scalar(2);
  const Size count = -floor(evaluate(Function::divide, start - scalar(1), step));
  if (count.is_number() && (!std::isfinite(count.number()) || count.number() > ops::max_known_elements))
    unsupported("a range can have at most ", ops::max_known_elements, " elements, but this one has ", count.number());
  const DataType type = context.inputs[0].type();
  const DataType exact = is_index(type) ? type : DataType::float64;
  const Value places = ops::cast(ops::iota(context.builder(), context.extent_of(larger(count, 0))), exact);
  if (start == 0 && step == 1)
    return folded(ops::cast(places, type));  // A gather or a scatter can tell that it counts.
  return folded(
      ops::cast(scalar_of(context.builder(), start, exact) + places * scalar_of(context.builder(), step, exact), type));
}

}  // namespace neurtran::layers
