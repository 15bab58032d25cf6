#include "nn/layers/layer_kind.hpp"

#include <algorithm>

#include "nn/layers/activations.hpp"
#include "nn/model/regularization.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;

LayerKinds make_kinds() {
  LayerKinds kinds;
  for (const auto family :
       {arithmetic_kinds, activation_kinds, indexing_kinds, linear_kinds, normalizing_kinds, pooling_kinds,
        quantizing_kinds, recurrent_kinds, reducing_kinds, resizing_kinds, sequence_kinds, shaping_kinds, spatial_kinds,
        training_kinds, expression_kinds, graph_kinds, operator_kinds, control_kinds}) {
    for (LayerKind& kind : family()) {
      kind.rules =
          Rules{{"name", text}, {"inputs", integers}, {"layout", text}, {"frozen", flag}, {"weights_of", integer}} +
          kind.rules + regularization_rules(kind);
      if (std::ranges::count(kind.slots, Slot::weight, &Slot::role) > 0)
        kind.rules = kind.rules + Rules{{"init", text}, {"bias_init", text}};
      admit_activations(kind);
      kinds.push_back(std::move(kind));
    }
  }
  std::ranges::sort(kinds, {}, &LayerKind::name);
  return kinds;
}

}  // namespace

Rules operator+(Rules a, const Rules& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Rules window_rules() {
  return {{"kernel_shape", integers, in_onnx}, {"strides", integers, in_onnx}, {"dilations", integers, in_onnx},
          {"pads", integers, in_onnx},         {"auto_pad", text, in_onnx},    {"padding", text}};
}

const LayerKinds& layer_kinds() {
  static const LayerKinds kinds = make_kinds();
  return kinds;
}

const LayerKind* find_layer_kind(std::string_view op_type) {
  const LayerKinds& kinds = layer_kinds();
  auto found = std::ranges::lower_bound(kinds, op_type, {}, &LayerKind::name);
  if (found == kinds.end() || found->name != op_type)
    found = std::ranges::find_if(kinds, [&](const LayerKind& kind) { return is_one_of(op_type, {kind.name}); });
  return found == kinds.end() ? nullptr : &*found;
}

}  // namespace neurtran
