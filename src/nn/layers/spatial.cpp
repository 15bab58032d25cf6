// neurtran's own layers for fields. Each is a recipe of ONNX's nodes, which knows nothing of layouts.
#include "nn/layers/spatial.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <string>

#include "nn/layers/layer_kind.hpp"
#include "nn/layers/window_attributes.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;
using Integers = std::vector<std::int64_t>;

/// A layer's input.
struct Field {
  /// The number of spatial axes.
  [[nodiscard]] std::size_t axes() const {
    if (shape.size() < 3 || shape.size() > max_spatial_rank + 2)
      invalid("it needs an input with samples, channels and 1 to 3 spatial axes, but got the shape ", shape);
    return shape.size() - 2;
  }
  [[nodiscard]] std::size_t first_axis() const { return layout == Layout::channels_first ? 2 : 1; }
  [[nodiscard]] std::size_t channels() const { return channel_axis(layout, shape.size()); }

  /// An attribute with one number for all the spatial axes, or one for each.
  [[nodiscard]] IntegerList per_axis(const Attributes& attributes, std::string_view name) const {
    IntegerList list = required(read_integers(attributes, name), name);
    if (list.size() != 1 && list.size() != axes())
      invalid(name, " needs one entry, or one for each of the ", axes(), " axes, but has ", list.size());
    list.resize(axes(), list[0]);
    return list;
  }

  Shape shape;
  Layout layout;
};

Term reshaped(Term x, Integers shape) { return node("Reshape", {x, x.integers(std::move(shape))}); }
Term transposed(Term x, Integers order) { return node("Transpose", {x}, {{"perm", std::move(order)}}); }

Term moved(Term x, std::size_t rank, std::size_t from, std::size_t to) {
  Integers order(rank);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + static_cast<std::ptrdiff_t>(from));
  order.insert(order.begin() + static_cast<std::ptrdiff_t>(to), static_cast<std::int64_t>(from));
  return from == to ? x : transposed(x, order);
}

Term padded(Term x, const PlacedAxis& axis, std::size_t place, std::size_t rank, double fill) {
  if (axis.before + axis.after == 0) return x;
  if (axis.edge != Edge::periodic) {
    const bool is_filled = axis.edge == Edge::none;
    const char* const mode = axis.edge == Edge::reflect ? "reflect" : "edge";
    Integers pads(2 * rank);  // ONNX Runtime's optimiser misreads a Pad that names its axes.
    pads[place] = axis.before;
    pads[rank + place] = axis.after;
    return node("Pad", {x, x.integers(pads), is_filled ? x.number(fill) : Term{}},
                {{"mode", is_filled ? "constant" : mode}});
  }
  const auto number = static_cast<std::int64_t>(place);
  const auto cells = [&](std::int64_t begin, std::int64_t end) {
    return node("Slice", {x, x.integers({begin}), x.integers({end}), x.integers({number})});
  };
  Terms parts{x};
  if (axis.before > 0) parts.insert(parts.begin(), cells(-axis.before, max_elements));
  if (axis.after > 0) parts.push_back(cells(0, axis.after));
  return node("Concat", parts, {{"axis", number}});
}

Recipe padding(const Attributes& given, const Field& field) {
  Attributes attributes = given;
  respell_constant_edges(attributes);
  static_cast<void>(required(read_integers(given, "pads"), "pads"));
  if (given.contains("pads_after")) {
    Integers pads;
    for (const char* end : {"pads", "pads_after"})
      std::ranges::copy(field.per_axis(given, end), std::back_inserter(pads));
    attributes["pads"] = pads;
  }
  const Window window = read_window(attributes, IntegerList(field.axes(), 1));
  return padding_recipe(place(window, field.shape, field.first_axis()), field.first_axis(),
                        read_real(given, "fill").value_or(0));
}

