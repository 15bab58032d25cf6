#include <algorithm>

#include "base/cells.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/pooling_attributes.hpp"
#include "nn/layers/window_attributes.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

/// Refuses an ONNX node to which the specification, its reference implementation and ONNX Runtime give different
/// windows.
void refuse_disputed(const LayerContext& context, const Placement& placement) {
  const std::string_view rule = read_text(context.attributes(), "auto_pad").value_or("");
  for (const PlacedAxis& axis : placement) {
    const std::int64_t left_over = axis.input - axis.start(axis.output - 1) - axis.span();
    if (rule == "VALID" && context.flag("ceil_mode") && left_over > 0 && axis.start(axis.output) < axis.input)
      invalid("runtimes disagree on ceil_mode with auto_pad=VALID; leave out one of the two");
    if (rule.starts_with("SAME") && left_over > 1)
      invalid("runtimes disagree on same padding that comes out negative; give pads in place of auto_pad");
  }
}

void spell_out_window(Attributes& attributes, const Placement& placement) {
  const Extents kernel = each(placement, &PlacedAxis::kernel);
  attributes.try_emplace("kernel_shape", std::vector(kernel.begin(), kernel.end()));
  write_window(read_window(attributes), attributes);
}

Cells cells_of(const LayerContext& context) {
  Cells cells{context.constant("mask"), context.constant("cell_weights")};
  if (const auto fill = context.constant("fill")) cells.fill = only_number(*fill, "fill");
  return cells;
}

Value positions_of(Value maxima) {
  const Value positions = ops::positions_of(maxima);
  if (!positions) invalid("the indices must come from a max pooling");
  return positions;
}

/// The shape that ONNX's attributes give an unpooling of the given one, if it has them.
std::optional<Shape> stated_shape(const LayerContext& context, Shape shape) {
  const std::size_t channels = channel_axis(context.layout, shape.size());
  if (context.inputs[2]) {
    const Shape stated = context.extents(2);
    if (stated.size() != shape.size() || stated[channels] != shape[channels] ||
        std::ranges::min(stated, {}, &Extent::factor).factor < 1)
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

Value build_pool(LayerContext& context) {
  const Value x = context.inputs[0];
  const PlacedPooling pooling = place_pooling(context.layer(), x.type(), x.shape(), context.layout);
  if (const std::size_t rank = pooling.rule.placement.size(); x.rank() != rank + 2) {
    invalid("a pooling in ", rank, "-D needs an input with samples, channels and ", rank,
            " spatial axes, but got the shape ", x.shape());
  }
  if (!context.layer().op_type.starts_with("Global") && !context.attributes().contains("output_shape"))
    spell_out_window(context.attributes(), pooling.rule.placement);
  context.channels = channel_axis(context.layout, x.rank());
  if (context.flag("refuse_disputed")) refuse_disputed(context, pooling.rule.placement);
  const Cells cells = cells_of(context);
  const Value y = !cells.mask && !cells.weights
                      ? ops::pool(x, pooling.rule, pooling.first_axis)
                      : make_node<ops::Pool>({x, ops::literal(x.builder(), std::make_shared<Array>(cell_weights(
                                                                               cells, pooling, x.type(), x.shape())))},
                                             pooling, PoolPass::forward, cells.fill);
  if (pooling.rule.mode == PoolMode::max) context.later_results = {{positions_of(y), ElementKind::int64}};
  return y;
}

Value build_unpool(LayerContext& context) {
  const Value x = context.inputs[0];
  if (x.rank() < 3) invalid("an unpooling needs samples, channels and spatial axes, but got the shape ", x.shape());
  if (!context.inputs[1]) invalid("an unpooling needs the name of its max pooling, or indices as a second input");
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

}  // namespace

LayerKinds pooling_kinds() {
  using enum AttributeRule::Kind;
  constexpr unsigned onnx = LayerKind::takes_any_type;
  constexpr unsigned ours = onnx | LayerKind::not_in_onnx;
  const std::vector<Slot> slots{"X", {"mask", Slot::own}, {"cell_weights", Slot::own}, {"fill", Slot::own}};
  const Rules global{{"x_scale", real},         {"x_zero_point", integer}, {"y_scale", real},
                     {"y_zero_point", integer}, {"initializers", text},    {"refuse_disputed", flag}};
  const Rules pool =
      global + window_rules() + Rules{{"ceil_mode", flag, in_onnx}, {"edges", text}, {"output_shape", integers}};
  const Rules average = pool + Rules{{"count_include_pad", flag, in_onnx}};
  const Rules power{{"p", real, in_onnx}};
  const Rules unpool{{"kernel_shape", integers, in_onnx},
                     {"strides", integers, in_onnx},
                     {"pads", integers, in_onnx},
                     {"output_shape", integers},
                     {"pooling", text}};
  return {
      {"AveragePool", build_pool, slots, average, onnx},
      {"GlobalAveragePool", build_pool, slots, global, onnx},
      {"GlobalLpPool", build_pool, slots, global + power, onnx},
      {"GlobalMaxPool", build_pool, slots, global, onnx},
      {"GlobalRmsPool", build_pool, slots, global, ours},
      {"GlobalSumPool", build_pool, slots, global, ours},
      {"LpPool", build_pool, slots, pool + power, onnx},
      {"MaxPool", build_pool, slots, pool + Rules{{"storage_order", flag, in_onnx}}, onnx},
      {"MaxUnpool", build_unpool, {"X", {"I", Slot::setting}, {"output_shape", Slot::setting}}, unpool, onnx},
      {"RmsPool", build_pool, slots, average, ours},
      {"SumPool", build_pool, slots, pool, ours},
  };
}

}  // namespace neurtran
