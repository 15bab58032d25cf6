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
#include "nn/layers/axis_indices.hpp"
#include "nn/layers/operands.hpp"
#include "nn/layers/repeats.hpp"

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
  for (Value& part : parts) {  // A constant that was written for one sample, or for the declared batch, serves all.
    Shape shape = part.shape();
    for (std::size_t i = 0; i < std::min(shape.size(), model.rank()); ++i) {
      const bool is_written_out = shape[i] == 1 || shape[i] == context.declared_samples().value_or(1);
      if (i != along && is_written_out && model.shape()[i] == sample_count) shape[i] = sample_count;
    }
    part = spread_over_batch(context, part, shape);
  }
  return ops::concatenate(parts, along);
}

Value Gather::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  Value indices = index_operand(context, 1);
  const std::size_t along = axis_of(x, axis);
  const Extent extent = x.shape()[along];
  require_no_rows(extent);
  if (indices.rank() > 0 && along == 0) context.channels = indices.rank() + x.rank() - 2;
  if (context.is_constant(1)) {
    indices = folded(indices);
    for (const std::int64_t index :
         extent.is_fixed() && product(indices.shape()).is_fixed() ? context.integers(1) : std::vector<std::int64_t>())
      place_within(index, extent.factor);
  }
  return ops::gather(x, along, indices);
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

Value CenterCropPad::build(LayerContext& context) const {
  Value y = context.inputs[0];
  static_cast<void>(context.need(1));
  const Shape wanted = context.extents(1);
  std::vector<std::int64_t> all(y.rank());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<std::size_t> places = axes_in(y, axes.value_or(all));
  if (wanted.size() != places.size())
    invalid("shape needs an extent for each of ", places.size(), " axes, but has ", wanted.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (is_as_long(wanted[i], y.shape()[places[i]])) continue;
    const Size extent = y.shape()[places[i]].size();
    const Size kept = smaller(extent, wanted[i].size());
    const auto middle_of = [&](Size whole) {
      return ops::Interval{floor_divide(whole - kept, 2), floor_divide(whole - kept, 2) + kept};
    };
    y = ops::padded(ops::slice(y, places[i], middle_of(extent)), places[i], middle_of(wanted[i].size()),
                    wanted[i].size());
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

Value EyeLike::build(LayerContext& context) const {
  const Shape shape = context.inputs[0].shape();
  if (shape.size() != 2) invalid("it needs a matrix, but got the shape ", shape);
  const Value rows = with_unit_axes(ops::iota(context.builder(), shape[0].size()), 1);
  const Value ones = ops::apply(Function::equal, rows + static_cast<double>(std::clamp(k, -max_elements, max_elements)),
                                ops::iota(context.builder(), shape[1].size()));
  return folded(with_element_type(context, ones, dtype, "dtype"));
}

}  // namespace neurtran::layers
