// Networks on the host's own device memory and stream. They must give the bits that they give on copied arrays.
#include "base/data_type.hpp"
#include "support/devices.hpp"
#include "support/training.hpp"

extern "C" {
#include "support/own_device.h"
}

namespace neurtran::test {
namespace {

class OwnArrays : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (IsSkipped()) return;
    kind_ = device().traits().kind;
    stream_ = own_open();
    name_ = kind_ == DeviceKind::opencl ? opencl_device(stream_) : device_name();
  }

  void TearDown() override {
    if (!IsSkipped()) own_close();
  }

  [[nodiscard]] Network make(const std::vector<Layer>& layers) const { return Network(layers, {.device = name_}); }
  [[nodiscard]] Network mlp() const { return make({input({5}), dense(7).activation("tanh"), dense(3)}); }

  [[nodiscard]] View there(const Tensor& tensor, DataType type = DataType::float32) const {
    Buffer buffer(type, tensor);
    View array(own_upload(buffer.view().data(), tensor.values.size() * size_of(type)), type, tensor.shape);
    array.set_device(kind_, stream_);
    return array;
  }

  static Tensor back(const View& array) {
    Buffer buffer(array.type(), Index(array.extents().begin(), array.extents().end()));
    own_download(array.mutable_data(), buffer.view().mutable_data(), array.size() * size_of(array.type()));
    return buffer.tensor();
  }

  Random random{1};
  Tensor x = random.tensor({12, 5});
  Tensor y = random.tensor({12, 3});
  Messages messages;

 private:
  DeviceKind kind_ = DeviceKind::host;
  void* stream_ = nullptr;
  std::string name_;
};

TEST_F(OwnArrays, ServePredictionsInEitherTypeAndOrder) {
  const Network network = mlp();
  const Tensor expected = predict(network, x);
  const View given = there(x);
  const View found = there(y);
  for (int call = 0; call < 3; ++call) network.predict(given, found);  // The third is a replay, where there are any.
  EXPECT_TRUE(has_same_bits(back(found), expected));

  Tensor turned({5, 12});
  copy({x.values.data(), float64, turned.shape, Index{1, 5}}, view(turned));
  ConstView last = there(turned, float64);
  last.set_samples_last();
  const View wide = there(y, float64);
  network.predict(last, wide);
  EXPECT_TRUE(has_same_bits(back(wide), expected));

  Tensor on_host(y.shape);
  network.predict(given, view(on_host));
  EXPECT_TRUE(has_same_bits(on_host, expected));
}

TEST_F(OwnArrays, ServeStepsAndShuffledEpochs) {
  Network copied = mlp();
  copied.compile("mse", adam(0.01), {.metrics = "mae"});
  Network own = copied;
  const Data data{{there(x)}, {there(y)}};
  for (int step = 0; step < 4; ++step) EXPECT_EQ(own.train_step(data), copied.train_step(view(x), view(y)));
  const FitOptions options{.epochs = 2, .batch_size = 4, .validation_split = 0.25};
  own.fit(data, options);
  copied.fit(view(x), view(y), options);
  EXPECT_EQ(own.history(), copied.history());

  const View parameters = there(Tensor({own.parameter_count()}));
  own.get_parameters(parameters);
  EXPECT_TRUE(has_same_bits(back(parameters), values_of(copied)));
}

TEST_F(OwnArrays, HoldLabelsThatAreChecked) {
  Network copied = mlp();
  copied.compile("cross_entropy", sgd());
  Network own = copied;
  Tensor labels({12});
  for (double& label : labels.values) label = static_cast<double>(random.between(0, 2));
  EXPECT_EQ(own.train_step(there(x), there(labels, DataType::int32)),
            copied.train_step(view(x), Buffer(DataType::int32, labels).view()));
  labels.values[9] = 3;
  EXPECT_TRUE(fails([&] { own.train_step(there(x), there(labels, DataType::int32)); }, Status::invalid_argument,
                    {"sample 9 has the label 3"}));
}

TEST_F(OwnArrays, HoldMasksAndWeightsThatAreChecked) {
  Network copied = make({input({2, 4}), conv1d(3, 1)});
  copied.compile("cross_entropy", sgd(), {.metrics = "accuracy"});
  Network own = copied;
  const Tensor fields = random.tensor({6, 2, 4});
  Tensor weights = random.tensor({6}, 0, 2);
  Tensor labels({6, 4});
  Tensor mask({6, 4});
  for (std::size_t i = 0; i < mask.values.size(); ++i) {
    mask.values[i] = i % 5 == 0 ? 0 : 7;
    labels.values[i] = i % 5 == 0 ? -99 : static_cast<double>(i % 3);
  }
  const auto data = [&] {
    return Data{{there(fields)}, {there(labels, DataType::int32)}, {there(weights)}, {there(mask, DataType::int32)}};
  };
  Buffer own_labels(DataType::int32, labels);
  Buffer own_mask(DataType::int32, mask);
  const FitOptions options{.epochs = 2, .batch_size = 4};
  own.fit(data(), options);
  copied.fit({{view(fields)}, {own_labels.view()}, {view(weights)}, {own_mask.view()}}, options);
  EXPECT_EQ(own.history(), copied.history());

  labels.values[13] = -1;
  EXPECT_TRUE(fails([&] { own.train_step(data()); }, Status::invalid_argument, {"sample 3 has the label -1"}));
  weights.values[4] = -2;
  EXPECT_TRUE(fails([&] { own.train_step(data()); }, Status::invalid_argument, {"weights", "-2", "sample 4"}));
  EXPECT_TRUE(has_same_bits(values_of(own), values_of(copied)));
}

TEST_F(OwnArrays, MustShareAStreamAndNotTheirMemory) {
  const Network network = make({input({3}), dense(3)});
  const View given = there(y);
  EXPECT_TRUE(fails([&] { network.predict(given, given); }, Status::invalid_argument, {"must not share memory"}));
  View other = there(y);
  other.set_device(other.device(), nullptr);
  EXPECT_TRUE(fails([&] { network.predict(given, other); }, Status::invalid_argument, {"must have one stream"}));
}

}  // namespace
}  // namespace neurtran::test
