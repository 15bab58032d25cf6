#include "nn/layers/graph_parts.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/attributes.hpp"

namespace neurtran {

GraphPart read_graph_part(const Attributes& attributes) {
  struct Named {
    std::string_view name;
    GraphPart part;
  };
  constexpr std::array<Named, 4> parts{{{"nodes", {Symbol::nodes}},
                                        {"edges", {Symbol::edges}},
                                        {"edge_list", {Symbol::edges, Symbol::nodes}},
                                        {"node_graphs", {Symbol::nodes, Symbol::samples}}}};
  const auto text = read_text(attributes, "graph_part");
  if (!text) return {};
  for (const auto& [name, part] : parts) {
    if (is_one_of(*text, {name})) return part;
  }
  unsupported("graph_part must be one of ", names_in(parts), ", but is ", Quoted{*text});
}

void check_graph_parts(std::span<const Layer> layers) {
  std::vector<GraphPart> parts;
  for (const Layer& layer : layers) {
    if (layer.op_type == "Input") parts.push_back(read_graph_part(layer.attributes));
  }
  const auto count = [&](Symbol symbol, Symbol GraphPart::* side) { return std::ranges::count(parts, symbol, side); };
  if (count(Symbol::samples, &GraphPart::rows) == std::ssize(parts)) return;
  if (std::ranges::any_of(layers, [](const Layer& layer) { return layer.attributes.contains("whole_shape"); }))
    invalid("the inputs of a network on graphs cannot have a whole_shape");
  if (count(Symbol::nodes, &GraphPart::rows) == 0) invalid("a network with edges needs an input for its nodes");
  if (count(Symbol::nodes, &GraphPart::points_to) != (count(Symbol::edges, &GraphPart::rows) > 0 ? 1 : 0))
    invalid("a network with inputs for edges needs exactly one edge_list");
  if (count(Symbol::samples, &GraphPart::points_to) > 1) invalid("a network can have only one input node_graphs");
}

}  // namespace neurtran
