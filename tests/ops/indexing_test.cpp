#include "ops/indexing.hpp"

#include <limits>

#include "ops/elementwise.hpp"
#include "ops/line_checks.hpp"
#include "ops/matmul.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"
#include "support/graphs.hpp"
#include "transform/differentiate.hpp"

namespace neurtran::test {
namespace {

TEST(Indexing, AddsNoNodeThatWouldDoNothing) {
  Builder builder;
  const Value a = builder.input({DataType::float32, {n, 4}});
  const Value b = builder.input({DataType::float32, {n, 3}});
  EXPECT_EQ(ops::slice(a, 1, {0, 4}), a);
  EXPECT_EQ(ops::concatenate({ops::slice(b, 1, {2, 2}), a}, 1), a);
  Values parts(50, a);
  parts[31] = b;
  EXPECT_EQ(ops::slice(ops::concatenate(parts, 1), 1, {124, 127}), b);
  EXPECT_EQ(ops::gather(a, 1, ops::constant(builder, DataType::int64, -1)),
            ops::reshape(ops::slice(a, 1, {3, 4}), {n}));
}

TEST(Indexing, RefusesWhatDoesNotFit) {
  Builder builder;
  const Value a = builder.input({DataType::float32, {n, 4, 2}});
  const Value b = builder.input({DataType::float32, {n, 3, 5}});
  EXPECT_TRUE(fails([&] { ops::slice(a, 1, {2, 5}); }, Status::invalid_argument, {"3 entries", "4, 2"}));
  EXPECT_TRUE(fails([&] { ops::concatenate({a, b}, 1); }, Status::invalid_argument, {"4, 2", "3, 5"}));
  EXPECT_TRUE(fails([&] { ops::matmul(a, b); }, Status::invalid_argument, {"4, 2", "3, 5"}));
  EXPECT_TRUE(fails([&] { ops::slice(a, 0, {0, 1}); }, Status::unsupported, {"samples"}));
  EXPECT_TRUE(fails([&] { ops::concatenate({a, a}, 0); }, Status::unsupported, {"samples"}));
}

TEST(Indexing, AnIndexThatNamesNoPositionIsAnError) {
  Builder builder;
  const Value x = builder.input({DataType::float32, {3}});
  const Value indices = builder.input({DataType::float64, {n}});
  const Value y = ops::gather(x, 0, indices);
  for (const Value output : {y, pull_back({y}, {x}, {ops::zeros_like(y)})[0]}) {
    const Graph graph = builder.finish({x, indices}, {output});
    for (const double index : {3.0, -4.0, 1e300, -1e300}) {
      EXPECT_TRUE(fails([&] { run(graph, {Tensor({3}), Tensor({2}, {1, index})}, 2); }, Status::invalid_argument,
                        {"index", "extent 3"}));
    }
  }
}

TEST(Indexing, IntegersAreScatteredWithinTheirSamples) { expect_checked_integer_scatters(); }

TEST(Indexing, RepeatedIndicesForEachElementMoveWholeRows) {
  Builder builder;
  const Value x = builder.input({float32, {n, 4, 5}});
  const Value list = builder.input({int64, {3}});
  const Value indices = ops::broadcast_to(ops::reshape(list, {3, 1}), {n, 3, 5});
  const Value y = ops::gather_elements(x, 1, indices);
  EXPECT_EQ(y, ops::gather(x, 1, list));
  EXPECT_EQ(ops::scatter_add_elements(y, 1, indices, 4).operand(1), list);
}

TEST(Indexing, EachSampleCanPickItsOwnElementsOfATable) {
  Builder builder;
  const Value table = builder.input({float64, {3, 2}});
  const Value indices = builder.input({int64, {n, 2}});
  const Value y = ops::gather_elements(table, 0, indices);
  const Tensors results = run(builder.finish({table, indices}, {y, pull_back({y}, {table}, {y})[0]}),
                              {Tensor({3, 2}, {1, 2, 3, 4, 5, 6}), Tensor({2, 2}, {2, 0, 2, 1})}, 2);
  EXPECT_EQ(results[0].values, (Line{5, 2, 5, 4}));
  EXPECT_EQ(results[1].values, (Line{0, 2, 0, 4, 10, 0}));
}

TEST(Indexing, IndicesForEachElementMustFitAndKeepTheSamplesApart) {
  Builder builder;
  const Value x = builder.input({float32, {n, 4, 5}});
  const Value indices = builder.input({int64, {n, 4, 2}});
  EXPECT_TRUE(fails([&] { ops::gather_elements(x, 1, indices); }, bad_argument, {"4, 5", "4, 2"}));
  EXPECT_TRUE(fails([&] { ops::scatter_add_elements(x, 2, indices, 3); }, bad_argument, {"4, 5", "4, 2"}));
  EXPECT_TRUE(fails([&] { ops::gather_elements(x, 0, x); }, Status::unsupported, {"samples"}));
  EXPECT_TRUE(fails([&] { ops::scatter_max_elements(x, 0, x, n); }, Status::unsupported, {"samples"}));
  EXPECT_TRUE(fails([&] { ops::scatter_add_elements(x, 0, x, 3); }, Status::unsupported, {"samples"}));
  EXPECT_TRUE(fails([&] { ops::argsort(x, 0, true, 1); }, Status::unsupported, {"samples"}));
  EXPECT_TRUE(fails([&] { ops::argsort(x, 1, true, 5); }, bad_argument, {"5 largest", "4, 5"}));
}

TEST(Sorts, AreStableAndPutNansLast) {
  for (const DataType type : {float32, float64, int64}) {
    for (const Index& shape : {Index{2, 1, 3}, Index{5, 9, 4}, Index{3, 1100, 1}}) expect_stable_sorts(type, shape);
  }
}

TEST(Indexing, DerivativesJoinTheirPartsAndAddNothing) {
  Builder builder;
  const Value x = builder.input({DataType::float32, {12, n, 5}});
  const Value seed = builder.input(x.tensor_type());
  Values steps;
  for (std::int64_t step = 12; step-- > 0;) steps.push_back(ops::slice(x, 0, {step, step + 1}));
  const Value y = ops::concatenate(steps, 0);
  for (const Values& derivative : {linearize({y}, {x}, {seed}), pull_back({y}, {x}, {seed})})
    EXPECT_EQ(builder.finish({seed}, derivative).nodes.size(), 12 + 1);
}

TEST(Indexing, GatheredPartsOfAConcatenationGiveTheBitsOfSeparateSteps) {
  constexpr std::int64_t nodes = 50;
  constexpr std::int64_t edges = 700;
  Builder builder;
  const Value x = builder.input({DataType::float32, {n, nodes, 9}});
  const Value ends = builder.input({DataType::float64, {edges}});
  const Value own = builder.input({DataType::float32, {n, edges, 5}});
  const Values gathered{ops::gather(x, 1, ends), ops::gather(x * x, 1, -ends)};
  const Value y = ops::concatenate({gathered[0], own, gathered[1]}, 2);
  const Value seed = builder.input(y.tensor_type());
  const Values results{y, pull_back({y}, {x}, {seed})[0]};
  const Values inputs{x, ends, own, seed};
  Tensors arrays{Random(1).tensor({3, nodes, 9}), Tensor({edges}), Random(2).tensor({3, edges, 5}),
                 Random(3).tensor({3, edges, 23})};
  for (std::int64_t edge = 0; edge < edges; ++edge) arrays[1].values[edge] = static_cast<double>(edge * 7 % nodes);
  // What is an output too must be written on its own.
  const Values slices{ops::slice(seed, 2, {0, 9}), ops::slice(seed, 2, {14, 23})};
  const Tensors apart = run(builder.finish(inputs, joined(joined(results, gathered), slices)), arrays, 3);
  const Graph graph = builder.finish(inputs, results);
  for (const int count : {1, 3}) {
    const Threads threads(count);
    const Tensors together = run(graph, arrays, 3);
    for (std::size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(has_same_bits(together[i], apart[i])) << i;
  }
  arrays[1].values[9] = nodes;
  EXPECT_TRUE(fails([&] { run(builder.finish(inputs, {y}), arrays, 3); }, Status::invalid_argument, {"index 50"}));
}

TEST(Indexing, EmptyArraysPassThroughEveryOperator) {
  Builder builder;
  const Value x = builder.input({DataType::float32, {n, 2}});
  const Value none = ops::softmax(ops::apply(Function::exp, ops::slice(x, 1, {1, 1})), 1);
  const Value no_indices = ops::literal(builder, std::make_shared<Array>(DataType::float64, Index{0}));
  const Value outer =
      ops::matmul(ops::reshape(none, {n, 2, 0}), ops::reshape(ops::gather(x, 1, no_indices), {n, 0, 1}));
  const Value y = (x + 1) * x + ops::reshape(outer, {n, 2}) + ops::reshape(ops::sum(none, 1, 2), {n, 1});
  const Tensors outputs =
      run(builder.finish({x}, {y, pull_back({y}, {x}, {x})[0], none, none}), {Tensor({2, 2}, {1, 2, 3, 4})}, 2);
  EXPECT_EQ(outputs[0].values, (std::vector<double>{2, 6, 12, 20}));
  EXPECT_EQ(outputs[1].values, (std::vector<double>{3, 10, 21, 36}));
}

TEST(Indexing, ASampleKeepsItsBitsWhereSamplesLieInnermost) {
  Builder builder;
  const Value x = builder.input({DataType::float32, {100, n}});
  const Graph graph = builder.finish({x}, {ops::sum(x / 3, 0, 1), ops::softmax(x, 0)});
  const Tensor batch = Random(2).tensor({100, 70});
  const Tensors together = run(graph, {batch}, 70);
  for (const std::int64_t sample : {0, 33, 69}) {
    const Tensors alone = run(graph, {reference::take(batch, 1, {sample})}, 1);
    for (std::size_t i = 0; i < 2; ++i) EXPECT_TRUE(has_same_bits(alone[i], reference::take(together[i], i, {sample})));
  }
}

}  // namespace
}  // namespace neurtran::test
