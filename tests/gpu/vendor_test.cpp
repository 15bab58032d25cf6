// Products so large that CUDA's libraries get them.
#include "gpu/product_checks.hpp"
#include "ops/matmul.hpp"

namespace neurtran::test {
namespace {

constexpr WindowAxis padded3{3, 1, 1, 1, 1};

class Libraries : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!IsSkipped() && Device::Lock(device())->vendor() == nullptr)
      GTEST_SKIP() << device().name() << " has no libraries";
  }

  /// Only the libraries use TF32, so its rounding shows that they have done the work.
  static void expect_tf32_only_by_choice(const std::function<Graph(DataType)>& make, std::int64_t samples) {
    for (const DataType type : real_types) expect_as_on_cpu(make, type, samples, target());
    const Graph graph = make(DataType::float32);
    const Tensors inputs = random_inputs(graph, samples);
    const Tensor exact = run(graph, inputs, samples, target())[0];
    const Tensor rounded = run(graph, inputs, samples, {&device(), Precision::tf32})[0];
    EXPECT_TRUE(is_close(rounded, exact, 3e-3)) << description_of(graph, samples);
    EXPECT_FALSE(is_close(rounded, exact, sum_tolerance(DataType::float32))) << description_of(graph, samples);
    EXPECT_TRUE(has_same_bits(run(graph, inputs, samples, {&device(), Precision::tf32})[0], rounded));
  }

  static void expect_tf32_only_by_choice(const ConvolutionCase& each, std::int64_t samples) {
    for (const Result result : all_results)
      expect_tf32_only_by_choice([&](DataType type) { return graph_of(each, result, type); }, samples);
  }
};

TEST_F(Libraries, ServeDenseLayers) { expect_tf32_only_by_choice({{}, {}, 520, 648, 1, false, true}, 1000); }

TEST_F(Libraries, ServeBatchesOfMatrices) {
  const auto make = [](DataType type) {
    Builder builder;
    const Values x{builder.input({type, {sample_count, 200, 312}}), builder.input({type, {sample_count, 312, 424}})};
    return builder.finish(x, {ops::matmul(x[0], x[1])});
  };
  expect_tf32_only_by_choice(make, 11);
}

TEST_F(Libraries, ServeLines) { expect_tf32_only_by_choice({{1500}, {{5, 1, 2, 4, 4}}, 64, 96, 1, false, true}, 7); }

TEST_F(Libraries, ServeImagesWithStrides) {
  expect_tf32_only_by_choice({{61, 70}, {padded3, {3, 2, 1, 1, 1}}, 64, 128, 1, false, true}, 8);
}

TEST_F(Libraries, ServeVolumes) {
  expect_tf32_only_by_choice({{14, 15, 16}, {padded3, {2}, padded3}, 32, 64, 1, false, true}, 4);
}

TEST_F(Libraries, LeaveUnevenPadsToOurKernels) {
  expect_as_on_cpu({{40, 44}, {{3, 1, 1, 0, 2}, padded3}, 64, 96}, DataType::float32, 4, {&device(), Precision::tf32});
}

TEST_F(Libraries, AreReplayedInATrainingStep) {
  const auto losses = [](NetworkOptions options) {
    options.seed = 0;
    Network network({input({32, 40, 44}), conv2d(96, 3).activation("tanh"), conv2d(64, 3).activation("tanh"),
                     maxpool2d(4), flatten(), dense(4096).activation("tanh"), dense(3)},
                    options);
    network.compile("mse", sgd(0.002));
    Random random(1);
    const Tensor x = random.tensor({16, 32, 40, 44});
    const Tensor y = random.tensor({16, 3});
    Tensor found({4});
    for (double& loss : found.values) loss = network.train_step(view(x), view(y));
    return found;
  };
  const Tensor expected = losses({});
  EXPECT_TRUE(is_close(losses({.device = device_name()}), expected, 1e-4));
  EXPECT_TRUE(is_close(losses({.device = device_name(), .tf32 = true}), expected, 1e-2));
}

}  // namespace
}  // namespace neurtran::test
