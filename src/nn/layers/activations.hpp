#pragma once

#include <optional>

#include "nn/layers/table.hpp"

namespace neurtran {

/// The parameters of one of ONNX's activations. Those that are left out have ONNX's defaults.
struct ActivationOptions {
  std::optional<double> alpha = std::nullopt;
  std::optional<double> beta = std::nullopt;
  std::optional<double> gamma = std::nullopt;
  bool by_tanh = false;  ///< For the approximate `Gelu`.
};

Value onnx_activation(const LayerContext& context, layers::Activation::Operator op, Value x,
                      const ActivationOptions& options = {});

/// ONNX's `PRelu`.
Value with_slopes(const LayerContext& context, Value x, Value slopes);

/// `y`, the result of `layer`, after the activation that the layer names, if it has one.
Value activated(LayerContext& context, const TypedLayer& layer, Value y);

}  // namespace neurtran
