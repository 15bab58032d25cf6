// A host with CUDA objects of its own.
#include <cuda.h>
#include <dlfcn.h>

#include <bit>
#include <thread>

#include "support/devices.hpp"
#include "support/harness.hpp"
#include "support/kernels.hpp"

// The tests must start where there is no driver, so they do not link it. The header's macros give the symbols'
// versions.
#define SYMBOL_OF(function) #function
#define CALL(function, ...) \
  ASSERT_EQ(reinterpret_cast<decltype(&(function))>(dlsym(driver(), SYMBOL_OF(function)))(__VA_ARGS__), CUDA_SUCCESS)

namespace neurtran::test {
namespace {

void* driver() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library;
}

View array_at(CUdeviceptr address, std::int64_t count, CUstream stream = nullptr) {
  View array(std::bit_cast<void*>(address), DataType::int32, Index{count});
  array.set_device(DeviceKind::cuda, stream);
  return array;
}

class CudaHost : public OnDevice {
 protected:
  static constexpr std::int64_t count = 1 << 24;

  void SetUp() override {
    if (!is_present() || device().traits().kind != DeviceKind::cuda) GTEST_SKIP() << "the device is not CUDA's";
    CALL(cuDevicePrimaryCtxRetain, &context, std::stoi(device().name().substr(5)));
    CALL(cuCtxSetCurrent, context);
    CALL(cuMemAlloc, &memory, 4 * count);
  }

  void TearDown() override {
    if (memory == 0) return;
    CALL(cuMemFree, memory);
    CALL(cuCtxSetCurrent, nullptr);
  }

  static void append(std::int64_t digit, const View& array) {
    CallScope scope(&device());
    void* const address = scope.admit(array, "x").mutable_data();
    Appender(device()).append(digit, address, array.size());
  }

  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
};

TEST_F(CudaHost, KeepsItsCurrentContext) {
  for (auto* const before : {context, CUcontext{}}) {
    std::jthread([&] {
      CALL(cuCtxSetCurrent, before);
      append(1, array_at(memory, 1));
      CUcontext after = nullptr;
      CALL(cuCtxGetCurrent, &after);
      EXPECT_EQ(after, before);
    }).join();
  }
  EXPECT_EQ(gpu::open_device("cuda"), &device());
}

TEST_F(CudaHost, HasItsWorkDoneInOrderWhateverTheStream) {
  const Appender appender(device());
  for (std::int64_t digit = 1; digit <= 3; ++digit) {
    CUstream stream = nullptr;
    CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    for (int delay = 0; digit == 1 && delay < 200; ++delay) CALL(cuMemsetD32Async, memory, 9, count, stream);
    append(digit, array_at(memory, count, stream));
    CALL(cuStreamDestroy, stream);
  }
  appender.append(4, std::bit_cast<void*>(memory), count);
  append(5, array_at(memory, count, CU_STREAM_PER_THREAD));
  append(6, array_at(memory, count));
  std::vector<std::int32_t> result(count);
  CALL(cuMemcpyDtoH, result.data(), memory, 4 * count);
  EXPECT_EQ(std::ranges::count(result, 9123456), count);
}

TEST_F(CudaHost, HasWorkRecordedForItsDefaultStream) {
  CALL(cuMemsetD32, memory, 1, 1);
  const Appender appender(device());
  CallScope scope(&device());
  void* const address = scope.admit(array_at(memory, 1), "x").mutable_data();
  const Device::Lock lock(device());
  lock->replay(*lock->record([&] { appender.append(2, address, 1); }));
  std::int32_t result = 0;
  CALL(cuMemcpyDtoH, &result, memory, 4);
  EXPECT_EQ(result, 12);
}

TEST_F(CudaHost, MayLendManagedMappedAndPooledMemory) {
  CUdeviceptr managed = 0;
  CUdeviceptr pooled = 0;
  void* mapped = nullptr;
  CALL(cuMemAllocManaged, &managed, 16, CU_MEM_ATTACH_GLOBAL);
  CALL(cuMemHostAlloc, &mapped, 16, CU_MEMHOSTALLOC_DEVICEMAP);
  CALL(cuMemAllocAsync, &pooled, 16, nullptr);
  for (const CUdeviceptr start : {managed, std::bit_cast<CUdeviceptr>(mapped), pooled}) {
    CALL(cuMemsetD32, start, 1, 4);
    append(2, array_at(start + 4, 3));
    std::array<std::int32_t, 4> result{};
    CALL(cuStreamSynchronize, nullptr);
    CALL(cuMemcpy, std::bit_cast<CUdeviceptr>(result.data()), start, 16);
    EXPECT_EQ(result, (std::array{1, 12, 12, 12}));
  }
  CALL(cuMemFree, managed);
  CALL(cuMemFreeHost, mapped);
  CALL(cuMemFreeAsync, pooled, nullptr);
}

TEST_F(CudaHost, IsToldWhatIsWrongWithAPointerOrAStream) {
  std::int32_t on_host = 0;
  EXPECT_TRUE(fails([&] { append(1, array_at(std::bit_cast<CUdeviceptr>(&on_host), 1)); }, Status::invalid_argument,
                    {"no CUDA memory"}));
  EXPECT_TRUE(fails([&] { append(1, array_at(memory + 4, count)); }, Status::invalid_argument,
                    {"needs", std::to_string(4 * count - 4)}));
  CUstream stream = nullptr;
  CUgraph graph = nullptr;
  CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  append(1, array_at(memory, 1, stream));
  CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  EXPECT_TRUE(fails([&] { append(1, array_at(memory, 1, stream)); }, Status::unsupported, {"being captured"}));
  CALL(cuStreamEndCapture, stream, &graph);
  CALL(cuGraphDestroy, graph);
  CALL(cuStreamDestroy, stream);
}

}  // namespace
}  // namespace neurtran::test
