// Each pass must leave the results of a graph as they are, and take out the nodes that it promises to.
#include <algorithm>

#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/operator_table.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "support/graphs.hpp"
#include "transform/fold.hpp"
#include "transform/fuse.hpp"
#include "transform/layouts.hpp"
#include "transform/pool_early.hpp"

namespace neurtran::test {
namespace {

/// Writes channels-first networks, whose weights are inputs of the graph.
class Rewriting : public testing::Test {
 protected:
  Value input(const Shape& shape) { return inputs_.emplace_back(builder_.input({DataType::float64, shape})); }
  Value per_channel(Value x) { return input({x.shape()[1], 1, 1}); }
  static Value relu(Value x) { return ops::apply(Function::relu, x); }

  static Placement window(std::int64_t side, const Shape& field) {
    return place(Window{.axes = {{side}, {side}}}, field, 0);
  }

  Value convolve(Value x, Extent channels, std::int64_t side = 1) {
    const Value weights = input({channels, x.shape()[1], side, side});
    const Value y = ops::convolve(ops::move_axis(x, 1, 3), weights, window(side, axes_of(x.shape(), 2)));
    return ops::move_axis(y, 3, 1);
  }

  Value normalize(Value x) { return (x - per_channel(x)) * per_channel(x) + per_channel(x); }

  Value dense(Value x, Extent outputs) {
    const Value rows = ops::reshape(x, {product(x.shape(), 0, x.rank() - 1), x.shape().back()});
    const Value y = ops::convolve(rows, input({outputs, x.shape().back()}), {});
    return ops::reshape(y, join(axes_of(x.shape(), 0, x.rank() - 1), {outputs}));
  }

  Graph checked(const Values& outputs, const std::function<Graph(const Graph&)>& pass) {
    const Graph before = builder_.finish(inputs_, outputs);
    Graph after = pass(before);
    Tensors x;
    for (const Value value : inputs_) x.push_back(random.tensor(extents_at(value.shape(), 2)));
    const Tensors expected = run(before, x, 2);
    const Tensors actual = run(after, x, 2);
    for (std::size_t i = 0; i < outputs.size(); ++i) EXPECT_TRUE(is_close(actual[i], expected[i], 1e-12));
    return after;
  }

  /// The nodes of a kind whose results have samples and more than `least` elements in each.
  static std::ptrdiff_t count(const Graph& graph, const std::string& kind, std::int64_t least = 0) {
    return std::ranges::count_if(graph.nodes, [&](const Node& node) {
      const Extent size = product(graph.types[node.outputs[0]].shape);
      const bool is_of_kind = kind == "elementwise" ? dynamic_cast<const ops::Elementwise*>(node.op.get()) != nullptr
                                                    : node.op->signature().str().starts_with(kind);
      return is_of_kind && !size.is_fixed() && size.factor > least;
    });
  }

  static Graph for_prediction(const Graph& graph) { return fuse(fold_scales(choose_layouts(graph), 0)); }

  Random random{3};

