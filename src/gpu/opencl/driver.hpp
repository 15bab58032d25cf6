#pragma once

#include <memory>

#include "gpu/opencl/calls.hpp"

namespace neurtran::gpu::opencl {

Driver::Traits traits_of(cl_device_id device);

/// With a null context it makes one of its own.
std::unique_ptr<Driver> make_driver(ContextDevice place);

}  // namespace neurtran::gpu::opencl
