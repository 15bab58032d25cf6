#pragma once

#include <string>

#include "gpu/opencl/calls.hpp"

namespace neurtran::gpu::opencl {

/// All that decides the binary of a source.
std::string compiler_of(cl_device_id device);

std::string compile(ContextDevice place, const std::string& source);

/// The kernel `run` of a binary.
OwnedKernel load(ContextDevice place, const std::string& binary);

}  // namespace neurtran::gpu::opencl
