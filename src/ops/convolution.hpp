// Convolution, in 0 to 3 dimensions; with none it is a dense layer. Inputs and outputs are
// (samples, spatial..., channels), and weights (output channels, input channels, kernel...).
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/window.hpp"
#include "graph/operator.hpp"

namespace neurtran::ops {

/// The sum of input times weight times output is linear in each of the three. Its derivative by one of them is a
/// function of the other two, and the three functions are each other's transposes.
class Convolution final : public Operator {
 public:
  enum class Result : std::uint8_t {
    output,   ///< From the input and the weights.
    input,    ///< From the output and the weights.
    weights,  ///< From the input and the output.
  };

  Convolution(Result wanted, Placement window) : result(wanted), placement(std::move(window)) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const Result result;
  const Placement placement;
};

/// A convolution's output, plus a third operand for each channel if there is one, and then perhaps a ReLU.
class FusedConvolution final : public FusedOperator {
 public:
  FusedConvolution(Placement window, bool rectified) : placement(std::move(window)), relu(rectified) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;

  const Placement placement;
  const bool relu;
};

inline Value convolve(Value x, Value weights, const Placement& placement) {
  return make_node<Convolution>({x, weights}, Convolution::Result::output, placement);
}

}  // namespace neurtran::ops
