#include "gpu/opencl/driver.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "gpu/opencl/buffers.hpp"
#include "gpu/opencl/compiler.hpp"
#include "gpu/staging.hpp"

namespace neurtran::gpu::opencl {
namespace {

std::size_t size(std::int64_t count) { return static_cast<std::size_t>(count); }

[[noreturn]] void refuse_foreign(const std::string& what) {
  refuse(Status::invalid_argument,
         "the OpenCL " + what +
             " belongs to another context or device; open the device from your queue, with opencl_device(queue)");
}

struct Kernel final : Driver::Handle {
  explicit Kernel(OwnedKernel loaded) : kernel(std::move(loaded)) {}

  OwnedKernel kernel;
};

class OpenClDriver final : public StagingDriver {
 public:
  explicit OpenClDriver(ContextDevice place) : traits_(traits_of(place.device)), place_(place) {
    if (place.context == nullptr) {
      const auto platform = ask<cl_context_properties>(clGetDeviceInfo, place.device, CL_DEVICE_PLATFORM);
      const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM, platform, 0};
      own_context_.reset(
          create("open the device", clCreateContext, properties.data(), 1U, &place.device, nullptr, nullptr));
      place_.context = own_context_.get();
    }
    own_queue_.reset(create("make a command queue", clCreateCommandQueue, place_.context, place_.device, 0U));
    aside_.reset(create("make a command queue", clCreateCommandQueue, place_.context, place_.device, 0U));
    queue_ = own_queue_.get();
  }

  [[nodiscard]] const Traits& traits() const override { return traits_; }

  void enter(std::optional<void*> stream) override {
    constexpr std::string_view task = "order the work of two queues";
    auto* const next = stream ? static_cast<cl_command_queue>(*stream) : own_queue_.get();
    if (next == queue_) return;
    if (place_of(next) != place_) refuse_foreign("command queue");
    const OwnedEvent earlier = marker();
    auto* const event = earlier.get();
    check(clEnqueueBarrierWithWaitList(next, 1, &event, nullptr), task);
    check(clRetainCommandQueue(next), task);
    held_queue_.reset(queue_ = next);
  }

  /// A CPU's driver compiles a kernel as it starts it, and crashes if the process ends meanwhile. As it shares the
  /// host's cores, waiting for it costs nothing. The host answers for a queue of its own.
  void leave() noexcept override {
    if (!std::exchange(has_launched_, false)) return;
    if (!traits_.is_gpu && queue_ == own_queue_.get())
      clFinish(queue_);
    else
      clFlush(queue_);
  }

  void* allocate(std::int64_t bytes) override {
    const auto refuse_size = [&](const std::string& cause) {
      refuse(Status::out_of_memory, "cannot allocate " + std::to_string(bytes) + " bytes: " + cause);
    };
    if (bytes > traits_.max_allocation)
      refuse_size("the device's largest buffer has " + std::to_string(traits_.max_allocation));
    cl_int code = CL_SUCCESS;
    const OwnedBuffer buffer(
        clCreateBuffer(place_.context, CL_MEM_READ_WRITE, size(std::max<std::int64_t>(bytes, 4)), nullptr, &code));
    // Drivers find the memory at the first use.
    const cl_uint zero = 0;
    if (code == CL_SUCCESS) code = clEnqueueFillBuffer(queue_, buffer.get(), &zero, 4, 0, 4, 0, nullptr, nullptr);
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY || code == CL_OUT_OF_RESOURCES)
      refuse_size("the device has too little memory left");
    check(code, "allocate a buffer");
    return buffers_.add(buffer.get());
  }

  void release(void* address) noexcept override { buffers_.remove(address); }

