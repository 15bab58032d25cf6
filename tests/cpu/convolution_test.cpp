// The kernels that choose their way by the data must not let that choice show.
#include <cmath>
#include <limits>

#include "base/kernel_choice.hpp"
#include "cpu/convolution/winograd.hpp"
#include "support/convolution_case.hpp"
#include "support/graphs.hpp"

namespace neurtran::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Tensor convolved(const ConvolutionCase& each, const Tensors& operands, DataType type, bool has_steady_weights = false) {
  Builder builder;
  Values inputs;
  for (const Shape& shape : each.shapes()) inputs.push_back(builder.input({type, shape}));
  const Graph graph = builder.finish(inputs, {each.build(inputs)});
  Ports ports = separate_ports(graph);
  if (has_steady_weights) ports.weights = 1;
  return run(graph, operands, operands[0].shape[0], {}, ports)[0];
}

Tensors random_operands(const ConvolutionCase& each, std::int64_t samples, Random& random) {
  Tensors operands;
  for (const Shape& shape : each.shapes()) operands.push_back(random.tensor(extents_at(shape, samples)));
  return operands;
}

Tensor sample_of(const Tensor& batch, std::int64_t sample) {
  Index shape = batch.shape;
  const std::int64_t size = std::ssize(batch.values) / std::exchange(shape[0], 1);
  return {shape, {batch.values.begin() + sample * size, batch.values.begin() + (sample + 1) * size}};
}

void expect_bits_of_lone_samples(const ConvolutionCase& each, const Tensors& operands, DataType type) {
  Tensor batch;
  {
    const Threads threads(1);
    batch = convolved(each, operands, type);
  }
  const Threads threads(3);
  EXPECT_TRUE(has_same_bits(convolved(each, operands, type), batch));
  const std::int64_t samples = batch.shape[0];
  for (const std::int64_t sample : {std::int64_t{0}, samples / 2, samples - 1}) {
    Tensors alone = operands;
    alone[0] = sample_of(operands[0], sample);
    EXPECT_TRUE(has_same_bits(convolved(each, alone, type), sample_of(batch, sample))) << "sample " << sample;
  }
}

void rectify(Tensor& x, std::size_t first = 0) {
  for (std::size_t i = first; i < x.values.size(); ++i) x.values[i] = std::max(0.0, x.values[i]);
}

TEST(DenseKernel, GivesOneResultWhetherOrNotItLeavesOutZeros) {
  Random random(1);
  for (int trial = 0; trial < 30; ++trial) {
    const ConvolutionCase each{{},
                               {},
                               random.between(1, 200),
                               trial < 8 ? trial + 1 : random.between(9, 330),
                               1,
                               trial % 5 == 4,
                               trial % 3 == 0};
    SCOPED_TRACE(testing::Message() << each.inputs << " to " << each.outputs);
    Tensors operands = random_operands(each, random.between(8, 110), random);
    // The first rows choose the way for a block.
    rectify(operands[0], trial % 2 == 0 ? 0 : operands[0].values.size() / 2);
    const Tensor expected = each.expected(operands);
    on_every_kernel([&](DataType type) {
      EXPECT_TRUE(is_close(convolved(each, operands, type), expected, tolerance(type)));
      expect_bits_of_lone_samples(each, operands, type);
    });
  }
}

TEST(DenseKernel, ZeroTimesAWeightThatIsNotFiniteIsNaN) {
  Random random(2);
  const ConvolutionCase each{{}, {}, 150, 190};
  for (const std::int64_t samples : {1, 20}) {
    Tensors operands = random_operands(each, samples, random);
    rectify(operands[0]);
    for (std::int64_t sample = 0; sample < samples; ++sample) operands[0][{sample, 5}] = operands[0][{sample, 149}] = 0;
    operands[1][{3, 5}] = infinity;
    operands[1][{189, 149}] = not_a_number;
    if (samples > 1) operands[0][{9, 70}] = not_a_number;
    const Tensor expected = each.expected(operands);
    ASSERT_TRUE(std::isnan(expected[{0, 3}]));
    on_every_kernel(
        [&](DataType type) { EXPECT_TRUE(is_close(convolved(each, operands, type), expected, tolerance(type))); });
  }
}

