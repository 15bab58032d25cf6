#include <algorithm>
#include <string_view>

#include "gpu/opencl/driver.hpp"

namespace neurtran::gpu::opencl {
namespace {

/// The list that a function such as `clGetPlatformIDs` gives. One that fails hides no other platform's devices.
template <class Item, class List, class... Subject>
std::vector<Item> all_of(List list, Subject... subject) {
  cl_uint count = 0;
  if (list(subject..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Item> items(count);
  if (list(subject..., count, items.data(), nullptr) != CL_SUCCESS) return {};
  return items;
}

class OpenClPlugin final : public Plugin {
 public:
  OpenClPlugin() {
    const auto platforms = all_of<cl_platform_id>(clGetPlatformIDs);
    if (platforms.empty()) refuse(Status::device_error, "no OpenCL driver is installed");
    for (auto* const platform : platforms) {
      for (auto* const device : all_of<cl_device_id>(clGetDeviceIDs, platform, cl_device_type{CL_DEVICE_TYPE_ALL})) {
        try {
          entries_.push_back({{device, nullptr}, traits_of(device)});
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that cannot describe itself is of no use.
        }
      }
    }
    if (entries_.empty()) refuse(Status::device_error, "OpenCL's drivers find no device");
    std::ranges::stable_partition(entries_, [](const Entry& entry) { return entry.traits.is_gpu; });
  }

  [[nodiscard]] std::vector<Driver::Traits> devices() const override {
    std::vector<Driver::Traits> all;
    for (const Entry& entry : entries_) all.push_back(entry.traits);
    return all;
  }

  [[nodiscard]] std::size_t preferred() const override { return 0; }

  std::unique_ptr<Driver> open(std::size_t index) override { return make_driver(entries_[index].place); }

  std::size_t adopt(void* queue) override {
    const ContextDevice place = place_of(static_cast<cl_command_queue>(queue));
    const auto index = static_cast<std::size_t>(std::ranges::find(entries_, place, &Entry::place) - entries_.begin());
    if (index == entries_.size()) {
      Entry entry{place, traits_of(place.device)};
      check(clRetainContext(place.context), "keep the context");
      entries_.push_back(std::move(entry));
    }
    return index;
  }

 private:
  struct Entry {
    ContextDevice place;
    Driver::Traits traits;
  };

  std::vector<Entry> entries_;
};

}  // namespace
}  // namespace neurtran::gpu::opencl

neurtran::gpu::Plugin* neurtran_plugin(const char* version) {
  return std::string_view(version) == NEURTRAN_PLUGIN_VERSION ? new neurtran::gpu::opencl::OpenClPlugin : nullptr;
}
