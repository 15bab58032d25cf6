#include "io/onnx/masked_fills.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/attributes.hpp"
#include "io/onnx/rewriter.hpp"

namespace neurtran::io::onnx {
namespace {

/// Drops the nodes that led to the `orphans` and lead to nothing else.
void drop_orphans(File& file, std::set<std::string_view> orphans) {
  std::set<std::string_view> used;
  for (const ValueInfo& output : file.outputs) used.insert(output.name);
  std::vector<Node> kept;
  for (; !file.nodes.empty(); file.nodes.pop_back()) {
    Node& node = file.nodes.back();
    const bool is_idle =
        node.outputs.size() == 1 && orphans.contains(node.outputs[0]) && !used.contains(node.outputs[0]);
    (is_idle ? orphans : used).insert(node.inputs.begin(), node.inputs.end());
    if (!is_idle) kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  file.nodes = std::move(kept);
}

}  // namespace

void resolve_masked_fills(File& file) {
  // Each of these leads from a value to the mask or the one number that it comes from.
  std::map<std::string_view, std::string_view> places;
  std::map<std::string_view, std::string_view> rows_of_places;
  std::map<std::string_view, std::string_view> numbers;
  for (const auto& [name, tensor] : file.constants) {
    if (tensor.dims.empty()) numbers[name] = name;
  }
  std::set<std::string_view> orphans;
  Rewriter out(file);
  out.rewrite_all([&](const Node& node) {
    if (!node.is_standard() || node.inputs.empty() || node.outputs.size() != 1) return false;
    const std::string_view x = node.inputs[0];
    const std::string_view y = node.outputs[0];
    if (node.op_type == "NonZero") places[y] = x;
    if (node.op_type == "Transpose" && places.contains(x) &&
        read_integer_list(node.attributes, "perm").value_or(std::vector<std::int64_t>()) !=
            std::vector<std::int64_t>{0, 1})
      rows_of_places[y] = places[x];
    if (is_one_of(node.op_type, {"Expand", "Reshape", "Identity"}) && numbers.contains(x)) numbers[y] = numbers[x];
    if (node.op_type != "ScatterND" || node.inputs.size() != 3 || !rows_of_places.contains(node.inputs[1]) ||
        !numbers.contains(node.inputs[2]) || read_text(node.attributes, "reduction").value_or("none") != "none")
      return false;
    // The reshape fails if the mask stands for anything but single elements.
    const std::string_view mask = out.apply("Reshape", {rows_of_places[node.inputs[1]], out.apply("Shape", {x})});
    out.finish(out.apply("Where", {out.apply("Cast", {mask}, {{"to", bool_type}}), numbers[node.inputs[2]], x}), y);
    orphans.insert({node.inputs[1], node.inputs[2]});
    return true;
  });
  if (!orphans.empty()) drop_orphans(file, std::move(orphans));
}

}  // namespace neurtran::io::onnx
