// The layers. Per-axis numbers are in row-major order; adjust a layer with the chained calls of `Layer`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "neurtran/description.hpp"
#include "neurtran/export.h"

namespace neurtran {

/// Starts a network. `shape` is that of one sample: {channels, height, width} in the default layout.
NEURTRAN_API Layer input(std::vector<std::int64_t> shape);

NEURTRAN_API Layer dense(std::int64_t units);

/// The stride is 1, and the padding valid, unless set.
NEURTRAN_API Layer conv1d(std::int64_t filters, const PerAxis& kernel);
NEURTRAN_API Layer conv2d(std::int64_t filters, const PerAxis& kernel);
NEURTRAN_API Layer conv3d(std::int64_t filters, const PerAxis& kernel);

/// The stride is the kernel, and the padding valid, unless set.
NEURTRAN_API Layer maxpool1d(const PerAxis& kernel);
NEURTRAN_API Layer maxpool2d(const PerAxis& kernel);
NEURTRAN_API Layer maxpool3d(const PerAxis& kernel);
NEURTRAN_API Layer avgpool1d(const PerAxis& kernel);
NEURTRAN_API Layer avgpool2d(const PerAxis& kernel);
NEURTRAN_API Layer avgpool3d(const PerAxis& kernel);

/// Makes each sample a vector, in the order of memory.
NEURTRAN_API Layer flatten();

/// An activation on its own, by a name that `Layer::activation` takes.
NEURTRAN_API Layer activation(std::string function);

}  // namespace neurtran
