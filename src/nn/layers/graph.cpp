// Layers on the nodes and edges of graphs. Messages go along an edge from its first node to its second.
#include <cstddef>
#include <cstdint>
#include <optional>

#include "nn/build/layer_context.hpp"

namespace neurtran::layers {
namespace {

using ops::apply;

constexpr Extent node_count{1, Symbol::nodes};
constexpr Extent edge_count{1, Symbol::edges};

// The slots of the layers that pass messages.
enum : std::uint8_t {
  node_features,
  edge_list,
  edge_features,
  own_weight,
  own_bias,
  hidden_weight,
  hidden_bias,
  last_weight,
  last_bias
};

/// Which row of a coarser array each row of a finer one belongs to: an edge to a node, or a node to a graph.
struct Link {
  /// Slot 1 holds the edge list, or the graphs of the nodes.
  Link(const LayerContext& context, bool is_to_second) {
    const Value given = context.need(edge_list);
    const bool is_list = given.shape() == Shape{edge_count, 2};
    if (given.producer() != nullptr || !is_index(given.type()) || (!is_list && given.shape() != Shape{node_count}))
      invalid("its second input must be the network's edge_list, or its node_graphs");
    const std::int64_t end = is_to_second ? 1 : 0;
    indices = is_list ? ops::reshape(ops::slice(given, 1, {end, end + 1}), {edge_count}) : given;
    coarse = is_list ? node_count : sample_count;
  }

  [[nodiscard]] Value gather(Value x) const { return ops::gather(with_rows(x, coarse), 0, indices); }

  [[nodiscard]] Value scatter(Value x) const {
    return make_node<ops::ScatterAdd>({with_rows(x, indices.shape()[0]), indices}, std::size_t{0}, coarse);
  }

  template <class Aggregate>
  [[nodiscard]] Value scatter(Value x, Aggregate aggregate) const {
    if (aggregate == Aggregate::max)
      return make_node<ops::ScatterMax>({with_rows(x, indices.shape()[0]), indices}, std::size_t{0}, coarse);
    const Value sums = scatter(x);
    if (aggregate == Aggregate::sum) return sums;
    return sums / along(apply(Function::maximum, counts(x.type()), ops::constant(x.builder(), x.type(), 1)), sums, 0);
  }

  /// Of the finer rows that belong to each coarser one.
  [[nodiscard]] Value counts(DataType type) const {
    return scatter(ops::broadcast(ops::constant(indices.builder(), type, 1), 0, indices.shape()));
  }

  static Value with_rows(Value x, Extent rows) {
    if (x.rank() == 0 || x.shape()[0] != rows)
      invalid("it needs an entry for each of the ", rows == sample_count ? "graphs" : name_of(rows.symbol),
              ", but got the shape ", x.shape());
    return x;
  }

  Value indices;
  Extent coarse;
};

/// What the layers that pass messages start from.
struct Passing {
  Passing(const LayerContext& context, std::optional<std::int64_t> out_features)
      : from(context, false),
        to(context, true),
        x(vectors(context.inputs[node_features], node_count)),
        outputs(context.count("out_features", out_features, own_weight, 0)) {
    if (from.coarse != node_count) invalid("its second input must be the network's edge_list");
    if (context.inputs[edge_features]) e = vectors(context.inputs[edge_features], edge_count);
  }

  static Value vectors(Value x, Extent rows) {
    if (Link::with_rows(x, rows).rank() != 2)
      invalid("it needs a vector for each of the ", name_of(rows.symbol), ", but got the shape ", x.shape());
    return x;
  }

  Link from;
  Link to;
  Value x;
  Value e;
  std::int64_t outputs;
};

}  // namespace

Value KipfConv::build(LayerContext& context) const {
  const Passing p(context, out_features);
  if (p.e) invalid("it takes no features of edges");
  const Value scale = along(1.0 / apply(Function::sqrt, p.to.counts(p.x.type()) + 1), p.x, 0);
  const Value own = context.dense(p.x, own_weight, p.outputs, false) * scale;
  const Value y = (own + p.to.scatter(p.from.gather(own))) * scale;
  return context.uses_bias(own_bias) ? y + context.weight(own_bias, {p.outputs}) : y;
}

// Every node goes through the weights of all the degrees, and keeps the result of its own.
Value DuvenaudConv::build(LayerContext& context) const {
  const Passing p(context, out_features);
  Value gathered = p.x + p.to.scatter(p.from.gather(p.x));
  if (p.e) gathered = ops::concatenate({gathered, p.to.scatter(p.e)}, 1);
  const Extent features = gathered.shape()[1];
  Start start = Start::matrix(features.factor, p.outputs);
  start.blocks = max_degree + 1;
  const std::int64_t rows = checked_product(max_degree + 1, p.outputs);
  Value all = dense_product(gathered, context.weight(own_weight, {rows, features}, start));
  if (context.uses_bias(own_bias)) all = all + context.weight(own_bias, {rows});
  all = ops::reshape(all, {node_count, max_degree + 1, p.outputs});
  const Value degree = apply(Function::minimum, p.to.counts(all.type()), context.number(max_degree));
  const Value degrees = folded(ops::cast(ops::iota(context.builder(), max_degree + 1), all.type()));
  return ops::sum(apply(Function::gate, all, apply(Function::equal, along(degree, all, 0), along(degrees, all, 1))), 1,
                  2);
}

Value GraphNetwork::build(LayerContext& context) const {
  const Passing p(context, out_features);
  const auto hidden = [&](Value given) {
    return context.dense(given, hidden_weight, hidden_size.value_or(p.outputs), true);
  };
  Value messages;
  if (op == Operator::message_passing) {
    const Value sums = hidden(ops::concatenate(without_zeros({p.to.gather(p.x), p.from.gather(p.x), p.e}), 1));
    messages = context.dense(sums * apply(Function::sigmoid, sums), last_weight, p.outputs, true);
  } else {
    if (!p.e) invalid("it needs the features of the edges as its third input");
    const Extent features = p.x.shape()[1];
    const Value kernels =
        context.dense(apply(Function::relu, hidden(p.e)), last_weight, (features * p.outputs).fixed(), true);
    messages = ops::sum(
        ops::reshape(kernels, {edge_count, p.outputs, features}) * with_unit_axes(p.from.gather(p.x), 1), 2, 3);
  }
  const Value arrived = p.to.scatter(messages, aggregate);
  return context.dense(p.x, own_weight, p.outputs, context.uses_bias(own_bias)) + arrived;
}

Value GraphGather::build(LayerContext& context) const {
  return Link(context, end == End::to).gather(context.inputs[0]);
}

Value GraphScatter::build(LayerContext& context) const {
  return Link(context, end == End::to).scatter(context.inputs[0], aggregate);
}

}  // namespace neurtran::layers
