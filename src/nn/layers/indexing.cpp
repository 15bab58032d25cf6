// The layers that cut, join, pick and repeat.
#include <algorithm>
#include <numeric>

#include "base/window.hpp"
#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;

/// The entries `index(0)` to `index(count - 1)` along an axis.
template <class Index>
Value picked(const LayerContext& context, Value x, std::size_t axis, std::int64_t count, const Index& index) {
  if (count > max_known_elements)
    unsupported("it can pick at most ", max_known_elements, " entries of an axis, but would pick ", count);
  std::vector<double> indices;
  for (std::int64_t i = 0; i < count; ++i) indices.push_back(static_cast<double>(index(i)));
  return ops::gather(x, axis, context.list(indices));
}

/// The operand `slot` or, if it is left out, the first `count` axes.
std::vector<std::size_t> axes_or_first(const LayerContext& context, std::size_t slot, std::size_t count) {
  std::vector<std::int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes_in(context.inputs[0], context.inputs[slot] ? context.integers(slot) : axes);
}

Value sliced(const LayerContext& context, Value x, std::size_t axis, std::int64_t start, std::int64_t end,
             std::int64_t step) {
  if (step == 0) invalid("a step cannot be zero");
  if (step == 1 && start == 0 && end >= std::numeric_limits<std::int32_t>::max() && !x.shape()[axis].is_fixed())
    return x;
  const std::int64_t extent = x.shape()[axis].fixed();
  if (extent == 0) return x;
  step = std::clamp(step, -extent, extent);
  const auto place = [&](std::int64_t given, std::int64_t least) {
    return std::clamp(given < 0 ? given + extent : given, least, step > 0 ? extent : extent - 1);
  };
  start = place(start, 0);
  end = place(end, step > 0 ? 0 : -1);
  const std::int64_t count =
      std::max<std::int64_t>(0, step > 0 ? ceil_divide(end - start, step) : ceil_divide(start - end, -step));
  if (step == 1 || count <= 1) return ops::slice(x, axis, {start, start + count});
  return picked(context, x, axis, count, [&](std::int64_t i) { return start + i * step; });
}

Value build_slice(LayerContext& context) {
  static_cast<void>(context.need(1));
  const std::vector<std::int64_t> starts = context.integers(1);
  const std::vector<std::int64_t> ends = context.integers(2);
  const std::vector<std::size_t> axes = axes_or_first(context, 3, starts.size());
  const std::vector<std::int64_t> steps =
      context.inputs[4] ? context.integers(4) : std::vector<std::int64_t>(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    invalid("starts, ends, axes and steps must be equally long");
  Value y = context.inputs[0];
  for (std::size_t i = 0; i < starts.size(); ++i) y = sliced(context, y, axes[i], starts[i], ends[i], steps[i]);
  return y;
}

Value build_split(LayerContext& context) {
  const Value x = context.inputs[0];
  const std::size_t axis = axis_of(x, context.integer("axis", 0));
  const std::int64_t extent = x.shape()[axis].fixed();
  std::vector<std::int64_t> sizes = context.integers(1);
  if (sizes.empty()) {
    const std::int64_t parts = required(read_integer(context.attributes(), "num_outputs"), "num_outputs");
    if (parts < 1 || std::cmp_greater(parts, max_layers)) invalid("it cannot give ", parts, " parts");
    const std::int64_t size = ceil_divide(extent, parts);
    for (std::int64_t i = 0; i < parts; ++i) sizes.push_back(std::clamp<std::int64_t>(extent - i * size, 0, size));
  }
  std::int64_t at = 0;
  Value first;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > extent - at) break;
    const Value part = ops::slice(x, axis, {at, at + size});
    (first ? context.later_results.emplace_back(Value(), context.element_kind).first : first) = part;
    at += size;
  }
  if (at != extent || !first || context.later_results.size() + 1 != sizes.size())
    invalid("the sizes of its parts must add up to ", extent, ", the extent in the shape ", x.shape());
  return first;
}

