// What the compiler makes of loops. Their numbers are checked by the rows in tests/ops/loop_rows.cpp.
#include "control/loop.hpp"

#include <cmath>

#include "control/simplify_loops.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "support/graphs.hpp"
#include "transform/differentiate.hpp"

namespace neurtran::test {
namespace {

/// x becomes `step(x)`, so many times.
Value rolled_out(Value x, std::int64_t steps, const std::function<Value(Value)>& step,
                 std::int64_t most_kept = 1 << 30) {
  Loop loop(x.builder(), steps, false, most_kept);
  return loop.finish({step(loop.carry(x))}, {}).last[0];
}

Value wobble(Value x) { return x + 1e-3 * ops::apply(Function::sin, x); }

std::vector<const ops::Scan*> scans_in(const Graph& graph) {
  std::vector<const ops::Scan*> scans;
  for (const Node& node : graph.nodes) {
    if (const auto* scan = dynamic_cast<const ops::Scan*>(node.op.get())) scans.push_back(scan);
  }
  return scans;
}

Graph result_and_gradient(std::int64_t steps, std::int64_t most_kept) {
  Builder builder;
  const Value x = builder.input({float64, {sample_count, 64}});
  const Value y = rolled_out(x, steps, wobble, most_kept);
  return builder.finish({x}, {y, pull_back({y}, {x}, {y})[0]});
}

TEST(Loop, OfNoStepsGivesItsFirstCarriesAndEmptyStacks) {
  Builder builder;
  const Value x = builder.input({float32, {3}});
  Loop loop(builder, 0);
  const Value next = wobble(loop.carry(x));
  const Loop::Results results = loop.finish({next}, {next});
  EXPECT_EQ(results.last[0], x);
  EXPECT_EQ(results.stacked[0].shape(), (Shape{0, 3}));
}

TEST(Loop, ComputesWhatDoesNotChangeBeforeItsFirstStep) {
  Builder builder;
  const Values inputs{builder.input({float32, {3}}), builder.input({float32, {3}})};
  const Value y = rolled_out(inputs[0], 5, [&](Value x) { return x * ops::apply(Function::exp, inputs[1]); });
  const Graph graph = builder.finish(inputs, {y});
  EXPECT_EQ(graph.nodes.size(), 2);
  EXPECT_EQ(scans_in(graph).at(0)->body()->nodes.size(), 1);
}

TEST(Loop, RefusesACarryThatChangesItsShape) {
  Builder builder;
  const Value x = builder.input({float32, {3}});
  EXPECT_TRUE(fails([&] { rolled_out(x, 2, [](Value carry) { return ops::sum(carry, 0, 1); }); }, Status::unsupported,
                    {"turns float32(3) into float32()"}));
}

TEST(Loop, RunsItsForwardPassOnceForItsResultAndItsGradient) {
  const Graph graph = simplify_loops(result_and_gradient(10, 1 << 30));
  const auto scans = scans_in(graph);
  ASSERT_EQ(scans.size(), 2);
  EXPECT_FALSE(scans[0]->form.is_reversed);
  EXPECT_TRUE(scans[1]->form.is_reversed);
}

TEST(Loop, LosesTheCarriesAndResultsThatNothingNeeds) {
  Builder builder;
  const Value x = builder.input({float32, {3}});
  Loop loop(builder, 4);
  const Values carries{loop.carry(x), loop.carry(x), loop.carry(x)};
  const Loop::Results results = loop.finish({carries[0] * carries[1], wobble(carries[1]), -carries[2]}, carries);
  const Graph graph = simplify_loops(builder.finish({x}, {results.last[0]}));
  EXPECT_EQ(scans_in(graph).at(0)->form.carries, 2);
  EXPECT_EQ(scans_in(graph).at(0)->body()->outputs.size(), 2);
}

TEST(Loop, RecomputesInMemoryThatGrowsWithTheRootOfItsLength) {
  const auto bytes_for = [](std::int64_t steps, std::int64_t most_kept) {
    const Graph graph = result_and_gradient(steps, most_kept);
    return static_cast<double>(Plan(graph, separate_ports(graph), cpu_backend()).workspace_bytes(with_samples(1), 0));
  };
  EXPECT_NEAR(bytes_for(1'000'000, 1LL << 40) / bytes_for(10'000, 1LL << 40), 100, 1);
  EXPECT_NEAR(bytes_for(1'000'000, 0) / bytes_for(10'000, 0), 10, 0.5);
  const Tensors x{Random(1).tensor({2, 64})};
  const Tensors kept = run(result_and_gradient(1000, 1 << 30), x, 2);
  const Tensors recomputed = run(result_and_gradient(1000, 0), x, 2);
  for (std::size_t i = 0; i < kept.size(); ++i) EXPECT_TRUE(has_same_bits(recomputed[i], kept[i]));
}

// Three squarings give x^8, whose derivatives are known.
TEST(Loop, HasDerivativesOfAnyOrder) {
  Builder builder;
  const Value x = builder.input({float64, {}});
  Values orders{rolled_out(x, 3, [](Value carry) { return carry * carry; })};
  const Values one{ops::constant(builder, float64, 1)};
  for (int order = 1; order <= 6; ++order)
    orders.push_back((order % 2 == 0 ? linearize : pull_back)({orders.back()}, {x}, one)[0]);
  const Tensors found = run(builder.finish({x}, orders), {Tensor({}, {1.5})}, 0);
  double factor = 1;
  for (std::size_t order = 0; order < found.size(); ++order) {
    const double power = 8 - static_cast<double>(order);
    EXPECT_NEAR(found[order].values[0] / (factor * std::pow(1.5, power)), 1, 1e-13) << "order " << order;
    factor *= power;
  }
}

TEST(Loop, TakesHundredsOfCarries) {
  Builder builder;
  const Value x = builder.input({float64, {}});
  Loop loop(builder, 2);
  Values next;
  for (int i = 0; i < 200; ++i) next.push_back(loop.carry(x) + i);
  const Tensors found = run(builder.finish({x}, loop.finish(next, {}).last), {Tensor({}, {1})}, 0);
  for (std::size_t i = 0; i < found.size(); ++i) EXPECT_EQ(found[i].values[0], 1 + 2 * i);
}

}  // namespace
}  // namespace neurtran::test
