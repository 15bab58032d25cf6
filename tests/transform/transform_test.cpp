#include <algorithm>

#include "nn/build/architecture.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "support/graphs.hpp"
#include "transform/differentiate.hpp"
#include "transform/fuse.hpp"
#include "transform/layouts.hpp"

namespace neurtran::test {
namespace {

std::ptrdiff_t count(const Graph& graph, const std::string& kind) {
  return std::ranges::count_if(graph.nodes,
                               [&](const Node& node) { return node.op->signature().str().starts_with(kind); });
}

Tensors random_inputs(const Graph& graph, std::int64_t samples) {
  Random random(6);
  Tensors inputs;
  for (const ValueId id : graph.inputs) inputs.push_back(random.tensor(extents_at(graph.types[id].shape, samples)));
  return inputs;
}

TEST(Builder, MergesEqualNodesAndDropsUnusedOnes) {
  Builder builder;
  const Value x = builder.input({DataType::float32, {4}});
  const Value unused = ops::apply(Function::exp, x);
  const Value first = ops::apply(Function::tanh, x);
  const Value second = ops::apply(Function::tanh, x);
  EXPECT_EQ(first, second);
  EXPECT_NE(first, unused);
  EXPECT_EQ(builder.finish({x}, {first + second}).nodes.size(), 2);
}

TEST(Builder, KeepsBroadcastsApartWhoseSamplesLieDifferently) {
  Builder builder;
  const Value x = builder.input({DataType::float32, {}});
  for (const Extent extent : {Extent(3, Symbol::samples, 1), Extent(3, Symbol::samples, 3)})
    EXPECT_EQ(ops::broadcast(x, 0, {extent}).shape()[0].step, extent.step);
}

TEST(Layouts, AChannelsFirstNetworkIsPermutedOnlyAtItsEnds) {
  const Architecture network(small_cnn(), DataType::float64, {});
  const Graph chosen = choose_layouts(network.base->graph);
  EXPECT_EQ(count(network.base->graph, "permute"), 4);
  EXPECT_EQ(count(chosen, "permute"), 2);
  const Tensors inputs = random_inputs(chosen, 2);
  EXPECT_TRUE(is_close(run(chosen, inputs, 2)[0], run(network.base->graph, inputs, 2)[0], 1e-13));
}

TEST(Fusion, BiasAndReluCostNoPassOfTheirOwn) {
  const Architecture network({input({9}), dense(8).activation("relu"), dense(7)}, DataType::float32, {});
  const Graph fused = fuse(network.base->graph);
  EXPECT_EQ(fused.nodes.size(), 2);
  EXPECT_EQ(count(fused, "fused dense"), 2);
}

TEST(Fusion, AChainOfElementwiseNodesIsOnePass) {
  Builder builder;
  const Value x = builder.input({DataType::float32, {sample_count, 5}});
  const Value seed = builder.input(x.tensor_type());
  const Value slope = pull_back({ops::apply(Function::sigmoid, x)}, {x}, {seed})[0];
  EXPECT_EQ(count(fuse(builder.finish({x, seed}, {slope})), "fused"), 1);
}

TEST(Fusion, KeepsAValueThatIsAlsoAnOutput) {
  Builder builder;
  const Value x = builder.input({DataType::float64, {2}});
  const Value doubled = x + x;
  const Tensors outputs = run(builder.finish({x}, {doubled, doubled * x, x, doubled}), {Tensor({2}, {3, 5})}, 0);
  const std::vector<std::vector<double>> expected{{6, 10}, {18, 50}, {3, 5}, {6, 10}};
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(outputs[i].values, expected[i]);
}

TEST(Differentiation, AnUnusedInputHasAZeroGradient) {
  Builder builder;
  const Values inputs{builder.input({DataType::float32, {2}}), builder.input({DataType::float32, {3}})};
  const Values gradients = pull_back({inputs[0] * inputs[0]}, inputs, {inputs[0]});
  const Tensors outputs = run(builder.finish(inputs, gradients), {Tensor({2}, {3, 5}), Tensor({3}, {1, 1, 1})}, 0);
  EXPECT_EQ(outputs[0].values, (std::vector<double>{18, 50}));
  EXPECT_EQ(outputs[1].values, (std::vector<double>{0, 0, 0}));
}

TEST(Plan, ReusesTheMemoryOfDeadValuesAndPacksWeightsOutsideTheCall) {
  std::vector layers{input({64})};
  layers.resize(21, dense(64).activation("relu"));
  const Graph graph = Architecture(layers, DataType::float32, {}).base->graph;
  Ports ports{std::vector<Port>(graph.inputs.size(), {0}), {{2}}, 0};
  ports.inputs[0] = {1};
  for (std::size_t i = 1; i < ports.inputs.size(); ++i)
    ports.inputs[i].offset = static_cast<std::int64_t>(i) * 64 * 64 * 4;
  const Plan plan(graph, ports, cpu_backend());
  EXPECT_EQ(plan.step_count(Plan::prepare), 20);
  EXPECT_EQ(plan.step_count(Plan::main), 20);
  EXPECT_EQ(plan.workspace_bytes(with_samples(10), 0), 2 * 10 * 64 * 4);
}

}  // namespace
}  // namespace neurtran::test
