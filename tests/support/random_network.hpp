// For tests of a fresh network with any number of inputs and outputs.
#pragma once

#include <string>
#include <vector>

#include "nn/model/model.hpp"
#include "support/harness.hpp"

namespace neurtran::test {

/// All the outputs.
Tensors predict_all(const Network& network, const Tensors& x);

/// A network whose weights are all random, biases and scales too, and can be read.
class RandomNetwork {
 public:
  explicit RandomNetwork(const std::vector<Layer>& layers);

  [[nodiscard]] Tensor weight(const std::string& layer, const std::string& name) const;
  [[nodiscard]] Network network(DataType type = DataType::float64) const;

  /// Expects these outputs in both precisions, as loaded from a checkpoint and from an ONNX file.
  void expect(const Tensors& x, const Tensors& expected) const;

 private:
  Model model_;
  TemporaryFolder folder_;
};

/// `x`, which is (..., inputs), times the transpose of `weights`, plus `bias`.
Tensor plain_dense(const Tensor& x, const Tensor& weights, const Tensor& bias);

}  // namespace neurtran::test
