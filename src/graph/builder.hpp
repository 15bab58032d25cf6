#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <memory_resource>
#include <utility>
#include <vector>

#include "graph/graph.hpp"

namespace neurtran {

class Builder;

/// A value of a graph under construction. An empty one stands for a tangent or cotangent that is zero.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  friend bool operator==(Value, Value) = default;

  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] ValueId id() const { return id_; }
  [[nodiscard]] const TensorType& tensor_type() const;
  [[nodiscard]] DataType type() const { return tensor_type().type; }
  [[nodiscard]] const Shape& shape() const { return tensor_type().shape; }
  [[nodiscard]] std::size_t rank() const { return shape().size(); }

  /// The node that computes this value; null for an input.
  [[nodiscard]] const Node* producer() const;

  /// An input of the producer.
  [[nodiscard]] Value operand(std::size_t which = 0) const { return {*builder_, producer()->inputs[which]}; }

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = 0;
};

using Values = std::vector<Value>;

Values joined(Values front, const Values& back);

/// The values from `first` up to, but without, `last`.
Values part_of(const Values& values, std::size_t first, std::size_t last = std::numeric_limits<std::size_t>::max());

/// The values that are not empty.
Values without_zeros(Values values);

/// `pattern`, with the next of `values` in place of each value that is not empty.
Values spread_over(Values pattern, const Values& values);

/// Given a node of another graph and the values that stand for its inputs, gives those for its outputs, or none to
/// have the node copied as it is.
using Rewrite = std::function<Values(const Node& node, const Values& inputs)>;

/// Collects nodes, and merges each with an earlier one that computes the same.
class Builder {
 public:
  Builder() = default;
  explicit Builder(std::size_t max_nodes) : max_nodes_(max_nodes) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() = default;

  Value input(const TensorType& type);

  /// New inputs of the types of those of `graph`.
  Values inputs_like(const Graph& graph);

  /// For the nodes that follow.
  void set_layer(std::size_t layer) { layer_ = layer; }

  /// The same, for nodes that take over the work of the producer of `value`.
  void join_layer_of(Value value) { layer_ = value.producer()->layer; }

  Values apply(std::shared_ptr<const Operator> op, const Values& inputs);

  /// Calls `graph` on `arguments` by copying its nodes here, and gives its outputs.
  Values include(const Graph& graph, const Values& arguments, const Rewrite& rewrite = {});

  /// The graph from `inputs` to `outputs`, without the nodes that no output needs. An input may be any value.
  [[nodiscard]] Graph finish(const Values& inputs, const Values& outputs) const;

  [[nodiscard]] const std::deque<Node>& nodes() const { return nodes_; }
  [[nodiscard]] std::size_t value_count() const { return entries_.size(); }
  Values values(const std::vector<ValueId>& ids);

 private:
  friend class Value;

  struct Entry {
    TensorType type;
    const Node* producer;
  };

  ValueId add_value(const TensorType& type, const Node* producer);

  std::size_t max_nodes_ = std::numeric_limits<std::size_t>::max();
  std::size_t layer_ = 0;
  std::deque<Entry> entries_;
  std::deque<Node> nodes_;
  std::pmr::monotonic_buffer_resource known_memory_;
  /// By the latest input, so that a search stays near the last one, and then by a hash of the signature and the inputs.
  std::pmr::multimap<std::pair<ValueId, std::size_t>, const Node*> known_{&known_memory_};
};

/// A copy of `graph`, with the same inputs and outputs, in which `rewrite` has had its say on each node.
Graph rewritten(const Graph& graph, const Rewrite& rewrite);

}  // namespace neurtran
