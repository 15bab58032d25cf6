// The layers that make constants and shapes, or that change a shape and move no element far.
#include <algorithm>
#include <cmath>

#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;

Value build_identity(LayerContext& context) { return context.inputs[0]; }

Value build_output(LayerContext& context) {
  if (const auto axis = read_integer(context.attributes(), "channels"))
    context.channels = axis_of(context.inputs[0], *axis);
  return context.inputs[0];
}

Value build_flatten(LayerContext& context) {
  const Value x = context.inputs[0];
  const std::int64_t given = context.integer("axis", 1);
  const std::size_t axis = axis_of(x, given, given < 0 ? 0 : 1);
  context.channels = 1;
  return ops::reshape(x, {product(x.shape(), 0, axis), product(x.shape(), axis)});
}

/// Finds the samples in a `shape` that was written for a batch of `count`. Where they lie between two axes, they go to
/// the one that was inferred, or else to one of their own, or else to the inner one unless it holds the features.
void free_the_samples(Shape& shape, Extent total, std::int64_t count, std::optional<std::size_t> inferred) {
  std::vector<std::size_t> places;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t inner = product(shape, axis + 1).factor;
    if (total.step % inner == 0 && shape[axis].factor % (total.step / inner * count) == 0) places.push_back(axis);
  }
  if (places.empty()) unsupported("the shape ", shape, " would mix the samples of a batch");
  const auto merit = [&](std::size_t axis) {
    if (shape[axis] == count) return std::pair(axis == inferred ? 4 : 3, max_rank - axis);
    return std::pair(axis + 1 == shape.size() ? 0 : axis == inferred ? 2 : 1, axis);
  };
  Extent& extent = shape[std::ranges::max(places, {}, merit)];
  extent = {extent.factor / count, Symbol::samples};
}

Value build_reshape(LayerContext& context) {
  const Value x = context.inputs[0];
  static_cast<void>(context.need(1));
  Shape shape = context.extents(1);
  const auto refuse = [&, given = shape] { invalid("cannot reshape ", x.shape(), " to ", given); };
  std::optional<std::size_t> inferred;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1 && !inferred) {
      shape[inferred.emplace(axis)] = 1;
    } else if (shape[axis] == 0 && !context.flag("allowzero") && axis < x.rank()) {
      shape[axis] = x.shape()[axis];
    } else if (shape[axis].factor < 0) {
      refuse();
    }
  }
  const Extent total = product(x.shape());
  const Extent known = product(shape);
  const bool lacks_samples = known.is_fixed() && !total.is_fixed();
  const std::int64_t count = lacks_samples ? context.declared_samples().value_or(0) : 0;
  const std::int64_t size = checked_product(total.factor, std::max<std::int64_t>(1, count));
  if (inferred && known.factor > 0)
    shape[*inferred] = {size / known.factor, lacks_samples && count == 0 ? total.symbol : Symbol::one};
  if (product(shape).factor != size) refuse();
  if (count > 0 && size > 0) {
    free_the_samples(shape, total, count, inferred);
    context.note_freed_reshape();
  }
  const bool keeps_last =
      context.channels + 1 == x.rank() && x.rank() > 2 && !shape.empty() && shape.back() == x.shape().back();
  context.channels = keeps_last ? shape.size() - 1 : channel_axis(context.layout, shape.size());
  return ops::reshape(x, shape);
}

Value build_squeeze(LayerContext& context) {
  const Value x = context.inputs[0];
  const std::vector<std::size_t> axes = axes_in(x, context.integers(1));
  if (axes.empty() && context.flag("drops_lone_sample") && !context.declared_samples())
    static_cast<void>(product(x.shape()).fixed());  // The rank of its result depends on the number of samples.
  Shape shape;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const Extent extent = x.shape()[axis];
    const bool is_one = extent == 1 || (extent == sample_count && context.declared_samples() == 1);
    if (axes.empty() ? !is_one : std::ranges::count(axes, axis) == 0) {
      shape.push_back(extent);
    } else if (extent.fixed() != 1) {
      invalid("the axis ", AxisNumber{axis, x.rank()}, " of the shape ", x.shape(), " cannot be squeezed away");
    } else if (shape.size() < context.channels) {
      --context.channels;
    }
  }
  return ops::reshape(x, shape);
}

Value build_unsqueeze(LayerContext& context) {
  const Value x = context.inputs[0];
  static_cast<void>(context.need(1));
  const std::vector<std::int64_t> given = context.integers(1);
  std::vector<std::size_t> axes = axes_in(x, given, given.size());
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const std::size_t axis : axes) shape = join(join(axes_of(shape, 0, axis), {1}), axes_of(shape, axis));
  return ops::reshape(x, shape);
}

Value build_transpose(LayerContext& context) {
  const Value x = context.inputs[0];
  const auto given = read_integers(context.attributes(), "perm");
  if (given && given->size() != x.rank())
    invalid("perm has ", given->size(), " numbers, but the input has the shape ", x.shape());
  ops::AxisOrder order;
  for (std::size_t axis = 0; axis < x.rank(); ++axis)
    order.push_back(given ? static_cast<std::size_t>((*given)[axis]) : x.rank() - 1 - axis);
  const Value y = ops::permute(x, order);
  if (context.channels < order.size()) context.channels = ops::inverse(order)[context.channels];
  return y;
}