TEST(DenseKernel, ASumThatUnderflowsHasOneSign) {
  const ConvolutionCase each{{}, {}, 2, 40};
  on_every_kernel([&](DataType type) {
    const double tiny = type == DataType::float32 ? 0x1p-100 : 0x1p-1000;
    Tensors operands{Tensor({12, 2}), Tensor({40, 2})};
    for (std::int64_t row = 0; row < 12; ++row) operands[0][{row, 0}] = -tiny;
    for (double& weight : operands[1].values) weight = tiny;
    expect_bits_of_lone_samples(each, operands, type);
  });
}

TEST(DenseKernel, AFoldedActivationHasTheBitsOfASeparateOne) {
  Random random(7);
  for (const Function function : {Function::tanh, Function::sigmoid}) {
    for (const auto& [terms, outputs, samples] : {std::tuple{700, 3, 1},
                                                  {700, 3, 9},
                                                  {700, 37, 1},
                                                  {700, 37, 200},
                                                  {700, 1003, 1},
                                                  {700, 1003, 5},
                                                  {5, 7, 1},
                                                  {8, 16, 1},
                                                  {19, 21, 1},
                                                  {32, 32, 1},
                                                  {31, 61, 1}}) {
      const ConvolutionCase each{{}, {}, terms, outputs};
      Tensors operands = random_operands(each, samples, random);
      for (double& weight : operands[1].values) weight /= 8;
      on_every_kernel([&](DataType type) {
        // A second use of the product keeps the activation apart from it.
        const auto activated = [&](bool apart) {
          Builder builder;
          const Values inputs{builder.input({type, each.shapes()[0]}), builder.input({type, each.shapes()[1]})};
          const Value product = each.build(inputs);
          Values results{ops::apply(function, product)};
          if (apart) results.push_back(product);
          return run(builder.finish(inputs, results), operands, operands[0].shape[0])[0];
        };
        const Threads threads(3);
        EXPECT_TRUE(has_same_bits(activated(false), activated(true)));
      });
    }
  }
}

ConvolutionCase random_winograd_case(Random& random, std::int64_t kernel, bool transposed = false, int rank = 2) {
  for (;;) {
    ConvolutionCase each{{}, {}, random.between(16, 35), random.between(16, 35), 1, transposed, random.one_in(2)};
    for (int i = 0; i < rank; ++i) {
      const bool is_depth = rank == 3 && i == 0;
      const std::int64_t length = is_depth ? random.between(1, 3) : kernel;
      const bool wraps = random.one_in(3);
      const auto pad = [&] { return random.between(wraps || is_depth ? 0 : -1, length - 1); };
      each.field.push_back(is_depth ? random.between(3, 5) : random.between(7, rank == 3 ? 10 : 22));
      const Edge edge = std::array{Edge::periodic, Edge::reflect, Edge::replicate}.at(random.between(0, 2));
      each.axes.push_back({length, 1, 1, pad(), pad(), wraps ? edge : Edge::none});
    }
    const Direction direction = transposed ? Direction::transposed : Direction::forward;
    if (cpu::WinogradKernel::takes({each.placement(), each.inputs, each.outputs}, direction)) return each;
  }
}

TEST(WinogradKernel, MatchesTheReferenceInAnyBatch) {
  Random random(3);
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    const ConvolutionCase each = random_winograd_case(random, trial % 2 == 0 ? 3 : 5, trial >= 12, 1 + trial / 4 % 3);
    Tensors operands = random_operands(each, 3, random);
    if (trial % 4 >= 2) operands[0].values[operands[0].values.size() / 2] = not_a_number;
    const Tensor expected = each.expected(operands);
    on_every_kernel([&](DataType type) {
      EXPECT_TRUE(is_close(convolved(each, operands, type), expected, tolerance(type)));
      expect_bits_of_lone_samples(each, operands, type);
    });
  }
}

