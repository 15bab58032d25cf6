// The layers that cut, join, pick and repeat.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "nn/build/layer_context.hpp"

namespace neurtran::layers {
namespace {

/// The operand `slot` or, if it is left out, the first `count` axes.
std::vector<std::size_t> axes_or_first(const LayerContext& context, std::size_t slot, std::size_t count) {
  std::vector<std::int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes_in(context.inputs[0], context.inputs[slot] ? context.integers(slot) : axes);
}

/// A bound of a slice, which counts from the end if it is negative, as a place from `least` to `most`.
Size place_of(Size given, Size extent, Size least, Size most) {
  constexpr double far = std::numeric_limits<std::int32_t>::max();  // Exporters write it for the end of any axis.
  if (given.is_number() && !extent.is_number() && std::abs(given.number()) >= far)
    return given.number() > 0 ? most : least;
  return smaller(larger(given + extent * evaluate(Function::less, given, 0), least), most);
}

Value sliced(const LayerContext& context, Value x, std::size_t axis, Size start, Size end, std::int64_t step) {
  if (step == 0) invalid("a step cannot be zero");
  const Size extent = context.size_of(x.shape()[axis]);
  if (extent == 0) return x;
  step = std::clamp(step, -max_elements, max_elements);
  const Size last = step > 0 ? extent : extent - 1;
  start = place_of(start, extent, 0, last);
  end = place_of(end, extent, step > 0 ? 0 : -1, last);
  if (step == 1 && start == 0 && end == extent) return x;
  require_no_rows(x.shape()[axis]);
  const Size count = larger(0, ceil_divide(step > 0 ? end - start : start - end, std::abs(step)));
  if (x.shape()[axis].has_length() && !start.is_number()) start = start - extent;  // A gather can count from the end.
  if (!x.shape()[axis].has_length() && (step == 1 || count == 0 || count == 1))
    return ops::slice(x, axis, {start, start + count});
  const Value steps = static_cast<double>(step) * ops::iota(x.builder(), count);
  return ops::gather(x, axis, folded(steps + scalar_of(x.builder(), start, DataType::int64)));
}

/// `data`, with each entry of `updates` along an axis sent to the place that the vector `indices` names.
Value scattered(Value data, std::size_t axis, Value indices, Value updates, ScatterElements::Reduction reduction) {
  using enum ScatterElements::Reduction;
  const auto sums = [&](Value entries, std::size_t at) {
    return make_node<ops::ScatterAdd>({entries, indices}, at, data.shape()[axis]);
  };
  const auto largest = [&](Value entries, std::size_t at) {
    return make_node<ops::ScatterMax>({entries, indices}, at, data.shape()[axis]);
  };
  if (reduction == add) return data + sums(updates, axis);
  const Value is_hit = along(
      truth_of(sums(ops::broadcast(ops::constant(data.builder(), data.type(), 1), 0, indices.shape()), 0)), data, axis);
  if (reduction == max) return ops::select(is_hit, ops::apply(Function::maximum, data, largest(updates, axis)), data);
  if (reduction == min) return ops::select(is_hit, ops::apply(Function::minimum, data, -largest(-updates, axis)), data);
  // Of several entries with one place, the last stays.
  const Value last = largest(ops::cast(ops::iota(data.builder(), indices.shape()[0]), DataType::float64), 0);
  return ops::select(is_hit, ops::gather(updates, axis, last), data);
}

Shape image_shape(Value x) {
  if (x.rank() != 4) invalid("it needs samples, channels and 2 spatial axes, but got the shape ", x.shape());
  return x.shape();
}

}  // namespace

Value Slice::build(LayerContext& context) const {
  static_cast<void>(context.need(1));
  const Sizes starts = context.sizes(1);
  const Sizes ends = context.sizes(2);
  const std::vector<std::size_t> axes = axes_or_first(context, 3, starts.size());
  const std::vector<std::int64_t> steps =
      context.inputs[4] ? context.integers(4) : std::vector<std::int64_t>(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    invalid("starts, ends, axes and steps must be equally long");
  Value y = context.inputs[0];
  for (std::size_t i = 0; i < starts.size(); ++i) y = sliced(context, y, axes[i], starts[i], ends[i], steps[i]);
  return y;
}

Value Split::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t along = axis_of(x, axis);
  const Size extent = x.shape()[along].size();
  Sizes sizes = context.sizes(1);
  if (sizes.empty()) {
    const std::int64_t count = required(num_outputs, "num_outputs");
    const Size size = ceil_divide(extent, count);
    for (std::int64_t i = 0; i < count; ++i) sizes.push_back(smaller(larger(extent - i * size, 0), size));
  }
  if (std::ranges::any_of(sizes, [](Size size) { return size.most() < 0; }) ||
      !may_be_equal(std::accumulate(sizes.begin(), sizes.end(), Size()), extent))
    invalid("the sizes of its parts must add up to ", text_of(extent), ", the extent in the shape ", x.shape());
  Size at = sizes[0];
  for (const Size size : std::span(sizes).subspan(1)) {
    context.later_results.emplace_back(ops::slice(x, along, {at, at + size}), context.element_kind);
    at = at + size;
  }
  return ops::slice(x, along, {0, sizes[0]});
}

Value Concat::build(LayerContext& context) const {
  if (!axis) context.merge_layouts();
  Values parts = context.inputs;
  std::erase_if(parts, [](Value part) { return product(part.shape()).is_empty(); });
  if (parts.empty()) parts = context.inputs;
  const Value model = std::ranges::max(parts, {}, [](Value part) { return has_rows(part.shape()); });
  const std::size_t along = axis_of(model, axis.value_or(context.channels));
  for (Value& part : parts) {  // A constant that was written for one sample serves all.
    Shape shape = part.shape();
    for (std::size_t i = 0; i < std::min(shape.size(), model.rank()); ++i) {
      if (i != along && shape[i] == 1 && model.shape()[i] == sample_count) shape[i] = sample_count;
    }
    part = ops::broadcast_to(part, shape);
  }
  return ops::concatenate(parts, along);
}

Value Gather::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  Value indices = context.need(1);
  if (!is_whole(context.element_kind_of(1))) invalid("its indices must be integers");
  const std::size_t along = axis_of(x, axis);
  const Extent extent = x.shape()[along];
  require_no_rows(extent);
  if (indices.rank() > 0 && along == 0) context.channels = indices.rank() + x.rank() - 2;
  if (context.is_constant(1)) {
    indices = folded(indices);
    for (const std::int64_t index :
         extent.is_fixed() && product(indices.shape()).is_fixed() ? context.integers(1) : std::vector<std::int64_t>()) {
      if (!Range{-extent.factor, extent.factor}.contains(index))
        invalid("the index ", index, " lies outside an axis of the extent ", extent.factor, ", which counts from 0");
    }
  }
  return ops::gather(x, along, indices);
}

