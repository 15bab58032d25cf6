// Products on tensor cores. They run on the chosen device if it has those, and else in an emulation.
#include <cmath>

#include "gpu/product_checks.hpp"
#include "nn/model/model.hpp"
#include "ops/elementwise.hpp"
#include "ops/operator_checks.hpp"
#include "support/emulated_cuda.hpp"

namespace neurtran::test {
namespace {

/// To 8 significant bits.
double rounded(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(256 * fraction) / 256, exponent);
}

class OnTensorCores : public testing::Test {
 protected:
  Target target(std::int64_t emulated_units = 1, bool has_warp_groups = true) {
    if (OnDevice::is_present() && OnDevice::device().traits().has_bfloat16_cores)
      return {&OnDevice::device(), Precision::bfloat16};
    if (!emulation_) {
      auto driver = std::make_unique<EmulatedCuda>(emulated_units, has_warp_groups);
      emulated = driver.get();
      emulation_.emplace("cuda:0", std::move(driver));
    }
    return {&*emulation_, Precision::bfloat16};
  }

  /// The first two inputs are the factors, which the reference takes rounded.
  void expect_rounded_factors(const std::function<Graph(DataType)>& make, std::int64_t samples) {
    const Graph graph = make(float32);
    Tensors x = random_inputs(graph, samples);
    const Tensor found = run(graph, x, samples, target())[0];
    for (Tensor& factor : std::span(x).first(2)) factor = reference::map(factor, rounded);
    // Tensor cores cut their sums short, and do not round them.
    EXPECT_TRUE(is_close(found, run(make(float64), x, samples)[0], 4 * sum_tolerance(float32)))
        << description_of(graph, samples);
  }

  void expect_rounded_factors(const ConvolutionCase& each, std::int64_t samples) {
    for (const Result result : all_results)
      expect_rounded_factors([&](DataType type) { return graph_of(each, result, type); }, samples);
  }

  EmulatedCuda* emulated = nullptr;

 private:
  std::optional<gpu::Context> emulation_;
};

using Bfloat16 = OnTensorCores;

TEST_F(Bfloat16, RoundsTheFactorsOfDenseLayers) { expect_rounded_factors({{}, {}, 76, 45, 1, false, true}, 150); }

TEST_F(Bfloat16, RoundsTheFactorsOfConvolutions) {
  expect_rounded_factors({{9, 8}, {{3, 1, 1, 1, 1}, {3, 2, 1, 1, 1}}, 12, 20, 1, false, true}, 2);
}

TEST_F(Bfloat16, LeavesWideLayersToTheLibrary) {
  expect_rounded_factors(
      [](DataType type) { return graph_of({{}, {}, 2056, 128, 1, false, true}, Result::output, type); }, 260);
  EXPECT_TRUE(emulated == nullptr || emulated->library_products == 1);
}

TEST_F(Bfloat16, FillsUpFewChannels) {
  expect_rounded_factors(
      [](DataType type) {
        return graph_of({{9, 8}, {{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}}, 3, 32, 1, false, true}, Result::output, type);
      },
      2);
}

// What lies between the products is rounded, and takes the quick functions. The bias's gradient is a product's
// epilogue.
TEST_F(Bfloat16, ComesCloseOnWideLayersAndLeavesTheResultsWhole) {
  const auto make = [](DataType type) {
    Builder builder;
    const Values x{builder.input({type, {n, 136}}), builder.input({type, {136, 136}}), builder.input({type, {136}})};
    Value h = x[0];
    for (const Function function : {Function::tanh, Function::erf, Function::sigmoid})
      h = ops::apply(function, ops::convolve(h, x[1] / 8.0, {}) + x[2]);
    return builder.finish(x, {h});
  };
  for (const bool is_adjoint : {false, true}) {
    const auto graph_in = [&](DataType type) { return is_adjoint ? derivative(make(type), true) : make(type); };
    const Tensors x = random_inputs(graph_in(float32), 70);
    const Tensors found = run(graph_in(float32), x, 70, target());
    const Tensors expected = run(graph_in(float64), x, 70);
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(is_close(found[i], expected[i], 1.5e-2)) << i;
      EXPECT_FALSE(has_same_bits(found[i], reference::map(found[i], rounded))) << i;
    }
  }
}