TEST(WinogradKernel, TakesAFieldThatIsPeriodicInBothDirections) {
  Random random(9);
  const WindowAxis three{3, 1, 1, 1, 1, Edge::periodic};
  const WindowAxis behind{3, 1, 1, 2, 0, Edge::periodic};
  const WindowAxis five{5, 1, 1, 2, 2, Edge::periodic};
  for (ConvolutionCase each :
       {ConvolutionCase{{23}, {behind}, 35, 33}, ConvolutionCase{{12, 15}, {three, three}, 32, 33},
        ConvolutionCase{{9, 12}, {five, {5, 1, 1, 2, 2}}, 33, 32},
        ConvolutionCase{{2, 7, 12}, {three, behind, three}, 16, 17}}) {
    for (const bool transposed : {false, true}) {
      each.transposed = transposed;
      const Tensors operands = random_operands(each, 2, random);
      const Tensor expected = each.expected(operands);
      const ForcedKernel forced("winograd");
      on_every_kernel(
          [&](DataType type) { EXPECT_TRUE(is_close(convolved(each, operands, type), expected, tolerance(type))); });
      EXPECT_GT(forced.jobs(), 0);
    }
  }
}

/// Each output must be as accurate as the terms of its own window allow.
void expect_local_accuracy(ConvolutionCase each, const Tensors& operands, double slack = 3) {
  each.fused = false;
  const Tensor expected = each.expected(operands);
  const auto magnitudes = [](const Tensor& x) {
    return reference::map(x, [](double value) { return std::abs(value); });
  };
  const Tensor scale = each.expected({magnitudes(operands[0]), magnitudes(operands[1])});
  on_every_kernel([&](DataType type) {
    const Tensor actual = convolved(each, {operands[0], operands[1]}, type);
    for (std::size_t i = 0; i < actual.values.size(); ++i) {
      const double wanted = expected.values[i];
      if (std::isfinite(wanted)) {
        ASSERT_NEAR(actual.values[i], wanted, slack * tolerance(type) * scale.values[i]) << "element " << i;
      } else {
        ASSERT_TRUE(std::isnan(wanted) ? std::isnan(actual.values[i]) : actual.values[i] == wanted) << "element " << i;
      }
    }
  });
}

TEST(WinogradKernel, AnOutlierReachesOnlyTheWindowsThatHoldIt) {
  Random random(4);
  for (const double outlier : {not_a_number, infinity, -1e20, 9.96921e36, 1e6, 9999.0, 300.0}) {
    for (const std::int64_t kernel : {3, 5}) {
      SCOPED_TRACE(testing::Message() << outlier << " with kernel " << kernel);
      const ConvolutionCase each = random_winograd_case(random, kernel);
      Tensors operands = random_operands(each, 6, random);
      for (std::int64_t sample = 0; sample < 6; ++sample) {
        for (int i = 0; i < 3; ++i) {
          operands[0][{sample, random.between(0, each.field[0] - 1), random.between(0, each.field[1] - 1),
                       random.between(0, each.inputs - 1)}] = static_cast<float>(outlier);
        }
      }
      // The last can be just small enough for its tile to be transformed.
      expect_local_accuracy(each, operands, outlier == 300 ? 10 : 3);
    }
  }
}

TEST(WinogradKernel, AnOutlierInALineOrAVolumeReachesOnlyTheWindowsThatHoldIt) {
  Random random(8);
  for (const double outlier : {not_a_number, infinity, -1e20, 9999.0}) {
    for (const int rank : {1, 3}) {
      SCOPED_TRACE(testing::Message() << outlier << " with rank " << rank);
      const ConvolutionCase each = random_winograd_case(random, random.one_in(3) ? 5 : 3, false, rank);
      Tensors operands = random_operands(each, 3, random);
      for (int i = 0; i < 4; ++i)
        operands[0].values[static_cast<std::size_t>(random.between(0, std::ssize(operands[0].values) - 1))] =
            static_cast<float>(outlier);
      expect_local_accuracy(each, operands);
    }
  }
}

