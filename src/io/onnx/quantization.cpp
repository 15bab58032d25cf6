#include "io/onnx/quantization.hpp"

#include <algorithm>
#include <map>

#include "base/attributes.hpp"
#include "base/data_type.hpp"

namespace neurtran::io::onnx {
namespace {

constexpr std::string_view quantize = "QuantizeLinear";
constexpr std::string_view dequantize = "DequantizeLinear";

bool is(const Node& node, std::string_view op_type) {
  return node.is_standard() && node.op_type == op_type && !node.inputs.empty() && !node.outputs.empty();
}

void spell_out_operators(File& file) {
  constexpr std::string_view prefix = "QLinear";
  std::vector<Node> nodes;
  for (Node& node : file.nodes) {
    const bool is_pooling = node.op_type == "QLinearAveragePool" || node.op_type == "QLinearGlobalAveragePool";
    if (node.domain != "com.microsoft" || !is_pooling || node.outputs.empty()) {
      nodes.push_back(std::move(node));
      continue;
    }
    std::vector<std::string_view> inputs = std::move(node.inputs);
    inputs.resize(5);
    const std::string_view output = node.outputs[0];
    const std::string_view before = file.made_names.emplace_back(std::string(output) + " (dequantised input)");
    const std::string_view after = file.made_names.emplace_back(std::string(output) + " (before quantising)");
    const bool is_last = in_context([&] { return read_flag(node.attributes, "channels_last").value_or(false); },
                                    "node ", Quoted{node.label()});
    node.attributes.erase("channels_last");
    nodes.push_back({.op_type = dequantize, .inputs = {inputs[0], inputs[1], inputs[2]}, .outputs = {before}});
    nodes.push_back({.name = node.label(),
                     .op_type = node.op_type.substr(prefix.size()),
                     .inputs = {before},
                     .outputs = {after},
                     .attributes = node.attributes,
                     .own_attributes = {{"layout", is_last ? "channels_last" : "channels_first"},
                                        {"refuse_disputed", std::int64_t{1}}}});
    nodes.push_back({.op_type = quantize, .inputs = {after, inputs[3], inputs[4]}, .outputs = {output}});
  }
  file.nodes = std::move(nodes);
}

void read_operands(Node& node, const File& file, const std::filesystem::path& path) {
  const auto operand = [&](std::size_t i) {
    const auto found = file.constants.find(node.inputs[i]);
    if (found == file.constants.end())
      unsupported(Quoted{node.inputs[i]}, " must be an initialiser or a constant, but is not");
    return read_values(found->second, path);
  };
  node.inputs.resize(3);
  node.own_attributes["scale"] = only_number(operand(1).view(), node.inputs[1]);
  const std::int64_t stated = read_integer(node.attributes, "output_dtype").value_or(0);
  DataType type =
      stated == 0 || node.op_type == dequantize ? DataType::uint8 : data_type(stated, Text::of("its output"));
  if (!node.inputs[2].empty()) {
    const Array zero_point = operand(2);
    node.own_attributes["zero_point"] = only_number(zero_point.view(), node.inputs[2]);
    type = zero_point.view().type();
  }
  if (node.op_type == quantize) node.own_attributes["dtype"] = std::string(name_of(type));
  // These mean nothing with one scale, and to 8-bit integers.
  for (const char* name : {"axis", "saturate", "block_size", "output_dtype"}) node.attributes.erase(name);
  node.inputs.resize(1);
}

void fold_into_poolings(File& file, DataType type) {
  std::map<std::string_view, const Node*> producers;
  std::map<std::string_view, std::ptrdiff_t> uses;
  for (const ValueInfo& output : file.outputs) ++uses[output.name];
  for (const Node& node : file.nodes) {
    for (const std::string_view input : node.inputs) ++uses[input];
    if (!node.outputs.empty()) producers[node.outputs[0]] = &node;
  }
  const auto producer_of = [&](const Node& node) -> const Node* {
    return node.inputs.empty() || !producers.contains(node.inputs[0]) ? nullptr : producers[node.inputs[0]];
  };
  for (Node& last : file.nodes) {
    const Node* const pooling = is(last, quantize) ? producer_of(last) : nullptr;
    const Node* const first = pooling == nullptr ? nullptr : producer_of(*pooling);
    if (first == nullptr || !is(*first, dequantize) || !pooling->op_type.ends_with("Pool")) continue;
    if (uses[pooling->outputs[0]] != 1 || pooling->outputs.size() != 1 ||
        read_text(last.own_attributes, "dtype") != name_of(type))
      continue;
    Node folded = *pooling;
    for (const auto& [side, from] : {std::pair("x_", first), std::pair<const char*, const Node*>("y_", &last)}) {
      for (const std::string name : {"scale", "zero_point"})
        folded.own_attributes[side + name] = read_real(from->own_attributes, name).value_or(0);
    }
    uses[pooling->outputs[0]] = -1;
    if (--uses[first->outputs[0]] == 0) uses[first->outputs[0]] = -1;
    folded.inputs[0] = first->inputs[0];
    folded.outputs = last.outputs;
    last = std::move(folded);
  }
  std::erase_if(file.nodes, [&](const Node& node) { return !node.outputs.empty() && uses[node.outputs[0]] < 0; });
}

}  // namespace

void read_quantization(File& file, const std::filesystem::path& path, std::optional<DataType> type) {
  spell_out_operators(file);
  bool is_quantized_model = false;
  for (Node& node : file.nodes) {
    if (!is(node, quantize) && !is(node, dequantize)) continue;
    in_context([&] { read_operands(node, file, path); }, "node ", Quoted{node.label()});
    is_quantized_model = true;
  }
  const auto input =
      std::ranges::find_if(file.inputs, [&](const ValueInfo& one) { return !file.constants.contains(one.name); });
  if (!is_quantized_model || input == file.inputs.end()) return;
  const DataType held = type.value_or(data_type(input->element_type, Text::of("the input ", Quoted{input->name})));
  if (is_quantized(held)) fold_into_poolings(file, held);
}

}  // namespace neurtran::io::onnx
