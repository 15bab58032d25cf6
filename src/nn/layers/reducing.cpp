// Reductions, and the softmax.
#include <algorithm>
#include <limits>
#include <numeric>

#include "control/loop.hpp"
#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;
using Axes = std::vector<std::size_t>;
using ops::apply;

/// Applies `body(x, axis)`, which keeps the rank, with no samples inside the axis. Kernels order their sums by what
/// lies inside it, and the bits must not depend on the batch.
template <class Body>
Value with_fixed_inside(Value x, std::size_t axis, const Body& body) {
  if (product(x.shape(), axis + 1).is_fixed()) return body(x, axis);
  const std::size_t last = x.rank() - 1;
  return ops::move_axis(body(ops::move_axis(x, axis, last), last), last, axis);
}

template <class Body>
Value axis_by_axis(Value x, const Axes& axes, const Body& body) {
  for (const std::size_t axis : axes) {
    if (x.shape()[axis].fixed() > 1) x = with_fixed_inside(x, axis, body);
  }
  return x;
}

// Each of these keeps its axes, with the extent 1.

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

Value mean(Value x, const Axes& axes) {
  std::int64_t count = 1;
  for (const std::size_t axis : axes) count *= x.shape()[axis].fixed();
  return total(x, axes) / static_cast<double>(count);
}

Value largest(Value x, const Axes& axes) {
  return axis_by_axis(x, axes, [](Value part, std::size_t axis) {
    if (part.shape()[axis].fixed() > std::numeric_limits<std::int32_t>::max())
      unsupported("the axis of a maximum is too long in ", part.shape());
    return ops::pool(part, {PoolMode::max, false, place_adaptive(std::array<std::int64_t, 1>{1}, part.shape(), axis)},
                     axis);
  });
}

Value multiplied(Value x, const Axes& axes) {
  return axis_by_axis(x, axes, [](Value part, std::size_t axis) {
    Value rest;
    for (std::int64_t count = part.shape()[axis].fixed(); count > 1; count /= 2) {
      if (count % 2 == 1) {
        const Value odd = ops::slice(part, axis, {count - 1, count});
        rest = rest ? rest * odd : odd;
      }
      part = ops::slice(part, axis, {0, count / 2}) * ops::slice(part, axis, {count / 2, count / 2 * 2});
    }
    return rest ? part * rest : part;
  });
}

Value log_sum_exp(Value x, const Axes& axes) {
  const Value peak = largest(x, axes);
  const Value infinity = ops::constant(x.builder(), x.type(), std::numeric_limits<double>::infinity());
  const Value shift = apply(Function::gate, peak, apply(Function::less, apply(Function::abs, peak), infinity));
  return apply(Function::log, total(apply(Function::exp, x - shift), axes)) + shift;
}

template <Value (*reduce)(Value, const Axes&)>
Value build_reduction(LayerContext& context) {
  const Value x = context.inputs[0];
  Axes axes = axes_in(x, context.integers(1));
  if (axes.empty() && !context.flag("noop_with_empty_axes")) {
    axes.resize(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  std::ranges::sort(axes);
  Value y = reduce(x, axes);
  if (is_whole(context.element_kind)) y = truncated(y);
  if (context.flag("keepdims", true)) return y;
  Shape shape;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (axis == context.channels) context.channels = shape.size();
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x.shape()[axis]);
  }
  return ops::reshape(y, shape);
}

Value smallest(Value x, const Axes& axes) { return -largest(-x, axes); }
Value total_of_squares(Value x, const Axes& axes) { return total(x * x, axes); }
Value l1_norm(Value x, const Axes& axes) { return total(apply(Function::abs, x), axes); }
Value l2_norm(Value x, const Axes& axes) {
  return apply(Function::power, total(x * x, axes), ops::constant(x.builder(), x.type(), 0.5));
}
Value log_of_total(Value x, const Axes& axes) { return apply(Function::log, total(x, axes)); }

Value build_cumulative_sum(LayerContext& context) {
  const Value x = context.inputs[0];
  if (product(context.need(1).shape()) != 1)
    invalid("axis must be one number, but has the shape ", context.inputs[1].shape());
  const std::size_t axis = axis_of(x, context.integers(1)[0]);
  const bool is_exclusive = context.flag("exclusive");
  Loop loop(x.builder(), x.shape()[axis].fixed(), context.flag("reverse"));
  const Value term = loop.entry_of(ops::move_axis(x, axis, 0));
  const Value before = loop.carry(ops::broadcast_to(context.number(is_exclusive ? 0.0 : -0.0), term.shape()));
  const Value sum = before + term;
  return ops::move_axis(loop.finish({sum}, {is_exclusive ? before : sum}).stacked[0], 0, axis);
}

Value build_softmax(LayerContext& context) {
  const Value x = context.inputs[0];
  const std::size_t axis = axis_of(x, context.integer("axis", static_cast<std::int64_t>(context.channels)));
  context.attributes()["axis"] = static_cast<std::int64_t>(axis);
  const auto softmax = [&](Value part, std::size_t at) {
    return ops::softmax(part, at, context.layer().op_type == "LogSoftmax");
  };
  if (!context.flag("through_last_axis") || product(x.shape(), axis + 1) == 1)
    return with_fixed_inside(x, axis, softmax);
  return ops::reshape(softmax(ops::reshape(x, {product(x.shape(), 0, axis), product(x.shape(), axis)}), 1), x.shape());
}

}  // namespace

Value sum_of_axes(Value x, std::size_t first, std::size_t last) {
  static_cast<void>(product(x.shape(), first, last).fixed());
  if (product(x.shape(), last).is_fixed()) return ops::sum(x, first, last);
  for (std::size_t axis = first; axis < last; ++axis) x = ops::move_axis(x, first, x.rank() - 1);
  return ops::sum(x, x.rank() - (last - first), x.rank());
}

LayerKinds reducing_kinds() {
  const std::vector<Slot> slots{"data", {"axes", Slot::setting}};
  const Rules rules{{"axes", integers, in_onnx}, {"keepdims", flag, in_onnx}, {"noop_with_empty_axes", flag, in_onnx}};
  const Rules softmax{{"axis", integer, in_onnx}, {"through_last_axis", flag}};
  return {
      {"CumSum",
       build_cumulative_sum,
       {"x", {"axis", Slot::setting}},
       {{"exclusive", flag, in_onnx}, {"reverse", flag, in_onnx}}},
      {"LogSoftmax", build_softmax, {"input"}, softmax},
      {"ReduceL1", build_reduction<l1_norm>, slots, rules},
      {"ReduceL2", build_reduction<l2_norm>, slots, rules},
      {"ReduceLogSum", build_reduction<log_of_total>, slots, rules},
      {"ReduceLogSumExp", build_reduction<log_sum_exp>, slots, rules},
      {"ReduceMax", build_reduction<largest>, slots, rules},
      {"ReduceMean", build_reduction<mean>, slots, rules},
      {"ReduceMin", build_reduction<smallest>, slots, rules},
      {"ReduceProd", build_reduction<multiplied>, slots, rules},
      {"ReduceSum", build_reduction<total>, slots, rules},
      {"ReduceSumSquare", build_reduction<total_of_squares>, slots, rules},
      {"Softmax", build_softmax, {"input"}, softmax},
  };
}

}  // namespace neurtran
