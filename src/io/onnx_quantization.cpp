#include "io/onnx_quantization.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/attributes.hpp"
#include "base/data_type.hpp"

namespace neurtran::io::onnx {
namespace {

constexpr std::int64_t uint8_type = 2;

class Folder {
 public:
  Folder(File& file, const std::filesystem::path& path) : file_(file), path_(path) {
    for (const Tensor& tensor : file.initializers) constants_[tensor.name] = &tensor;
    for (const ValueInfo& input : file.inputs) {
      if (!constants_.contains(input.name) && element_type_ == 0) element_type_ = input.element_type;
    }
    for (const ValueInfo& output : file.outputs) readers_.emplace(output.name, nullptr);
    for (Node& node : file.nodes) {
      for (const std::string_view input : node.inputs) readers_.emplace(input, &node);
      if (node.outputs.empty()) continue;
      producers_[node.outputs[0]] = &node;
      if (node.op_type == "Constant" && node.tensor) constants_[node.outputs[0]] = &*node.tensor;
    }
  }

  void fold() {
    for (Node& node : file_.nodes) {
      if (!node.op_type.ends_with("Pool") || node.inputs.empty() || node.outputs.empty()) continue;
      in_context([&] { node.is_standard() ? fold_neighbours(node) : fold_operands(node); }, "node ",
                 Quoted{node.label()});
    }
    std::vector<Node> kept;
    for (Node& node : file_.nodes) {
      if (!folded_.contains(&node)) kept.push_back(std::move(node));
    }
    file_.nodes = std::move(kept);
  }

 private:
  [[nodiscard]] double number(std::string_view name, std::optional<std::int64_t> element_type) const {
    const auto found = constants_.find(name);
    if (found == constants_.end()) unsupported(Quoted{name}, " must be an initialiser or a constant, but is not");
    if (element_type && found->second->element_type != element_type)
      unsupported("the zero point ", Quoted{name}, " must have the type of the model's input");
    return only_number(read_values(*found->second, path_).view(), name);
  }

  /// Reads a scale and, if it follows, a zero point from the inputs of `source`.
  void read(Node& pooling, const std::string& side, const Node& source, std::size_t first) const {
    const auto input = [&](std::size_t i) { return i < source.inputs.size() ? source.inputs[i] : std::string_view(); };
    pooling.own_attributes[side + "_scale"] = number(input(first), std::nullopt);
    pooling.own_attributes[side + "_zero_point"] =
        input(first + 1).empty() ? 0 : number(input(first + 1), element_type_);
  }

  void fold_operands(Node& node) const {
    constexpr std::string_view prefix = "QLinear";
    if (node.domain != "com.microsoft" || !node.op_type.starts_with(prefix) || !node.op_type.ends_with("AveragePool"))
      return;
    read(node, "x", node, 1);
    read(node, "y", node, 3);
    node.own_attributes["layout"] =
        read_flag(node.attributes, "channels_last").value_or(false) ? "channels_last" : "channels_first";
    node.attributes.erase("channels_last");
    node.op_type.remove_prefix(prefix.size());
    node.domain = {};
    node.inputs.resize(1);
  }

  void fold_neighbours(Node& node) {
    const auto producer = producers_.find(node.inputs[0]);
    if (producer == producers_.end() || readers_.count(node.outputs[0]) != 1) return;
    const auto is = [](const Node* other, std::string_view op_type) {
      return other != nullptr && other->is_standard() && other->op_type == op_type && !other->inputs.empty() &&
             !other->outputs.empty();
    };
    const Node* const before = producer->second;
    const Node* const after = readers_.find(node.outputs[0])->second;
    if (!is(before, "DequantizeLinear") || !is(after, "QuantizeLinear") || after->inputs[0] != node.outputs[0]) return;
    const bool has_zero_point = after->inputs.size() > 2 && !after->inputs[2].empty();
    const std::int64_t stated_type = read_integer(after->attributes, "output_dtype").value_or(0);
    if (!has_zero_point && (stated_type == 0 ? uint8_type : stated_type) != element_type_) return;
    read(node, "x", *before, 1);
    read(node, "y", *after, 1);
    if (++folded_reads_[before] == readers_.count(node.inputs[0])) folded_.insert(before);
    folded_.insert(after);
    node.inputs[0] = before->inputs[0];
    node.outputs[0] = after->outputs[0];
  }

  File& file_;
  const std::filesystem::path& path_;
  std::int64_t element_type_ = 0;
  std::map<std::string_view, const Tensor*> constants_;
  std::map<std::string_view, const Node*> producers_;
  std::multimap<std::string_view, const Node*> readers_;  ///< Null for an output of the graph.
  std::map<const Node*, std::size_t> folded_reads_;
  std::set<const Node*> folded_;
};

}  // namespace

void fold_quantized_poolings(File& file, const std::filesystem::path& path) { Folder(file, path).fold(); }

}  // namespace neurtran::io::onnx