Value build_concat(LayerContext& context) {
  Values parts;
  std::ranges::copy_if(context.inputs, std::back_inserter(parts),
                       [](Value part) { return product(part.shape()).factor > 0; });
  if (parts.empty()) parts = context.inputs;
  const Value model = std::ranges::max(parts, {}, [](Value part) { return !product(part.shape()).is_fixed(); });
  context.attributes().try_emplace("axis", static_cast<std::int64_t>(context.channels));
  const std::size_t axis = axis_of(model, required(read_integer(context.attributes(), "axis"), "axis"));
  for (Value& part : parts) {  // A constant that was written for one sample serves all.
    Shape shape = part.shape();
    for (std::size_t i = 0; i < std::min(shape.size(), model.rank()); ++i) {
      if (i != axis && shape[i] == 1 && model.shape()[i] == sample_count) shape[i] = sample_count;
    }
    part = ops::broadcast_to(part, shape);
  }
  return ops::concatenate(parts, axis);
}

Value build_gather(LayerContext& context) {
  const Value x = context.inputs[0];
  const Value indices = context.need(1);
  if (!is_whole(context.element_kind_of(1))) invalid("its indices must be integers");
  const std::size_t axis = axis_of(x, context.integer("axis", 0));
  const std::int64_t extent = x.shape()[axis].fixed();
  if (indices.rank() > 0 && axis == 0) context.channels = indices.rank() + x.rank() - 2;
  if (!context.varies(1) && product(indices.shape()).is_fixed()) {
    std::vector<std::int64_t> known = context.integers(1);
    bool is_slice = !known.empty();
    for (std::size_t i = 0; i < known.size(); ++i) {
      if (!Range{-extent, extent}.contains(known[i]))
        invalid("the index ", known[i], " lies outside an axis of the extent ", extent, ", which counts from 0");
      if (known[i] < 0) known[i] += extent;
      is_slice = is_slice && (i == 0 || known[i] == known[i - 1] + 1);
    }
    if (is_slice) {
      return ops::reshape(ops::slice(x, axis, {known.front(), known.back() + 1}),
                          join(join(axes_of(x.shape(), 0, axis), indices.shape()), axes_of(x.shape(), axis + 1)));
    }
  }
  return ops::gather(x, axis, ops::cast(indices, DataType::float64));
}

