#include "gpu/product/shapes.hpp"

#include <algorithm>

#include "gpu/product/depthwise.hpp"
#include "gpu/rounding.hpp"
#include "ops/elementwise.hpp"
#include "ops/matmul.hpp"
#include "ops/shaping.hpp"

namespace neurtran::gpu {

std::optional<ConvolutionShape> convolution_shape(const Graph& graph, const Node& node) {
  const auto* const rounded = neurtran::operator_of<RoundedProduct>(node);
  const Operator* const any = rounded != nullptr ? rounded->product.get() : node.op.get();
  const auto shape_of = [&](const auto* op) -> std::optional<ConvolutionShape> {
    if (op == nullptr) return std::nullopt;
    const bool gives_weights = op->result == ConvolutionShape::Result::weights;
    const Shape& weights = graph.types[gives_weights ? node.outputs[0] : node.inputs[1]].shape;
    ConvolutionShape shape{op->result,
                           ops::computed_type(graph.types[node.outputs[0]].type),
                           graph.types[node.inputs[0]].shape[0],
                           op->placement,
                           weights[1].fixed() * op->groups,
                           weights[0].fixed(),
                           op->groups};
    if (std::ranges::all_of(shape.placement, &PlacedAxis::is_identity)) {
      shape.images = shape.pixels(&PlacedAxis::input);
      shape.placement.clear();
    }
    return shape;
  };
  const auto* const plain = dynamic_cast<const ops::Convolution*>(any);
  return plain != nullptr ? shape_of(plain) : shape_of(dynamic_cast<const ops::FusedConvolution*>(any));
}

bool takes_rounded_factors(const Graph& graph, const ElementViews& views, const Node& node) {
  constexpr std::int64_t fewest_channels = 4;
  constexpr std::int64_t shortest_side = 16;
  if (const std::optional<ConvolutionShape> shape = convolution_shape(graph, node)) {
    if (is_depthwise(*shape)) return true;
    return std::min(shape->group_inputs() * tap_count(shape->placement), shape->group_outputs()) >= fewest_channels &&
           !shape->has_narrow_groups();
  }
  if (neurtran::operator_of<ops::Matmul>(node) == nullptr) return false;
  const Node* const left = views.producer_of(node.inputs[0]);
  const Shape& shape = graph.types[node.outputs[0]].shape;
  return (left == nullptr || neurtran::operator_of<ops::Broadcast>(*left) == nullptr) &&
         std::min({shape[shape.size() - 2].fixed(), shape.back().fixed(),
                   graph.types[node.inputs[0]].shape.back().fixed()}) >= shortest_side;
}

}  // namespace neurtran::gpu