Recipe upsampling(const Attributes& attributes, const Field& field) {
  const std::string_view mode = read_text(attributes, "mode").value_or("nearest");
  if (!is_one_of(mode, {"nearest", "linear"})) unsupported("mode must be nearest or linear, but is ", Quoted{mode});
  const bool is_linear = is_one_of(mode, {"linear"});
  const bool aligns_corners = read_flag(attributes, "align_corners").value_or(false);
  if (aligns_corners && !is_linear) invalid("align_corners serves only the mode linear");
  std::vector<double> scales{1, 1};
  for (const std::int64_t factor : field.per_axis(attributes, "factors")) {
    if (factor < 1) invalid("each factor must be at least 1, but one is ", factor);
    scales.push_back(static_cast<double>(factor));
  }
  Attributes how{{"mode", is_linear ? "linear" : "nearest"},
                 {"coordinate_transformation_mode", aligns_corners ? "align_corners" : "half_pixel"}};
  return [scales, how = std::move(how), rank = scales.size(), channels = field.channels()](const Terms& operands) {
    const Term x = moved(operands[0], rank, channels, 1);
    return moved(node("Resize", {x, {}, x.scales(scales)}, how), rank, 1, channels);
  };
}

Recipe reshaping(const Attributes& attributes, const Field& field) {
  const IntegerList given = required(read_integers(attributes, "shape"), "shape");
  const Shape wanted = shape_of({given.data(), given.size()});
  std::int64_t known = 1;
  for (const std::int64_t extent : given)
    known = extent == -1 ? known : checked_product(known, std::max<std::int64_t>(0, extent));
  const auto inferred = std::ranges::count(given, -1);
  if (known == 0 || inferred > 1) invalid("the extents must be at least 1, but for one -1, and are ", wanted);
  const Shape sample = axes_of(field.shape, 1);
  if (const std::int64_t size = product(sample).fixed(); inferred == 1 ? size % known != 0 : size != known)
    invalid("cannot reshape a sample from ", sample, " to ", wanted);
  Integers shape{0};
  std::ranges::copy(given, std::back_inserter(shape));
  return [=](const Terms& operands) { return reshaped(operands[0], shape); };
}

Recipe permutation(const Attributes& attributes, const Field& field) {
  Integers order{0};
  for (const std::int64_t axis : required(read_integers(attributes, "order"), "order"))
    order.push_back(std::min(axis, max_elements) + 1);
  Integers all(field.shape.size());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(order, all))
    invalid("the order must name each axis of a sample once, and a sample has the shape ", axes_of(field.shape, 1));
  return [=](const Terms& operands) { return transposed(operands[0], order); };
}

Placement local_windows(const Attributes& attributes, const Field& field) {
  return place(read_window(attributes, field.per_axis(attributes, "kernel_shape")), field.shape, field.first_axis());
}

/// The cell that each tap of each window reads.
Integers cells_read(const Placement& placement) {
  const std::int64_t windows = checked_product(span_of(each(placement, &PlacedAxis::output)));
  const std::int64_t taps = tap_count(placement);
  Integers cells;
  for (std::int64_t i = 0; i < windows * taps; ++i) {
    std::int64_t window = i / taps;
    std::int64_t tap = i % taps;
    std::int64_t& cell = cells.emplace_back();
    std::int64_t step = 1;
    for (const PlacedAxis& axis : std::views::reverse(placement)) {
      cell += step * axis.cell_of(window % axis.output, tap % axis.kernel);
      window /= axis.output;
      tap /= axis.kernel;
      step *= axis.input;
    }
  }
  return cells;
}

/// The windows, side by side, are the groups of a convolution on one cell.
Recipe local_connection(const Attributes& attributes, const Field& field) {
  return [field = field, placement = local_windows(attributes, field)](const Terms& operands) {
    const std::size_t rank = field.shape.size();
    const std::int64_t channels = field.shape[field.channels()].fixed();
    const std::int64_t taps = tap_count(placement);
    const Extents cells = each(placement, &PlacedAxis::output);
    const Term x = reshaped(moved(operands[0], rank, field.channels(), rank - 1), {0, -1, channels});
    const Term windows = node("Gather", {x, x.integers(cells_read(placement))}, {{"axis", std::int64_t{1}}});
    const Term weights = transposed(reshaped(operands[1], {-1, channels, taps}), {0, 2, 1});
    Terms inputs{reshaped(windows, {0, -1, 1}), reshaped(weights, {0, -1, 1})};
    if (operands[2]) inputs.push_back(reshaped(operands[2], {-1}));
    Integers shape{0, -1};
    shape.insert(shape.begin() + 1, cells.begin(), cells.end());
    const Term y = node("Conv", inputs, {{"group", checked_product(span_of(cells))}});
    return moved(reshaped(y, shape), rank, rank - 1, field.channels());
  };
}

