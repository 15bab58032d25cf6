#include "gpu/cuda/compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "gpu/plugin.hpp"

namespace neurtran::gpu::cuda {
namespace {

/// By default NVRTC rounds division and square roots correctly, and keeps subnormal numbers.
constexpr std::array options{"--fmad=false", "--std=c++17", "--disable-warnings"};

void require(nvrtcResult code) {
  if (code != NVRTC_SUCCESS)
    refuse(Status::device_error, std::string("NVRTC has failed: ") + nvrtcGetErrorString(code));
}

/// The newest that NVRTC knows and the card can run, or else 0.
int nearest_to(int architecture) {
  int count = 0;
  require(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(static_cast<std::size_t>(count));
  require(nvrtcGetSupportedArchs(known.data()));
  int nearest = 0;
  for (const int one : known) nearest = one <= architecture ? std::max(nearest, one) : nearest;
  return nearest;
}

std::string version() {
  int major = 0;
  int minor = 0;
  require(nvrtcVersion(&major, &minor));
  return "NVRTC " + std::to_string(major) + "." + std::to_string(minor);
}

std::string product_of(nvrtcProgram program, decltype(&nvrtcGetPTXSize) measure, decltype(&nvrtcGetPTX) take) {
  std::size_t size = 0;
  require(measure(program, &size));
  std::string bytes(size, '\0');
  require(take(program, bytes.data()));
  return bytes;
}

}  // namespace

std::string compiler_of(int architecture) {
  std::string text = version() + " for " + std::to_string(architecture);
  for (const char* const option : options) text.append(" ").append(option);
  return text;
}

std::string compile(const std::string& source, int architecture) {
  const int nearest = nearest_to(architecture);
  if (nearest == 0) {
    refuse(Status::device_error, "the card, of architecture " + std::to_string(architecture) + ", is too old for " +
                                     version() + "; build neurtran with an older CUDA");
  }
  const bool is_known = nearest == architecture;
  const std::string target = (is_known ? "--gpu-architecture=sm_" : "--gpu-architecture=compute_") +
                             std::to_string(nearest) + (architecture == with_warp_groups ? "a" : "");
  std::vector<const char*> arguments(options.begin(), options.end());
  arguments.push_back(target.c_str());

  nvrtcProgram program = nullptr;
  require(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);
  if (nvrtcCompileProgram(program, static_cast<int>(arguments.size()), arguments.data()) != NVRTC_SUCCESS) {
    const std::string log = product_of(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    refuse(Status::device_error, "NVRTC cannot compile a kernel:\n" + log.substr(0, log.find('\0')));
  }
  return is_known ? product_of(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
                  : product_of(program, nvrtcGetPTXSize, nvrtcGetPTX);
}

}  // namespace neurtran::gpu::cuda
