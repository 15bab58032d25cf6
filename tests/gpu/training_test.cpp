// Training on a device, against the CPU. In float64 they differ only by rounding.
#include "support/training.hpp"

#include <limits>

#include "support/devices.hpp"
#include "support/lending.hpp"
#include "train/fit.hpp"

namespace neurtran::test {
namespace {

class DeviceTraining : public OnDevice {
 protected:
  static Network make(const std::vector<Layer>& layers, bool is_on_device) {
    return Network(layers, {.dtype = float64, .seed = 2, .device = is_on_device ? device_name() : "cpu"});
  }

  static std::vector<Layer> mlp() { return {input({5}), dense(7).activation("tanh").name("first"), dense(3)}; }

  /// `train` gives a figure, such as a loss.
  static void expect_alike(const std::vector<Layer>& layers, const std::function<double(Network&)>& train,
                           double tolerance = 1e-11) {
    Network cpu = make(layers, false);
    Network there = make(layers, true);
    const Tensor before = values_of(cpu);
    EXPECT_NEAR(train(there), train(cpu), tolerance);
    EXPECT_TRUE(is_close(values_of(there), values_of(cpu), tolerance));
    EXPECT_FALSE(is_close(values_of(there), before, 1e-4));
  }

  Random random{1};
  Tensor x = random.tensor({12, 5});
  Tensor y = random.tensor({12, 3});
  TemporaryFolder folder;
  Messages messages;
};

TEST_F(DeviceTraining, FitsWithNoiseStatisticsPenaltiesAndClippingAsTheCpuDoes) {
  const Tensor images = random.tensor({12, 2, 6, 5}, 1, 4);
  const Tensor weights = random.tensor({12}, 0, 1);
  expect_alike(noisy_cnn(), [&](Network& network) {
    network.compile("mse", adam(0.01), {.l1 = 1e-4, .l2 = 1e-3, .clip_norm = 1, .accumulate = 2, .metrics = "mae"});
    network.fit({{view(images)}, {view(y)}, {view(weights)}}, {.epochs = 3, .batch_size = 5});
    return network.history().at("mae")[2] + network.history().at("loss")[2];
  });
}

TEST_F(DeviceTraining, TakesLbfgsAndALossOfTheHost) {
  expect_alike(
      mlp(),
      [&](Network& network) {
        network.compile("custom", lbfgs(1, 4));
        network.set_loss(half_squares);
        network.train_step(view(x), view(y));
        return network.train_step(view(x), view(y));
      },
      1e-9);
}

TEST_F(DeviceTraining, LetsTheHostChangeGradientsAndFreezeLayers) {
  expect_alike(mlp(), [&](Network& network) {
    network.compile("mse", adam(0.01));
    network.compute_gradients({{view(x)}, {view(y)}});
    Tensor gradient({network.parameter_count()});
    network.get_gradients(view(gradient));
    gradient.values[0] += 1;
    network.set_gradients(view(gradient));
    network.apply_gradients();
    network.freeze("first");
    Tensor outputs(y.shape);
    network.train_step({{view(x)}, {view(y)}}, std::array{view(outputs)});
    return gradient.values[1] + outputs.values.back();
  });
}

TEST_F(DeviceTraining, ANaNLeavesTheWeightsAsTheyWere) {
  Network network = make(mlp(), true);
  network.compile("mse", adam(0.01));
  network.train_step(view(x), view(y));
  Network spared = network;
  Tensor spoilt = x;
  spoilt.values[7] = std::numeric_limits<double>::quiet_NaN();
  EXPECT_TRUE(fails([&] { network.train_step(view(spoilt), view(y)); }, Status::not_finite, {"at step 2"}));
  EXPECT_EQ(network.train_step(view(x), view(y)), spared.train_step(view(x), view(y)));
  EXPECT_TRUE(has_same_bits(values_of(network), values_of(spared)));
}

// With a callback, `fit` takes nothing ahead.
TEST_F(DeviceTraining, TakesTheNextBatchAheadWithoutChangingABit) {
  Network ahead = make(mlp(), true);
  ahead.compile("mse", adam(0.01));
  Network in_turn = ahead;
  ahead.fit(view(x), view(y), {.epochs = 2, .batch_size = 2});
  in_turn.fit(view(x), view(y),
              {.epochs = 2, .batch_size = 2, .callback = [](const Progress& /*progress*/) { return false; }});
  EXPECT_TRUE(has_same_bits(values_of(ahead), values_of(in_turn)));
}

TEST_F(DeviceTraining, LeavesLabelsMasksAndMetricsOnTheDevice) {
  int waits = 0;
  auto driver = std::make_unique<LendingDriver>(device(), device().traits(), waits);
  const LendingDriver& counter = *driver;
  gpu::Context lender(device().name(), std::move(driver));
  Model model(mlp(), float64, 2);
  model.move_to({&lender});
  Trainer trainer(model, "cross_entropy", sgd(), {.metrics = "accuracy mae"});
  constexpr std::int64_t samples = 1000;
  std::array<DeviceMemory, 3> memory;
  const auto there = [&](std::size_t which, const Tensor& values, DataType type) {
    const View array = lender.here(View(memory[which].reserve(lender, samples * 40), type, values.shape));
    lender.transfer(Buffer(type, values).view(), array);
    return std::vector<Feed>{{array}};
  };
  const FeedLists data{there(0, random.tensor({samples, 5}), float64),
                       there(1, Tensor({samples}), DataType::int32),
                       {},
                       there(2, random.tensor({samples}, 0, 1), float64)};
  DataRecord record;
  EXPECT_GT(train_step({model, trainer, {}, record}, data, {}), 0);
  EXPECT_LT(counter.downloaded_bytes, 200);
}

TEST_F(DeviceTraining, RestartsWithTheSameBitsAndMovesToTheCpuAndBack) {
  const auto path = folder.path / "run.h5";
  const auto go_on = [&](Network& network, std::int64_t epochs) {
    network.fit(view(x), view(y), {.batch_size = 4, .until_epoch = epochs, .checkpoint = path});
  };
  Network unbroken = make(mlp(), true);
  unbroken.compile("mse", adam(0.01));
  Network first = unbroken;
  go_on(unbroken, 6);

  go_on(first, 2);
  Network moved = Network::load(path);
  Network second = Network::load(path, {.device = device_name()});
  go_on(second, 6);
  EXPECT_TRUE(has_same_bits(values_of(second), values_of(unbroken)));

  EXPECT_EQ(moved.device(), "cpu");
  go_on(moved, 4);
  moved = Network::load(path, {.device = device_name()});
  go_on(moved, 6);
  EXPECT_TRUE(is_close(values_of(moved), values_of(unbroken), 1e-11));
}

}  // namespace
}  // namespace neurtran::test
