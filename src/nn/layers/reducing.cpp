// Reductions, running sums and products, and what divides by a reduction.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "control/loop.hpp"
#include "nn/build/layer_context.hpp"
#include "nn/layers/operands.hpp"
#include "ops/pooling.hpp"
#include "ops/softmax.hpp"

namespace neurtran::layers {
namespace {

using ops::apply;
using Axes = std::vector<std::size_t>;

// Each of the next functions keeps its axes, with the extent 1.

Value total(Value x, const Axes& axes) {
  Shape shape = x.shape();
  for (auto last = axes.rbegin(); last != axes.rend();) {
    auto first = last;
    while (first + 1 != axes.rend() && first[1] + 1 == *first) ++first;
    x = sum_of_axes(x, *first, *last + 1);
    last = first + 1;
  }
  for (const std::size_t axis : axes) shape[axis] = 1;
  return ops::reshape(x, shape);
}

/// Joins the entries along an axis by `function`, which leaves `neutral` without effect.
Value joined_along(Value x, std::size_t axis, Function function, Value neutral) {
  if (!x.shape()[axis].is_fixed() || x.shape()[axis].is_empty()) {
    Loop loop(x.builder(), x.shape()[axis]);
    const Value entry = loop.entry_of(ops::move_axis(x, axis, 0));
    return with_unit_axes(
        loop.finish({apply(function, loop.carry(ops::broadcast_to(neutral, entry.shape())), entry)}, {}).last[0], axis);
  }
  Value rest;
  for (std::int64_t count = x.shape()[axis].factor; count > 1; count /= 2) {
    if (count % 2 == 1) {
      const Value odd = ops::slice(x, axis, {count - 1, count});
      rest = rest ? apply(function, rest, odd) : odd;
    }
    x = apply(function, ops::slice(x, axis, {0, count / 2}), ops::slice(x, axis, {count / 2, count / 2 * 2}));
  }
  return rest ? apply(function, x, rest) : x;
}

Value joined_along(Value x, const Axes& axes, Function function, double neutral) {
  for (const std::size_t axis : axes) {
    const Extent extent = x.shape()[axis];
    require_no_rows(extent);
    if (extent == 1) continue;
    const bool pools =
        function != Function::multiply && is_real(x.type()) && !extent.has_length() && !extent.is_empty();
    if (pools) {
      x = function == Function::maximum ? with_fixed_inside(x, axis, ops::largest_along)
                                        : -with_fixed_inside(-x, axis, ops::largest_along);
    } else {
      x = joined_along(x, axis, function, constant_array(x.builder(), {&neutral, DataType::float64, {}}, x.type()));
    }
  }
  return x;
}

Value log_sum_exp(Value x, const Axes& axes) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Value peak = joined_along(x, axes, Function::maximum, -infinity);
  const Value shift =
      apply(Function::gate, peak,
            apply(Function::less, apply(Function::abs, peak), ops::constant(x.builder(), x.type(), infinity)));
  return apply(Function::log, total(apply(Function::exp, x - shift), axes)) + shift;
}

Value reduced(Reduction::Operator op, Value x, const Axes& axes, ElementKind kind) {
  using enum Reduction::Operator;
  const Value reals = is_index(x.type()) ? ops::cast(x, DataType::float64) : x;
  const double highest =
      kind == ElementKind::int32 ? std::numeric_limits<std::int32_t>::max() : std::numeric_limits<double>::infinity();
  switch (op) {
    case reduce_l1: return total(apply(Function::abs, x), axes);
    case reduce_l2:
      return apply(Function::power, total(reals * reals, axes), ops::constant(x.builder(), reals.type(), 0.5));
    case reduce_log_sum: return apply(Function::log, total(reals, axes));
    case reduce_log_sum_exp: return log_sum_exp(reals, axes);
    case reduce_max: return joined_along(x, axes, Function::maximum, kind == ElementKind::truths ? 0 : -highest - 1);
    case reduce_min: return joined_along(x, axes, Function::minimum, kind == ElementKind::truths ? 1 : highest);
    case reduce_prod: return joined_along(x, axes, Function::multiply, 1);
    case reduce_sum: return total(x, axes);
    case reduce_sum_square: return total(x * x, axes);
    case reduce_mean: break;
  }
  const Value sums = total(x, axes);
  Extent count;
  for (const std::size_t axis : axes) count = count * x.shape()[axis];
  return divided_by(sums, count);
}

}  // namespace

Value Reduction::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  Axes axes = axes_in(x, context.integers(1));
  if (axes.empty() && !noop_with_empty_axes) {
    axes.resize(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  std::ranges::sort(axes);
  const Value y = reduced(op, x, axes, context.element_kind);
  if (keepdims) return y;
  Shape shape;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (axis == context.channels) context.channels = shape.size();
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x.shape()[axis]);
  }
  return ops::reshape(y, shape);
}

Value Cumulative::build(LayerContext& context) const {
  const std::size_t axis = axis_of(context.inputs[0], only_size(context, 1).fixed());
  const bool multiplies = op == Operator::cum_prod;
  const auto define = [&](const Values& given) {
    Loop loop(context.builder(), given[0].shape()[axis], reverse);
    const Value term = loop.entry_of(ops::move_axis(given[0], axis, 0));
    const Value start = context.number(multiplies ? 1 : exclusive ? 0.0 : -0.0);
    const Value before = loop.carry(ops::broadcast_to(start, term.shape()));
    const Value after = multiplies ? before * term : before + term;
    return Values{ops::move_axis(loop.finish({after}, {exclusive ? before : after}).stacked[0], 0, axis)};
  };
  if (multiplies) return define(context.inputs)[0];  // Few runtimes have ONNX's node for it.
  const Layer node{"CumSum",
                   {{"exclusive", std::int64_t{exclusive ? 1 : 0}}, {"reverse", std::int64_t{reverse ? 1 : 0}}}};
  return context.as_onnx_node(node, {context.inputs[0], scalar_of(context.builder(), axis, DataType::int64)},
                              define)[0];
}

// A vector of zeros stays as it is.
Value LpNormalization::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const Value norm = reduced(p == 1 ? Reduction::Operator::reduce_l1 : Reduction::Operator::reduce_l2, x,
                             {axis_of(x, axis)}, ElementKind::reals);
  return x / (norm + (1 - truth_of(norm)));
}

Value MeanVarianceNormalization::build(LayerContext& context) const {
  constexpr double least_deviation = 1e-9;
  const Value x = context.inputs[0];
  Axes places = axes_in(x, axes.value_or(std::vector<std::int64_t>{0, 2, 3}));
  if (places.empty()) invalid("axes must name at least one axis");
  std::ranges::sort(places);
  const auto mean = [&](Value terms) {
    return reduced(Reduction::Operator::reduce_mean, terms, places, ElementKind::reals);
  };
  const Value centered = x - mean(x);
  return centered / (apply(Function::power, mean(centered * centered), context.number(0.5)) + least_deviation);
}

Value Softmax::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t first = axis_of(x, axis.value_or(context.channels));
  const bool logarithm = op == Operator::log_softmax;
  if (!through_last_axis || product(x.shape(), first + 1) == 1) return softmax_along(x, first, logarithm);
  return ops::reshape(
      ops::softmax(ops::reshape(x, {product(x.shape(), 0, first), product(x.shape(), first)}), 1, logarithm),
      x.shape());
}

}  // namespace neurtran::layers
