#pragma once

#include "neurtran/description.hpp"

namespace neurtran {

/// Stochastic gradient descent: velocity = momentum * velocity + gradient; weights -= learning_rate * velocity.
inline Optimizer sgd(double learning_rate = 1e-2, double momentum = 0) {
  return {"sgd", {{"learning_rate", learning_rate}, {"momentum", momentum}}};
}

/// Adam, with bias correction, and with `epsilon` added to the corrected root of the second moment.
inline Optimizer adam(double learning_rate = 1e-3, double beta1 = 0.9, double beta2 = 0.999, double epsilon = 1e-8) {
  return {"adam", {{"learning_rate", learning_rate}, {"beta1", beta1}, {"beta2", beta2}, {"epsilon", epsilon}}};
}

}  // namespace neurtran
