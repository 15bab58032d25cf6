#include "graph/builder.hpp"

#include <algorithm>
#include <string>
#include <unordered_map>

#include "graph/operator.hpp"

namespace neurtran {

const TensorType& Value::tensor_type() const { return builder_->entries_[id_].type; }

const Node* Value::producer() const { return builder_->entries_[id_].producer; }

Values joined(Values front, const Values& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Values part_of(const Values& values, std::size_t first, std::size_t last) {
  return {values.begin() + static_cast<std::ptrdiff_t>(first),
          values.begin() + static_cast<std::ptrdiff_t>(std::min(last, values.size()))};
}

Values without_zeros(Values values) {
  std::erase(values, Value());
  return values;
}

Values spread_over(Values pattern, const Values& values) {
  for (auto next = values.begin(); Value& value : pattern) {
    if (value) value = *next++;
  }
  return pattern;
}

ValueId Builder::add_value(const TensorType& type, const Node* producer) {
  entries_.push_back({type, producer});
  return entries_.size() - 1;
}

Value Builder::input(const TensorType& type) {
  product(type.shape);  // Refuses a size beyond the limit.
  return {*this, add_value(type, nullptr)};
}

Values Builder::inputs_like(const Graph& graph) {
  Values inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(input(graph.types[id]));
  return inputs;
}

Values Builder::values(const std::vector<ValueId>& ids) {
  Values result;
  for (const ValueId id : ids) result.emplace_back(*this, id);
  return result;
}

Values Builder::apply(std::shared_ptr<const Operator> op, const Values& inputs) {
  const Text signature = op->signature();
  std::vector<ValueId> ids(inputs.size());
  std::ranges::transform(inputs, ids.begin(), &Value::id);
  std::size_t hash = std::hash<std::string>{}(signature.str());
  for (const ValueId id : ids) hash = hash * 1'000'003 + id;
  const std::pair key(ids.empty() ? 0 : std::ranges::max(ids), hash);
  auto place = known_.lower_bound(key);
  for (; place != known_.end() && place->first == key; ++place) {
    const Node& earlier = *place->second;
    // A signature prints extents without their steps, so the types must agree too.
    const auto type_of = [&](ValueId id) { return entries_[id].type; };
    if (earlier.inputs == ids && earlier.op->signature().str() == signature.str() &&
        std::ranges::equal(earlier.outputs, op->output_types(inputs), {}, type_of))
      return values(earlier.outputs);
  }

  if (nodes_.size() == max_nodes_) unsupported("a network can come to at most ", max_nodes_, " primitive operations");
  const std::vector<TensorType> types = op->output_types(inputs);
  for (const TensorType& type : types) product(type.shape);
  Node& node = nodes_.emplace_back(Node{std::move(op), std::move(ids), {}, layer_});
  for (const TensorType& type : types) node.outputs.push_back(add_value(type, &node));
  known_.emplace_hint(place, key, &node);
  return values(node.outputs);
}

Values Builder::include(const Graph& graph, const Values& arguments, const Rewrite& rewrite) {
  Values here(graph.types.size());
  const auto look_up = [&](const std::vector<ValueId>& ids) {
    Values found;
    for (const ValueId id : ids) found.push_back(here[id]);
    return found;
  };
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) here[graph.inputs[i]] = arguments[i];
  for (const Node& node : graph.nodes) {
    const Values inputs = look_up(node.inputs);
    layer_ = node.layer;
    Values outputs = rewrite ? rewrite(node, inputs) : Values{};
    if (outputs.empty()) outputs = apply(node.op, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) here[node.outputs[i]] = outputs[i];
  }
  return look_up(graph.outputs);
}

// The time that it takes depends on the size of the result, and not on that of the builder.
Graph Builder::finish(const Values& inputs, const Values& outputs) const {
  Graph graph;
  std::unordered_map<ValueId, ValueId> renamed;
  const auto define = [&](ValueId id) {
    graph.types.push_back(entries_[id].type);
    return renamed[id] = graph.types.size() - 1;
  };
  for (const Value input : inputs) graph.inputs.push_back(define(input.id()));
  std::map<ValueId, const Node*> needed;  // By their first outputs, which ascend in the order of the nodes.
  std::vector<ValueId> waiting(outputs.size());
  std::ranges::transform(outputs, waiting.begin(), &Value::id);
  while (!waiting.empty()) {
    const ValueId id = waiting.back();
    waiting.pop_back();
    if (renamed.contains(id)) continue;
    const Node* const node = entries_[id].producer;
    if (node == nullptr) fail(Status::internal_error, "a graph depends on a value that is not among its inputs");
    if (needed.emplace(node->outputs[0], node).second)
      waiting.insert(waiting.end(), node->inputs.begin(), node->inputs.end());
  }
  for (const auto& entry : needed) {
    Node& copy = graph.nodes.emplace_back(*entry.second);
    for (ValueId& input : copy.inputs) input = renamed.at(input);
    for (ValueId& output : copy.outputs) output = define(output);
  }
  for (const Value output : outputs) graph.outputs.push_back(renamed.at(output.id()));
  return graph;
}

Graph rewritten(const Graph& graph, const Rewrite& rewrite) {
  Builder builder;
  const Values inputs = builder.inputs_like(graph);
  return builder.finish(inputs, builder.include(graph, inputs, rewrite));
}

}  // namespace neurtran