 private:
  Builder builder_;
  Values inputs_;
};

TEST_F(Rewriting, AMaximumTakesPlaceBeforeItsBiasAndReluUnlessOthersNeedThem) {
  const auto pooled = [](Value x, PoolMode mode = PoolMode::max) {
    return ops::pool(x, {mode, false, window(3, axes_of(x.shape(), 2))}, 2);
  };
  const auto large_nodes = [&](const Values& outputs) {
    const Graph after = checked(outputs, pool_early);
    return count(after, "elementwise", 90);
  };
  const Value x = input({n, 6, 5, 7});
  const Value biased = x + per_channel(x);
  EXPECT_EQ(large_nodes({pooled(relu(biased))}), 0);
  EXPECT_EQ(large_nodes({pooled(relu(biased)), biased}), 1);
  EXPECT_EQ(large_nodes({pooled(relu(x + input({7})))}), 1);
  EXPECT_EQ(large_nodes({pooled(relu(biased), PoolMode::average)}), 2);
}

TEST_F(Rewriting, ResidualBlocksWithGatesStayChannelsLast) {
  Value x = input({n, 6, 5, 7});
  for (int block = 0; block < 2; ++block) {
    const Value y = normalize(convolve(x, 6));
    const Value means = ops::reshape(ops::sum(y, 2, 4) / 35, {n, 6, 1, 1});
    x = x + y * ops::apply(Function::sigmoid, convolve(means, 6));
    x = ops::select(ops::apply(Function::less, x, ops::zeros_like(x)), x * per_channel(x), x);
  }
  EXPECT_EQ(count(checked({convolve(x, 3)}, choose_layouts), "permute", 6), 2);
}

TEST_F(Rewriting, AUNetWithCircularPaddingStaysChannelsLast) {
  const auto wrap = [](Value x) {
    for (const std::size_t axis : {2U, 3U}) {
      const std::int64_t end = x.shape()[axis].fixed();
      x = ops::concatenate({ops::slice(x, axis, {end - 1, end}), x, ops::slice(x, axis, {0, 1})}, axis);
    }
    return x;
  };
  const Value skip = relu(convolve(wrap(input({n, 2, 4, 6})), 5, 3));
  Value x = ops::pool(skip, {PoolMode::max, false, window(3, {4, 6})}, 2);
  x = convolve(wrap(x), 7, 3);
  x = ops::gather(x, 2, ops::apply(Function::floor, input({4})));
  x = ops::concatenate({x, ops::zeros_like(ops::slice(x, 3, {0, 2}))}, 3);
  EXPECT_EQ(count(checked({convolve(wrap(ops::concatenate({x, skip}, 1)), 3, 3)}, choose_layouts), "permute"), 2);
}

TEST_F(Rewriting, InstanceAndGroupNormalisationStayChannelsLast) {
  Value x = input({n, 2, 5, 7});
  for (const Shape& groups : {Shape{n, 6, 35}, Shape{n, 2, 3, 5, 7}}) {
    x = ops::reshape(convolve(x, 6), groups);
    x = ops::reshape(x - ops::broadcast(ops::sum(x, 2, x.rank()), 2, axes_of(groups, 2)), {n, 6, 5, 7});
  }
  EXPECT_EQ(count(checked({convolve(x, 3)}, choose_layouts), "permute"), 2);
}

TEST_F(Rewriting, AChannelsLastNetworkInTranspositionsNeedsNone) {
  Value x = input({n, 5, 7, 2});
  for (const std::int64_t channels : {6, 3})
    x = relu(ops::move_axis(convolve(ops::move_axis(x, 3, 1), channels), 1, 3) + input({channels}));
  EXPECT_EQ(checked({x}, for_prediction).nodes.size(), 2);
}

TEST_F(Rewriting, PermutationsSinkThroughAnyReshapeOrSumThatAllowsIt) {
  const auto shuffled = [&](Value x) {
    ops::AxisOrder order;
    for (std::int64_t axis = 0; axis < std::ssize(x.shape()); ++axis)
      order.insert(order.begin() + random.between(0, axis), static_cast<std::size_t>(axis));
    return ops::permute(x, order);
  };
  const Value source = input({4, n, 1, 6, 5});
  Values outputs;
  for (int trial = 0; trial < 300; ++trial) {
    const Value x = shuffled(source);
    Shape shape;
    for (const Extent extent : x.shape()) {
      const bool splits = extent.factor % 2 == 0 && random.one_in(2);
      for (const Extent piece : splits ? Shape{2, extent.factor / 2} : Shape{extent}) {
        if (shape.empty() || !random.one_in(3)) shape.emplace_back();
        shape.back() = shape.back() * piece;
      }
    }
    outputs.push_back(shuffled(ops::reshape(x, shape)));
    const auto first = static_cast<std::size_t>(random.between(0, 3));
    outputs.push_back(ops::sum(x, first, first + 2));
  }
  checked(outputs, choose_layouts);
}

TEST_F(Rewriting, BatchNormalisationCostsAPredictionNothing) {
  Value x = convolve(input({n, 2, 5, 7}), 6, 3);
  x = relu(normalize(x + per_channel(x)));
  x = convolve(x, 4);
  x = per_channel(x) - 3 * (x / (per_channel(x) + 2));
  const Graph graph = checked({x}, for_prediction);
  EXPECT_EQ(count(graph, "fused convolution"), 2);
  EXPECT_EQ(count(graph, ""), 2 + 2);
}

TEST_F(Rewriting, ScalesFoldIntoGroupedAndTransposedConvolutions) {
  const Placement placement = window(2, {5, 7});
  Value x = ops::convolve(input({n, 5, 7, 4}), input({6, 2, 2, 2}), placement, 2) * input({6});
  x = ops::convolve_transposed(x, input({6, 5, 2, 2}), placement, 2) * input({10}) + input({10});
  EXPECT_EQ(count(checked({x}, for_prediction), ""), 2);
}

TEST_F(Rewriting, ScalesFoldThroughAReshapeThatKeepsTheChannels) {
  const Value x = relu(dense(input({n, 5, 7}), 3) * input({3}) + input({3}));
  const Graph graph = checked({x}, for_prediction);
  EXPECT_EQ(count(graph, "") - count(graph, "reshape"), 1);
}

TEST_F(Rewriting, OnlyChannelScalesOfAnUnsharedResultFold) {
  const Value x = input({n, 3, 7});
  const Value shared = dense(x, 3);
  const Values outputs{shared,
                       shared * input({3}),
                       dense(x, 3) * input({3, 1}),
                       dense(x, 3) * input({n, 1, 3}),
                       input({3}) / dense(x, 3),
                       ops::reshape(dense(x, 4), {n, 4, 3}) * input({3})};
  EXPECT_EQ(count(checked(outputs, [](const Graph& graph) { return fold_scales(graph, 0); }), "elementwise"), 5);
}

TEST_F(Rewriting, ABiasFusesFromEitherSideAndThroughAReshape) {
  const Value x = input({n, 5, 7});
  const Value weights = input({3, 7});
  const Value bias = input({3});
  const Value y = relu(bias + ops::reshape(ops::convolve(ops::reshape(x, {n * 5, 7}), weights, {}), {n, 5, 3}));
  const Graph graph = fuse(x.builder().finish({x, weights, bias}, {y}));
  EXPECT_EQ(count(graph, "") - count(graph, "reshape"), 1);

  const Tensors in{random.tensor({1, 5, 7}), random.tensor({3, 7}), random.tensor({3})};
  Tensor expected = reference::matmul(Tensor({5, 7}, in[0].values), reference::permute(in[1], {1, 0}));
  expected = reference::zip(expected, in[2], [](double a, double b) { return std::max(a + b, 0.0); });
  EXPECT_TRUE(is_close(run(graph, in, 1)[0], Tensor({1, 5, 3}, expected.values), 1e-13));
}

TEST_F(Rewriting, AValueWithSeveralUsesInOneChainIsNotWritten) {
  const Value x = normalize(input({n, 6, 5, 7}));
  const Value y = x * ops::apply(Function::sigmoid, x);
  EXPECT_EQ(count(checked({y}, fuse), "fused"), 1);
  EXPECT_EQ(count(checked({y, x}, fuse), "fused"), 2);
}

TEST_F(Rewriting, AnElementwiseNodeReadsItsBroadcastsInPlace) {
  const Value x = input({n, 6, 5, 7});
  const Graph graph = checked({normalize(x) * input({n, 6, 1, 1})}, fuse);
  EXPECT_EQ(count(graph, "broadcast"), 0);
  EXPECT_EQ(count(graph, "fused"), 1);
}

}  // namespace
}  // namespace neurtran::test
