#include <algorithm>
#include <limits>
#include <utility>

#include "base/kernel_choice.hpp"
#include "support/convolution_case.hpp"
#include "support/graphs.hpp"

namespace neurtran::test {
namespace {

/// A convolution with an input and a gradient of its output.
struct GradientTrial {
  GradientTrial(ConvolutionCase convolution, std::int64_t count, Random& random)
      : each(std::move(convolution)), samples(count) {
    for (const bool transposed : {false, true}) {
      each.transposed = transposed;
      arrays.push_back(random.tensor(extents_at(shapes.emplace_back(each.shapes()[0]), samples)));
    }
  }

  [[nodiscard]] Tensor computed(DataType type, int thread_count = 1) const {
    const Threads threads(thread_count);
    Builder builder;
    const Values inputs{builder.input({type, shapes[0]}), builder.input({type, shapes[1]})};
    const Value gradient =
        make_node<ops::Convolution>(inputs, ops::Convolution::Result::weights, each.placement(), each.groups);
    return run(builder.finish(inputs, {gradient}), arrays, samples)[0];
  }

  void expect_the_reference(const char* kernel) const {
    Tensor expected(extents_at(each.shapes()[1], 1));
    each.for_each_term(samples, [&](std::size_t in, std::size_t out, std::size_t weight) {
      expected.values[weight] += arrays[0].values[in] * arrays[1].values[out];
    });
    const ForcedKernel forced(kernel);
    on_every_kernel([&](DataType type) {
      const Tensor alone = computed(type);
      EXPECT_TRUE(is_close(alone, expected, 3 * tolerance(type)));
      EXPECT_TRUE(has_same_bits(computed(type, type == float32 ? 4 : 3), alone));
    });
    EXPECT_GT(forced.jobs(), 0);
  }

  ConvolutionCase each;
  std::int64_t samples;
  std::vector<Shape> shapes;
  Tensors arrays;
};

TEST(WeightGradient, ThePackedAndTheDirectKernelMatchTheReferenceOnAnyWindow) {
  Random random(1);
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    const int rank = trial % 4;
    ConvolutionCase each{{}, {}, random.between(1, rank == 0 ? 330 : 70), random.between(1, rank == 3 ? 12 : 60)};
    for (int i = 0; i < rank; ++i) {
      const std::int64_t kernel = random.between(1, 3);
      each.field.push_back(random.between(5, rank == 1 ? 600 : rank == 2 ? 12 : 6));
      each.axes.push_back({kernel, random.between(1, 2), random.between(1, 2), random.between(0, kernel),
                           random.between(0, kernel), random.one_in(3) ? Edge::periodic : Edge::none});
    }
    const GradientTrial arrays(each, random.between(1, rank == 0 ? 300 : 2), random);
    for (const char* const kernel : {"packed", "direct"}) arrays.expect_the_reference(kernel);
  }
}

// The first samples choose the way. Their inputs are zero, so their gradients change nothing else.
TEST(WeightGradient, ThePackedKernelGivesOneResultWhetherOrNotItLeavesOutZeros) {
  Random random(5);
  for (int trial = 0; trial < 6; ++trial) {
    SCOPED_TRACE(trial);
    const std::int64_t inputs = 384 - random.between(0, 9);
    GradientTrial sparse({{}, {}, inputs, random.between(50, 110)}, random.between(64, trial < 3 ? 128 : 400), random);
    std::fill_n(sparse.arrays[0].values.begin(), 4 * inputs, 0);
    GradientTrial dense = sparse;
    for (std::int64_t i = 0; i < std::ssize(sparse.arrays[1].values); ++i) {
      if (random.one_in(5)) continue;
      sparse.arrays[1].values[i] = 0;
      if (i >= 4 * sparse.each.outputs) dense.arrays[1].values[i] = 0;
    }
    if (trial % 2 == 1)
      sparse.arrays[0][{40, inputs - 1}] = dense.arrays[0][{40, inputs - 1}] = std::numeric_limits<double>::infinity();
    sparse.expect_the_reference("packed");
    const ForcedKernel forced("packed");
    on_every_kernel([&](DataType type) { EXPECT_TRUE(has_same_bits(sparse.computed(type), dense.computed(type))); });
  }
}

TEST(WeightGradient, ThePackedKernelLeavesOutZerosInWindowsToo) {
  Random random(6);
  const WindowAxis three{3, 1, 1, 1, 1};
  GradientTrial trial({{9, 13}, {three, three}, 128, 20}, 2, random);
  for (double& slope : trial.arrays[1].values) slope = random.one_in(8) ? slope : 0;
  trial.expect_the_reference("packed");
}

TEST(WeightGradient, ATapThatMeetsOnlyPaddingGetsZero) {
  Random random(2);
  for (const char* const kernel : {"packed", "direct"})
    GradientTrial({{1}, {{3, 1, 1, 1, 1}}, 20, 9}, 4, random).expect_the_reference(kernel);
}

TEST(WeightGradient, WinogradsMatchesTheReference) {
  Random random(3);
  const WindowAxis three{3, 1, 1, 1, 1};
  const WindowAxis five{5, 1, 1, 2, 2};
  const WindowAxis wrapped{3, 1, 1, 1, 1, Edge::periodic};
  const WindowAxis mirrored{3, 1, 1, 2, 1, Edge::reflect};
  for (const ConvolutionCase& each :
       {ConvolutionCase{{23}, {three}, 35, 17}, ConvolutionCase{{18}, {five}, 16, 85},
        ConvolutionCase{{11, 8}, {mirrored, wrapped}, 83, 20}, ConvolutionCase{{10, 12}, {five, {5}}, 17, 18},
        ConvolutionCase{{46, 47}, {three, three}, 16, 16}, ConvolutionCase{{3, 7, 12}, {three, three, three}, 19, 16},
        ConvolutionCase{{5, 8, 4}, {wrapped, three, wrapped}, 16, 33}}) {
    SCOPED_TRACE(each.field[0]);
    GradientTrial(each,
                  each.field.size() == 1 ? 30
                  : each.field[0] > 20   ? 1
                                         : 2,
                  random)
        .expect_the_reference("winograd");
  }
}

TEST(WeightGradient, FilledLandThatNoGradientReachesLeavesNoTrace) {
  Random random(4);
  const WindowAxis three{3, 1, 1, 1, 1};
  for (const ConvolutionCase& each :
       {ConvolutionCase{{24}, {three}, 32, 32}, ConvolutionCase{{16, 15}, {three, three}, 17, 18},
        ConvolutionCase{{4, 8, 16}, {three, three, three}, 16, 16}}) {
    SCOPED_TRACE(each.field.size());
    GradientTrial trial(each, 3, random);
    for (const bool is_input : {true, false}) {
      Tensor& array = trial.arrays[is_input ? 0 : 1];
      reference::for_each_index(array.shape, [&](const Index& at) {
        if (at[at.size() - 2] < 4 + at[0] + (is_input ? 0 : 1)) array[at] = is_input ? static_cast<float>(1e20) : 0;
      });
    }
    trial.expect_the_reference("winograd");
  }
}

}  // namespace
}  // namespace neurtran::test
