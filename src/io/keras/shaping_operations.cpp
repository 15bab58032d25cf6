// The operations that only move or select elements.
#include <algorithm>
#include <array>
#include <numeric>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/file.hpp"
#include "io/keras/operations.hpp"

namespace neurtran::io::keras {
namespace moving {
namespace {

Tensors subscripted(const Use& use) {
  const Call& call = use.call;
  const Json key = use.given["key"];
  const std::vector<Json> subscripts = key.is_list() ? key.items() : std::vector{key};
  const std::int64_t named = std::ranges::count_if(subscripts, [](const Json& one) { return !one.is_null(); });
  Tensor y = use.x();
  std::int64_t axis = 0;
  for (const Json& subscript : subscripts) {
    const std::string_view kind = subscript["class_name"].text_or("");
    if (kind == "__ellipsis__") {
      axis += std::max<std::int64_t>(0, use.x().rank - (named - 1));
    } else if (subscript.is_null()) {
      if (axis == 0) unsupported("it puts an axis before the samples");
      y = call.unsqueezed(y, axis++);
    } else if (subscript.is_number()) {
      const std::int64_t index = integers_of(subscript)[0];
      y = call.squeezed(call.sliced(y, axis_in(y, axis), index, index == -1 ? far_end : index + 1), axis);
    } else if (subscript.is_object() && (kind.empty() || kind == "__slice__")) {
      const Json slice = subscript["config"].otherwise(subscript);
      const std::int64_t step = slice["step"].integer_or(1);
      const std::int64_t start = slice["start"].integer_or(step < 0 ? -1 : 0);
      const std::int64_t stop = slice["stop"].integer_or(step < 0 ? -far_end : far_end);
      if (start != 0 || stop != far_end || step != 1) y = call.sliced(y, axis_in(y, axis), start, stop, step);
      ++axis;
    } else {
      unsupported("a subscript must be a number, a slice, None or an ellipsis");
    }
  }
  return {y};
}

Tensors reshape(const Use& use) {
  const Integers shape = integers_of(use.given["newshape"]);
  if (std::ranges::count(shape, 0) > 0) unsupported("its shape cannot hold 0");
  return {use.call.add("Reshape", {use.x()}, {{"shape", shape}}, std::ssize(shape))};
}

Tensors permuted(const Use& use, Integers order) {
  for (std::int64_t& axis : order) axis += axis < 0 ? use.x().rank : 0;
  if (!std::ranges::is_permutation(order, order_ending_in(use.x(), {}))) bad_file("it must name each axis once");
  if (order.empty() || order[0] != 0) unsupported("it moves the axis of the samples");
  return {use.call.transposed(use.x(), order)};
}

Tensors transpose(const Use& use) {
  if (use.given["axes"].is_null()) unsupported("it moves the axis of the samples");
  return permuted(use, integers_of(use.given["axes"]));
}

Tensors swap_axes(const Use& use) {
  Integers order = order_ending_in(use.x(), {});
  std::iter_swap(order.begin() + use.axis("axis1"), order.begin() + use.axis("axis2"));
  return permuted(use, order);
}

Tensors move_axis(const Use& use) {
  Integers order = order_ending_in(use.x(), {use.axis("source")});
  std::rotate(order.begin() + use.axis("destination"), order.end() - 1, order.end());
  return permuted(use, order);
}

Tensors expand_dims(const Use& use) {
  Tensor y = use.x();
  const Tensor result{.rank = y.rank + std::ssize(integers_of(use.given["axis"]))};
  for (const std::int64_t axis : axes_in(result, use.given["axis"])) y = use.call.unsqueezed(y, axis);
  return {y};
}

/// The extent of an axis of the first input.
std::int64_t extent_of(const Use& use, std::int64_t axis) {
  for (const Extent extent : shape_of_tensor(use.call, use.x())) {
    if (axis-- == 0 && extent.is_fixed() && extent != free_extent) return extent.factor;
  }
  unsupported("it needs an input of a fixed shape");
}

Tensors squeeze(const Use& use) {
  Tensor y = use.x();
  Integers axes = use.given["axis"].is_null() ? Integers() : axes_in(y, use.given["axis"]);
  for (std::int64_t axis = 1; use.given["axis"].is_null() && axis < y.rank; ++axis) {
    if (extent_of(use, axis) == 1) axes.push_back(axis);
  }
  for (; !axes.empty(); axes.pop_back()) y = use.call.squeezed(y, axes.back());
  return {y};
}

Tensors concatenate(const Use& use) {
  const Tensors parts = use.given.tensors("x");
  return {use.call.add("Concat", {parts.begin(), parts.end()},
                       {{"axis", axis_in(parts[0], use.given["axis"].integer_or(0))}})};
}

Tensors stack(const Use& use) {
  Tensors parts = use.given.tensors("x");
  const std::int64_t axis = axis_in({.rank = parts[0].rank + 1}, use.given["axis"].integer_or(0));
  for (Tensor& part : parts) part = use.call.unsqueezed(part, axis);
  return {use.call.add("Concat", {parts.begin(), parts.end()}, {{"axis", axis}})};
}

/// Keras lists the places of the cuts. TensorFlow lists the sizes of the parts, of which one may be -1.
Tensors split(const Use& use) {
  const std::int64_t axis = use.axis("axis");
  const Json sections = use.given["indices_or_sections"];
  Integers cuts = integers_of(sections);
  Tensors parts;
  if (!sections.is_list()) {
    parts.push_back(use.call.add("Split", {use.x()}, {{"axis", axis}, {"num_outputs", cuts[0]}}));
    while (std::ssize(parts) < cuts[0])
      parts.push_back(use.call.add("Result", {parts[0]}, {{"index", std::ssize(parts)}}));
    return parts;
  }
  if (!use.call.release().is_keras_3() && !cuts.empty()) {
    if (const auto rest = std::ranges::find(cuts, -1); rest != cuts.end())
      *rest = extent_of(use, axis) - std::reduce(cuts.begin(), cuts.end()) - 1;
    std::partial_sum(cuts.begin(), cuts.end(), cuts.begin());
    cuts.pop_back();
  }
  cuts.push_back(far_end);
  for (std::int64_t start = 0; const std::int64_t end : cuts)
    parts.push_back(use.call.sliced(use.x(), axis, std::exchange(start, end), end));
  return parts;
}

Tensors unstack(const Use& use) {
  const std::int64_t axis = use.axis("axis");
  Tensors parts;
  for (const std::int64_t count = extent_of(use, axis); std::ssize(parts) < count;)
    parts.push_back(use.call.squeezed(use.call.sliced(use.x(), axis, std::ssize(parts), std::ssize(parts) + 1), axis));
  return parts;
}

Tensors tile(const Use& use) {
  Integers repeats = integers_of(use.given["repeats"]);
  if (std::ssize(repeats) < use.x().rank)
    repeats.insert(repeats.begin(), static_cast<std::size_t>(use.x().rank) - repeats.size(), 1);
  if (std::ssize(repeats) != use.x().rank || repeats.at(0) != 1) unsupported("it repeats the samples");
  return {use.call.add("Tile", {use.x()}, {{"repeats", repeats}})};
}

Tensors repeat(const Use& use) {
  const Integers counts = integers_of(use.given["repeats"]);
  if (counts.size() != 1) unsupported("it must repeat all the entries equally often");
  return {repeated(use.call, use.x(), use.axis("axis"), counts[0])};
}

Tensors flip(const Use& use) {
  if (use.given["axis"].is_null()) unsupported("it works along the axis of the samples; give it an axis");
  Tensor y = use.x();
  for (const std::int64_t axis : axes_in(y, use.given["axis"])) y = use.call.flipped(y, axis);
  return {y};
}

Tensors roll(const Use& use) {
  const Call& call = use.call;
  if (use.given["axis"].is_null()) unsupported("it works along the axis of the samples; give it an axis");
  const Integers axes = integers_of(use.given["axis"]);
  const Integers shifts = integers_of(use.given["shift"]);
  if (shifts.size() != 1 && shifts.size() != axes.size()) bad_file("it needs a shift for each axis");
  Tensor y = use.x();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t axis = axis_in(y, axes[i]);
    const Tensor extent = call.extents(y, axis, axis + 1);
    const Tensor steps = call.add("Range", {call.constant(0.0), extent, call.constant(1.0)}, {}, 1);
    const Tensor places = call.add("Sub", {steps, call.constant(static_cast<double>(shifts[i % shifts.size()]))});
    y = call.add("Gather", {y, call.cast(call.add("Mod", {places, extent}), DataType::int64)}, {{"axis", axis}});
  }
  return {y};
}

Tensors pad(const Use& use) {
  const std::vector<Json> pairs = use.given["pad_width"].items();
  if (std::ssize(pairs) != use.x().rank) unsupported("it needs two counts for each axis, with zeros for the samples");
  Integers cells(2 * pairs.size());
  for (std::size_t axis = 0; axis < pairs.size(); ++axis) {
    const Integers pair = integers_of(pairs[axis]);
    if (pair.size() != 2 || std::ranges::min(pair) < 0) bad_file("it needs two counts for each axis");
    cells[axis] = pair[0];
    cells[pairs.size() + axis] = pair[1];
  }
  const std::string_view mode = use.given["mode"].text_or("constant");
  if (!is_one_of(mode, {"constant", "reflect"})) unsupported("its mode cannot be ", Quoted{mode});
  return {use.call.add(
      "Pad", {use.x()},
      {{"pads", cells}, {"mode", bare_word(mode)}, {"constant_value", use.given["constant_values"].real_or(0)}})};
}

Tensors take(const Use& use) {
  if (use.given["batch_dims"].integer_or(0) != 0) unsupported("it cannot have batch_dims");
  const Tensor places = use.call.cast(use.given.tensor("indices"), DataType::int64);
  const Tensor x = use.x();
  return {use.call.add("Gather", {x, places}, {{"axis", use.axis("axis")}}, x.rank - 1 + places.rank)};
}

/// The indices broadcast along the other axes.
Tensors take_along_axis(const Use& use) {
  const Call& call = use.call;
  const std::int64_t axis = use.axis("axis");
  const Tensor x = use.x();
  const Tensor shape = call.extents(call.sliced(x, axis, 0, 1), 1, x.rank);
  const Tensor places = call.add("Expand", {call.cast(use.given.tensor("indices"), DataType::int64), shape});
  return {call.add("GatherElements", {x, places}, {{"axis", axis}})};
}

Tensors slice(const Use& use) {
  const Integers starts = integers_of(use.given["start_indices"]);
  const Integers sizes = integers_of(use.given["shape"]);
  Tensor y = use.x();
  if (std::ssize(starts) != y.rank || sizes.size() != starts.size())
    bad_file("it needs a start and a size for each axis");
  for (std::size_t axis = 0; axis < starts.size(); ++axis) {
    if (starts[axis] == 0 && sizes[axis] == -1) continue;
    y = use.call.sliced(y, axis_in(y, static_cast<std::int64_t>(axis)), starts[axis],
                        sizes[axis] == -1 ? far_end : starts[axis] + sizes[axis]);
  }
  return {y};
}

template <bool is_upper>
Tensors triangle(const Use& use) {
  static_cast<void>(axis_in(use.x(), -2));
  return {use.call.add("Trilu", {use.x(), use.call.cast(use.call.constant(use.given["k"].real_or(0)), DataType::int64)},
                       {{"upper", std::int64_t{is_upper ? 1 : 0}}})};
}

template <int number>
Tensors filled_like(const Use& use) {
  return {use.call.filled_like(use.x(), number)};
}

/// An extent of None is that of the input.
Tensors broadcast_to(const Use& use) {
  Integers shape;
  for (const Json& extent : use.given["shape"].items()) shape.push_back(extent.integer_or(1));
  if (std::ssize(shape) != use.x().rank) unsupported("it puts an axis before the samples");
  return {use.call.add("Expand", {use.x()}, {{"shape", shape}})};
}

constexpr auto table = std::to_array<Operation>({
    {"getitem", "x key|slice_spec", subscripted},
    {"identity copy", "x", [](const Use& use) { return Tensors{use.x()}; }},
    {"reshape", "x newshape|shape", reshape},
    {"transpose", "x axes|perm", transpose},
    {"swapaxes", "x axis1 axis2", swap_axes},
    {"moveaxis", "x source destination", move_axis},
    {"expanddims", "x axis", expand_dims},
    {"squeeze", "x axis", squeeze},
    {"concatenate concat", "x|xs axis", concatenate},
    {"stack", "x axis", stack},
    {"split", "x indices_or_sections|num_or_size_splits axis", split},
    {"unstack", "x num axis", unstack},
    {"tile", "x repeats|multiples", tile},
    {"repeat", "x repeats axis", repeat},
    {"flip reverse", "x axis", flip},
    {"roll", "x shift axis", roll},
    {"pad", "x constant_values pad_width|paddings mode", pad},
    {"take gather", "x indices axis batch_dims", take},
    {"takealongaxis", "x indices axis", take_along_axis},
    {"slice", "x start_indices|begin shape|size", slice},
    {"tril", "x k", triangle<false>},
    {"triu", "x k", triangle<true>},
    {"zeroslike", "x", filled_like<0>},
    {"oneslike", "x", filled_like<1>},
    {"broadcastto", "x shape", broadcast_to},
});

}  // namespace
}  // namespace moving

std::span<const Operation> shaping_operations() { return moving::table; }

Tensor repeated(const Call& call, Tensor x, std::int64_t axis, std::int64_t count) {
  Integers repeats(static_cast<std::size_t>(x.rank) + 1, 1);
  repeats[static_cast<std::size_t>(axis) + 1] = count;
  const Tensor copies = call.add("Tile", {call.unsqueezed(x, axis + 1)}, {{"repeats", repeats}});
  const Tensor length = call.add("ReduceProd", {call.extents(copies, axis, axis + 2)});
  return call.reshaped(copies, {call.extents(x, 0, axis), length, call.extents(x, axis + 1, x.rank)}, x.rank);
}

}  // namespace neurtran::io::keras
