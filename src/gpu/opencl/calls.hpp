// OpenCL's calls, with errors as exceptions and objects that release themselves.
#pragma once

#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "gpu/plugin.hpp"

namespace neurtran::gpu::opencl {

[[noreturn]] void raise(cl_int code, std::string_view task);

/// `task` continues "OpenCL cannot".
inline void check(cl_int code, std::string_view task) {
  if (code != CL_SUCCESS) raise(code, task);
}

template <class Object, auto release>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, std::integral_constant<decltype(release), release>>;

using OwnedBuffer = Owned<cl_mem, clReleaseMemObject>;
using OwnedContext = Owned<cl_context, clReleaseContext>;
using OwnedEvent = Owned<cl_event, clReleaseEvent>;
using OwnedKernel = Owned<cl_kernel, clReleaseKernel>;
using OwnedProgram = Owned<cl_program, clReleaseProgram>;
using OwnedQueue = Owned<cl_command_queue, clReleaseCommandQueue>;

/// Calls a function whose last argument takes the status.
template <class Create, class... Arguments>
auto create(std::string_view task, Create function, Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  const auto made = function(arguments..., &code);
  check(code, task);
  return made;
}

/// The names of properties are signed, and the parameters that take them are not.
template <class T>
using Plain = std::conditional_t<std::is_integral_v<T>, cl_uint, T>;

/// What a function such as `clGetDeviceInfo` says. `subject` is the object and then the name of the property.
template <class Value, class Query, class... Subject>
Value ask(Query query, Subject... subject) {
  constexpr std::string_view task = "describe a device, a queue or a buffer";
  const auto call = [&](std::size_t size, void* to, std::size_t* needed) {
    return query(static_cast<Plain<Subject>>(subject)..., size, to, needed);
  };
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    std::size_t size = 0;
    check(call(0, nullptr, &size), task);
    value.resize(size);
    check(call(size, value.data(), nullptr), task);
    value.erase(value.find_last_not_of(std::string_view("\0 \n", 3)) + 1);
  } else {
    check(call(sizeof(Value), static_cast<void*>(&value), nullptr), task);  // NOLINT(bugprone-sizeof-expression)
  }
  return value;
}

/// A device within a context.
struct ContextDevice {
  cl_device_id device = nullptr;
  cl_context context = nullptr;

  friend bool operator==(ContextDevice, ContextDevice) = default;
};

/// Refuses a null queue, and one that runs its commands out of order.
ContextDevice place_of(cl_command_queue queue);

}  // namespace neurtran::gpu::opencl
