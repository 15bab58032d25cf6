// Layers on the nodes and edges of graphs. Messages go along an edge from its first node to its second.
#include <numeric>

#include "base/data_type.hpp"
#include "nn/layers/layer_kind.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;
using ops::apply;

constexpr Extent node_count{1, Symbol::nodes};
constexpr Extent edge_count{1, Symbol::edges};

// The slots of the layers that pass messages.
enum : std::uint8_t {
  features,
  edge_list,
  edge_features,
  own_weight,
  own_bias,
  hidden_weight,
  hidden_bias,
  last_weight,
  last_bias
};

enum class Aggregate : std::uint8_t { sum, mean, max };

Aggregate aggregate_of(const LayerContext& context) {
  return static_cast<Aggregate>(context.choice("aggregate", {"sum", "mean", "max"}));
}

/// Which row of a coarser array each row of a finer one belongs to: an edge to a node, or a node to a graph.
struct Link {
  /// Slot 1 holds the edge list, or the graphs of the nodes.
  Link(const LayerContext& context, bool is_to_second) {
    const Value given = context.need(edge_list);
    const bool is_list = given.shape() == Shape{edge_count, 2};
    if (given.producer() != nullptr || !is_index(given.type()) || (!is_list && given.shape() != Shape{node_count}))
      invalid("its second input must be the network's edge_list, or its node_graphs");
    const Value numbers = ops::cast(given, DataType::float64);
    const std::int64_t end = is_to_second ? 1 : 0;
    indices = is_list ? ops::reshape(ops::slice(numbers, 1, {end, end + 1}), {edge_count}) : numbers;
    coarse = is_list ? node_count : sample_count;
  }

  [[nodiscard]] Value gather(Value x) const { return ops::gather(with_rows(x, coarse), 0, indices); }