Value ScatterElements::build(LayerContext& context) const {
  const Value data = context.inputs[0];
  const Value indices = context.need(1);
  const Value updates = context.need(2);
  if (!is_whole(context.element_kind_of(1))) invalid("its indices must be integers");
  if (indices.rank() != data.rank() || !ops::shared_shape(indices.shape(), updates.shape()))
    invalid("its indices and updates need one shape, with the rank of ", data.shape(), ", but have ", indices.shape(),
            " and ", updates.shape());
  const std::size_t along_axis = axis_of(data, axis);
  require_no_rows(data.shape()[along_axis]);
  require_no_rows(indices.shape()[along_axis]);
  if (product(indices.shape()).is_empty()) return data;
  Shape filled = updates.shape();
  filled[along_axis] = data.shape()[along_axis];
  // Mostly one vector of indices is repeated along the other axes.
  if (const auto [source, added] = ops::repetition_of(indices);
      !added[along_axis] && is_as_long(product(source.shape()), indices.shape()[along_axis]) && filled == data.shape())
    return scattered(data, along_axis, ops::reshape(source, {product(source.shape())}), updates, reduction);

  Value positions = context.list({0});
  for (std::size_t i = 0; i < data.rank(); ++i) {
    const Size extent = data.shape()[i].size();
    if (i != along_axis && (indices.shape()[i].size() - extent).least() > 0)
      invalid("its indices, of the shape ", indices.shape(), ", reach beyond the shape ", data.shape());
    // The gather checks each index, and counts a negative one from the end.
    const Value places = i == along_axis ? ops::gather(ops::iota(context.builder(), extent), 0, indices)
                                         : along(ops::iota(context.builder(), indices.shape()[i]), indices, i);
    positions = positions * scalar_of(context.builder(), extent, DataType::int64) + places;
  }
  return ops::reshape(scattered(flattened(data), 0, flattened(positions), flattened(updates), reduction), data.shape());
}

