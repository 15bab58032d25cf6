#include "ops/pooling.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran::ops {
namespace {

/// Positive at the cells of `x` that some window reads. Empty if that is sure to be all of them.
Value cells_read(Value x, const PlacedPooling& pooling) {
  const Placement& axes = pooling.rule.placement;
  const auto may_skip = [](const PlacedAxis& axis) {
    return axis.free || axis.dilation > 1 || axis.stride > axis.kernel ||
           axis.start(axis.output - 1) + axis.kernel < axis.input;
  };
  if (std::ranges::none_of(axes, may_skip)) return {};
  Shape windows(x.rank(), 1);
  for (std::size_t i = 0; i < axes.size(); ++i) windows[pooling.first_axis + i] = axes[i].sizes().output;
  const Value ones = broadcast(constant(x.builder(), x.type(), 1), 0, windows);
  return make_node<Pool>({ones}, PlacedPooling{{PoolMode::sum, false, axes}, pooling.first_axis}, PoolPass::backward);
}

}  // namespace

Text Pool::description() const {
  const char* const mode = rule.mode == PoolMode::max ? "max" : rule.mode == PoolMode::sum ? "sum" : "average";
  const char* const way = pass == PoolPass::forward ? "" : pass == PoolPass::backward ? "backward " : "pick ";
  Text text = Text::of("pool ", mode, " ", way, "from axis ", first_axis, " ", rule.placement,
                       rule.count_padding ? " counting padding" : "", gives_positions ? " positions" : "",
                       rule.column_major ? " by columns" : "");
  return rule.power == 0 ? text : text << " power " << rule.power;
}

Text Pool::signature() const {
  Text text = description();
  for (const double number :
       {rule.power, fill, rule.input.scale, rule.input.zero_point, rule.output.scale, rule.output.zero_point}) {
    text << " " << std::bit_cast<std::uint64_t>(number);
  }
  return text;
}

std::vector<TensorType> Pool::output_types(const Values& inputs) const {
  const bool backward = pass == PoolPass::backward;
  Shape shape = inputs[0].shape();
  std::size_t axis = first_axis;
  for (const PlacedAxis& placed : rule.placement) {
    const AxisSizes sizes = placed.sizes();
    if (axis >= shape.size() || shape[axis] != (backward ? sizes.output : sizes.input)) {
      invalid("a pooling with ", rule.placement, " cannot take the shape ", inputs[0].shape());
    }
    shape[axis++] = backward ? sizes.input : sizes.output;
  }
  static_cast<void>(product(shape, axis).size());
  if (rule.mode == PoolMode::max && pass == PoolPass::forward)
    return {{inputs[0].type(), shape}, {gives_positions ? DataType::int64 : rule.place_type(), shape}};
  return {{inputs[0].type(), shape}};
}

// What is masked, empty or never read is gated before any arithmetic, so that its NaNs reach no derivative of any
// order.
Value Pool::linearize(const Values& inputs, const Values& outputs, std::size_t which, Value tangent) const {
  if (pass != PoolPass::forward) return Primitive::linearize(inputs, outputs, which, tangent);
  if (which != 0 || gives_positions) return {};
  // A power of the cells and one of the result nearly cancel, but on its own either may leave the range of float32.
  const DataType type = rule.power == 0 || (rule.power >= 1 && rule.power <= 2) ? tangent.type() : DataType::float64;
  const Value weights = cast(inputs.size() == 2 ? inputs[1] : Value(), type);
  const auto gated = [&](Value value, Value by) { return by ? apply(Function::gate, value, by) : value; };
  const auto number = [&](double value) { return constant(tangent.builder(), type, value); };
  tangent = gated(cast(tangent, type), weights);
  PoolingRule plain{rule.mode, rule.count_padding, rule.placement};
  if (rule.mode == PoolMode::max)
    return make_node<Pool>({tangent, outputs[1]}, PlacedPooling{plain, first_axis}, PoolPass::pick);

  if (weights) plain.mode = PoolMode::sum;
  const Value totals = weights ? pool(weights, plain, first_axis) : Value();
  if (rule.power != 0) {
    const Value x = cast(inputs[0], type);
    tangent =
        tangent * apply(Function::odd_power, gated(gated(x, weights), cells_read(x, *this)), number(rule.power - 1));
  }
  Value result = pool(weights ? tangent * weights : tangent, plain, first_axis);
  if (weights && rule.mode == PoolMode::average) result = result * apply(Function::power, totals, number(-1));
  if (rule.power != 0)
    result = result * apply(Function::power, gated(cast(outputs[0], type), totals), number(1 - rule.power));
  return cast(gated(result, totals), outputs[0].type());
}

Value Pool::transpose(const Values& inputs, std::size_t which, Value cotangent) const {
  const PoolPass onward = rule.mode == PoolMode::max ? PoolPass::pick : PoolPass::forward;
  const bool is_plain = rule.power == 0 && (pass != PoolPass::forward || inputs.size() == 1);
  if (!is_plain || (pass != onward && pass != PoolPass::backward))
    return Primitive::transpose(inputs, which, cotangent);
  Values operands = inputs;
  operands[0] = cotangent;
  return make_node<Pool>(operands, PlacedPooling{rule, first_axis}, pass == onward ? PoolPass::backward : onward);
}

Text Unpool::signature() const { return Text::of(fetches ? "fetch " : "unpool ", shape); }

std::vector<TensorType> Unpool::output_types(const Values& inputs) const {
  const Shape& pooled = fetches ? shape : inputs[0].shape();
  if (inputs[1].tensor_type() != TensorType{DataType::int64, pooled}) {
    invalid("the indices must be int64 of the shape ", pooled, ", but are ", inputs[1].type(), " of the shape ",
            inputs[1].shape());
  }
  return {{inputs[0].type(), shape}};
}

Value Unpool::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return make_node<Unpool>({cotangent, inputs[1]}, inputs[0].shape(), !fetches);
}

Value largest_along(Value x, std::size_t axis) {
  if (x.shape()[axis].factor > std::numeric_limits<std::int32_t>::max())
    unsupported("the axis of a maximum is too long in ", x.shape());
  return pool(x, {PoolMode::max, false, place_adaptive(std::array<std::int64_t, 1>{1}, x.shape(), axis)}, axis);
}

Value positions_of(Value maxima) {
  const Pool* const op = made_by<Pool>(maxima);
  if (op == nullptr || op->rule.mode != PoolMode::max) return {};
  Builder& builder = maxima.builder();
  return builder.apply(std::make_shared<Pool>(PlacedPooling{op->rule, op->first_axis}, op->pass, op->fill, true),
                       builder.values(maxima.producer()->inputs))[1];
}

}  // namespace neurtran::ops
