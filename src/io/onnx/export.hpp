#pragma once

#include <string>

#include "train/trainer.hpp"

namespace neurtran::io {

/// The bytes of an ONNX file. Each layer becomes its node, with further nodes for neurtran's own attributes.
std::string onnx_image(const Learner& learner);

}  // namespace neurtran::io
