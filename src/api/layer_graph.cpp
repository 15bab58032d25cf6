#include "neurtran/layer_graph.hpp"

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "neurtran/expressions.hpp"

namespace neurtran {

std::vector<std::int64_t> LayerGraph::places_of(const Nodes& nodes) {
  std::vector<std::int64_t> places;
  for (const LayerNode& node : nodes.all) places.push_back(static_cast<std::int64_t>(add(node).place_));
  return places;
}

LayerNode LayerGraph::add(const LayerNode& expression) {
  if (expression.place_ >= entries_.size() || entries_[expression.place_].stamp != expression.stamp_)
    invalid("a node belongs to another graph, or to none");
  return expression.formula_.empty() ? expression : add(expression_layer(expression.formula_));
}

LayerNode LayerGraph::add(Layer layer, const Nodes& inputs) { return add(std::vector{std::move(layer)}, inputs); }

LayerNode LayerGraph::add(const std::vector<Layer>& layers, const Nodes& inputs) {
  static std::atomic<std::uint64_t> last_stamp{0};
  const std::vector<std::int64_t> sources = places_of(inputs);
  if (layers.empty()) invalid("add needs at least one layer");
  LayerNode node;
  for (Layer layer : layers) {
    layer.set("inputs", node.stamp_ == 0 ? sources : places_of(node));
    node.place_ = layers_.size();
    node.stamp_ = ++last_stamp;
    layers_.push_back(std::move(layer));
    entries_.push_back({node.stamp_, sources});
    node.family_ = entries_[0].stamp;
  }
  return node;
}

LayerNode LayerGraph::again(const LayerNode& node, const Nodes& inputs, const Nodes& from) {
  const LayerNode last = add(node);
  Layer repeated{"Again", {{"to", places_of(last)}}};
  return add(repeated.set("from", from.all.empty() ? entries_[last.place_].call_inputs : places_of(from)), inputs);
}

void LayerGraph::output(const LayerNode& node, const std::string& name) {
  Layer layer{"Output"};
  add(name.empty() ? layer : layer.name(name), node);
}

const std::vector<Layer>& LayerGraph::layers() const {
  if (std::ranges::count(layers_, "Output", &Layer::op_type) == 0)
    invalid("the graph has no output; choose one with its call output");
  return layers_;
}

}  // namespace neurtran
