// Grouping may change neither a result nor its bits, whatever the views and the order of the nodes.
#include <algorithm>
#include <cmath>

#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "support/graphs.hpp"

namespace neurtran::test {
namespace {

/// A random graph of element-wise functions, moves and sums, with the value of each node from the plain reference.
class RandomElements {
 public:
  RandomElements(std::uint64_t seed, DataType type)
      : samples(1 + static_cast<std::int64_t>(seed % 5)), random_(seed), type_(type) {
    constexpr std::array<std::int64_t, 9> widths{1, 3, 8, 24, 32, 64, 96, 130, 512};
    const std::int64_t width = widths.at(static_cast<std::size_t>(random_.between(0, widths.size() - 1)));
    input({sample_count, random_.between(1, width > 64 ? 5 : 40), 2 * width});
    for (int left = 30; left > 0; --left) grow();
  }

  struct Known {
    Value value;
    Tensor expected;
  };

  std::int64_t samples;
  Builder builder;
  Values inputs;
  Tensors arrays;
  std::vector<Known> nodes;

 private:
  Known input(const Shape& shape) {
    inputs.push_back(builder.input({type_, shape}));
    return nodes.emplace_back(Known{inputs.back(), arrays.emplace_back(random_.tensor(extents_at(shape, samples)))});
  }

  /// Mostly a recent node.
  Known any() {
    const std::int64_t last = std::ssize(nodes) - 1;
    return nodes[static_cast<std::size_t>(
        random_.between(random_.one_in(4) ? 0 : std::max<std::int64_t>(0, last - 3), last))];
  }

  Known like(const Known& x) {
    for (int attempt = 0; attempt < 6; ++attempt) {
      if (Known other = any(); other.value.shape() == x.value.shape()) return other;
    }
    return x;
  }

  void add(Value value, Tensor expected) { nodes.push_back({value, std::move(expected)}); }

  // The functions keep the values near 1, and are continuous, so rounding errors stay small.
  void combine(const Known& a, const Known& b) {
    const auto with = [&](Function function, double (*plain)(double, double)) {
      add(ops::apply(function, a.value, b.value), reference::zip(a.expected, b.expected, plain));
    };
    switch (random_.between(0, 4)) {
      case 0: return with(Function::add, [](double x, double y) { return x + y; });
      case 1: return with(Function::subtract, [](double x, double y) { return x - y; });
      case 2: return with(Function::maximum, [](double x, double y) { return std::max(x, y); });
      case 3:
        return add(b.value / (a.value * a.value + 1),
                   reference::zip(a.expected, b.expected, [](double x, double y) { return y / (x * x + 1); }));
      default: return with(Function::multiply, [](double x, double y) { return x * y; });
    }
  }

