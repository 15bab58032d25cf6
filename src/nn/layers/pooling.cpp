// Pooling and unpooling.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "nn/build/layer_context.hpp"
#include "nn/layers/pooling_attributes.hpp"
#include "nn/layers/window_attributes.hpp"
#include "ops/pooling.hpp"

namespace neurtran::layers {
namespace {

/// Refuses an ONNX node to which the specification, its reference implementation and ONNX Runtime give different
/// windows.
void require_undisputed(const Pooling& layer, const Placement& placement) {
  const Padding rule = read_padding(layer);
  for (const PlacedAxis& axis : placement) {
    if (axis.free) continue;
    const std::int64_t left_over = axis.input - axis.start(axis.output - 1) - axis.span();
    if (rule == Padding::valid && layer.ceil_mode && left_over > 0 && axis.start(axis.output) < axis.input)
      invalid("runtimes disagree on ceil_mode with auto_pad=VALID; leave out one of the two");
    if (rule > Padding::valid && left_over > 1)
      invalid("runtimes disagree on same padding that comes out negative; give pads in place of auto_pad");
  }
}

/// The shape that ONNX's attributes give an unpooling of the given one, if it has them.
std::optional<Shape> stated_shape(const LayerContext& context, const MaxUnpool& layer, Shape shape) {
  const std::size_t channels = channel_axis(context.layout, shape.size());
  if (context.inputs[2]) {
    const Shape stated = context.extents(2);
    if (stated.size() != shape.size() || !may_be_equal(stated[channels], shape[channels]) ||
        std::ranges::min(stated, {}, &Extent::factor).factor < 1)
      invalid("it cannot take the shape ", shape, " to the output_shape ", stated);
    return join({shape[0]}, axes_of(stated, 1));
  }
  if (!layer.kernel_shape) return std::nullopt;
  const Window window = read_window(layer, *layer.kernel_shape, false);
  if (shape.size() != window.axes.size() + 2)
    invalid("an unpooling in ", window.axes.size(), "-D cannot take the shape ", shape);
  auto extent = shape.begin() + (channels == 1 ? 2 : 1);
  for (const WindowAxis& axis : window.axes) {
    *extent = (extent->size() - 1) * axis.stride + axis.kernel - axis.before - axis.after;
    if (extent++->factor < 1) invalid("an unpooling cannot give the shape ", shape);
  }
  return shape;
}

}  // namespace

Value Pooling::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const PlacedPooling placed = place_pooling(*this, x.type(), x.shape(), context.layout);
  if (const std::size_t rank = placed.rule.placement.size(); x.rank() != rank + 2)
    invalid("a pooling in ", rank, "-D needs an input with samples, channels and ", rank,
            " spatial axes, but got the shape ", x.shape());
  context.channels_of_input();
  context.placement = placed.rule.placement;
  if (refuse_disputed) require_undisputed(*this, placed.rule.placement);
  Cells cells{context.constant("mask"), context.constant("cell_weights")};
  Values operands{x};
  if (cells.mask || cells.weights) {
    if (const auto fill = context.constant("fill")) cells.fill = only_number(*fill, "fill");
    operands.push_back(
        ops::literal(x.builder(), std::make_shared<Array>(cell_weights(cells, placed, x.type(), x.shape()))));
  }
  const Value y = make_node<ops::Pool>(operands, placed, PoolPass::forward, operands.size() == 1 ? 0 : cells.fill);
  if (placed.rule.mode == PoolMode::max) context.later_results = {{ops::positions_of(y), ElementKind::int64}};
  return y;
}

Value MaxUnpool::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  if (x.rank() < 3) invalid("an unpooling needs samples, channels and spatial axes, but got the shape ", x.shape());
  if (!context.inputs[1]) invalid("an unpooling needs the name of its max pooling, or indices as a second input");
  const Value indices = is_index(context.inputs[1].type()) ? context.inputs[1] : ops::positions_of(context.inputs[1]);
  if (!indices) invalid("the indices must come from a max pooling");
  std::optional<Shape> shape = stated_shape(context, *this, x.shape());
  if (const auto* pool = made_by<ops::Pool>(indices)) {
    const Shape& original = indices.operand().shape();
    if (shape && !ops::shared_shape(*shape, original))
      invalid("its indices number an array of the shape ", original, ", but it would give the shape ", *shape,
              "; give it an output_shape");
    if (pool->rule.column_major) unsupported("its indices must be in row-major order, but have storage_order=1");
    if (pool->rule.output.zero_point != 0) unsupported("in a network, unpooling takes no zero point");
    shape = original;
  }
  // With free extents, the values may have the shape of the indices without that being known.
  const Value values = ops::shared_shape(x.shape(), indices.shape()) ? ops::reshape(x, indices.shape()) : x;
  return make_node<ops::Unpool>({values, indices}, required(shape, "kernel_shape"), false);
}

}  // namespace neurtran::layers
