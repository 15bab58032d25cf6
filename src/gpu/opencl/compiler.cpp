#include "gpu/opencl/compiler.hpp"

#include <algorithm>
#include <random>
#include <vector>

namespace neurtran::gpu::opencl {
namespace {

/// By default OpenCL keeps subnormal numbers where the device has them. Warnings would reach the host's terminal.
std::string options_for(cl_device_id device) {
  const auto abilities = ask<cl_device_fp_config>(clGetDeviceInfo, device, CL_DEVICE_SINGLE_FP_CONFIG);
  const bool can_round = (abilities & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  return std::string("-cl-std=CL1.2 -w") + (can_round ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

/// PoCL makes a binary from the files in its own cache, so the binary lacks one that another process, which compiles
/// the same kernel, is just replacing. An option that no other build has gives this one its own folder there.
std::string unique_option() {
  std::random_device random;
  return " -DBUILD_" + std::to_string(random()) + "_" + std::to_string(random());
}

void build(cl_program program, cl_device_id device, const std::string& more_options = {}) {
  const std::string options = options_for(device) + more_options;
  const cl_int code = clBuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr);
  if (code == CL_BUILD_PROGRAM_FAILURE) {
    refuse(Status::device_error, "OpenCL cannot compile a kernel:\n" +
                                     ask<std::string>(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG));
  }
  check(code, "compile a kernel");
}

/// A program has a binary for each device of its context, which may be the host's.
std::string binary_of(cl_program program, cl_device_id device) {
  const auto count = ask<cl_uint>(clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES);
  const auto fill = [&]<class T>(cl_program_info name, std::vector<T>& list) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    check(clGetProgramInfo(program, name, count * sizeof(T), static_cast<void*>(list.data()), nullptr),
          "give a kernel's binary");
  };
  std::vector<cl_device_id> devices(count);
  std::vector<std::size_t> sizes(count);
  fill(CL_PROGRAM_DEVICES, devices);
  fill(CL_PROGRAM_BINARY_SIZES, sizes);
  std::vector<std::string> binaries(count);
  std::vector<char*> starts;
  for (std::size_t i = 0; i < count; ++i) starts.push_back(binaries[i].assign(sizes[i], '\0').data());
  fill(CL_PROGRAM_BINARIES, starts);
  return binaries.at(static_cast<std::size_t>(std::ranges::find(devices, device) - devices.begin()));
}

}  // namespace

std::string compiler_of(cl_device_id device) {
  auto* const platform = ask<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  auto text = ask<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
  for (const int name : {CL_DEVICE_VENDOR, CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION})
    text += "; " + ask<std::string>(clGetDeviceInfo, device, name);
  return text + "; " + options_for(device);
}

std::string compile(ContextDevice place, const std::string& source) {
  const char* text = source.c_str();
  const OwnedProgram program(
      create("take a kernel's source", clCreateProgramWithSource, place.context, 1U, &text, nullptr));
  build(program.get(), place.device, unique_option());
  return binary_of(program.get(), place.device);
}

OwnedKernel load(ContextDevice place, const std::string& binary) {
  constexpr std::string_view task = "load a kernel";
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  const OwnedProgram program(
      create(task, clCreateProgramWithBinary, place.context, 1U, &place.device, &size, &bytes, nullptr));
  build(program.get(), place.device);
  return OwnedKernel(create(task, clCreateKernel, program.get(), "run"));
}

}  // namespace neurtran::gpu::opencl
