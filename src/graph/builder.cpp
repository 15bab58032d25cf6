#include "graph/builder.hpp"

#include <algorithm>
#include <optional>
#include <string>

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

Graph Builder::finish(const Values& inputs, const Values& outputs) const {
  std::vector<bool> needed(entries_.size());
  std::vector<bool> given(entries_.size());
  for (const Value input : inputs) given[input.id()] = true;
  const auto is_needed = [&](const Node& node) {
    return std::ranges::any_of(node.outputs, [&](ValueId id) { return needed[id] && !given[id]; });
  };
  for (const Value output : outputs) needed[output.id()] = true;
  for (std::size_t i = nodes_.size(); i-- > 0;) {
    if (!is_needed(nodes_[i])) continue;
    for (const ValueId input : nodes_[i].inputs) needed[input] = true;
  }

  Graph graph;
  std::vector<std::optional<ValueId>> renamed(entries_.size());
  const auto define = [&](ValueId id) {
    graph.types.push_back(entries_[id].type);
    return renamed[id].emplace(graph.types.size() - 1);
  };
  const auto use = [&](ValueId id) {
    const std::optional<ValueId> name = renamed[id];
    if (!name) fail(Status::internal_error, "a graph depends on a value that is not among its inputs");
    return *name;
  };
  for (const Value input : inputs) graph.inputs.push_back(define(input.id()));
  for (const Node& node : nodes_) {
    if (!is_needed(node)) continue;
    Node& copy = graph.nodes.emplace_back(node);
    std::ranges::transform(copy.inputs, copy.inputs.begin(), use);
    std::ranges::transform(copy.outputs, copy.outputs.begin(), define);
  }
  for (const Value output : outputs) graph.outputs.push_back(use(output.id()));
  return graph;
}

Graph rewritten(const Graph& graph, const Rewrite& rewrite) {
  Builder builder;
  const Values inputs = builder.inputs_like(graph);
  return builder.finish(inputs, builder.include(graph, inputs, rewrite));
}

}  // namespace neurtran