Value build_tile(LayerContext& context) {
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

Value padded(const LayerContext& context, Value x, std::size_t axis, std::int64_t before, std::int64_t after) {
  enum Mode : std::uint8_t { constant, edge, wrap, reflect };
  const std::size_t mode = context.choice("mode", {"constant", "edge", "wrap", "reflect"});
  if (before == 0 && after == 0) return x;
  for (const std::int64_t pad : {before, after}) {
    if (pad < -max_window_reach || pad > max_window_reach)
      unsupported("a pad can be at most ", max_window_reach, " cells, but is ", pad);
  }
  const Range kept{std::max<std::int64_t>(0, -before), x.shape()[axis].fixed() - std::max<std::int64_t>(0, -after)};
  if (kept.empty()) invalid("the pads ", before, " and ", after, " leave nothing of an axis of ", x.shape());
  x = ops::slice(x, axis, kept);
  before = std::max<std::int64_t>(0, before);
  after = std::max<std::int64_t>(0, after);
  const std::int64_t extent = kept.size();
  if (mode == constant) {
    const Value value = context.inputs[2] ? ops::reshape(context.inputs[2], {}) : context.number(0);
    Values parts{x};
    Shape shape = x.shape();
    if (shape[axis] = before; before > 0) parts.insert(parts.begin(), ops::broadcast(value, 0, shape));
    if (shape[axis] = after; after > 0) parts.push_back(ops::broadcast(value, 0, shape));
    return ops::concatenate(parts, axis);
  }
  const std::int64_t period = mode == wrap ? extent : std::max<std::int64_t>(1, 2 * extent - 2);
  return picked(context, x, axis, before + extent + after, [&](std::int64_t i) {
    if (mode == edge) return std::clamp<std::int64_t>(i - before, 0, extent - 1);
    const std::int64_t turn = i - before - floor_divide(i - before, period) * period;
    return turn < extent ? turn : period - turn;
  });
}

Value build_pad(LayerContext& context) {
  Value y = context.inputs[0];
  static_cast<void>(context.need(1));
  const std::vector<std::int64_t> pads = context.integers(1);
  const std::vector<std::size_t> axes = axes_or_first(context, 3, y.rank());
  if (pads.size() != 2 * axes.size())
    invalid("pads needs two numbers for each of ", axes.size(), " axes, but has ", pads.size());
  for (std::size_t i = 0; i < axes.size(); ++i) y = padded(context, y, axes[i], pads[i], pads[axes.size() + i]);
  return y;
}

std::int64_t block_size(const LayerContext& context) {
  const std::int64_t size = required(read_integer(context.attributes(), "blocksize"), "blocksize");
  if (size < 1 || size > max_window_reach) invalid("blocksize must be from 1 to ", max_window_reach, ", but is ", size);
  if (context.inputs[0].rank() != 4)
    invalid("it needs samples, channels and 2 spatial axes, but got the shape ", context.inputs[0].shape());
  return size;
}

Value build_depth_to_space(LayerContext& context) {
  const std::int64_t b = block_size(context);
  const Value x = context.inputs[0];
  const Shape& s = x.shape();
  const std::int64_t channels = s[1].fixed() / (b * b);
  const Value blocks = context.choice("mode", {"DCR", "CRD"}) == 0
                           ? ops::permute(ops::reshape(x, {s[0], b, b, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
                           : ops::permute(ops::reshape(x, {s[0], channels, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return ops::reshape(blocks, {s[0], channels, s[2] * b, s[3] * b});
}

Value build_space_to_depth(LayerContext& context) {
  const std::int64_t b = block_size(context);
  const Shape& s = context.inputs[0].shape();
  const std::int64_t height = s[2].fixed() / b;
  const std::int64_t width = s[3].fixed() / b;
  const Value blocks = ops::reshape(context.inputs[0], {s[0], s[1], height, b, width, b});
  return ops::reshape(ops::permute(blocks, {0, 3, 5, 1, 2, 4}), {s[0], s[1] * (b * b), height, width});
}

Value build_trilu(LayerContext& context) {
  const Value x = context.inputs[0];
  const std::vector<double> shift = context.numbers(1);
  const auto numbering = [&](std::size_t axis) {
    const std::int64_t extent = x.shape()[axis].fixed();
    if (extent > max_known_elements) unsupported("a matrix can have at most ", max_known_elements, " rows and columns");
    std::vector<double> numbers(static_cast<std::size_t>(extent));
    std::iota(numbers.begin(), numbers.end(), 0.0);
    return along(context.list(numbers), x, axis);
  };
  const Value diagonal = numbering(axis_of(x, -2)) + (shift.empty() ? 0 : shift[0]);
  const Value column = numbering(axis_of(x, -1));
  const Value kept = context.flag("upper", true) ? ops::apply(Function::less_equal, diagonal, column)
                                                 : ops::apply(Function::less_equal, column, diagonal);
  return ops::apply(Function::gate, x, ops::cast(kept, x.type()));
}

}  // namespace

LayerKinds indexing_kinds() {
  constexpr unsigned moves = LayerKind::moves;
  const auto setting = [](const char* name) { return Slot(name, Slot::setting); };
  const auto list = [](const char* name) { return AttributeRule{name, integers, in_onnx}; };
  const AttributeRule axis{"axis", integer, in_onnx};
  const AttributeRule mode{"mode", text, in_onnx};
  const AttributeRule blocksize{"blocksize", integer, in_onnx};
  return {
      {"Concat", build_concat, {"X"}, {axis}, moves | LayerKind::variadic},
      {"DepthToSpace", build_depth_to_space, {"input"}, {blocksize, mode}},
      {"Gather", build_gather, {{"data", Slot::weight}, setting("indices")}, {axis, {"indices", integers}}, moves},
      {"Pad",
       build_pad,
       {"data", setting("pads"), "constant_value", setting("axes")},
       {list("pads"), mode, {"constant_value", real, in_onnx}, {"axes", integers}}},
      {"Slice",
       build_slice,
       {"data", setting("starts"), setting("ends"), setting("axes"), setting("steps")},
       {list("starts"), list("ends"), list("axes"), {"steps", integers}},
       moves},
      {"SpaceToDepth", build_space_to_depth, {"input"}, {blocksize}},
      {"Split",
       build_split,
       {"input", setting("split")},
       {axis, list("split"), {"num_outputs", integer, in_onnx}},
       moves},
      {"Tile", build_tile, {"input", setting("repeats")}, {{"repeats", integers}}},
      {"Trilu", build_trilu, {"input", setting("k")}, {{"upper", flag, in_onnx}}},
  };
}

}  // namespace neurtran