  void* borrow(void* handle, Range bytes) override {
    auto* const buffer = static_cast<cl_mem>(handle);
    if (ask<cl_mem_object_type>(clGetMemObjectInfo, buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER)
      refuse(Status::invalid_argument, "the OpenCL memory object is no buffer");
    if (ask<cl_context>(clGetMemObjectInfo, buffer, CL_MEM_CONTEXT) != place_.context) refuse_foreign("buffer");
    const auto held = std::min(ask<std::int64_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE), Buffers::largest);
    if (bytes.begin < 0) refuse(Status::invalid_argument, "its strides lead to before the start of the OpenCL buffer");
    if (bytes.end > held) {
      refuse(Status::invalid_argument,
             "it needs " + std::to_string(bytes.end) + " bytes, but the OpenCL buffer has " + std::to_string(held));
    }
    // A device may work in the host's memory itself, and kernels take a buffer's start to be aligned.
    if (ask<std::uintptr_t>(clGetMemObjectInfo, buffer, CL_MEM_HOST_PTR) % 16 != 0)
      refuse(Status::invalid_argument,
             "the host's memory behind an OpenCL buffer must start on a multiple of 16 bytes");
    return buffers_.add(buffer);
  }

  void give_back(void* address) noexcept override { buffers_.remove(address); }

  void copy(const void* from, void* to, std::int64_t bytes) override {
    if (bytes == 0 || from == to) return;
    const Buffers::BufferOffset source = buffers_.find(from);
    const Buffers::BufferOffset target = buffers_.find(to);
    check(clEnqueueCopyBuffer(queue_, source.buffer, target.buffer, source.offset, target.offset, size(bytes), 0,
                              nullptr, nullptr),
          "copy on the device");
  }

  void clear(void* to, std::int64_t bytes) override {
    if (bytes == 0) return;
    const Buffers::BufferOffset target = buffers_.find(to);
    const std::array<std::byte, 16> zeros{};
    const std::size_t width = std::size_t{1} << std::countr_zero(target.offset | size(bytes) | zeros.size());
    check(clEnqueueFillBuffer(queue_, target.buffer, zeros.data(), width, target.offset, size(bytes), 0, nullptr,
                              nullptr),
          "clear memory");
  }

  void wait() override { check(clFinish(queue_), "finish its work"); }

  void upload_aside(const void* from, void* to, std::int64_t bytes) override {
    const Buffers::BufferOffset target = buffers_.find(to);
    check(clEnqueueWriteBuffer(aside_.get(), target.buffer, CL_TRUE, target.offset, size(bytes), from, 0, nullptr,
                               nullptr),
          "copy to the device");
    check(clFinish(aside_.get()), "copy to the device");
  }

  std::string compile(const std::string& source) override { return opencl::compile(place_, source); }

  std::unique_ptr<Handle> load(const std::string& binary) override {
    return std::make_unique<Kernel>(opencl::load(place_, binary));
  }

