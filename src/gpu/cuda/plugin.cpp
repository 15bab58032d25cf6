#include <algorithm>
#include <string_view>

#include "gpu/cuda/driver.hpp"

namespace neurtran::gpu::cuda {
namespace {

class CudaPlugin final : public Plugin {
 public:
  CudaPlugin() {
    constexpr std::string_view task = "start";
    check(cuInit(0), task);
    if (const int version = get(task, cuDriverGetVersion) / 1000; version < CUDA_VERSION / 1000) {
      refuse(Status::device_error, "the plug-in was built with CUDA " + std::to_string(CUDA_VERSION / 1000) +
                                       ", but the driver serves only CUDA " + std::to_string(version));
    }
    const int count = get(task, cuDeviceGetCount);
    if (count == 0) raise(CUDA_ERROR_NO_DEVICE, task);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      devices_.push_back(get(task, cuDeviceGet, ordinal));
      traits_.push_back(traits_of(devices_.back()));
    }
  }

  [[nodiscard]] std::vector<Driver::Traits> devices() const override { return traits_; }

  [[nodiscard]] std::size_t preferred() const override {
    CUdevice device = 0;
    CUcontext current = nullptr;
    if (cuCtxGetCurrent(&current) != CUDA_SUCCESS || current == nullptr || cuCtxGetDevice(&device) != CUDA_SUCCESS)
      return 0;
    return static_cast<std::size_t>(std::ranges::find(devices_, device) - devices_.begin());
  }

  std::unique_ptr<Driver> open(std::size_t index) override { return make_driver(devices_[index]); }

  std::size_t adopt(void* /*queue*/) override { refuse(Status::internal_error, "CUDA has no queues to adopt"); }

 private:
  std::vector<CUdevice> devices_;
  std::vector<Driver::Traits> traits_;
};

}  // namespace
}  // namespace neurtran::gpu::cuda

neurtran::gpu::Plugin* neurtran_plugin(const char* version) {
  return std::string_view(version) == NEURTRAN_PLUGIN_VERSION ? new neurtran::gpu::cuda::CudaPlugin : nullptr;
}
