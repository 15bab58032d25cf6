#pragma once

#include <string>

#include "train/trainer.hpp"

namespace neurtran::io {

/// The bytes of an ONNX file. Its nodes are those of the network's graph.
std::string onnx_image(const Learner& learner);

}  // namespace neurtran::io
