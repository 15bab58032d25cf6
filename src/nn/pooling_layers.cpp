#include <algorithm>

#include "base/cells.hpp"
#include "nn/layer_kind.hpp"
#include "nn/pooling_attributes.hpp"
#include "nn/window_attributes.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

void note_disagreements(const LayerContext& context, const Placement& placement) {
  const std::string_view rule = read_text(context.attributes(), "auto_pad").value_or("");
  if (rule == "VALID" && read_flag(context.attributes(), "ceil_mode").value_or(false)) {
    context.note_disagreement("ceil_mode has no effect with auto_pad=VALID, but some runtimes apply it");
  }
  const auto ends_early = [](const PlacedAxis& axis) { return axis.start(axis.output - 1) + axis.span() < axis.input; };
  if (rule.starts_with("SAME") && std::ranges::any_of(placement, ends_early)) {
    context.note_disagreement(
        "its same padding comes out negative and is taken as zero, but some runtimes crop the input");
  }
}

void spell_out_window(Attributes& attributes, const Placement& placement) {
  const Extents kernel = each(placement, &PlacedAxis::kernel);
  attributes.try_emplace("kernel_shape", std::vector(kernel.begin(), kernel.end()));
  write_window(read_window(attributes), attributes);
}

Cells cells_of(LayerContext& context) {
  Cells cells{context.constant("mask"), context.constant("cell_weights")};
  if (const auto fill = context.constant("fill")) cells.fill = only_number(*fill, "fill");
  return cells;
}

/// The mask and the weights as one constant, with the spatial extents of `x`.
Value cell_weights(const Cells& given, const PlacedPooling& pooling, Value x) {
  const AlignedCells cells(given, pooling, x.type(), x.shape());
  Array exact(DataType::float64, span_of(cells.extents));
  cells.read({0, exact.view().size()}, static_cast<double*>(exact.view().mutable_data()));
  Extents extents = cells.extents;
  for (std::size_t i = 0; i < pooling.rule.placement.size(); ++i)
    extents[pooling.first_axis + i] = pooling.rule.placement[i].input;
  auto weights =
      std::make_shared<Array>(x.type() == DataType::float64 ? x.type() : DataType::float32, span_of(extents));
  copy(broadcast(exact.view(), span_of(extents)), weights->view());
  AlignedCells({.weights = weights->view()}, pooling, x.type(), x.shape()).require_good_weights();
  return ops::literal(x.builder(), weights);
}

Value positions_of(Value maxima) {
  const Value positions = ops::positions_of(maxima);
  if (!positions) invalid("the indices must come from a max pooling");
  return positions;
}

/// The shape that ONNX's attributes give an unpooling of the given one, if it has them.
std::optional<Shape> stated_shape(const LayerContext& context, Shape shape) {
  const std::size_t channels = channel_axis(context.layout, shape.size());
  if (const auto extents = read_integers(context.attributes(), "output_shape")) {
    const Shape stated = shape_of({extents->data(), extents->size()});
    if (stated.size() != shape.size() || stated[channels] != shape[channels] || std::ranges::min(*extents) < 1)
      invalid("it cannot take the shape ", shape, " to the output_shape ", stated);
    return join({shape[0]}, axes_of(stated, 1));
  }
  if (!context.attributes().contains("kernel_shape")) return std::nullopt;
  const Window window = read_window(context.attributes());
  if (shape.size() != window.axes.size() + 2)
    invalid("an unpooling in ", window.axes.size(), "-D cannot take the shape ", shape);
  auto extent = shape.begin() + (channels == 1 ? 2 : 1);
  for (const WindowAxis& axis : window.axes) {
    *extent = checked_product(extent->fixed() - 1, axis.stride) + axis.kernel - axis.before - axis.after;
    if (extent++->factor < 1) invalid("an unpooling cannot give the shape ", shape);
  }
  return shape;
}

