#include "io/onnx/upgrade.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "nn/layers/layer_kind.hpp"

namespace neurtran::io::onnx {
namespace {

void rename(Attributes& from, const std::string& old_name, Attributes& to, const std::string& new_name) {
  if (const auto entry = from.extract(old_name)) to.insert_or_assign(new_name, std::move(entry.mapped()));
}

Tensor tensor_of(const Node& node) {
  if (node.tensors.contains("value")) return node.tensors.at("value");
  for (const auto& [name, value] : node.attributes) {
    Tensor tensor{.element_type = name.starts_with("value_int") ? int64_type : float32_type};
    if (const auto* real = std::get_if<double>(&value)) tensor.reals = {*real};
    if (const auto* reals = std::get_if<std::vector<double>>(&value)) tensor.reals = *reals;
    if (const auto* integer = std::get_if<std::int64_t>(&value)) tensor.integers = {*integer};
    if (const auto* integers = std::get_if<std::vector<std::int64_t>>(&value)) tensor.integers = *integers;
    if (name == "value_float" && tensor.reals.empty()) tensor.reals = {0};
    if (name == "value_ints" || name == "value_floats")
      tensor.dims = {std::ssize(tensor.reals) + std::ssize(tensor.integers)};
    if (name.starts_with("value_int") || name.starts_with("value_float")) return tensor;
  }
  unsupported("a Constant must hold numbers, in a tensor that is not sparse");
}

/// Whether nothing is left of the node.
bool take_constant(File& file, Node& node) {
  if (node.op_type == "Constant") {
    file.constants.insert_or_assign(node.outputs[0], tensor_of(node));
    return true;
  }
  if (node.op_type == "ConstantOfShape" && node.tensors.contains("value")) {
    node.inputs.resize(1);
    node.inputs.emplace_back(file.made_names.emplace_back(std::string(node.outputs[0]) + " (its value)"));
    file.constants.insert_or_assign(node.inputs.back(), node.tensors.at("value"));
    node.attributes.erase("value");
  }
  if (node.op_type != "Identity" || node.inputs.size() != 1) return false;
  const auto found = file.constants.find(node.inputs[0]);
  if (found == file.constants.end()) return false;
  Tensor copy = found->second;
  copy.original = original_of(file, node.inputs[0]);
  file.constants.insert_or_assign(node.outputs[0], std::move(copy));
  return true;
}

void upgrade_resize(Node& node) {
  Attributes& attributes = node.attributes;
  const bool may_shrink = std::exchange(node.op_type, "Resize") == "Resize";
  if (node.inputs.size() == 2) node.inputs.insert(node.inputs.begin() + 1, "");
  if (const auto height = read_real(attributes, "height_scale"))
    attributes["scales"] =
        std::vector{1.0, 1.0, *height, required(read_real(attributes, "width_scale"), "width_scale")};
  for (const char* name : {"height_scale", "width_scale"}) attributes.erase(name);
  if (read_text(attributes, "mode") == "bilinear")
    attributes.insert_or_assign("mode", Attribute(std::string("linear")));
  attributes.insert_or_assign("coordinate_transformation_mode", Attribute(std::string("asymmetric")));
  attributes.insert_or_assign("nearest_mode", Attribute(std::string(may_shrink ? "opset_10" : "floor")));
}

/// The modes were called bilinear and bicubic.
void upgrade_sampling_mode(Attributes& attributes) {
  const std::string_view mode = read_text(attributes, "mode").value_or("");
  if (mode.starts_with("bi")) attributes.insert_or_assign("mode", Attribute(std::string(mode.substr(2))));
}

/// Whether an operator has meant the same since the first opset.
bool is_ageless(std::string_view op) {
  const LayerKind* const kind = find_layer_kind(op);
  return kind != nullptr && kind->has(LayerKind::elementwise) && !is_one_of(op, {"Cast", "Dropout", "Selu"});
}

void upgrade(Node& node, std::int64_t opset) {
  Attributes& attributes = node.attributes;
  const std::string_view op = node.op_type;
  // ONNX leaves the attributes that start with two underscores to its tools.
  std::erase_if(attributes, [](const auto& entry) { return entry.first.starts_with("__"); });
  if (op.ends_with("Pool") && op != "MaxUnpool" && attributes.contains("auto_pad"))
    node.own_attributes["refuse_disputed"] = std::int64_t{1};
  if (opset < 7) {
    if (op == "PRelu") node.own_attributes["axis"] = std::int64_t{1};
    if (read_integer(attributes, "broadcast") == 0) attributes.erase("axis");
    for (const char* name : {"broadcast", "consumed_inputs", "is_test", "output_sequence"}) attributes.erase(name);
  }
  if (op == "Upsample" || (op == "Resize" && opset < 11)) upgrade_resize(node);
  if (op == "Pad") rename(attributes, "value", attributes, "constant_value");
  if (op == "RNN" || op == "GRU" || op == "LSTM") rename(attributes, "layout", node.own_attributes, "batch_first");
  if (op == "Split" && node.inputs.size() < 2 && !attributes.contains("split"))
    attributes.try_emplace("num_outputs", std::ssize(node.outputs));
  if (op == "Cast" || op == "CastLike") {  // These concern only 8-bit floating point.
    for (const char* name : {"saturate", "round_mode"}) attributes.erase(name);
  }
  if (op == "Clip") {
    std::erase_if(attributes, [](const auto& entry) {
      const double* const limit = std::get_if<double>(&entry.second);
      return limit != nullptr && std::isinf(*limit) && (*limit > 0) == (entry.first == "max");
    });
  }
  if (op == "BatchNormalization") {
    if (read_integer(attributes, "spatial") == 0) unsupported("it has statistics for each cell");
    attributes.erase("spatial");
    if (node.outputs.size() > 1) attributes["training_mode"] = std::int64_t{1};
  }
  if (op == "Scatter") node.op_type = "ScatterElements";
  if (op == "DFT" && opset < 20) attributes.try_emplace("axis", std::int64_t{1});
  if (op == "GridSample" && opset < 20) upgrade_sampling_mode(attributes);
  if (op == "Softmax" || op == "LogSoftmax" || op == "Hardmax") {
    attributes.try_emplace("axis", std::int64_t{opset < 13 ? 1 : -1});
    if (opset < 13) node.own_attributes["through_last_axis"] = std::int64_t{1};
  }
}

/// Whether the node's numbers stay the same if its input loses a leading axis of the extent 1.
bool ignores_leading_axes(const Node& node) {
  const LayerKind* const kind = find_layer_kind(node.op_type);
  return is_one_of(node.op_type, {"Gemm", "MatMul"}) ||
         (kind != nullptr && kind->has(LayerKind::elementwise) && !node.attributes.contains("axis") &&
          !node.own_attributes.contains("axis"));
}

/// A Squeeze without axes drops the axis of a batch of one. It may keep that axis only where no later node can tell.
void mark_squeezes(File& file) {
  std::set<std::string_view> counted;  // The values whose number of axes matters.
  for (Node& node : std::views::reverse(file.nodes)) {
    const bool matters = std::ranges::any_of(node.outputs, [&](auto name) { return counted.contains(name); });
    if (matters || !ignores_leading_axes(node)) counted.insert(node.inputs.begin(), node.inputs.end());
    if (matters && node.op_type == "Squeeze" && !node.attributes.contains("axes"))
      node.own_attributes["drops_lone_sample"] = std::int64_t{1};
  }
}

/// A random node also takes the first input, so that nothing mistakes its result for a constant.
void tie_draws_to_the_input(File& file) {
  const auto input =
      std::ranges::find_if(file.inputs, [&](const ValueInfo& one) { return !file.constants.contains(one.name); });
  for (std::int64_t loops = 0; Node& node : file.nodes) {
    if (node.is_marker) loops += node.op_type == "LoopStart" ? 1 : node.op_type == "LoopEnd" ? -1 : 0;
    const bool draws = node.op_type.starts_with("Random") || node.op_type == "Bernoulli";
    if (!draws || !node.is_standard() || input == file.inputs.end()) continue;
    if (loops > 0) unsupported("node ", Quoted{node.label()}, ": a loop cannot draw random numbers");
    const bool takes_one = node.op_type.ends_with("Like") || node.op_type == "Bernoulli";
    if (node.inputs.size() != (takes_one ? 1 : 0))
      bad_file("node ", Quoted{node.label()}, ": it cannot take ", node.inputs.size(), " inputs");
    node.inputs.push_back(input->name);
  }
}

}  // namespace

void upgrade(File& file) {
  const auto has_changed = [](const Node& node) { return node.is_standard() && !is_ageless(node.op_type); };
  if (file.opset < oldest_opset && std::ranges::any_of(file.nodes, has_changed))
    unsupported("its opset must be at least ", oldest_opset, ", but is ", file.opset);
  std::vector<Node> kept;
  for (Node& node : file.nodes) {
    const auto rewrite = [&] {
      for (std::vector<std::string_view>* names : {&node.inputs, &node.outputs}) {
        while (!names->empty() && names->back().empty()) names->pop_back();
      }
      if (node.outputs.empty() || (node.is_standard() && take_constant(file, node))) return;
      if (node.is_standard()) upgrade(node, file.opset);
      kept.push_back(std::move(node));
    };
    in_context(rewrite, "node ", Quoted{node.label()});
  }
  file.nodes = std::move(kept);
  mark_squeezes(file);
  tie_draws_to_the_input(file);
}

}  // namespace neurtran::io::onnx
