#include "nn/layers/graph_parts.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <memory>
#include <span>
#include <vector>

namespace neurtran {

GraphPart graph_part_of(const layers::Input& input) {
  constexpr std::array<GraphPart, 5> parts{
      {{}, {Symbol::nodes}, {Symbol::edges}, {Symbol::edges, Symbol::nodes}, {Symbol::nodes, Symbol::samples}}};
  return parts[static_cast<std::size_t>(input.graph_part)];
}

ElementKind element_kind_of(const layers::Input& input) {
  return graph_part_of(input).points_to == Symbol::one ? element_kind_for(input.element_type) : ElementKind::int64;
}

void check_graph_parts(std::span<const std::unique_ptr<TypedLayer>> inputs) {
  std::vector<GraphPart> parts;
  bool has_whole_shape = false;
  for (const std::unique_ptr<TypedLayer>& layer : inputs) {
    parts.push_back(graph_part_of(*layer->as<layers::Input>()));
    has_whole_shape = has_whole_shape || layer->as<layers::Input>()->whole_shape;
  }
  const auto count = [&](Symbol symbol, Symbol GraphPart::* side) { return std::ranges::count(parts, symbol, side); };
  if (count(Symbol::samples, &GraphPart::rows) == std::ssize(parts)) return;
  if (has_whole_shape) invalid("the inputs of a network on graphs cannot have a whole_shape");
  if (count(Symbol::nodes, &GraphPart::rows) == 0) invalid("a network with edges needs an input for its nodes");
  if (count(Symbol::nodes, &GraphPart::points_to) != (count(Symbol::edges, &GraphPart::rows) > 0 ? 1 : 0))
    invalid("a network with inputs for edges needs exactly one edge_list");
  if (count(Symbol::samples, &GraphPart::points_to) > 1) invalid("a network can have only one input node_graphs");
}

}  // namespace neurtran