Value Tile::build(LayerContext& context) const {
  Value y = context.inputs[0];
  static_cast<void>(context.need(1));
  const Shape repeats = context.extents(1);
  if (repeats.size() != y.rank())
    invalid("repeats needs a number for each axis of ", y.shape(), ", but has ", repeats.size());
  for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = y.shape();
    shape[axis] = repeats[axis] * shape[axis];
    y = ops::reshape(ops::broadcast(y, axis, {repeats[axis]}), shape);
  }
  return y;
}

Value Pad::build(LayerContext& context) const {
  Value y = context.inputs[0];
  static_cast<void>(context.need(1));
  const Sizes pads = context.sizes(1);
  const std::vector<std::size_t> axes = axes_or_first(context, 3, y.rank());
  if (pads.size() != 2 * axes.size())
    invalid("pads needs two numbers for each of ", axes.size(), " axes, but has ", pads.size());
  for (const Size pad : pads) {
    if (pad.is_number() && std::abs(pad.number()) > max_window_reach)
      unsupported("a pad can be at most ", max_window_reach, " cells, but is ", pad.fixed());
  }
  const Edge edge =
      std::array{Edge::none, Edge::replicate, Edge::periodic, Edge::reflect}[static_cast<std::size_t>(mode)];
  const Value fill = context.inputs[2] && edge == Edge::none ? ops::reshape(context.inputs[2], {}) : context.number(0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto [before, after] = std::pair(pads[i], pads[axes.size() + i]);
    if (before == 0 && after == 0) continue;
    const ops::Interval kept{larger(0, -before), y.shape()[axes[i]].size() - larger(0, -after)};
    if (kept.size().most() < 0)
      invalid("the pads ", text_of(before), " and ", text_of(after), " take more than there is of an axis of ",
              y.shape());
    y = padded_axis(ops::slice(y, axes[i], kept), axes[i], larger(0, before), larger(0, after), edge, fill);
  }
  return y;
}

Value DepthToSpace::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const Shape s = image_shape(x);
  const std::int64_t b = blocksize;
  const Extent channels = floor_divide(s[1].size(), b * b);
  const Value blocks = mode == Mode::dcr
                           ? ops::permute(ops::reshape(x, {s[0], b, b, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
                           : ops::permute(ops::reshape(x, {s[0], channels, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return ops::reshape(blocks, {s[0], channels, s[2] * b, s[3] * b});
}

Value SpaceToDepth::build(LayerContext& context) const {
  const Shape s = image_shape(context.inputs[0]);
  const std::int64_t b = blocksize;
  const Extent height = floor_divide(s[2].size(), b);
  const Extent width = floor_divide(s[3].size(), b);
  const Value blocks = ops::reshape(context.inputs[0], {s[0], s[1], height, b, width, b});
  return ops::reshape(ops::permute(blocks, {0, 3, 5, 1, 2, 4}), {s[0], s[1] * (b * b), height, width});
}

Value Trilu::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const auto numbering = [&](std::size_t axis) {
    return along(ops::iota(x.builder(), x.shape()[axis].size()), x, axis);
  };
  const Sizes shift = context.sizes(1);
  const Size bounded = shift.empty() ? 0 : smaller(larger(shift[0], -max_elements), max_elements);
  const Value diagonal = numbering(axis_of(x, -2)) + scalar_of(x.builder(), bounded, DataType::int64);
  const Value column = numbering(axis_of(x, -1));
  const Value kept =
      upper ? ops::apply(Function::less_equal, diagonal, column) : ops::apply(Function::less_equal, column, diagonal);
  return ops::apply(Function::gate, x, ops::cast(kept, x.type()));
}

}  // namespace neurtran::layers