Edge pad_edge(const Attributes& attributes) {
  const std::string_view mode = read_text(attributes, "mode").value_or("constant");
  if (is_one_of(mode, {"wrap"})) return Edge::periodic;
  if (is_one_of(mode, {"reflect"})) return Edge::reflect;
  if (is_one_of(mode, {"edge"})) return Edge::replicate;
  if (!is_one_of(mode, {"constant"})) invalid("mode must be constant, reflect, edge or wrap, but is ", Quoted{mode});
  if (read_real(attributes, "value").value_or(0) != 0) unsupported("it can pad only with zeros");
  return Edge::none;
}

}  // namespace

Value build_pool(LayerContext& context) {
  const Value x = context.inputs[0];
  warn_of_initializers(context.layer(), context.title());
  context.attributes().erase("initializers");
  const PlacedPooling pooling = place_pooling(context.layer(), x.type(), x.shape(), context.layout);
  if (const std::size_t rank = pooling.rule.placement.size(); x.rank() != rank + 2) {
    invalid("a pooling in ", rank, "-D needs an input with samples, channels and ", rank,
            " spatial axes, but got the shape ", x.shape());
  }
  if (!context.layer().op_type.starts_with("Global") && !context.attributes().contains("output_shape"))
    spell_out_window(context.attributes(), pooling.rule.placement);
  context.channels = channel_axis(context.layout, x.rank());
  note_disagreements(context, pooling.rule.placement);
  const Cells cells = cells_of(context);
  if (!cells.mask && !cells.weights) return ops::pool(x, pooling.rule, pooling.first_axis);
  return make_node<ops::Pool>({x, cell_weights(cells, pooling, x)}, pooling, PoolPass::forward, cells.fill);
}

Value build_pool_indices(LayerContext& context) { return positions_of(context.inputs[0]); }

// Padding is a sum over windows of one cell, in which an empty window gives zero.
Value build_pad(LayerContext& context) {
  Value x = context.inputs[0];
  const Edge edge = pad_edge(context.attributes());
  const IntegerList pads = required(read_integers(context.attributes(), "pads"), "pads");
  const std::optional<IntegerList> axes = read_integers(context.attributes(), "axes");
  const std::size_t count = axes ? axes->size() : x.rank();
  if (pads.size() != 2 * count) invalid("pads needs two numbers for each of ", count, " axes, but has ", pads.size());
  for (std::size_t i = 0; i < count; ++i) {
    const auto rank = std::ssize(x.shape());
    if (axes && !Range{-rank, rank}.contains((*axes)[i])) invalid("the shape ", x.shape(), " has no axis ", (*axes)[i]);
    const std::size_t axis = axes ? static_cast<std::size_t>(((*axes)[i] + rank) % rank) : i;
    const WindowAxis padding{.before = pads[i], .after = pads[count + i], .edge = edge};
    if (padding.before == 0 && padding.after == 0) continue;
    if (axis == 0) unsupported("the axis of samples cannot be padded");
    for (const std::int64_t pad : {padding.before, padding.after}) {
      if (pad < 0 || pad > max_window_reach)
        unsupported("a pad must be from 0 to ", max_window_reach, ", but is ", pad);
    }
    x = ops::pool(x, {PoolMode::sum, false, place({{padding}}, x.shape(), axis)}, axis);
  }
  return x;
}

Value build_unpool(LayerContext& context) {
  const Value x = context.inputs[0];
  if (context.inputs.size() != 2)
    invalid("an unpooling needs the name of its max pooling, or indices as a second input");
  const Value indices = is_index(context.inputs[1].type()) ? context.inputs[1] : positions_of(context.inputs[1]);
  std::optional<Shape> shape = stated_shape(context, x.shape());
  if (const auto* pool = made_by<ops::Pool>(indices)) {
    const Shape& original = indices.operand().shape();
    if (shape && *shape != original) {
      invalid("its indices number an array of the shape ", original, ", but it would give the shape ", *shape,
              "; give it an output_shape");
    }
    if (pool->rule.column_major) unsupported("its indices must be in row-major order, but have storage_order=1");
    if (pool->rule.output.zero_point != 0) unsupported("in a network, unpooling takes no zero point");
    shape = original;
  }
  return make_node<ops::Unpool>({x, indices}, required(shape, "kernel_shape"), false);
}

}  // namespace neurtran
