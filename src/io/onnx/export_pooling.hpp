#pragma once

#include <optional>
#include <string>

#include "base/pooling_rule.hpp"
#include "io/onnx/writer.hpp"

namespace neurtran::io::onnx {

/// A pooling layer on its input.
struct ExportedPooling {
  const Layer& layer;
  PlacedPooling pooling;
  std::size_t rank;              ///< Of the input.
  std::optional<Array> weights;  ///< Of the cells.
  double fill;
  bool is_placed;  ///< The input always has the spatial extents that `pooling` is placed on.
};

/// The attributes of the node of the layer's own name, channels first, if ONNX Runtime can run one that does the same.
std::optional<Attributes> node_attributes(const ExportedPooling& exported, Writer& writer);

/// Any pooling, as a gather of the windows and a reduction for each axis.
std::string write_gathered(const ExportedPooling& exported, const std::string& x, Writer& writer);

/// ONNX's `kernel_shape`, `strides`, `dilations` and `pads`.
Attributes window_attributes(const Placement& placement);

}  // namespace neurtran::io::onnx