Recipe dense(const Attributes& attributes, const Field& field) {
  if (field.shape.size() == 2) return {};
  return [is_reversed = read_flag(attributes, "transB").value_or(false)](const Terms& operands) {
    const Term y = node("MatMul", {operands[0], is_reversed ? transposed(operands[1], {1, 0}) : operands[1]});
    return operands[2] ? node("Add", {y, operands[2]}) : y;
  };
}

Value build_from_recipe(LayerContext& context) {
  const Shape& shape = context.inputs[0].shape();
  if (shape.empty()) invalid("it needs an input with samples, but got a scalar");
  const Value y = context.follow(recipe_of(context.layer(), shape, context.layout), context.inputs);
  context.channels = channel_axis(context.layout, std::max<std::size_t>(2, y.rank()));
  return y;
}

Value build_locally_connected(LayerContext& context) {
  const Field field{context.inputs[0].shape(), context.layout};
  const Placement placement = local_windows(context.attributes(), field);
  const std::int64_t channels = field.shape[field.channels()].fixed();
  const std::int64_t filters = context.size("out_channels", 1, placement.size());
  const std::int64_t taps = tap_count(placement);
  Start start = Start::matrix(checked_product(channels, taps), checked_product(filters, taps));
  Extents biases = each(placement, &PlacedAxis::output);
  start.blocks = checked_product(span_of(biases));
  start.kernel_axes = placement.size();
  if (const std::int64_t count = checked_product(start.blocks, taps); count > max_known_elements)
    unsupported("its windows can have at most ", max_known_elements, " taps in all, but have ", count);
  biases.push_back(filters);
  Extents weights = biases;
  weights.push_back(channels);
  for (const PlacedAxis& axis : placement) weights.push_back(axis.kernel);
  context.weight(1, weights, start);
  if (context.use_bias(2)) context.weight(2, biases);
  return build_from_recipe(context);
}

}  // namespace

Recipe recipe_of(const Layer& layer, const Shape& input, Layout layout) {
  struct Row {
    std::string_view op_type;
    Recipe (*recipe)(const Attributes&, const Field&);
  };
  constexpr std::array<Row, 6> rows{{{"Gemm", dense},
                                     {"LocallyConnected", local_connection},
                                     {"Padding", padding},
                                     {"Permutation", permutation},
                                     {"Reshaping", reshaping},
                                     {"Upsampling", upsampling}}};
  const auto* found = std::ranges::find(rows, layer.op_type, &Row::op_type);
  return found == rows.end() ? Recipe() : found->recipe(layer.attributes, {input, layout});
}

Recipe padding_recipe(const Placement& placement, std::size_t first_axis, double fill) {
  return [=, placement = placement](const Terms& operands) {
    Term y = operands[0];
    for (std::size_t i = 0; i < placement.size(); ++i)
      y = padded(y, placement[i], first_axis + i, placement.size() + 2, fill);
    return y;
  };
}

void respell_constant_edges(Attributes& attributes) {
  const auto words = read_words(attributes, "edges");
  if (!words) return;
  std::string spelled;
  for (const std::string_view word : *words) {
    if (!is_one_of(word, {"zero", "constant", "none", "periodic", "reflect", "replicate"}))
      invalid("each of the edges must be zero, periodic, reflect or replicate, but one is ", Quoted{word});
    spelled.append(spelled.empty() ? "" : " ").append(is_one_of(word, {"zero", "constant"}) ? "none" : word);
  }
  attributes["edges"] = spelled;
}

LayerKinds spatial_kinds() {
  constexpr unsigned own = LayerKind::not_in_onnx;
  const std::vector<Slot> x{"X"};
  return {
      {"LocallyConnected",
       build_locally_connected,
       {"X", {"W", Slot::weight}, {"B", Slot::weight}},
       {{"out_channels", integer},
        {"kernel_shape", integers},
        {"strides", integers},
        {"dilations", integers},
        {"use_bias", flag},
        {"activation", text}},
       own},
      {"Padding",
       build_from_recipe,
       x,
       {{"pads", integers}, {"pads_after", integers}, {"edges", text}, {"fill", real}},
       own},
      {"Permutation", build_from_recipe, x, {{"order", integers}}, own},
      {"Reshaping", build_from_recipe, x, {{"shape", integers}}, own},
      {"Upsampling", build_from_recipe, x, {{"factors", integers}, {"mode", text}, {"align_corners", flag}}, own},
  };
}

}  // namespace neurtran
