#include "support/random_network.hpp"

#include <fstream>

#include "base/data_type.hpp"
#include "io/checkpoint/checkpoint.hpp"
#include "support/devices.hpp"

namespace neurtran::test {

Tensors predict_all(const Network& network, const Tensors& x) {
  std::vector<ConstView> inputs;
  for (const Tensor& one : x) inputs.push_back(view(one));
  Tensors y;
  while (y.size() < network.output_names().size()) y.emplace_back(network.output_shape(inputs, y.size()));
  std::vector<View> outputs;
  for (Tensor& one : y) outputs.push_back(view(one));
  network.predict(inputs, outputs);
  return y;
}

RandomNetwork::RandomNetwork(const std::vector<Layer>& layers) : model_(layers, DataType::float64, 1) {
  const Tensor values = Random(7).tensor({model_.architecture().parameter_count});
  copy(view(values), model_.change_parameters());
  std::ofstream(folder_.path / "random.h5", std::ios::binary) << io::checkpoint_image({model_, nullptr}).joined();
}

Tensor RandomNetwork::weight(const std::string& layer, const std::string& name) const {
  for (const Weight& one : model_.architecture().weights) {
    if (model_.architecture().name_of_layer(one.layer) != layer || one.name != name) continue;
    Tensor values(Index(one.extents.begin(), one.extents.end()));
    copy(part_for(one, model_.parameters()), view(values));
    return values;
  }
  throw std::invalid_argument("there is no weight " + layer + "." + name);
}

Network RandomNetwork::network(DataType type) const {
  return Network::load(folder_.path / "random.h5", {.dtype = type, .device = chosen_device("cpu")});
}

void RandomNetwork::expect(const Tensors& x, const Tensors& expected) const {
  const Messages messages;
  for (const DataType type : real_types) {
    const Network saved = network(type);
    saved.save(folder_.path / "exported.onnx");
    const Network exported = Network::load(folder_.path / "exported.onnx");
    EXPECT_EQ(exported.parameter_count(), saved.parameter_count());
    EXPECT_TRUE(std::ranges::equal(exported.input_names(), saved.input_names()));
    EXPECT_TRUE(std::ranges::equal(exported.output_names(), saved.output_names()));
    for (const Network* one : {&saved, &exported}) {
      SCOPED_TRACE(std::string(name_of(type)) + (one == &saved ? " from a checkpoint" : " from ONNX"));
      const Tensors y = predict_all(*one, x);
      ASSERT_EQ(y.size(), expected.size());
      const double allowed = 10 * tolerance(type) + (one == &saved ? 0 : 1e-8);  // ONNX's attributes are float32.
      for (std::size_t i = 0; i < y.size(); ++i) EXPECT_TRUE(is_close(y[i], expected[i], allowed)) << "output " << i;
    }
  }
  EXPECT_EQ(messages.warnings, std::vector<std::string>());
}

Tensor plain_dense(const Tensor& x, const Tensor& weights, const Tensor& bias) {
  Index shape = x.shape;
  shape.back() = weights.shape[0];
  Tensor y(shape);
  reference::for_each_index(shape, [&](const Index& at) {
    y[at] = bias[{at.back()}];
    Index from = at;
    for (from.back() = 0; from.back() < x.shape.back(); ++from.back())
      y[at] += weights[{at.back(), from.back()}] * x[from];
  });
  return y;
}

}  // namespace neurtran::test
