#pragma once

#include "io/file_image.hpp"
#include "train/trainer.hpp"

namespace neurtran::io {

/// The bytes of an ONNX file. Its nodes are those of the network's graph. It borrows the model's weights.
FileImage onnx_image(const TrainableModel& net);

}  // namespace neurtran::io
