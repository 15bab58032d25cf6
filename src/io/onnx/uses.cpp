#include "io/onnx/uses.hpp"

#include <algorithm>
#include <ranges>

#include "base/data_type.hpp"
#include "nn/layers/layer_kind.hpp"

namespace neurtran::io::onnx {
namespace {

const LayerKind& kind_of(const Node& node) { return *find_layer_kind(node.op_type); }

Slot::Role slot_role(const Use& use) {
  const std::vector<Slot>& slots = kind_of(*use.node).slots;
  return use.input < slots.size() ? slots[use.input].role : Slot::data;
}

bool only_moves(const Node& node) {
  return kind_of(node).has(LayerKind::moves) && !kind_of(node).has(LayerKind::reads_only_shapes);
}

bool takes_gradient(const Use& use) {
  return !is_setting_or_statistic(use) && !kind_of(*use.node).has(LayerKind::reads_only_shapes) &&
         !kind_of(*use.node).has(LayerKind::passes_no_gradient);
}

}  // namespace

bool is_setting_or_statistic(const Use& use) {
  return slot_role(use) == Slot::setting || slot_role(use) == Slot::statistic;
}

Uses::Uses(const File& file) : file_(file) {
  for (const Node& node : file.nodes) {
    if (node.is_marker) continue;
    if (std::ranges::all_of(node.inputs, [&](std::string_view name) { return name.empty() || is_steady(name); })) {
      steady_.insert(node.outputs.begin(), node.outputs.end());
    } else {
      follow_products(node);
    }
  }
  std::set<std::string_view> reached;
  for (const ValueInfo& output : file.outputs) reached.insert(output.name);
  for (const Node& node : std::views::reverse(file.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](std::string_view name) { return reached.contains(name); })) continue;
    const auto passed =
        std::ranges::find_if(node.outputs, [&](std::string_view name) { return as_weight_.contains(name); });
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Use use{&node, i};
      const std::string_view name = node.inputs[i];
      if (name.empty() || !takes_gradient(use)) continue;
      reached.insert(name);
      if (only_moves(node) && passed != node.outputs.end()) as_weight_.emplace(name, as_weight_.at(*passed));
      if (is_weight(use)) as_weight_.emplace(name, use);
      const auto found = file.constants.find(name);
      if (found != file.constants.end() && found->second.is_initializer && holds_reals(found->second.element_type))
        differentiable_[name].push_back(use);
    }
  }
}

// PyTorch writes a group normalisation as one of instances between two reshapes, and then its scale and its bias.
void Uses::follow_products(const Node& node) {
  const std::string_view first = node.inputs[0];
  const std::string_view result = node.outputs[0];
  const bool has_steady_factor = node.inputs.size() == 2 && (is_steady(first) || is_steady(node.inputs[1]));
  const bool scales_groups = node.op_type == "Mul" && has_steady_factor && groups_.contains(first);
  if (node.op_type == "InstanceNormalization") instances_.insert(result);
  if (scales_groups || (node.op_type == "Reshape" && instances_.contains(first))) groups_.insert(result);
  if (scales_groups || (only_moves(node) && node.op_type != "Concat" && bare_products_.contains(first)) ||
      (has_steady_factor && is_one_of(node.op_type, {"MatMul", "Gemm", "Conv", "ConvTranspose"})))
    bare_products_.insert(result);
  if (node.op_type == "Add" && has_steady_factor)
    biases_.emplace(node.inputs[is_steady(first) ? 1 : 0], node.inputs[is_steady(first) ? 0 : 1]);
}

bool Uses::is_steady(std::string_view name) const { return file_.constants.contains(name) || steady_.contains(name); }

bool Uses::is_weight(const Use& use) const {
  const Node& node = *use.node;
  if (!is_steady(node.inputs[use.input]) || steady_.contains(node.outputs[0])) return false;
  if (node.op_type == "Add") return node.inputs.size() == 2 && bare_products_.contains(node.inputs[1 - use.input]);
  return slot_role(use) == Slot::weight || follows_groups(node);
}

const Use* Uses::as_weight(std::string_view name) const {
  const auto found = as_weight_.find(name);
  return found == as_weight_.end() ? nullptr : &found->second;
}

std::string_view Uses::bias_of(const Node& product) const {
  const auto found = biases_.find(product.outputs[0]);
  return found == biases_.end() ? std::string_view() : found->second;
}

bool Uses::follows_groups(const Node& node) const {
  return is_one_of(node.op_type, {"Mul", "Add"}) && groups_.contains(node.inputs[0]);
}

std::string_view unnumbered(std::string_view name) { return name.substr(0, name.find_last_not_of("_0123456789") + 1); }

}  // namespace neurtran::io::onnx
