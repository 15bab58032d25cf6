#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/attributes.hpp"
#include "graph/builder.hpp"
#include "nn/architecture.hpp"

namespace neurtran {

/// What a layer's builder works with.
class LayerContext {
 public:
  LayerContext(Architecture& architecture, std::size_t index, const StoredWeights& stored, Values& graph_inputs)
      : architecture_(architecture), index_(index), stored_(stored), graph_inputs_(graph_inputs) {}

  [[nodiscard]] Layer& layer() const { return architecture_.layers[index_]; }
  [[nodiscard]] Attributes& attributes() const { return layer().attributes; }

  /// What messages call the layer.
  [[nodiscard]] Text title() const { return Text::of("layer ", Quoted{read_text(attributes(), "name").value_or("")}); }

  /// The extents that the file gives this layer's weight, if it has that weight.
  [[nodiscard]] std::optional<Extents> stored_extents(std::string_view name) const;

  /// Declares a weight. Fresh values follow Glorot's uniform rule for `fans`, the fan-in plus the fan-out; with
  /// none they are zero.
  Value weight(std::string_view name, const Extents& extents, std::int64_t fans = 0);

  /// The stored array of this name, if there is one. It does not train, and is saved as it is.
  std::optional<ConstView> constant(std::string_view name);

  /// The attribute `name`, a size of at least 1. Left out, it is the extent `axis` of the stored `weight`.
  [[nodiscard]] std::int64_t size(const std::string& name, std::string_view weight, std::size_t axis) const;

  /// The attribute `use_bias`. Left out, it is true unless the file has weights but not `bias`.
  bool use_bias(std::string_view bias);

  /// Notes a case in which ONNX's implementations disagree.
  void note_disagreement(std::string_view what) const;

  Values inputs;
  Layout layout = Layout::channels_first;
  std::size_t channels = 1;  ///< The axis of the input that holds the channels. A builder sets that of its output.

 private:
  Architecture& architecture_;
  std::size_t index_;
  const StoredWeights& stored_;
  Values& graph_inputs_;
};

/// A kind of layer, named after its ONNX operator if there is one.
struct LayerKind {
  std::string_view name;
  Value (*build)(LayerContext&);
  std::vector<AttributeRule> rules;
  std::vector<std::string_view> weights;  ///< The operator's inputs after the first, in ONNX's order.
  std::size_t most_inputs = 1;
  bool in_onnx = true;
  bool takes_any_type = false;  ///< It serves networks of the types that only store, such as float16.
};

/// Every kind but `Input`, which starts a network.
const std::vector<LayerKind>& layer_kinds();

/// Ignores case.
const LayerKind* find_layer_kind(std::string_view op_type);

Value build_conv(LayerContext& context);
Value build_gemm(LayerContext& context);
Value build_matmul(LayerContext& context);
Value build_add(LayerContext& context);
Value build_pool(LayerContext& context);
Value build_pool_indices(LayerContext& context);
Value build_unpool(LayerContext& context);
Value build_pad(LayerContext& context);
Value build_quantize(LayerContext& context);
Value build_dequantize(LayerContext& context);
Value build_softmax(LayerContext& context);
Value build_flatten(LayerContext& context);
Value build_reshape(LayerContext& context);
Value build_transpose(LayerContext& context);

/// The ONNX operator of the activation that users call `name`.
std::string_view activation_op_type(std::string_view name);

}  // namespace neurtran
