#include <cmath>
#include <numeric>

#include "support/training.hpp"
#include "train/fit.hpp"

namespace neurtran::test {
namespace {

/// What the network gives in a training step.
Tensor in_training(Network& network, const Tensor& x) {
  Tensor y = predict(network, x);
  const Tensor target(y.shape);
  network.train_step({{view(x)}, {view(target)}}, std::array{view(y)});
  return y;
}

/// `layer`, and on a branch of its own the weights that training asks for.
Network alone(const Index& shape, const Layer& layer, const char* layout = "nchw", std::int64_t seed = 0) {
  Network network({input(shape).layout(layout), layer, Layer{"Output"}, flatten().set("inputs", Index{0}), dense(1),
                   Layer{"Output"}},
                  {.dtype = float64, .seed = seed});
  network.compile("mse", sgd(0));
  return network;
}

Tensor through(Network& network, const Tensor& x) {
  Tensor y(x.shape);
  network.train_step({{view(x)}, {view(x)}}, std::array{view(y)});
  return y;
}

/// The mean and the biased variance of each channel of (n, c, cells).
std::pair<std::vector<double>, std::vector<double>> moments_of(const Tensor& x) {
  const std::int64_t channels = x.shape[1];
  const std::int64_t cells = std::ssize(x.values) / x.shape[0] / channels;
  const auto count = static_cast<double>(x.shape[0] * cells);
  std::vector<double> mean(channels);
  std::vector<double> variance(channels);
  for (std::int64_t i = 0; i < std::ssize(x.values); ++i) mean[i / cells % channels] += x.values[i] / count;
  for (std::int64_t i = 0; i < std::ssize(x.values); ++i)
    variance[i / cells % channels] += std::pow(x.values[i] - mean[i / cells % channels], 2) / count;
  return {mean, variance};
}

TEST(BatchNorm, UsesTheBatchInTrainingAndItsRunningStatisticsOtherwise) {
  const Tensor x = Random(1).tensor({5, 3, 4}, 1, 9);
  const auto [mean, variance] = moments_of(x);
  Network network({input({3, 4}), batch_norm(0.75, 0.01).name("norm")}, {.dtype = float64});
  network.compile("mse", sgd(0));
  EXPECT_EQ(network.parameter_count(), 6);
  Tensor trained = x;
  Tensor predicted = x;
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    const std::size_t c = i / 4 % 3;
    trained.values[i] = (x.values[i] - mean[c]) / std::sqrt(variance[c] + 0.01);
    predicted.values[i] = (x.values[i] - 0.25 * mean[c]) / std::sqrt(0.75 + 0.25 * variance[c] * 20 / 19 + 0.01);
  }
  EXPECT_TRUE(is_close(in_training(network, x), trained, 1e-14));
  EXPECT_TRUE(is_close(predict(network, x), predicted, 1e-14));

  Network behind({input({3, 4}), batch_norm().name("norm"), conv1d(3, 1)}, {.dtype = float64});
  behind.compile("mse", sgd(0));
  behind.freeze("norm");
  const Tensor before = predict(behind, x);
  EXPECT_TRUE(is_close(in_training(behind, x), before, 1e-14));
  EXPECT_TRUE(has_same_bits(predict(behind, x), before));
}

TEST(BatchNorm, TakesItsRunningStatisticsForALoneValue) {
  Network network({input({3}), batch_norm()}, {.dtype = float64});
  network.compile("mse", sgd(0));
  in_training(network, Random(1).tensor({5, 3}, 1, 9));
  const Tensor before = values_of(network);
  const Tensor x = Random(2).tensor({1, 3});
  EXPECT_TRUE(is_close(in_training(network, x), predict(network, x), 1e-14));
  EXPECT_TRUE(has_same_bits(values_of(network), before));
}

TEST(Dropout, ClearsItsShareAfreshInEachStepAndOnlyInTraining) {
  const Tensor x = Random(2).tensor({40, 5, 100}, 1, 2);
  Network network = alone({5, 100}, dropout(0.3));
  const Tensor first = through(network, x);
  const Tensor second = through(network, x);
  double cleared = 0;
  double twice = 0;
  double beside = 0;
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    ASSERT_NEAR(first.values[i], first.values[i] == 0 ? 0 : x.values[i] / 0.7, 1e-14);
    cleared += first.values[i] == 0 ? 1 : 0;
    twice += first.values[i] == 0 && second.values[i] == 0 ? 1 : 0;
    beside += first.values[i] == 0 && first.values[(i + 500) % x.values.size()] == 0 ? 1 : 0;
  }
  EXPECT_NEAR(cleared / 20000, 0.3, 0.013);
  EXPECT_NEAR(twice / 20000, 0.09, 0.01);
  EXPECT_NEAR(beside / 20000, 0.09, 0.01);
  EXPECT_TRUE(has_same_bits(predict(Network({input({5, 100}), dropout(0.3)}, {.dtype = float64}), x), x));

