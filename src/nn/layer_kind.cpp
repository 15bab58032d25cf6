#include "nn/layer_kind.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/elementwise.hpp"

namespace neurtran {
namespace {

using Rules = std::vector<AttributeRule>;
using enum AttributeRule::Kind;
constexpr bool onnx = true;

Rules operator+(Rules a, const Rules& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

template <Function function>
Value build_elementwise(LayerContext& context) {
  return ops::apply(function, context.inputs[0]);
}

Value build_identity(LayerContext& context) { return context.inputs[0]; }

LayerKind of_any_type(std::string_view name, Value (*build)(LayerContext&), Rules rules, bool in_onnx,
                      std::size_t most_inputs = 1) {
  return {name, build, std::move(rules), {}, most_inputs, in_onnx, true};
}

std::vector<LayerKind> make_kinds() {
  const Rules common{{"name", text}, {"inputs", integers}, {"layout", text}};
  const Rules trained = common + Rules{{"activation", text}, {"use_bias", flag}};
  const Rules window{{"kernel_shape", integers, onnx}, {"strides", integers, onnx}, {"dilations", integers, onnx},
                     {"pads", integers, onnx},         {"auto_pad", text, onnx},    {"padding", text}};
  const Rules global_pool = common + Rules{{"x_scale", real},
                                           {"x_zero_point", integer},
                                           {"y_scale", real},
                                           {"y_zero_point", integer},
                                           {"initializers", text}};
  const Rules pool =
      global_pool + window + Rules{{"ceil_mode", flag, onnx}, {"edges", text}, {"output_shape", integers}};
  const Rules average = pool + Rules{{"count_include_pad", flag, onnx}};
  const Rules power{{"p", real, onnx}};
  const Rules unpool{{"kernel_shape", integers, onnx},
                     {"strides", integers, onnx},
                     {"pads", integers, onnx},
                     {"output_shape", integers},
                     {"pooling", text}};
  const Rules quantization = common + Rules{{"scale", real}, {"zero_point", integer}};
  const Rules softmax = common + Rules{{"axis", integer, onnx}, {"through_last_axis", flag}};
  const Rules gemm{{"out_features", integer},
                   {"alpha", real, onnx},
                   {"beta", real, onnx},
                   {"transA", flag, onnx},
                   {"transB", flag, onnx}};
  return {
      {"Add", build_add, common, {"B"}, 2},
      of_any_type("AveragePool", build_pool, average, onnx),
      {"Conv", build_conv, trained + window + Rules{{"out_channels", integer}, {"group", integer, onnx}}, {"W", "B"}},
      {"DequantizeLinear", build_dequantize, quantization},
      of_any_type("Flatten", build_flatten, common + Rules{{"axis", integer, onnx}}, onnx),
      {"Gemm", build_gemm, trained + gemm, {"B", "C"}},
      of_any_type("GlobalAveragePool", build_pool, global_pool, onnx),
      of_any_type("GlobalLpPool", build_pool, global_pool + power, onnx),
      of_any_type("GlobalMaxPool", build_pool, global_pool, onnx),
      of_any_type("GlobalRmsPool", build_pool, global_pool, !onnx),
      of_any_type("GlobalSumPool", build_pool, global_pool, !onnx),
      of_any_type("Identity", build_identity, common + Rules{{"activation", text}}, onnx),
      {"LogSoftmax", build_softmax, softmax},
      of_any_type("LpPool", build_pool, pool + power, onnx),
      {"MatMul", build_matmul, common + Rules{{"out_features", integer}}, {"B"}},
      of_any_type("MaxPool", build_pool, pool + Rules{{"storage_order", flag, onnx}}, onnx),
      of_any_type("MaxPoolIndices", build_pool_indices, common, !onnx),
      of_any_type("MaxUnpool", build_unpool, common + unpool, onnx, 2),
      of_any_type("Output", build_identity, common, !onnx),
      {"Pad", build_pad,
       common + Rules{{"pads", integers, onnx}, {"mode", text, onnx}, {"value", real, onnx}, {"axes", integers}}},
      {"QuantizeLinear", build_quantize, quantization + Rules{{"dtype", text}}},
      {"Relu", build_elementwise<Function::relu>, common},
      of_any_type("Reshape", build_reshape,
                  common + Rules{{"shape", integers}, {"batch_size", integer}, {"allowzero", flag, onnx}}, onnx),
      of_any_type("RmsPool", build_pool, average, !onnx),
      {"Sigmoid", build_elementwise<Function::sigmoid>, common},
      {"Softmax", build_softmax, softmax},
      of_any_type("SumPool", build_pool, pool, !onnx),
      {"Tanh", build_elementwise<Function::tanh>, common},
      {"Transpose", build_transpose, common + Rules{{"perm", integers, onnx}}},
  };
}

}  // namespace

const std::vector<LayerKind>& layer_kinds() {
  static const std::vector<LayerKind> kinds = make_kinds();
  return kinds;
}

const LayerKind* find_layer_kind(std::string_view op_type) {
  const auto found =
      std::ranges::find_if(layer_kinds(), [&](const LayerKind& kind) { return is_one_of(op_type, {kind.name}); });
  return found == layer_kinds().end() ? nullptr : &*found;
}

std::string_view activation_op_type(std::string_view name) {
  struct Activation {
    std::string_view name;
    std::string_view op_type;
  };
  constexpr std::array<Activation, 6> activations{{{"linear", "Identity"},
                                                   {"relu", "Relu"},
                                                   {"tanh", "Tanh"},
                                                   {"sigmoid", "Sigmoid"},
                                                   {"softmax", "Softmax"},
                                                   {"log_softmax", "LogSoftmax"}}};
  for (const Activation& activation : activations) {
    if (is_one_of(name, {activation.name})) return activation.op_type;
  }
  unsupported("the activation must be one of ", names_in(activations), ", but is ", Quoted{name});
}

std::optional<Extents> LayerContext::stored_extents(std::string_view name) const {
  if (stored_.empty()) return std::nullopt;
  const auto found = stored_[index_].find(name);
  return found == stored_[index_].end() ? std::nullopt : std::optional(found->second.extents());
}

Value LayerContext::weight(std::string_view name, const Extents& extents, std::int64_t fans) {
  if (!stored_.empty()) {
    const auto found = stored_extents(name);
    if (!found) fail(Status::file_error, "the weight ", name, ", of shape ", extents, ", is missing");
    if (*found != extents)
      invalid("the weight ", name, " must have the shape ", extents, ", but has the shape ", *found);
  }
  const double bound = fans == 0 ? 0 : std::sqrt(6 / static_cast<double>(fans));
  architecture_.weights.push_back({index_, std::string(name), extents, architecture_.parameter_count, bound});
  architecture_.parameter_count = checked_product(1, architecture_.parameter_count + checked_product(span_of(extents)));
  return graph_inputs_.emplace_back(inputs[0].builder().input({architecture_.type, shape_of(span_of(extents))}));
}

std::optional<ConstView> LayerContext::constant(std::string_view name) {
  if (!stored_extents(name)) return std::nullopt;
  return architecture_.constants.emplace_back(Constant{index_, std::string(name), stored_[index_].find(name)->second})
      .values.view();
}

std::int64_t LayerContext::size(const std::string& name, std::string_view weight, std::size_t axis) const {
  const auto extents = stored_extents(weight);
  if (extents && axis < extents->size()) attributes().try_emplace(name, (*extents)[axis]);
  const std::int64_t value = required(read_integer(attributes(), name), name);
  if (value < 1) invalid(name, " must be at least 1, but is ", value);
  return checked_product(1, value);
}

void LayerContext::note_disagreement(std::string_view what) const {
  architecture_.disagreements.push_back(
      Text::of("node ", Quoted{read_text(attributes(), "name").value_or("")}, ": ", what).str());
}

bool LayerContext::use_bias(std::string_view bias) {
  attributes().try_emplace("use_bias", std::int64_t{stored_.empty() || stored_extents(bias) ? 1 : 0});
  return required(read_flag(attributes(), "use_bias"), "use_bias");
}

}  // namespace neurtran