Value build_expand(LayerContext& context) {
  static_cast<void>(context.need(1));
  const Shape wanted = context.extents(1);
  static_cast<void>(product(wanted));
  return ops::broadcast_to(context.inputs[0], ops::common_shape(context.inputs[0].shape(), wanted));
}

/// The extents as a vector.
Value vector_of(LayerContext& context, const Shape& extents) {
  std::vector<double> fixed;
  std::vector<double> per_sample;
  for (const Extent extent : extents) {
    fixed.push_back(extent.is_fixed() ? static_cast<double>(extent.factor) : 0);
    per_sample.push_back(static_cast<double>(extent.factor) - fixed.back());
  }
  context.element_kind = ElementKind::int64;
  return product(extents).is_fixed() ? context.list(fixed)
                                     : context.list(fixed) + context.list(per_sample) * context.samples();
}

Value build_shape(LayerContext& context) {
  const Shape& shape = context.inputs[0].shape();
  const auto bound = [&, rank = std::ssize(shape)](std::string_view name, std::int64_t fallback) {
    const std::int64_t given = context.integer(name, fallback);
    return static_cast<std::size_t>(std::clamp<std::int64_t>(given < 0 ? given + rank : given, 0, rank));
  };
  return vector_of(context, axes_of(shape, bound("start", 0), bound("end", max_rank)));
}

Value build_size(LayerContext& context) {
  return ops::reshape(vector_of(context, {product(context.inputs[0].shape())}), {});
}

Value build_constant_of_shape(LayerContext& context) {
  const Shape shape = context.extents(0);
  static_cast<void>(product(shape));
  context.element_kind = context.element_kind_of(1);
  Value value = context.inputs[1];
  if (!value) value = ops::constant(context.inputs[0].builder(), context.network_type(), 0);
  return ops::broadcast(ops::reshape(value, {}), 0, shape);
}

Value build_range(LayerContext& context) {
  const auto scalar = [&](std::size_t slot) {
    if (product(context.need(slot).shape()) != 1)
      invalid("its inputs must be scalars, but one has the shape ", context.inputs[slot].shape());
    return context.numbers(slot)[0];
  };
  const double start = scalar(0);
  const double step = scalar(2);
  const double count = std::ceil((scalar(1) - start) / step);
  if (!std::isfinite(count) || count > max_known_elements)
    unsupported("a range can have at most ", max_known_elements, " elements, but this one has ", count);
  std::vector<double> values(static_cast<std::size_t>(std::max(0.0, count)));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<double>(i) * step;
  return ops::cast(context.list(values), context.inputs[0].type());
}

}  // namespace

LayerKinds shaping_kinds() {
  constexpr unsigned moves = LayerKind::moves;
  constexpr unsigned moves_any = moves | LayerKind::takes_any_type;
  constexpr unsigned own = moves_any | LayerKind::not_in_onnx;
  constexpr unsigned measures = moves_any | LayerKind::reads_only_shapes;
  const Slot axes{"axes", Slot::setting};
  const Slot shape{"shape", Slot::setting};
  const AttributeRule axes_rule{"axes", integers, in_onnx};
  const AttributeRule element_type{"element_type", integer};
  return {
      {"Constant",
       build_identity,
       {"value"},
       {element_type, {"trainable", flag}, {"unsettled", text}, {"shape", integers}, {"init", text}},
       moves_any},
      {"ConstantOfShape", build_constant_of_shape, {{"input", Slot::setting}, {"value", Slot::setting}}, {}, moves_any},
      {"Expand", build_expand, {"input", shape}, {{"shape", integers}}, moves},
      {"Flatten", build_flatten, {"input"}, {{"axis", integer, in_onnx}}, moves_any},
      {"Identity", build_identity, {"input"}, {{"activation", text}}, moves_any},
      {"Input",
       nullptr,
       {},
       {{"shape", integers}, {"whole_shape", integers}, element_type, {"id_count", integer}, {"graph_part", text}},
       own},
      {"Output", build_output, {"input"}, {{"channels", integer}, element_type}, own},
      {"Range", build_range, {"start", "limit", "delta"}},
      {"Reshape",
       build_reshape,
       {"data", shape},
       {{"shape", integers, in_onnx}, {"allowzero", flag, in_onnx}},
       moves_any},
      {"Result", nullptr, {"input"}, {{"index", integer}, {"of", text}}, own},
      {"Shape", build_shape, {"data"}, {{"start", integer, in_onnx}, {"end", integer, in_onnx}}, measures},
      {"Size", build_size, {"data"}, {}, measures},
      {"Squeeze", build_squeeze, {"data", axes}, {axes_rule, {"drops_lone_sample", flag}}, moves_any},
      {"Transpose", build_transpose, {"data"}, {{"perm", integers, in_onnx}}, moves},
      {"Unsqueeze", build_unsqueeze, {"data", axes}, {axes_rule}, moves_any},
  };
}

}  // namespace neurtran