  Network other = alone({5, 100}, dropout(0.3), "nchw", 1);
  EXPECT_FALSE(has_same_bits(through(other, x), first));
  on_each_instruction_set([&] {
    const Threads threads(3);
    Network again = alone({5, 100}, dropout(0.3));
    EXPECT_TRUE(has_same_bits(through(again, x), first));
  });
}

TEST(Dropout, CanClearWholeChannels) {
  const Tensor x = Random(3).tensor({50, 8, 7}, 1, 2);
  Network network = alone({8, 7}, dropout(0.5, true));
  const Tensor y = through(network, x);
  double cleared = 0;
  for (std::size_t i = 0; i < y.values.size(); ++i) {
    ASSERT_EQ(y.values[i] == 0, y.values[i / 7 * 7] == 0);
    cleared += y.values[i] == 0 ? 1 : 0;
  }
  EXPECT_NEAR(cleared / 2800, 0.5, 0.1);
}

TEST(DropBlock, ClearsWholeBlocksAndKeepsTheSum) {
  const Tensor x({30, 4, 11, 13}, std::vector<double>(std::size_t{30} * 4 * 11 * 13, 1));
  Network network = alone({4, 11, 13}, drop_block(0.1, 3));
  const Tensor y = through(network, x);
  std::vector<bool> is_covered(y.values.size());
  for (std::size_t i = 0; i < y.values.size(); ++i) {
    bool is_block = i % 13 < 11 && i / 13 % 11 < 9;
    for (std::size_t tap = 0; is_block && tap < 9; ++tap) is_block = y.values[i + tap / 3 * 13 + tap % 3] == 0;
    for (std::size_t tap = 0; is_block && tap < 9; ++tap) is_covered[i + tap / 3 * 13 + tap % 3] = true;
  }
  for (std::size_t i = 0; i < y.values.size(); ++i) ASSERT_EQ(y.values[i] == 0, is_covered[i]) << i;
  EXPECT_NEAR(static_cast<double>(std::ranges::count(is_covered, true)) / 17160, 0.095, 0.025);
  EXPECT_NEAR(std::accumulate(y.values.begin(), y.values.begin() + 572, 0.0), 572, 1e-10);

  Network last = alone({11, 13, 4}, drop_block(0.1, 3), "nhwc");
  const Tensor moved = through(last, Tensor({30, 11, 13, 4}, x.values));
  for (std::size_t i = 0; i < y.values.size(); ++i)
    ASSERT_NEAR(moved.values[i / 572 * 572 + i % 143 * 4 + i / 143 % 4], y.values[i], 1e-14);
}

