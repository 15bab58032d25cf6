// Networks on a device that lacks memory or float64.
#include "nn/model/model.hpp"
#include "support/devices.hpp"
#include "support/lending.hpp"
#include "support/training.hpp"

namespace neurtran::test {
namespace {

class DeviceLimits : public OnDevice {
 protected:
  /// A model on the device, which claims the given traits.
  Model model_on(const Driver::Traits& traits, DataType type) {
    if (!poor_) poor_.emplace(device().name(), std::make_unique<LendingDriver>(device(), traits, transfers));
    Model model(layers, type, 1);
    model.move_to({&*poor_});
    return model;
  }

  static Tensor predicted(const Model& model, const Tensor& x) {
    Tensor y({x.shape[0], 3});
    model.predict(std::array{view(x)}, std::array{view(y)});
    return y;
  }

  const std::vector<Layer> layers{input({5}), dense(7).activation("tanh"), dense(3)};
  const Model on_cpu{layers, DataType::float32, 1};
  Random random{1};
  int transfers = 0;

 private:
  std::optional<gpu::Context> poor_;
};

TEST_F(DeviceLimits, ABatchLargerThanTheMemoryGoesInTiles) {
  Driver::Traits traits = device().traits();
  traits.memory_bytes = traits.max_allocation = 1 << 16;
  const Tensor x = random.tensor({2000, 5});
  EXPECT_TRUE(is_close(predicted(model_on(traits, DataType::float32), x), predicted(on_cpu, x), 3e-6));
  EXPECT_GT(transfers, 40);
}

TEST_F(DeviceLimits, WithoutFloat64OnlyANetworkOfThatTypeIsRefused) {
  Driver::Traits traits = device().traits();
  traits.has_float64 = false;
  const Tensor x = random.tensor({4, 5});
  EXPECT_TRUE(fails([&] { model_on(traits, float64); }, Status::unsupported, {"float64"}));
  EXPECT_TRUE(is_close(predicted(model_on(traits, DataType::float32), x), predicted(on_cpu, x), 3e-6));
}

TEST_F(DeviceLimits, ANetworkGoesOnAfterTheMemoryHasRunOut) {
  const std::int64_t hidden = 1 << 16;
  Network network({input({1}), dense(hidden).activation("tanh"), dense(1)}, {.device = device_name()});
  const Tensor large({device().traits().memory_bytes / hidden, 1});
  network.compile("mse", sgd(1e-6), {.block_size = large.shape[0]});
  Network spared = network;
  EXPECT_TRUE(
      fails([&] { network.train_step(view(large), view(large)); }, Status::out_of_memory, {device().name(), "bytes"}));
  const Tensor x = random.tensor({4, 1});
  EXPECT_EQ(network.train_step(view(x), view(x)), spared.train_step(view(x), view(x)));
  EXPECT_TRUE(has_same_bits(values_of(network), values_of(spared)));
}

}  // namespace
}  // namespace neurtran::test
