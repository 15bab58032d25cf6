#pragma once

#include "io/keras/file.hpp"
#include "io/model_file.hpp"

namespace neurtran::io::keras {

/// Turns each Keras layer into ONNX nodes that have its name.
Model import_model(File file, const Overrides& overrides);

/// The arrays of `model`, with `weights` in place of its own, as docs/keras.md pairs them.
StoredWeights paired(const Model& model, const Weights& weights);

}  // namespace neurtran::io::keras
