// Convolution, in 0 to 3 dimensions; with none it is a dense layer. Inputs and outputs are
// (samples, spatial..., channels), and weights (output channels, input channels / groups, kernel...).
// The channels of both fall into `groups` consecutive stretches, and each of the output reads only its own of the
// input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/element_program.hpp"
#include "base/window.hpp"
#include "ops/primitive.hpp"

namespace neurtran::ops {

/// The sum of input times weight times output is linear in each of the three. Its derivative by one of them is a
/// function of the other two, and the three functions are each other's transposes.
class Convolution final : public Primitive {
 public:
  enum class Result : std::uint8_t {
    output,   ///< From the input and the weights.
    input,    ///< From the output and the weights.
    weights,  ///< From the input and the output.
  };

  Convolution(Result wanted, Placement window, std::int64_t group_count)
      : result(wanted), placement(std::move(window)), groups(group_count) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const Result result;
  const Placement placement;
  const std::int64_t groups;
};

/// A convolution's output or input, plus a third operand for each channel if there is one, and then perhaps an
/// activation: a ReLU or, for a dense layer, also tanh or the sigmoid.
class FusedConvolution final : public FusedOperator {
 public:
  /// Takes the attributes of a `Convolution` or of another `FusedConvolution`.
  template <class Other>
  FusedConvolution(const Other* other, std::optional<Function> function)
      : result(other->result), placement(other->placement), groups(other->groups), activation(function) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;

  const Convolution::Result result;
  const Placement placement;
  const std::int64_t groups;
  const std::optional<Function> activation;
};

inline Value convolve(Value x, Value weights, const Placement& placement, std::int64_t groups = 1) {
  return make_node<Convolution>({x, weights}, Convolution::Result::output, placement, groups);
}

/// The transpose of `convolve`, with the same weights and placement: the result has the extents `placement.input`.
/// The pads may be negative, and a cell that no window reads is zero.
inline Value convolve_transposed(Value y, Value weights, const Placement& placement, std::int64_t groups = 1) {
  return make_node<Convolution>({y, weights}, Convolution::Result::input, placement, groups);
}

}  // namespace neurtran::ops
