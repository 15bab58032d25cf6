#include "gpu/cuda/driver.hpp"

#include <array>
#include <limits>
#include <utility>
#include <vector>

#include "gpu/cuda/compiler.hpp"
#include "gpu/cuda/libraries.hpp"
#include "gpu/staging.hpp"

namespace neurtran::gpu::cuda {
namespace {

std::size_t size(std::int64_t count) { return static_cast<std::size_t>(count); }

int attribute_of(CUdevice device, CUdevice_attribute name) {
  return get("describe the device", cuDeviceGetAttribute, name, device);
}

int architecture_of(CUdevice device) {
  return 10 * attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

/// Makes a context the thread's current one for a while.
class Current {
 public:
  explicit Current(CUcontext context) : is_pushed_(get("use the device", cuCtxGetCurrent) != context) {
    if (is_pushed_) check(cuCtxPushCurrent(context), "use the device");
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    CUcontext ours = nullptr;
    if (is_pushed_) cuCtxPopCurrent(&ours);
  }

 private:
  bool is_pushed_;
};

/// Before something goes that queued work may use. If that work has failed, the next call says so.
void drain(Driver& driver) noexcept {
  try {
    driver.wait();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

struct Kernel final : Driver::Handle {
  Kernel(Driver& owner, const std::string& binary)
      : driver(owner),
        code(get("load a kernel", cuModuleLoadData, binary.c_str())),
        function(get("load a kernel", cuModuleGetFunction, code.get(), "run")) {}
  ~Kernel() override { drain(driver); }

  Driver& driver;
  Owned<CUmodule, cuModuleUnload> code;
  CUfunction function;
  mutable std::int64_t allowed_room = 0;
};

struct Recording final : Driver::Handle {
  explicit Recording(const OwnedGraph& graph) : work(get("record work", cuGraphInstantiateWithFlags, graph.get(), 0)) {}

  Owned<CUgraphExec, cuGraphExecDestroy> work;
};

class CudaDriver final : public StagingDriver {
 public:
  /// `context` is current.
  CudaDriver(CUdevice device, CUcontext context) : traits_(traits_of(device)), device_(device), context_(context) {
    for (OwnedEvent& event : marks_) event = make_event();
  }

  [[nodiscard]] const Traits& traits() const override { return traits_; }

  void enter(std::optional<void*> stream) override {
    current_.emplace(context_);
    streams_.begin(stream);
  }

  void leave() noexcept override {
    streams_.end();
    current_.reset();
  }

  void* allocate(std::int64_t bytes) override {
    CUdeviceptr address = 0;
    const CUresult code = cuMemAlloc(&address, size(std::max<std::int64_t>(bytes, 1)));
    if (code == CUDA_ERROR_OUT_OF_MEMORY || (code != CUDA_SUCCESS && bytes > traits_.memory_bytes)) {
      std::size_t left = 0;
      std::size_t all = 0;
      cuMemGetInfo(&left, &all);
      refuse(Status::out_of_memory,
             "cannot allocate " + std::to_string(bytes) + " bytes: the device has " + std::to_string(left) + " left");
    }
    check(code, "allocate memory");
    return std::bit_cast<void*>(address);
  }

  void release(void* address) noexcept override {
    drain(*this);
    cuMemFree(on_device(address));
  }

  void* borrow(void* handle, Range bytes) override {
    unsigned type = 0;
    unsigned is_managed = 0;
    int ordinal = 0;
    void* address = nullptr;
    std::int64_t start = 0;
    std::int64_t held = 0;
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                     CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, names.size()> answers{&type, &is_managed, &ordinal, static_cast<void*>(&address), &start, &held};
    check(cuPointerGetAttributes(names.size(), names.data(), answers.data(), on_device(handle)),
          "describe the pointer");
    if (type == CU_MEMORYTYPE_DEVICE && is_managed == 0 && get("describe the pointer", cuDeviceGet, ordinal) != device_)
      refuse(Status::invalid_argument, "it lies in the memory of another device, cuda:" + std::to_string(ordinal));
    if (type == 0 || address == nullptr)
      refuse(Status::invalid_argument,
             "its pointer leads to no CUDA memory; it may be the host's address of the array");
    const std::int64_t offset = std::bit_cast<std::int64_t>(handle) - start;
    if (offset + bytes.begin < 0)
      refuse(Status::invalid_argument, "its strides lead to before the start of the CUDA allocation");
    if (bytes.end > held - offset) {
      refuse(Status::invalid_argument, "it needs " + std::to_string(bytes.end) +
                                           " bytes, but the CUDA allocation has " + std::to_string(held - offset) +
                                           " from its pointer on");
    }
    return address;
  }

  void give_back(void* /*address*/) noexcept override {}

  void copy(const void* from, void* to, std::int64_t bytes) override {
    if (bytes == 0 || from == to) return;
    check(cuMemcpyAsync(on_device(to), on_device(from), size(bytes), streams_.current()), "copy on the device");
  }

  void clear(void* to, std::int64_t bytes) override {
    if (bytes != 0) check(cuMemsetD8Async(on_device(to), 0, size(bytes), streams_.current()), "clear memory");
  }

  void wait() override { check(cuStreamSynchronize(streams_.current()), "finish its work"); }

  void upload_aside(const void* from, void* to, std::int64_t bytes) override {
    check(cuMemcpyHtoDAsync(on_device(to), from, size(bytes), aside_.get()), "copy to the device");
    check(cuStreamSynchronize(aside_.get()), "copy to the device");
  }

  std::string compile(const std::string& source) override { return cuda::compile(source, architecture_of(device_)); }
  std::unique_ptr<Handle> load(const std::string& binary) override { return std::make_unique<Kernel>(*this, binary); }

  void launch(const Handle& kernel, Grid grid, std::span<void* const> addresses,
              std::span<const std::int64_t> numbers) override {
    if (grid.groups > std::numeric_limits<int>::max())
      refuse(Status::unsupported, "CUDA cannot launch " + std::to_string(grid.groups) + " groups of threads");
    arguments_.clear();
    for (void* const& address : addresses) arguments_.push_back(const_cast<void*>(static_cast<const void*>(&address)));
    for (const std::int64_t& number : numbers) arguments_.push_back(const_cast<std::int64_t*>(&number));
    const auto& own = static_cast<const Kernel&>(kernel);
    if (grid.room_bytes > own.allowed_room) {
      check(cuFuncSetAttribute(own.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               static_cast<int>(grid.room_bytes)),
            "give a kernel its shared memory");
      own.allowed_room = grid.room_bytes;
    }
    check(cuLaunchKernel(own.function, static_cast<unsigned>(grid.groups), 1, 1, static_cast<unsigned>(grid.group_size),
                         1, 1, static_cast<unsigned>(grid.room_bytes), streams_.current(), arguments_.data(), nullptr),
          "launch a kernel");
  }

  std::unique_ptr<Handle> record(const std::function<void()>& enqueue) override {
    return std::make_unique<Recording>(streams_.capture(enqueue));
  }

  void replay(const Handle& recording) override {
    check(cuGraphLaunch(static_cast<const Recording&>(recording).work.get(), streams_.current()),
          "launch recorded work");
  }

  Vendor* vendor() override { return &libraries_; }

 private:
  std::byte* ring() override {
    if (!ring_) ring_.reset(get("allocate memory for transfers", cuMemAllocHost, ring_bytes));
    return static_cast<std::byte*>(ring_.get());
  }

  void send(const std::byte* pinned, void* to, std::int64_t bytes) override {
    check(cuMemcpyHtoDAsync(on_device(to), pinned, size(bytes), streams_.current()), "copy to the device");
  }

  void fetch(const void* from, std::byte* pinned, std::int64_t bytes) override {
    check(cuMemcpyDtoHAsync(pinned, on_device(from), size(bytes), streams_.current()), "copy from the device");
  }

  void mark(std::size_t chunk) override {
    check(cuEventRecord(marks_[chunk].get(), streams_.current()), "mark a place in its stream");
  }

  void await(std::size_t chunk) override { check(cuEventSynchronize(marks_[chunk].get()), "finish its work"); }

  Traits traits_;
  CUdevice device_;
  CUcontext context_;
  std::optional<Current> current_;
  Streams streams_;
  OwnedStream aside_ = make_stream();
  Libraries libraries_{*this, streams_};
  Owned<void*, cuMemFreeHost> ring_;
  std::array<OwnedEvent, chunks> marks_;
  std::vector<void*> arguments_;
};

}  // namespace

Driver::Traits traits_of(CUdevice device) {
  constexpr std::string_view task = "describe the device";
  std::array<char, 256> model{};
  check(cuDeviceGetName(model.data(), model.size() - 1, device), task);
  const auto memory = static_cast<std::int64_t>(get(task, cuDeviceTotalMem, device));
  return {.kind = DeviceKind::cuda,
          .model = model.data(),
          .compiler = compiler_of(architecture_of(device)),
          .units = attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .max_group_size = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          .shared_bytes = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
          .memory_bytes = memory,
          .max_allocation = memory,
          .room_bytes = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
          .has_bfloat16_cores = architecture_of(device) >= 80,
          .has_warp_groups = architecture_of(device) == with_warp_groups};
}

std::unique_ptr<Driver> make_driver(CUdevice device) {
  auto* const context = get("open the device", cuDevicePrimaryCtxRetain, device);
  const Current current(context);
  return std::make_unique<CudaDriver>(device, context);
}

}  // namespace neurtran::gpu::cuda
