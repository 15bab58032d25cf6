#pragma once

#include <string>
#include <vector>

#include "base/data_type.hpp"
#include "nn/model/model.hpp"
#include "support/harness.hpp"

namespace neurtran::test {

/// The values with which a weight of the last layer starts.
inline Tensor first_weight(const std::vector<Layer>& layers, const std::string& name, std::int64_t seed = 0) {
  const StoredWeights stored = Model(layers, DataType::float64, seed).stored();
  const ConstView values = stored.back().at(name).view();
  Tensor tensor(Index(values.extents().begin(), values.extents().end()));
  copy(values, view(tensor));
  return tensor;
}

/// A new network of `layers` gives `expected` in both precisions, and so do its checkpoint and its ONNX file.
inline void expect_result(const std::vector<Layer>& layers, const Tensor& x, const Tensor& expected) {
  const TemporaryFolder folder;
  for (const DataType type : real_types) {
    const Network network(layers, {.dtype = type, .seed = 0});
    EXPECT_TRUE(is_close(predict(network, x), expected, tolerance(type)));
    network.save(folder.path / "saved.h5");
    EXPECT_TRUE(has_same_bits(predict(Network::load(folder.path / "saved.h5"), x), predict(network, x)));
    network.save(folder.path / "saved.onnx");
    const Network loaded = Network::load(folder.path / "saved.onnx");
    EXPECT_TRUE(is_close(predict(loaded, x), expected, tolerance(DataType::float32)));  // So are ONNX's attributes.
    EXPECT_EQ(loaded.parameter_count(), network.parameter_count());
  }
}

}  // namespace neurtran::test
