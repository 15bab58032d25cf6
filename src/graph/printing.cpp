#include "graph/printing.hpp"

#include <optional>
#include <sstream>

#include "graph/operator.hpp"

namespace neurtran {

Text& operator<<(Text& text, const TensorType& type) { return text << type.type << type.shape; }

Text signature_of(const Graph& graph) {
  Text text;
  for (const Node& node : graph.nodes) {
    text << "; " << node.op->signature();
    for (const ValueId input : node.inputs) text << " %" << input;
  }
  for (const ValueId output : graph.outputs) text << ", %" << output;
  return text;
}

std::string indented(const std::string& lines) {
  std::istringstream stream(lines);
  std::string moved;
  for (std::string line; std::getline(stream, line);) moved.append("    ").append(line).append("\n");
  return moved;
}

std::string listing_of(const Graph& graph, const LayerLabels& labels) {
  Text text;
  const auto list = [&](const std::vector<ValueId>& values, bool with_types) {
    for (const char* separator = ""; const ValueId value : values) {
      text << std::exchange(separator, ", ") << "%" << value;
      if (with_types) text << ": " << graph.types[value];
    }
  };
  for (const ValueId input : graph.inputs) {
    list({input}, true);
    text << " = input\n";
  }
  for (std::optional<std::size_t> layer; const Node& node : graph.nodes) {
    if (std::exchange(layer, node.layer) != node.layer) text << "# " << labels(node.layer) << "\n";
    list(node.outputs, true);
    text << " = " << node.op->description() << (node.inputs.empty() ? "" : " <- ");
    list(node.inputs, false);
    text << "\n";
    if (const Graph* const body = node.op->body()) text << indented(listing_of(*body, labels));
  }
  text << "return ";
  list(graph.outputs, false);
  return (text << "\n").str();
}

}  // namespace neurtran