TEST_F(Bfloat16, KeepsANaNWithinItsRow) {
  const Graph graph = OperatorChecks(chain_rows()[0], {}, {}).graph(float32);
  Tensors x = random_inputs(graph, 3);
  x[0][{1, 36, 4}] = x[0][{2, 36, 0}] = nan;
  const Tensor y = run(graph, x, 3, target())[0];
  reference::for_each_index(y.shape, [&](const Index& at) { EXPECT_EQ(std::isnan(y[at]), at[0] > 0 && at[1] == 36); });
}

TEST_F(Bfloat16, IsRefusedWhereItCannotBeHad) {
  const std::vector<Layer> layers{input({3}), dense(2)};
  const auto is_refused_on = [&](const std::string& device) {
    return fails([&] { const Network network(layers, {.device = device, .bfloat16 = true}); }, Status::unsupported,
                 {"bfloat16 needs the tensor cores", device});
  };
  EXPECT_TRUE(is_refused_on("cpu"));
  if (OnDevice::is_present() && !OnDevice::device().traits().has_bfloat16_cores) {
    EXPECT_TRUE(is_refused_on(OnDevice::device_name()));
  }
  EXPECT_TRUE(fails([&] { Model(layers, float64, 0).move_to(target()); }, bad_argument, {"only float32", "float64"}));
}

class FusedInBfloat16 : public OnTensorCores, public testing::WithParamInterface<Row> {};

TEST_P(FusedInBfloat16, ComesCloseAndRepeatsItsBits) {
  OperatorChecks checks(GetParam(), {}, {});
  const auto make = [&](DataType type) {
    Builder builder;
    const Graph graph = checks.graph(type);
    const Graph adjoint = derivative(graph, true);
    const Values inputs = builder.inputs_like(adjoint);
    return builder.finish(inputs, joined(builder.include(graph, part_of(inputs, 0, graph.inputs.size())),
                                         builder.include(adjoint, inputs)));
  };
  const Graph graph = make(float32);
  const std::int64_t samples = target().device->traits().units == 1 ? 3 : 400;  // Chains need rows for each unit.
  const Tensors x = checks.random_inputs(graph, samples);
  const Tensors found = run(graph, x, samples, target());
  const Tensors again = run(graph, x, samples, target());
  const Tensors expected = run(make(float64), x, samples);
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_TRUE(is_close(found[i], expected[i], 1.5e-2)) << i;
    EXPECT_TRUE(has_same_bits(again[i], found[i])) << i;
  }
  EXPECT_FALSE(is_close(found[0], expected[0], 10 * sum_tolerance(float32)));
  const std::string plan =
      Executable(graph, separate_ports(graph), target()).plan().listing([](std::size_t /*layer*/) { return ""; });
  const bool is_fused = plan.find("on the chip") != std::string::npos || plan.find("Attention") != std::string::npos;
  EXPECT_EQ(is_fused, GetParam().name != "widest") << plan;
}

INSTANTIATE_TEST_SUITE_P(Chain, FusedInBfloat16, testing::ValuesIn(chain_rows()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Cell, FusedInBfloat16, testing::ValuesIn(cell_rows()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Attention, FusedInBfloat16, testing::ValuesIn(attention_rows()),
                         testing::PrintToStringParamName());

class RandomBfloat16 : public OnTensorCores, public testing::WithParamInterface<std::uint64_t> {};

// The more multiprocessors there are, the smaller the tiles, and the more of them share a sum.
TEST_P(RandomBfloat16, RoundsTheFactors) {
  Random random(GetParam());
  static_cast<void>(target(std::array{1, 4, 132}[GetParam() % 3], GetParam() % 2 == 0));
  const std::int64_t rank = random.between(0, 2);
  const std::int64_t groups = random.one_in(4) ? 2 : 1;
  const auto channels = [&] { return groups * random.between(8, rank == 0 ? 60 : 18) * (random.one_in(2) ? 4 : 1); };
  ConvolutionCase each{{}, {}, channels(), channels(), groups, false, random.one_in(2)};
  for (std::int64_t i = 0; i < rank; ++i) {
    each.axes.push_back({random.between(1, 3), random.between(1, 2), 1, random.between(0, 1), random.between(0, 1)});
    each.field.push_back(random.between(17, 40) / rank);
  }
  expect_rounded_factors(each, rank == 0 ? random.between(8, 600) : 2);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomBfloat16, testing::Range<std::uint64_t>(0, 24));

}  // namespace
}  // namespace neurtran::test
