// A host with OpenCL objects of its own.
#include <CL/cl.h>

#include "support/devices.hpp"
#include "support/harness.hpp"
#include "support/kernels.hpp"

namespace neurtran::test {
namespace {

using FourNumbers = std::array<std::int32_t, 4>;

template <class T>
using Shared = std::shared_ptr<std::remove_pointer_t<T>>;

/// With a context on a GPU, or else on any device.
struct Host {
  Host() {
    std::array<cl_platform_id, 16> platforms{};
    clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
    for (const cl_device_type type : std::array<cl_device_type, 2>{CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL}) {
      for (auto* const platform : platforms) {
        if (platform != nullptr && device == nullptr) clGetDeviceIDs(platform, type, 1, &device, nullptr);
      }
    }
    context = {clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr), clReleaseContext};
  }

  [[nodiscard]] Shared<cl_command_queue> queue(cl_command_queue_properties properties = 0) const {
    return {clCreateCommandQueue(context.get(), device, properties, nullptr), clReleaseCommandQueue};
  }

  [[nodiscard]] Shared<cl_mem> buffer(FourNumbers values = {}) const {
    return {clCreateBuffer(context.get(), CL_MEM_COPY_HOST_PTR, sizeof values, values.data(), nullptr),
            clReleaseMemObject};
  }

  cl_device_id device = nullptr;
  Shared<cl_context> context;
};

View array_in(const Shared<cl_mem>& buffer, const Shared<cl_command_queue>& queue, std::int64_t count = 4) {
  View array(buffer.get(), DataType::int32, Index{count});
  array.set_device(DeviceKind::opencl, queue.get());
  return array;
}

gpu::Context& device_of(const Shared<cl_command_queue>& queue) {
  return *gpu::open_device(gpu::adopt_opencl_queue(queue.get()));
}

class OpenClHost : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!IsSkipped() && device().traits().kind != DeviceKind::opencl) GTEST_SKIP() << "the device is not OpenCL's";
  }
};

TEST_F(OpenClHost, GetsOneDeviceForEachContextWhichItMayRelease) {
  const Host host;
  const std::string name = gpu::adopt_opencl_queue(host.queue().get());
  EXPECT_EQ(gpu::adopt_opencl_queue(host.queue().get()), name);
  EXPECT_NE(device().name(), name);
  const std::string other = gpu::adopt_opencl_queue(Host().queue().get());
  EXPECT_NE(other, name);
  DeviceMemory memory;
  EXPECT_NE(memory.reserve(*gpu::open_device(other), 4), nullptr);
}

TEST_F(OpenClHost, HasItsWorkDoneInOrderWhateverTheQueue) {
  const Host host;
  const Shared<cl_mem> buffer = host.buffer({1, 2, 3, 4});
  Shared<cl_command_queue> first = host.queue();
  const Shared<cl_command_queue> second = host.queue();
  gpu::Context& shared = device_of(first);
  const Appender appender(shared);

  // Nothing can run until the gate opens, so no call here may wait, the upload included.
  auto* const gate = clCreateUserEvent(host.context.get(), nullptr);
  DeviceMemory digit;
  const std::int32_t nine = 9;
  Device::Lock(shared)->upload(&nine, digit.reserve(shared, 4), 4);
  appender.append(0, digit.data(), 1);
  Device::Lock(shared)->wait();
  clEnqueueBarrierWithWaitList(first.get(), 1, &gate, nullptr);
  {
    CallScope scope(&shared);
    appender.append(5, scope.admit(array_in(buffer, first), "x").mutable_data(), 4);
  }
  first.reset();
  Device::Lock(shared)->upload(&nine, digit.data(), 4);
  {
    CallScope scope(&shared);
    void* const address = scope.admit(array_in(buffer, second), "x").mutable_data();
    EXPECT_EQ(scope.admit(array_in(buffer, second), "y").data(), address);
    Device::Lock(shared)->copy(digit.data(), address, 4);
    appender.append(6, address, 3);
  }
  clSetUserEventStatus(gate, CL_COMPLETE);
  clReleaseEvent(gate);

  FourNumbers result{};
  clEnqueueReadBuffer(second.get(), buffer.get(), CL_TRUE, 0, sizeof result, result.data(), 0, nullptr, nullptr);
  EXPECT_EQ(result, (FourNumbers{96, 256, 356, 45}));
}

TEST_F(OpenClHost, IsToldWhatIsWrongWithAQueueOrABuffer) {
  const Host host;
  const Host stranger;
  const Shared<cl_command_queue> queue = host.queue();
  const auto is_refused = [&](const View& array, const std::vector<std::string>& phrases) {
    return fails([&] { static_cast<void>(CallScope(&device_of(queue)).admit(array, "x")); }, Status::invalid_argument,
                 phrases);
  };
  const Shared<cl_mem> buffer = host.buffer();
  EXPECT_TRUE(is_refused(array_in(stranger.buffer(), queue), {"buffer", "opencl_device(queue)"}));
  EXPECT_TRUE(is_refused(array_in(buffer, stranger.queue()), {"queue", "opencl_device(queue)"}));
  EXPECT_TRUE(is_refused(array_in(buffer, nullptr), {"null"}));
  EXPECT_TRUE(is_refused(array_in(buffer, queue, 5), {"needs 20 bytes", "has 16"}));
  EXPECT_NO_THROW(static_cast<void>(CallScope(&device_of(queue)).admit(array_in(buffer, queue), "x")));
  if (const auto unordered = host.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) {
    EXPECT_TRUE(is_refused(array_in(buffer, unordered), {"in order"}));
    EXPECT_TRUE(fails([&] { device_of(unordered); }, Status::invalid_argument, {"in order"}));
  }
}

}  // namespace
}  // namespace neurtran::test