TEST(WinogradKernel, KeepsTheSeaAccurateBesideFilledLand) {
  Random random(5);
  for (const double fill : {not_a_number, 1e20, -1e10, 0.0}) {
    for (const std::int64_t kernel : {3, 5}) {
      SCOPED_TRACE(testing::Message() << fill << " with kernel " << kernel);
      const ConvolutionCase each = random_winograd_case(random, kernel);
      Tensors operands = random_operands(each, 8, random);
      // Each sample has its coast elsewhere, and the land on alternate sides.
      reference::for_each_index(operands[0].shape, [&](const Index& at) {
        if ((at[1] + at[0] % 3 * at[2] / 2 < 3 + at[0]) == (at[0] % 2 == 0)) operands[0][at] = static_cast<float>(fill);
      });
      expect_local_accuracy(each, operands);
    }
  }
}

TEST(Convolution, RefusesChannelsThatItCannotGroup) {
  const auto building = [](const ConvolutionCase& each) {
    return [=] {
      Builder builder;
      (void)each.build(
          {builder.input({DataType::float32, each.shapes()[0]}), builder.input({DataType::float32, each.shapes()[1]})});
    };
  };
  EXPECT_TRUE(fails(building({{5}, {{3}}, 6, 7, 3}), Status::invalid_argument, {"6 and 7 channels into 3 groups"}));
  EXPECT_TRUE(fails(building({{5}, {{3}}, 7, 6, 3}), Status::invalid_argument, {"groups 3 cannot take the shapes"}));
}

TEST(ConvolutionKernel, TakesLargeWeightsInParts) {
  Random random(6);
  for (const ConvolutionCase& each :
       {ConvolutionCase{{4, 5}, {{3, 1, 1, 1, 1}, {3, 2, 1, 1, 1}}, 40, 410, 1, false, true},
        ConvolutionCase{{5}, {{3, 1, 1, 1, 1}}, 780, 140, 2, true, true}}) {
    const Tensors operands = random_operands(each, 3, random);
    const Tensor expected = each.expected(operands);
    on_every_kernel([&](DataType type) {
      EXPECT_TRUE(is_close(convolved(each, operands, type), expected, tolerance(type)));
      expect_bits_of_lone_samples(each, operands, type);
    });
  }
}

TEST(DenseKernel, LargeWeightsGiveTheSameBitsInSlabsAndWhenPackedLate) {
  Random random(9);
  for (const auto& [terms, outputs, samples] : {std::tuple{901, 150, 13}, {130, 811, 7}, {601, 170, 280}}) {
    const ConvolutionCase each{{}, {}, terms, outputs, 1, samples == 7, true};
    Tensors operands = random_operands(each, samples, random);
    rectify(operands[0], samples == 7 ? 0 : operands[0].values.size() * 19 / 20);
    const Tensor expected = each.expected(operands);
    on_every_kernel([&](DataType type) {
      const Tensor prepared = convolved(each, operands, type, true);
      EXPECT_TRUE(is_close(prepared, expected, tolerance(type)));
      EXPECT_TRUE(has_same_bits(convolved(each, operands, type), prepared));
      expect_bits_of_lone_samples(each, operands, type);
    });
  }
}

TEST(WinogradKernel, LargeWeightsHaveTheSameBitsWhenTransformedInPieces) {
  Random random(12);
  const WindowAxis same{3, 1, 1, 1, 1};
  for (const ConvolutionCase& each : {ConvolutionCase{{9, 10}, {same, same}, 230, 131, 1, false, true},
                                      ConvolutionCase{{3, 8, 8}, {same, same, same}, 70, 150, 1, true},
                                      ConvolutionCase{{12}, {same}, 450, 199, 1, false, true}}) {
    const Tensors operands = random_operands(each, 1, random);
    const Tensor expected = each.expected(operands);
    on_every_kernel([&](DataType type) {
      const Threads threads(3);
      const Tensor fresh = convolved(each, operands, type);
      EXPECT_TRUE(is_close(fresh, expected, 2 * tolerance(type)));
      EXPECT_TRUE(has_same_bits(convolved(each, operands, type, true), fresh));
    });
  }
}

