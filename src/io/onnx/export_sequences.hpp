// Those of our own layers for sequences that become several of ONNX's nodes.
#pragma once

#include <vector>

#include "base/shape.hpp"
#include "io/onnx/writer.hpp"

namespace neurtran::io::onnx {

/// A layer on its operands, which go by slot and are empty where one is left out.
struct ExportedLayer {
  const Attributes& attributes;
  const Names& inputs;
  const std::vector<Shape>& shapes;
};

/// Gives the layer's result and, if that is wanted, its last state.
Names write_recurrent(const ExportedLayer& layer, bool with_state, Writer& writer);

std::string write_attention(const ExportedLayer& layer, Writer& writer);

}  // namespace neurtran::io::onnx