  void launch(const Handle& handle, Grid grid, std::span<void* const> addresses,
              std::span<const std::int64_t> numbers) override {
    auto* const kernel = static_cast<const Kernel&>(handle).kernel.get();
    cl_uint place = 0;
    const auto pass = [&]<class T>(T value) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression)
      check(clSetKernelArg(kernel, place++, sizeof(T), static_cast<const void*>(&value)),
            "pass a kernel its arguments");
    };
    for (const void* const address : addresses) {
      const Buffers::BufferOffset offset_in_buffer = buffers_.find(address);
      pass(offset_in_buffer.buffer);
      pass(static_cast<std::int64_t>(offset_in_buffer.offset));
    }
    for (const std::int64_t number : numbers) pass(number);
    const std::size_t threads = size(grid.groups * grid.group_size);
    const std::size_t group = size(grid.group_size);
    check(clEnqueueNDRangeKernel(queue_, kernel, 1, nullptr, &threads, &group, 0, nullptr, nullptr), "launch a kernel");
    has_launched_ = true;
  }

  std::unique_ptr<Handle> record(const std::function<void()>& /*enqueue*/) override { return nullptr; }
  void replay(const Handle& /*recording*/) override {}
  Vendor* vendor() override { return nullptr; }

 private:
  /// The host's side of a mapped buffer is the only pinned memory that OpenCL has.
  std::byte* ring() override {
    constexpr std::string_view task = "allocate memory for transfers";
    if (ring_ != nullptr) return ring_;
    ring_buffer_.reset(
        create(task, clCreateBuffer, place_.context, cl_mem_flags{CL_MEM_ALLOC_HOST_PTR}, ring_bytes, nullptr));
    ring_ =
        static_cast<std::byte*>(create(task, clEnqueueMapBuffer, aside_.get(), ring_buffer_.get(), cl_bool{CL_TRUE},
                                       cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}, 0U, ring_bytes, 0U, nullptr, nullptr));
    return ring_;
  }

  void send(const std::byte* pinned, void* to, std::int64_t bytes) override {
    const Buffers::BufferOffset target = buffers_.find(to);
    check(
        clEnqueueWriteBuffer(queue_, target.buffer, CL_FALSE, target.offset, size(bytes), pinned, 0, nullptr, nullptr),
        "copy to the device");
  }

  void fetch(const void* from, std::byte* pinned, std::int64_t bytes) override {
    const Buffers::BufferOffset source = buffers_.find(from);
    check(clEnqueueReadBuffer(queue_, source.buffer, CL_FALSE, source.offset, size(bytes), pinned, 0, nullptr, nullptr),
          "copy from the device");
  }

  void mark(std::size_t chunk) override { marks_[chunk] = marker(); }

  void await(std::size_t chunk) override {
    const OwnedEvent awaited = std::move(marks_[chunk]);
    if (auto* const event = awaited.get()) check(clWaitForEvents(1, &event), "finish its work");
  }

  /// Ends with all the work so far, which it starts.
  OwnedEvent marker() {
    cl_event event = nullptr;
    check(clEnqueueMarkerWithWaitList(queue_, 0, nullptr, &event), "mark a place in its queue");
    OwnedEvent owned(event);
    check(clFlush(queue_), "start its work");
    return owned;
  }

  Traits traits_;
  ContextDevice place_;
  OwnedContext own_context_;
  OwnedQueue own_queue_;
  OwnedQueue aside_;
  OwnedQueue held_queue_;  ///< The latest, which the host may release after a call.
  cl_command_queue queue_ = nullptr;
  bool has_launched_ = false;
  Buffers buffers_;
  OwnedBuffer ring_buffer_;
  std::byte* ring_ = nullptr;
  std::array<OwnedEvent, chunks> marks_;
};

}  // namespace

Driver::Traits traits_of(cl_device_id device) {
  constexpr std::int64_t kept_by_driver = 256;  // A kernel's local memory may include some that its driver needs.
  const auto number = [&](int name) { return ask<std::int64_t>(clGetDeviceInfo, device, name); };
  return {.kind = DeviceKind::opencl,
          .model = ask<std::string>(clGetDeviceInfo, device, CL_DEVICE_NAME),
          .compiler = compiler_of(device),
          .is_gpu = (ask<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
          .has_float64 =
              ask<std::string>(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS).find("cl_khr_fp64") != std::string::npos,
          .units = ask<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS),
          .max_group_size = number(CL_DEVICE_MAX_WORK_GROUP_SIZE),
          .shared_bytes = number(CL_DEVICE_LOCAL_MEM_SIZE),
          .memory_bytes = number(CL_DEVICE_GLOBAL_MEM_SIZE),
          .max_allocation = std::min(number(CL_DEVICE_MAX_MEM_ALLOC_SIZE), Buffers::largest),
          .room_bytes = number(CL_DEVICE_LOCAL_MEM_SIZE) - kept_by_driver};
}

std::unique_ptr<Driver> make_driver(ContextDevice place) { return std::make_unique<OpenClDriver>(place); }

}  // namespace neurtran::gpu::opencl