TEST(SlidingKernel, MatchesTheReferenceInAnyBatch) {
  Random random(10);
  const ForcedKernel forced("sliding");
  for (int trial = 0; trial < 36; ++trial) {
    SCOPED_TRACE(trial);
    const std::int64_t channels = random.between(16, 40);
    ConvolutionCase each{{}, {}, channels, channels, channels, trial % 4 == 3, random.one_in(2)};
    for (int left = 1 + trial / 3 % 3; left > 0; --left) {
      const std::int64_t kernel = left == 1 ? 3 + 2 * (trial % 3) : random.between(1, 3);
      const bool may_vary = left > 1 && !each.transposed;
      each.field.push_back(left == 1 ? random.between(kernel, 27) : random.between(5, 6));
      each.axes.push_back({kernel, each.transposed ? 1 : random.between(1, 2), may_vary ? random.between(1, 2) : 1,
                           random.between(0, kernel), random.between(0, kernel),
                           may_vary && random.one_in(3) ? Edge::periodic : Edge::none});
    }
    const Tensors operands = random_operands(each, 2, random);
    const Tensor expected = each.expected(operands);
    const std::int64_t jobs = forced.jobs();
    on_every_kernel([&](DataType type) {
      EXPECT_TRUE(is_close(convolved(each, operands, type), expected, tolerance(type)));
      expect_bits_of_lone_samples(each, operands, type);
    });
    EXPECT_GT(forced.jobs(), jobs);
  }
}

TEST(Epilogue, FollowsEachKernelOnEveryElementOnce) {
  Random random(11);
  const WindowAxis same{3, 1, 1, 1, 1};
  for (const ConvolutionCase& each :
       {ConvolutionCase{{41}, {{}}, 9, 37}, ConvolutionCase{{}, {}, 9, 4200},
        ConvolutionCase{{13, 14}, {same, same}, 17, 19}, ConvolutionCase{{9, 10}, {same, same}, 16, 140},
        ConvolutionCase{{9, 11}, {same, same}, 18, 18, 18},
        ConvolutionCase{{15, 16}, {{3, 2, 1, 1, 1}, same}, 6, 22, 2},
        ConvolutionCase{{16, 18}, {{2, 2}, {2, 2}}, 7, 5, 1, true}}) {
    SCOPED_TRACE(each.outputs);
    Tensors operands = random_operands(each, each.axes.empty() ? 1 : 3, random);
    const Tensor product = each.expected(operands);
    operands.push_back(random.tensor(product.shape));
    const Tensor expected = reference::zip(product, operands[2], [](double a, double b) { return a * b + b; });
    on_every_kernel([&](DataType type) {
      Builder builder;
      Values inputs{builder.input({type, each.shapes()[0]}), builder.input({type, each.shapes()[1]})};
      const Value sums = each.build(inputs);
      inputs.push_back(builder.input(sums.tensor_type()));
      const Value y = sums * inputs[2] + inputs[2];
      for (const Graph& graph : {builder.finish(inputs, {y}), builder.finish(inputs, {y, sums})}) {
        EXPECT_EQ(Plan(graph, separate_ports(graph), cpu_backend()).step_count(Plan::main), 2)
            << "the packing and one more";
        for (const int count : {1, 3}) {
          const Threads threads(count);
          const Tensors results = run(graph, operands, product.shape[0]);
          EXPECT_TRUE(is_close(results[0], expected, tolerance(type)));
          EXPECT_TRUE(is_close(results.back(), results.size() == 1 ? expected : product, tolerance(type)));
        }
      }
    });
  }
}

}  // namespace
}  // namespace neurtran::test
