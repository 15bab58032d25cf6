// PyTorch's older exporter writes parameters and buffers alike, and gives what it computes from them a name such as
// "onnx::MatMul_7". It names a node after the modules around it, as in "/body/body.0/MatMul".
#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/attributes.hpp"
#include "io/onnx/torch_roles.hpp"
#include "io/onnx/uses.hpp"
#include "nn/model/unsettled.hpp"

namespace neurtran::io::onnx {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

/// Whether the exporter has made the array. A file that has lost its metadata has the default exporter's names.
bool is_exporters(std::string_view name) {
  return name.starts_with("onnx::") || unnumbered(name).empty() || unnumbered(name) == "val";
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// Whether the layers of `torch.nn` keep a parameter under this name.
bool is_layer_parameter(std::string_view name) {
  const std::string_view part = last_part(name);
  return part == "weight" || part == "bias" || part == "in_proj_weight" || part == "in_proj_bias" ||
         part.starts_with("weight_ih") || part.starts_with("weight_hh") || part.starts_with("bias_ih") ||
         part.starts_with("bias_hh");
}

bool is_recurrence(const Node& node) { return is_one_of(node.op_type, {"RNN", "GRU", "LSTM"}); }

/// A node's name without the numbers that the exporter gives to the later calls of a module: "/fc_1/MatMul".
std::string first_call_of(std::string_view name) {
  std::string plain;
  while (!name.empty()) {
    const std::string_view part = name.substr(0, name.find('/'));
    const std::size_t end = part.find_last_not_of("0123456789");
    plain.append(end != nowhere && part[end] == '_' ? part.substr(0, end) : part).append("/");
    name.remove_prefix(std::min(name.size(), part.size() + 1));
  }
  return plain;
}

class LayerFinder {
 public:
  LayerFinder(File& file, const std::filesystem::path& path) : file_(file), path_(path), uses_(file) {
    for (const Node& node : file.nodes) node_names_.insert(node.name);
  }

  Roles read() {
    for (const auto& entry : uses_.differentiable()) roles_[entry.first] = role_of(entry.first);
    find_equal_copies();
    for (auto& [name, tensor] : file_.constants) {
      if (tensor.original.empty() || !tensor.is_initializer) continue;
      if (!is_same_array(name, tensor.original)) {
        tensor.original = {};
      } else if (roles_.contains(name)) {
        roles_.try_emplace(tensor.original, roles_.at(name));  // Nodes may take only the copy.
      }
    }
    find_transposed_copies();
    return roles_;
  }

 private:
  /// Whether the product is all that its module does, but for adding its own bias.
  [[nodiscard]] bool is_linear_layer(const Node& product) const {
    const std::string_view bias = uses_.bias_of(product);
    const bool has_bias = is_layer_parameter(bias);
    if (!product.name.starts_with('/') || last_part(bias) == "in_proj_bias") return has_bias;
    const std::string_view module = product.name.substr(0, product.name.rfind('/') + 1);
    const std::size_t dot = bias.rfind('.');
    if (has_bias && dot != nowhere && module.find(last_part(bias.substr(0, dot))) == nowhere) return false;
    auto next = node_names_.lower_bound(module);
    for (int i = 0; i < (has_bias ? 2 : 1) && next != node_names_.end(); ++i) ++next;
    return next == node_names_.end() || !next->starts_with(module);
  }

  [[nodiscard]] Role role_of(std::string_view name) const {
    const Use* const use = uses_.as_weight(name);
    if (is_layer_parameter(name)) return {Role::weight, use != nullptr ? "" : unsettled::unmarked};
    if (!is_exporters(name)) return {Role::constant, unsettled::unmarked};
    if (unnumbered(name) == "val" &&
        (use == nullptr ? is_one_number(file_.constants.at(name)) : use->node->op_type.ends_with("Normalization")))
      return {};  // It is a literal, or stands in for the weights of a normalisation that has none.
    if (use == nullptr) return {Role::constant, unsettled::folded};
    const Node& node = *use->node;
    const bool is_layer = is_recurrence(node) || node.op_type == "PRelu" || uses_.follows_groups(node) ||
                          (node.op_type == "MatMul" && use->input == 1 && is_linear_layer(node));
    return {Role::weight, is_layer ? "" : unsettled::folded};
  }

  /// With `keep_initializers_as_inputs`, each call of a layer has its own transposed copy of the weight.
  void find_equal_copies() {
    std::map<std::pair<std::vector<std::int64_t>, std::string_view>, std::string_view> first_with;
    for (const auto& entry : uses_.differentiable()) {
      Tensor& tensor = file_.constants.at(entry.first);
      if (!is_exporters(entry.first) || !tensor.original.empty() || !tensor.raw_data) continue;
      const auto [first, is_new] = first_with.try_emplace({tensor.dims, *tensor.raw_data}, entry.first);
      if (!is_new) tensor.original = first->second;
    }
  }

  /// The exporter stores equal arrays once, whether they are one parameter or several. It keeps their authors' names.
  bool is_same_array(std::string_view copy, std::string_view original) {
    if (!is_exporters(copy)) return copy.starts_with('/');
    const Use* const a = uses_.as_weight(copy);
    const Use* const b = uses_.as_weight(original);
    if (a == nullptr || b == nullptr) return false;
    const bool may_be_one_module = first_call_of(a->node->name) == first_call_of(b->node->name);
    const bool is_product = a->node->op_type == "MatMul";
    if (may_be_one_module && is_product && uses_.bias_of(*a->node) == uses_.bias_of(*b->node)) return true;
    if (may_be_one_module || is_product || is_recurrence(*a->node))
      roles_[copy].unsettled = roles_[original].unsettled = unsettled::merged;
    return false;
  }

  /// The first row and the first column of a matrix, which tell it from others.
  [[nodiscard]] std::pair<std::vector<double>, std::vector<double>> borders_of(const Tensor& matrix) const {
    const Array values = read_values(matrix, path_);
    const ConstView all = values.view();
    const auto line = [&](std::int64_t count, std::int64_t stride) {
      std::vector<double> numbers(static_cast<std::size_t>(count));
      copy(ConstView(all.data(), all.type(), {&count, 1}, {&stride, 1}), {numbers.data(), {count}});
      return numbers;
    };
    return {line(matrix.dims[1], 1), line(matrix.dims[0], matrix.dims[1])};
  }

  /// A weight that a Linear layer shares with another layer is stored twice: as it is, and transposed.
  void find_transposed_copies() {
    std::array<std::multimap<std::vector<std::int64_t>, std::string_view>, 2> matrices;  // Authors', and exporter's.
    for (const auto& entry : uses_.differentiable()) {
      std::vector<std::int64_t> dims = file_.constants.at(entry.first).dims;
      if (dims.size() != 2 || std::ranges::min(dims) < 1) continue;
      if (is_exporters(entry.first)) std::ranges::reverse(dims);
      matrices[is_exporters(entry.first) ? 1 : 0].emplace(dims, entry.first);
    }
    std::map<std::pair<std::vector<double>, std::vector<double>>, std::string_view> by_borders;
    for (const auto& [dims, name] : matrices[0]) {
      if (matrices[1].contains(dims)) by_borders[borders_of(file_.constants.at(name))] = name;
    }
    for (const auto& [dims, name] : matrices[1]) {
      if (!matrices[0].contains(dims)) continue;
      const auto [row, column] = borders_of(file_.constants.at(name));
      const auto found = by_borders.find({column, row});
      if (found != by_borders.end() && found->first == std::pair(column, row))
        roles_[name].unsettled = roles_[found->second].unsettled = unsettled::copied;
    }
  }

  File& file_;
  const std::filesystem::path& path_;
  Uses uses_;
  std::set<std::string_view> node_names_;
  Roles roles_;
};

}  // namespace

Roles roles_of_torch_layers(File& file, const std::filesystem::path& path) { return LayerFinder(file, path).read(); }

}  // namespace neurtran::io::onnx