TEST(Standardize, IsFittedOnceUnlessAdaptedAgain) {
  Tensor x = Random(4).tensor({700, 3, 4}, 1e5, 1e5 + 8);
  for (std::size_t i = 0; i < x.values.size(); ++i) x.values[i] = i / 4 % 3 == 1 ? 0.1 : x.values[i];
  Network network = alone({3, 4}, standardize());
  const auto [mean, variance] = moments_of(through(network, x));
  for (std::size_t c = 0; c < 3; ++c) {
    EXPECT_NEAR(mean[c], 0, 1e-9);
    EXPECT_NEAR(variance[c], c == 1 ? 0 : 1, 1e-9);
  }
  const Tensor other = Random(5).tensor({9, 3, 4});
  EXPECT_LT(moments_of(through(network, other)).first[0], -1e4);
  network.adapt({{view(other)}});
  EXPECT_NEAR(moments_of(through(network, other)).second[0], 1, 1e-12);

  Network each({input({3, 4}), standardize(true), activation("tanh"), standardize(true)}, {.dtype = float64});
  each.adapt({{view(other)}});
  for (const double spread : moments_of(Tensor({9, 12}, predict(each, other).values)).second)
    EXPECT_NEAR(spread, 1, 1e-12);
  const Tensor before = values_of(each);
  x.values[17] = std::nan("");
  EXPECT_TRUE(fails([&] { each.adapt({{view(x)}}); }, Status::not_finite, {"feature 5"}));
  EXPECT_TRUE(has_same_bits(values_of(each), before));
}

TEST(TrainingLayers, HaveTheGradientOfFiniteDifferences) {
  for (const char* layout : {"nchw", "nhwc"}) {
    std::vector<Layer> layers = noisy_cnn();
    layers[0].layout(layout);
    layers.insert(layers.end(), {batch_norm(), activation("tanh"), dense(3)});
    Model model(layers, float64, 1);
    Trainer trainer(model, "mse", sgd(), {.l1 = 0.01, .l2 = 0.02});
    Random random(6);
    const Tensor x = random.tensor({5, 2, 6, 5});
    const Tensor y = random.tensor({5, 3});
    const Tensor parameters = random.tensor({model.parameters().size()}, 0.1, 0.9);
    const auto loss_at = [&](std::size_t index, double distance) {
      Tensor moved = parameters;
      moved.values[index] += distance;
      copy(view(moved), model.change_parameters());
      DataRecord record;
      return compute_gradients({model, trainer, {}, record}, {{{view(x)}}, {{view(y)}}});
    };
    loss_at(0, 0);
    Tensor gradient = parameters;
    copy(trainer.gradient(), view(gradient));
    for (std::size_t i = 0; i < gradient.values.size(); ++i)
      ASSERT_NEAR(gradient.values[i], (loss_at(i, 1e-6) - loss_at(i, -1e-6)) / 2e-6, 2e-8) << layout << " " << i;
  }
}

TEST(TrainingLayers, SaveAndExportWithTheirStatistics) {
  const TemporaryFolder folder;
  const Tensor x = Random(7).tensor({5, 2, 6, 5}, 2, 7);
  for (const auto& [layout, per_element] : {std::pair("nchw", false), {"nhwc", false}, {"nchw", true}}) {
    std::vector<Layer> layers = noisy_cnn();
    layers[0].layout(layout);
    layers[1] = standardize(per_element);
    Network network(layers, {.dtype = float64});
    network.compile("mse", sgd());
    in_training(network, x);
    for (const char* name : {"model.h5", "model.onnx"}) {
      network.save(folder.path / name);
      const Network loaded = Network::load(folder.path / name);
      EXPECT_TRUE(is_close(predict(loaded, x), predict(network, x), 1e-9)) << name;
      EXPECT_EQ(loaded.parameter_count(), network.parameter_count()) << name;
    }
  }
}

TEST(TrainingLayers, RefuseBadOptions) {
  const auto refuses = [](const Layer& layer, const std::string& reason) {
    return fails([&] { Network({input({3}), layer}); }, Status::invalid_argument, {reason});
  };
  EXPECT_TRUE(refuses(dropout(1), "below 1"));
  EXPECT_TRUE(refuses(drop_block(0.1, 2), "spatial axes"));
  EXPECT_TRUE(refuses(batch_norm(1.5), "momentum"));
  EXPECT_TRUE(refuses(batch_norm(0.9, -1), "epsilon"));
}

}  // namespace
}  // namespace neurtran::test
