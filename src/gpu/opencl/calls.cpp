#include "gpu/opencl/calls.hpp"

namespace neurtran::gpu::opencl {
namespace {

std::string_view meaning_of(cl_int code) {
  switch (code) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "the device's memory is full";
    case CL_OUT_OF_RESOURCES: return "the device has failed, or lacks the resources";
    case CL_OUT_OF_HOST_MEMORY: return "the host's memory is full";
    case CL_INVALID_COMMAND_QUEUE: return "the command queue is not valid";
    case CL_INVALID_MEM_OBJECT: return "the buffer is not valid";
    case CL_INVALID_BINARY: return "the binary is not valid";
    case CL_INVALID_WORK_GROUP_SIZE: return "the group of threads is too large";
    default: return "the driver refuses";
  }
}

}  // namespace

void raise(cl_int code, std::string_view task) {
  const bool lacks_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
  refuse(lacks_memory ? Status::out_of_memory : Status::device_error, "OpenCL cannot " + std::string(task) + ": " +
                                                                          std::string(meaning_of(code)) + " (error " +
                                                                          std::to_string(code) + ")");
}

ContextDevice place_of(cl_command_queue queue) {
  if (queue == nullptr) refuse(Status::invalid_argument, "the OpenCL command queue is null");
  const auto properties = ask<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
    refuse(Status::invalid_argument, "the OpenCL command queue must run its commands in order");
  return {ask<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE),
          ask<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT)};
}

}  // namespace neurtran::gpu::opencl
