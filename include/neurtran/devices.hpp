#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "neurtran/export.h"

namespace neurtran {

/// Describes a device that `devices` has found.
struct DeviceInfo {
  std::string name;   ///< The name to pass as the device of a network or a pooling, such as "cuda:0".
  std::string model;  ///< The manufacturer's name for the device.
  bool is_gpu = false;
  bool has_float64 = false;
  std::int64_t memory_bytes = 0;
};

/// Returns the CUDA devices and then the OpenCL devices, of which the GPUs come first. A missing plug-in or driver adds
/// none, and "cpu" is not listed.
NEURTRAN_API std::vector<DeviceInfo> devices();

/// Returns the name of a device that shares the context of the host's own `cl_command_queue`, and so can use its
/// buffers.
NEURTRAN_API std::string opencl_device(void* queue);

}  // namespace neurtran