  [[nodiscard]] Value scatter(Value x, Aggregate aggregate = Aggregate::sum) const {
    const Values operands{with_rows(x, indices.shape()[0]), indices};
    if (aggregate == Aggregate::max) return make_node<ops::ScatterMax>(operands, std::size_t{0}, coarse);
    const Value total = make_node<ops::ScatterAdd>(operands, std::size_t{0}, coarse);
    if (aggregate == Aggregate::sum) return total;
    return total / along(apply(Function::maximum, counts(x.type()), ops::constant(x.builder(), x.type(), 1)), total, 0);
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
  explicit Passing(LayerContext& context)
      : from(context, false),
        to(context, true),
        x(vectors(context.inputs[features], node_count)),
        outputs(context.size("out_features", own_weight, 0)) {
    if (from.coarse != node_count) invalid("its second input must be the network's edge_list");
    if (context.inputs[edge_features]) e = vectors(context.inputs[edge_features], edge_count);
  }

  static Value vectors(Value x, Extent rows) {
    if (Link::with_rows(x, rows).rank() != 2)
      invalid("it needs a vector for each of the ", name_of(rows.symbol), ", but got the shape ", x.shape());
    return x;
  }

  /// The hidden layer, after `function`, and then the last one.
  [[nodiscard]] Value small_network(LayerContext& context, Value given, std::int64_t results,
                                    Value (*function)(Value)) const {
    context.attributes().try_emplace("hidden_size", outputs);
    const Value hidden = context.dense(given, hidden_weight, context.size("hidden_size", hidden_weight, 0), true);
    return context.dense(function(hidden), last_weight, results, true);
  }

  [[nodiscard]] Value updated(LayerContext& context, Value messages) const {
    return context.dense(x, own_weight, outputs, context.use_bias(own_bias)) +
           to.scatter(messages, aggregate_of(context));
  }

  Link from;
  Link to;
  Value x;
  Value e;
  std::int64_t outputs;
};

Value build_kipf(LayerContext& context) {
  const Passing p(context);
  if (p.e) invalid("it takes no features of edges");
  const Value scale = along(1.0 / apply(Function::sqrt, p.to.counts(p.x.type()) + 1), p.x, 0);
  const Value own = context.dense(p.x, own_weight, p.outputs, false) * scale;
  const Value y = (own + p.to.scatter(p.from.gather(own))) * scale;
  return context.use_bias(own_bias) ? y + context.weight(own_bias, {p.outputs}) : y;
}

// Every node goes through the weights of all the degrees, and keeps the result of its own.
Value build_duvenaud(LayerContext& context) {
  constexpr std::int64_t most_degrees = 1024;
  const Passing p(context);
  const std::int64_t highest = required(read_integer(context.attributes(), "max_degree"), "max_degree");
  if (highest < 0 || highest > most_degrees)
    invalid("max_degree must be from 0 to ", most_degrees, ", but is ", highest);
  Value gathered = p.x + p.to.scatter(p.from.gather(p.x));
  if (p.e) gathered = ops::concatenate({gathered, p.to.scatter(p.e)}, 1);
  const std::int64_t inputs = gathered.shape()[1].fixed();
  Start start = Start::matrix(inputs, p.outputs);
  start.blocks = highest + 1;
  const std::int64_t rows = checked_product(highest + 1, p.outputs);
  Value all = dense_product(gathered, context.weight(own_weight, {rows, inputs}, start));
  if (context.use_bias(own_bias)) all = all + context.weight(own_bias, {rows});
  all = ops::reshape(all, {node_count, highest + 1, p.outputs});
  std::vector<double> degrees(static_cast<std::size_t>(highest + 1));
  std::iota(degrees.begin(), degrees.end(), 0.0);
  const Value degree = apply(Function::minimum, p.to.counts(all.type()), context.number(static_cast<double>(highest)));
  const Value is_own =
      apply(Function::equal, along(degree, all, 0), along(ops::cast(context.list(degrees), all.type()), all, 1));
  return ops::sum(apply(Function::gate, all, is_own), 1, 2);
}

Value build_message_passing(LayerContext& context) {
  const Passing p(context);
  Values parts{p.to.gather(p.x), p.from.gather(p.x)};
  if (p.e) parts.push_back(p.e);
  const auto silu = [](Value x) { return x * apply(Function::sigmoid, x); };
  return p.updated(context, p.small_network(context, ops::concatenate(parts, 1), p.outputs, silu));
}

Value build_graph_kernel(LayerContext& context) {
  const Passing p(context);
  if (!p.e) invalid("it needs the features of the edges as its third input");
  const Extent inputs = p.x.shape()[1];
  const Value kernels =
      p.small_network(context, p.e, (inputs * p.outputs).fixed(), [](Value x) { return apply(Function::relu, x); });
  const Value terms = ops::reshape(kernels, {edge_count, p.outputs, inputs}) *
                      ops::reshape(p.from.gather(p.x), {edge_count, 1, inputs});
  return p.updated(context, ops::sum(terms, 2, 3));
}

Value build_graph_gather(LayerContext& context) {
  return Link(context, context.choice("end", {"from", "to"}) == 1).gather(context.inputs[0]);
}

Value build_scatter(LayerContext& context) {
  return Link(context, context.choice("end", {"to", "from"}) == 0).scatter(context.inputs[0], aggregate_of(context));
}

}  // namespace

LayerKinds graph_kinds() {
  const auto weight = [](const char* name) { return Slot(name, Slot::weight); };
  const std::vector<Slot> moved{"X", {"links", Slot::setting}};
  const std::vector<Slot> plain{"X", {"edge_list", Slot::setting}, "E", weight("W"), weight("B")};
  std::vector<Slot> deep = plain;
  deep.insert(deep.end(), {weight("W1"), weight("B1"), weight("W2"), weight("B2")});
  const Rules trained{{"out_features", integer}, {"activation", text}, {"use_bias", flag}};
  const Rules passing = trained + Rules{{"hidden_size", integer}, {"aggregate", text}};
  constexpr unsigned own = LayerKind::not_in_onnx | LayerKind::only_in_checkpoints;
  return {
      {"DuvenaudConv", build_duvenaud, plain, trained + Rules{{"max_degree", integer}}, own},
      {"GraphGather", build_graph_gather, moved, {{"end", text}}, own},
      {"GraphKernel", build_graph_kernel, deep, passing, own},
      {"GraphScatter", build_scatter, moved, {{"end", text}, {"aggregate", text}}, own},
      {"KipfConv", build_kipf, plain, trained, own},
      {"MessagePassing", build_message_passing, deep, passing, own},
  };
}

}  // namespace neurtran
