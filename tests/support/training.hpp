// What the tests of training share.
#pragma once

#include "api/network_state.hpp"
#include "support/harness.hpp"

namespace neurtran::test {

/// The parameters, and then the statistics.
inline Tensor values_of(const Network& network) {
  const ConstView values = NetworkInternals::model_of(network).values();
  Tensor found({values.size()});
  copy(values, view(found));
  return found;
}

inline ConstView rows(const Tensor& tensor, Range range) { return rows_of(view(tensor), range); }

inline ConstView named(ConstView array, std::string_view name) {
  array.set_name(name);
  return array;
}

/// Every layer that differs in training, on samples of the shape (2, 6, 5), with 3 outputs.
inline std::vector<Layer> noisy_cnn() {
  return {input({2, 6, 5}), standardize(),      conv2d(4, 2).use_bias(false),
          batch_norm(),     activation("tanh"), drop_block(0.2, 2),
          flatten(),        dropout(0.3),       dense(3)};
}

/// For samples with three outputs.
inline void half_squares(const LossBatch& batch) {
  std::ranges::fill(batch.losses, 0);
  for (std::size_t i = 0; i < batch.outputs.size(); ++i) {
    batch.gradient[i] = batch.outputs[i] - batch.targets[i];
    batch.losses[i / 3] += batch.gradient[i] * batch.gradient[i] / 2;
  }
}

/// Rings of 1 to 40 nodes, of which some have no edges. They are numbered from the first of `which`.
struct Rings {
  explicit Rings(Range which) {
    std::vector<double> values;
    for (std::int64_t graph = which.begin; graph < which.end; ++graph) {
      Random random(graph);
      const Tensor own = random.tensor({random.between(1, 40), 3});
      const std::int64_t first = std::ssize(owners);
      for (std::int64_t i = 0; i < own.shape[0] && graph % 7 != 0; ++i)
        edges.insert(edges.end(), {first + i, first + (i + 1) % own.shape[0]});
      owners.resize(first + own.shape[0], graph - which.begin);
      values.insert(values.end(), own.values.begin(), own.values.end());
      sizes.values.push_back(static_cast<double>(own.shape[0]) / 40);
    }
    nodes = Tensor({std::ssize(owners), 3}, values);
    sizes.shape = {which.size(), 1};
  }

  /// A network with an output for each graph, and one for each node.
  static std::vector<Layer> layers() {
    LayerGraph graph;
    const LayerNode nodes = graph.add(node_input(3));
    const LayerNode edges = graph.add(edge_list());
    const LayerNode owners = graph.add(node_graphs());
    const LayerNode hidden = graph.add(message_passing(32), {nodes, edges});
    graph.output(graph.add(dense(1), graph.add(graph_scatter("mean"), {hidden, owners})));
    graph.output(graph.add(dense(3), hidden));
    return graph.layers();
  }

  [[nodiscard]] Data data() const {
    return {{view(nodes), ConstView(edges.data(), {std::ssize(edges) / 2, 2}),
             ConstView(owners.data(), {std::ssize(owners)})},
            {view(sizes), view(nodes)}};
  }

  Tensor nodes;
  Index edges;
  Index owners;
  Tensor sizes{Index{0}};
};

}  // namespace neurtran::test
