// The kernels that choose their way by the data must not let that choice show.
#include <cmath>
#include <limits>

#include "cpu/convolution/winograd.hpp"
#include "cpu/product/dense.hpp"
#include "support/convolution_case.hpp"
#include "support/graphs.hpp"

namespace neurtran::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

void on_every_kernel(const std::function<void(DataType)>& body) {
  on_each_instruction_set([&] {
    for (const DataType type : real_types) {
      SCOPED_TRACE(type == DataType::float32 ? "float32" : "float64");
      body(type);
    }
  });
}

Tensor convolved(const ConvolutionCase& each, const Tensors& operands, DataType type) {
  Builder builder;
  Values inputs;
  for (const Shape& shape : each.shapes()) inputs.push_back(builder.input({type, shape}));
  return run(builder.finish(inputs, {each.build(inputs)}), operands, operands[0].shape[0])[0];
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
    ASSERT_TRUE(cpu::DenseKernel::takes({{}, each.inputs, each.outputs}));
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

ConvolutionCase random_winograd_case(Random& random, std::int64_t kernel, bool transposed = false) {
  for (;;) {
    ConvolutionCase each{{}, {}, random.between(16, 35), random.between(16, 35), 1, transposed, random.one_in(2)};
    for (int i = 0; i < 2; ++i) {
      const bool wraps = random.one_in(4);
      const auto pad = [&] { return random.between(wraps ? 0 : -1, kernel - 1); };
      each.field.push_back(random.between(7, 22));
      each.axes.push_back({kernel, 1, 1, pad(), pad(), wraps ? Edge::periodic : Edge::none});
    }
    const Direction direction = transposed ? Direction::transposed : Direction::forward;
    if (cpu::WinogradKernel::takes({each.placement(), each.inputs, each.outputs}, direction)) return each;
  }
}

TEST(WinogradKernel, MatchesTheReferenceInAnyBatch) {
  Random random(3);
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    const ConvolutionCase each = random_winograd_case(random, trial % 2 == 0 ? 3 : 5, trial >= 12);
    Tensors operands = random_operands(each, 3, random);
    if (trial % 4 >= 2) operands[0].values[operands[0].values.size() / 2] = not_a_number;
    const Tensor expected = each.expected(operands);
    on_every_kernel([&](DataType type) {
      EXPECT_TRUE(is_close(convolved(each, operands, type), expected, tolerance(type)));
      expect_bits_of_lone_samples(each, operands, type);
    });
  }
}

/// Each output must be as accurate as the terms of its own window allow.
void expect_local_accuracy(ConvolutionCase each, const Tensors& operands) {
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
        ASSERT_NEAR(actual.values[i], wanted, 3 * tolerance(type) * scale.values[i]) << "element " << i;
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

}  // namespace
}  // namespace neurtran::test