  void grow() {
    const Known x = any();
    const Shape shape = x.value.shape();
    const auto axis = static_cast<std::size_t>(random_.between(1, 2));
    const std::int64_t extent = shape[axis].fixed();
    switch (random_.between(0, 11)) {
      case 0:
        return add(ops::apply(Function::tanh, x.value),
                   reference::map(x.expected, [](double a) { return std::tanh(a); }));
      case 1: return add(0.5 - x.value, reference::map(x.expected, [](double a) { return 0.5 - a; }));
      case 2: {
        Shape lacking = shape;
        lacking[axis] = 1;
        if (random_.one_in(2)) lacking = {lacking[1], lacking[2]};
        const Known other = input(lacking);
        nodes.pop_back();
        return combine(x, other);
      }
      case 3:
        for (const std::int64_t first : {extent / 2, std::int64_t{0}}) {
          Index positions(static_cast<std::size_t>(std::max<std::int64_t>(1, extent / 2)));
          std::iota(positions.begin(), positions.end(), first);
          add(ops::slice(x.value, axis, {first, first + std::ssize(positions)}),
              reference::take(x.expected, axis, positions));
        }
        return;
      case 4: {
        const Known other = like(x);
        if (x.expected.values.size() > 20000) return;
        return add(ops::concatenate({x.value, other.value}, axis),
                   reference::concatenate({x.expected, other.expected}, axis));
      }
      case 5: {
        Tensor mean = reference::map(reference::sum(x.expected, axis, axis + 1),
                                     [&](double sum) { return sum / static_cast<double>(extent); });
        mean.shape.insert(mean.shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
        const Value sums = ops::sum(x.value, axis, axis + 1);
        return combine(x, {ops::broadcast(sums / static_cast<double>(extent), axis, {extent}), mean});
      }
      case 6: {
        if (shape[2].fixed() % 2 != 0) return;
        const std::int64_t rows = shape[1].fixed();
        const std::int64_t half = shape[2].fixed() / 2;
        Value y = ops::reshape(x.value, {shape[0], rows, 2, half});
        Tensor expected({samples, rows, 2, half}, x.expected.values);
        if (random_.one_in(2)) {
          y = ops::permute(y, {0, 2, 1, 3});
          expected = reference::permute(expected, {0, 2, 1, 3});
        }
        return add(ops::reshape(y, {shape[0], 2 * rows, half}), {{samples, 2 * rows, half}, expected.values});
      }
      default: return combine(x, like(x));
    }
  }

  Random random_;
  DataType type_;
};

TEST(GroupElements, RandomGraphsMatchTheReferenceWithTheBitsOfSingleNodes) {
  std::uint64_t seed = 0;
  on_every_kernel([&](DataType type) {
    for (int trial = 0; trial < 40; ++trial) {
      SCOPED_TRACE(++seed);
      RandomElements graph(seed, type);
      Values all;
      Values some;
      std::vector<std::size_t> places;
      for (Random random(seed); const RandomElements::Known& node : graph.nodes) {
        all.push_back(node.value);
        if (!random.one_in(6) && all.size() + 2 < graph.nodes.size()) continue;
        places.push_back(all.size() - 1);
        some.push_back(node.value);
      }
      const Tensors stored = run(graph.builder.finish(graph.inputs, all), graph.arrays, graph.samples);
      const Threads threads(3);
      const Tensors fused = run(graph.builder.finish(graph.inputs, some), graph.arrays, graph.samples);
      for (std::size_t i = 0; i < places.size(); ++i) {
        ASSERT_TRUE(has_same_bits(fused[i], stored[places[i]])) << "node " << places[i];
        const Tensor& expected = graph.nodes[places[i]].expected;
        ASSERT_EQ(fused[i].shape, expected.shape);
        for (std::size_t k = 0; k < expected.values.size(); ++k) {
          ASSERT_NEAR(fused[i].values[k], expected.values[k],
                      100 * tolerance(type) * (1 + std::abs(expected.values[k])))
              << "node " << places[i];
        }
      }
    }
  });
}

std::size_t steps_of(const Graph& graph) {
  return Plan(graph, separate_ports(graph), cpu_backend()).step_count(Plan::main);
}

TEST(GroupElements, TheGatesOfACellAreOneLoop) {
  Builder builder;
  const Values inputs{builder.input({float32, {sample_count, 96}}), builder.input({float32, {sample_count, 96}}),
                      builder.input({float32, {sample_count, 32}})};
  const auto gate = [&](std::int64_t which) {
    return ops::apply(Function::sigmoid, ops::slice(inputs[0] + inputs[1], 1, {32 * which, 32 * (which + 1)}));
  };
  const Value cell = gate(0) * inputs[2] + gate(1);
  const Value hidden = gate(2) * ops::apply(Function::tanh, cell);
  EXPECT_EQ(steps_of(builder.finish(inputs, {cell, hidden})), 1);
  EXPECT_EQ(steps_of(builder.finish(inputs, {ops::concatenate({cell, hidden}, 1)})), 1);
}

TEST(GroupElements, AVarianceStoresNoDeviations) {
  Builder builder;
  const Value x = builder.input({float32, {sample_count, 50, 32}});
  const Value centered = x - ops::broadcast(ops::sum(x, 1, 2), 1, {50});
  const Graph graph = builder.finish({x}, {centered / ops::broadcast(ops::sum(centered * centered, 1, 2), 1, {50})});
  const Plan plan(graph, separate_ports(graph), cpu_backend());
  EXPECT_EQ(plan.step_count(Plan::main), 3);
  EXPECT_LT(plan.workspace_bytes(with_samples(1), 0), 50 * 32);
}

TEST(GroupElements, ALongSumKeepsItsAccuracyAndItsBits) {
  Random random(1);
  for (const std::int64_t inner : {1, 5, 300}) {
    const Tensor x = random.tensor({2, 600000 / inner, inner}, 0, 1);
    const Tensor expected = reference::sum(reference::map(x, [](double a) { return a * a; }), 1, 2);
    Builder builder;
    const Value input = builder.input({float32, {sample_count, x.shape[1], inner}});
    const Graph graph = builder.finish({input}, {ops::sum(input * input, 1, 2)});
    const auto summed = [&](int count) {
      const Threads threads(count);
      return run(graph, {x}, 2)[0];
    };
    EXPECT_TRUE(is_close(summed(1), expected, 4e-7));
    EXPECT_TRUE(has_same_bits(summed(3), summed(1)));
  }
}

}  // namespace
}  // namespace neurtran::test
