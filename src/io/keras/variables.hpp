#pragma once

#include "io/keras/config.hpp"
#include "io/keras/file.hpp"

namespace neurtran::io::keras {

/// Moves each array of `weights` to the layer of the model that it belongs to. Fails unless they fit exactly.
void assign_variables(Node& root, Weights& weights, bool is_keras_3);

}  // namespace neurtran::io::keras
