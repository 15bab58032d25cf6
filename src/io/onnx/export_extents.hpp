// An exported file must suit every batch and every free extent that the network takes.
#pragma once

#include <memory>

#include "io/onnx/writer.hpp"
#include "nn/build/architecture.hpp"

namespace neurtran::io::onnx {

/// The extent of an axis of `x`, as a vector of one number.
std::string extent_of(const std::string& x, std::size_t axis, Writer& writer);

/// A layer's operands by slot, on their way into a node.
struct Operands {
  const Layer& layer;
  Names& names;
  const std::vector<Shape>& shapes;
  const Shape& result;
  std::int64_t written_for;  ///< For a reshape, the batch that its shape holds, or else 0.
};

/// Rewrites the shapes and the constants that an imported model has for its declared batch, and that its layers apply
/// to any batch.
void free_the_batch(const Operands& operands, Writer& writer);

/// The graph for other values of the free extents than those of the base. Null if there are none, or none suits.
std::shared_ptr<const Specialization> with_other_extents(const Architecture& architecture);

}  // namespace neurtran::io::onnx
