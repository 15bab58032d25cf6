// The members of `GraphWriter` for convolutions and poolings.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <numeric>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "io/onnx/graph_writer.hpp"
#include "io/onnx/pooling_definition.hpp"
#include "io/onnx/proto.hpp"
#include "nn/layers/array_functions.hpp"
#include "ops/elementwise.hpp"
#include "transform/differentiate.hpp"

namespace neurtran::io::onnx {
namespace {

using Pass = ops::Convolution::Result;

bool has_numbers_for_pads(const PlacedAxis& axis) {
  return axis.sizes().before.is_number() && axis.sizes().after.is_number();
}

/// ONNX's `kernel_shape`, `strides`, `dilations` and `pads`.
Attributes window_attributes(const Placement& placement) {
  const auto list = [&](auto... members) {
    std::vector<std::int64_t> values;
    (std::ranges::copy(each(placement, members), std::back_inserter(values)), ...);
    return values;
  };
  Attributes attributes{{"kernel_shape", list(&PlacedAxis::kernel)},
                        {"strides", list(&PlacedAxis::stride)},
                        {"pads", list(&PlacedAxis::before, &PlacedAxis::after)}};
  if (std::ranges::any_of(placement, [](const PlacedAxis& axis) { return axis.dilation > 1; }))
    attributes["dilations"] = list(&PlacedAxis::dilation);
  return attributes;
}

/// Whether the pads are those of "same" padding, and runtimes agree on that. They do not with dilations, or where it
/// would come out negative.
bool has_same_padding(const PlacedAxis& axis) {
  const auto [input, output, before, after] = axis.sizes();
  return axis.dilation == 1 && axis.stride <= axis.kernel && output == ceil_divide(input, axis.stride) &&
         before + after == larger(0, (output - 1) * axis.stride + axis.kernel - input);
}

/// The attributes for a forward pass, if ONNX can place its windows.
std::optional<Attributes> forward_attributes(const Placement& placement) {
  if (std::ranges::any_of(placement, [](const PlacedAxis& axis) { return !axis.is_plain() || axis.after < 0; }))
    return std::nullopt;
  Attributes attributes = window_attributes(placement);
  const auto same = std::ranges::find_if_not(placement, has_numbers_for_pads);
  if (same == placement.end()) return attributes;
  if (!std::ranges::all_of(placement, has_same_padding)) return std::nullopt;
  attributes.erase("pads");
  attributes["auto_pad"] =
      same->sizes().before == floor_divide(same->sizes().before + same->sizes().after, 2) ? "SAME_UPPER" : "SAME_LOWER";
  return attributes;
}

std::optional<Attributes> pooling_attributes(const PoolingRule& rule) {
  Placement axes = rule.placement;
  bool needs_ceil_mode = false;
  for (PlacedAxis& axis : axes) {
    const AxisSizes sizes = axis.sizes();
    const std::int64_t given = axis.after;
    // The trailing pad ends where the last window does, so that only a free axis needs `ceil_mode`.
    if (!axis.free && std::ranges::all_of(axes, has_numbers_for_pads))
      axis.after = std::max<std::int64_t>(0, axis.start(axis.output - 1) + axis.span() - axis.input);
    if (std::max(axis.before, axis.after) >= axis.kernel || (rule.count_padding && axis.after > given))
      return std::nullopt;
    needs_ceil_mode =
        needs_ceil_mode ||
        (axis.free && has_numbers_for_pads(axis) &&
         sizes.output != floor_divide(sizes.input + sizes.before + sizes.after - axis.span(), axis.stride) + 1);
  }
  std::optional<Attributes> attributes = forward_attributes(axes);
  if (!attributes || (needs_ceil_mode && rule.count_padding)) return std::nullopt;
  if (needs_ceil_mode) (*attributes)["ceil_mode"] = std::int64_t{1};
  if (rule.count_padding) (*attributes)["count_include_pad"] = std::int64_t{1};
  if (rule.column_major) (*attributes)["storage_order"] = std::int64_t{1};
  return attributes;
}

/// A convolution whose padding is written out before it.
Value convolved_after_padding(Value x, Value weights, const ops::Convolution& op) {
  Placement placement = op.placement;
  for (std::size_t i = 0; i < placement.size(); ++i) {
    const AxisSizes sizes = placement[i].sizes();
    x = ops::slice(x, i + 1, {0, sizes.input - larger(0, -sizes.after)});
    x = padded_axis(x, i + 1, sizes.before, larger(0, sizes.after), std::exchange(placement[i].edge, Edge::none),
                    ops::constant(x.builder(), x.type(), 0));
    placement[i].set_sizes({x.shape()[i + 1].size(), sizes.output, 0, 0});
  }
  return ops::convolve(x, weights, placement, op.groups);
}

/// What the transpose of `linear`, which takes an array of the given type, makes of `cotangent`.
Value transposed_map(const TensorType& type, const std::function<Value(Value)>& linear, Value cotangent) {
  const Value variable = cotangent.builder().input(type);
  return transpose({linear(variable)}, {variable}, {cotangent})[0];
}

Value channels_second(Value x) { return ops::move_axis(x, x.rank() - 1, 1); }

}  // namespace

Value GraphWriter::dense(const ops::Convolution& op, Value a, Value b, Value bias, const TensorType& type) {
  if (op.groups == 1) {
    Layer node{"Gemm"};
    const auto operand = [&](Value x, bool is_transposed, const char* attribute) {
      const Term term = term_of(x);
      if (is_transposed == (term.order[0] == 0)) node.set(attribute, std::int64_t{1});
      return term.name;
    };
    const Names names = op.result == Pass::weights
                            ? Names{operand(b, true, "transA"), operand(a, false, "transB")}
                            : Names{operand(a, false, "transA"), operand(b, op.result == Pass::output, "transB")};
    return named(writer_.apply(node, {names[0], names[1], bias ? name_of(bias) : ""}), type);
  }
  if (bias) return {};
  if (op.result == Pass::weights) unsupported("ONNX has no derivative of a grouped product by its weights");
  const auto by_group = [&](Value x, std::size_t axis) {
    return ops::reshape(
        x, join(join(axes_of(x.shape(), 0, axis), {op.groups, floor_divide(x.shape()[axis].size(), op.groups)}),
                axes_of(x.shape(), axis + 1)));
  };
  const Value weights = op.result == Pass::output ? transposed(by_group(b, 0)) : by_group(b, 0);
  const Value y = call({"MatMul"}, {ops::move_axis(by_group(a, 1), 1, 0), weights},
                       {type.type, {op.groups, a.shape()[0], weights.shape()[2]}});
  return ops::reshape(ops::move_axis(y, 0, 1), type.shape);
}

Value GraphWriter::transposed_convolution(const ops::Convolution& op, Value y, Value bias) {
  const Value x = y.operand(0);
  const Value weights = y.operand(1);
  if (!std::ranges::all_of(op.placement, &PlacedAxis::is_plain))
    return bias ? Value()
                : transposed_map(y.tensor_type(), [&](Value z) { return convolved_after_padding(z, weights, op); }, x);
  Placement stated = op.placement;
  Placement unpadded = op.placement;
  std::vector<std::int64_t> extra;
  bool fits = true;
  for (std::size_t i = 0; i < stated.size(); ++i) {
    const AxisSizes sizes = stated[i].sizes();
    const Size reach = (sizes.output - 1) * stated[i].stride + stated[i].span();
    const Size after = reach - sizes.before - sizes.input;
    unpadded[i].set_sizes({reach, sizes.output, 0, 0});
    fits = fits && sizes.before.is_number() && after.is_number() && -after.fixed() < stated[i].stride;
    if (fits) stated[i].after = after.fixed() + extra.emplace_back(std::max<std::int64_t>(0, -after.fixed()));
  }
  if (fits) {
    Layer node{"ConvTranspose", window_attributes(stated)};
    node.set("group", op.groups).set("output_padding", extra);
    return ops::move_axis(call(node, {channels_second(x), weights, bias}, channels_second(y).tensor_type()), 1,
                          y.rank() - 1);
  }
  if (bias) return {};
  Value all = ops::convolve_transposed(x, weights, unpadded, op.groups);
  for (std::size_t i = 0; i < stated.size(); ++i) {
    const AxisSizes sizes = op.placement[i].sizes();
    const Size reach = all.shape()[i + 1].size();
    const Size end = sizes.before + sizes.input;
    all = ops::slice(ops::padded(all, i + 1, {0, reach}, larger(reach, end)), i + 1, {sizes.before, end});
  }
  return all;
}

Value GraphWriter::convolution(Value y, Value bias) {
  const ops::Convolution& op = *made_by<ops::Convolution>(y);
  if (op.result == Pass::weights && bias) return {};
  if (op.placement.empty()) return dense(op, y.operand(0), y.operand(1), bias, y.tensor_type());
  if (op.result == Pass::weights) unsupported("ONNX has no derivative of a convolution by its weights");
  if (op.result == Pass::input) return transposed_convolution(op, y, bias);
  const std::optional<Attributes> attributes = forward_attributes(op.placement);
  if (!attributes) return convolution(convolved_after_padding(y.operand(0), y.operand(1), op), bias);
  const Layer node = Layer{"Conv", *attributes}.set("group", op.groups);
  return ops::move_axis(
      call(node, {channels_second(y.operand(0)), y.operand(1), bias}, channels_second(y).tensor_type()), 1,
      y.rank() - 1);
}

Values GraphWriter::pooling_node(const ops::Pool& op, const Values& operands) {
  constexpr double largest_power = 1000;
  const PoolingRule& rule = op.rule;
  const Value given = operands[0];
  const bool is_max = rule.mode == PoolMode::max;
  const bool has_power = rule.mode == PoolMode::sum && rule.power == std::trunc(rule.power) && rule.power >= 1 &&
                         rule.power <= largest_power;
  if (operands.size() > 1 || given.rank() != rule.placement.size() + 2 || op.first_axis == 0 ||
      (!is_max && given.type() == DataType::float64) || (!has_power && (rule.mode == PoolMode::sum || rule.power != 0)))
    return {};
  const bool is_global = !op.gives_positions && std::ranges::all_of(rule.placement, &PlacedAxis::is_global);
  const std::optional<Attributes> attributes = is_global ? Attributes() : pooling_attributes(rule);
  if (!attributes || (is_global && given.type() == DataType::float64)) return {};
  Layer node{std::string(is_global ? "Global" : "") + (is_max      ? "MaxPool"
                                                       : has_power ? "LpPool"
                                                                   : "AveragePool"),
             *attributes};
  if (has_power) node.set("p", static_cast<std::int64_t>(rule.power));
  if (attributes->contains("ceil_mode"))
    writer_.require_opset(22);  // Since then it drops a window that starts in the padding.
  if (rule.mode == PoolMode::average && attributes->contains("dilations")) writer_.require_opset(19);
  const Value x = op.first_axis == 1 ? channels_second(given) : given;
  const Shape shape = join(axes_of(x.shape(), 0, 2), cells_of(rule.placement, &AxisSizes::output));
  const Names names = writer_.node(node, {name_of(x)}, is_max && !is_global ? 2 : 1);
  return {named(names.front(), {x.type(), shape}), named(names.back(), {DataType::int64, shape})};
}

/// ONNX's runtimes pool the types that only store as float32.
Value GraphWriter::converted_pooling(const ops::Pool& op, Value y) {
  const DataType type = y.operand().type();
  const auto converted = [&](Value x, Quantization codes, DataType to) {
    if (is_half(type)) return broadcast_call({"Cast", {{"to", element_type(to)}}}, {x}, to);
    const Value zero_point =
        named(writer_.constant({&codes.zero_point, DataType::float64, {}}, element_type(type)), {type, {}});
    return call({is_real(to) ? "DequantizeLinear" : "QuantizeLinear"},
                {x, ops::constant(builder_, DataType::float32, codes.scale), zero_point}, {to, x.shape()});
  };
  Values operands = builder_.values(y.producer()->inputs);
  operands[0] = converted(operands[0], op.rule.input, DataType::float32);
  const Values results = builder_.apply(y.producer()->op, operands);
  return y.id() == y.producer()->outputs[0] ? converted(results[0], op.rule.output, type) : results[1];
}

// In the file, the places of the maxima are their int64 positions in all of the input.
Value GraphWriter::pooling(Value y) {
  const ops::Pool& op = *made_by<ops::Pool>(y);
  const Values operands = builder_.values(y.producer()->inputs);
  const Value x = operands[0];
  if (!is_real(x.type())) return converted_pooling(op, y);
  if (op.pass == PoolPass::pick) return make_node<ops::Gather>({flattened(x), operands[1]}, std::size_t{0});
  if (op.pass == PoolPass::backward) {
    if (op.rule.mode == PoolMode::max)
      return ops::reshape(make_node<ops::ScatterAdd>(operands, std::size_t{0}, product(y.shape())), y.shape());
    return transposed_map(y.tensor_type(), [&](Value z) { return pooled_by_gathers(z, op); }, x);
  }
  const Value weights = operands.size() > 1 ? operands[1] : Value();
  const Values written = pooling_node(op, operands);
  const bool is_global = std::ranges::all_of(op.rule.placement, &PlacedAxis::is_global);
  if (y.id() != y.producer()->outputs[0]) {
    const bool has_indices =
        !written.empty() && op.first_axis == 2 && (op.gives_positions || !(is_global || op.rule.column_major));
    PlacedPooling plain = op;
    plain.rule.column_major = op.rule.column_major && op.gives_positions;
    return has_indices ? written[1] : positions_by_gathers(x, plain, weights);
  }
  if (!written.empty()) return op.first_axis == 1 ? ops::move_axis(written[0], 1, y.rank() - 1) : written[0];
  if (op.rule.mode != PoolMode::max || !is_global || weights) return pooled_by_gathers(x, op, weights, op.fill);
  std::vector<std::int64_t> axes(op.rule.placement.size());
  std::iota(axes.begin(), axes.end(), static_cast<std::int64_t>(op.first_axis));
  return named(writer_.apply({"ReduceMax"}, {name_of(x), writer_.integers(axes)}), y.tensor_type());
}

Value GraphWriter::unpooling(const ops::Unpool& op, Value y) {
  Value x = y.operand(0);
  Value positions = y.operand(1);
  if (!is_real(x.type())) unsupported("ONNX has no unpooling of ", x.type());
  if (op.fetches) {  // Of several elements with one position, the last has stayed.
    const auto at_positions = [&](Value all) { return make_node<ops::Gather>({all, positions}, std::size_t{0}); };
    const Value numbers =
        ops::cast(ops::reshape(ops::iota(builder_, product(y.shape())), y.shape()), DataType::float64);
    const Value last =
        at_positions(make_node<ops::ScatterMax>({numbers, positions}, std::size_t{0}, product(x.shape())));
    return ops::apply(Function::gate, at_positions(flattened(x)),
                      ops::cast(ops::apply(Function::equal, last, numbers), x.type()));
  }
  // Where the indices of ONNX's own pooling serve, the file loads again.
  const auto* const pool = made_by<ops::Pool>(positions);
  const Values written = pool != nullptr && pool->first_axis == 1
                             ? pooling_node(*pool, builder_.values(positions.producer()->inputs))
                             : Values();
  const TensorType type = (written.empty() ? y : channels_second(y)).tensor_type();
  if (!written.empty()) std::tie(x, positions) = std::pair(channels_second(x), written[1]);
  const Value result = call({"MaxUnpool", {{"kernel_shape", std::vector<std::int64_t>(y.rank() - 2, 1)}}},
                            {x, positions, list_of(type.shape)}, type);
  return written.empty() ? result : ops::move_axis(result, 1, y.rank() - 1);
}

}  // namespace neurtran::io::onnx
