#include "support/devices.hpp"

#include <sys/wait.h>

#include <cfenv>
#include <cmath>
#include <fstream>
#include <thread>

#include "support/harness.hpp"

namespace neurtran::test {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): a new process has one thread.

constexpr int skip_status = 77;

/// The exit status of `body` in a process that has loaded no plug-in, if the test has loaded none before this call.
int status_in_new_process(const std::function<int()>& body) {
  int code = -1;
  const auto has_exited = [&](int status) {
    code = WEXITSTATUS(status);
    return WIFEXITED(status);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::_Exit(body()), has_exited, "");
  return code;
}

bool is_refused(const std::string& name, const std::vector<std::string>& phrases) {
  const testing::AssertionResult result = fails([&] { gpu::open_device(name); }, Status::device_error, phrases);
  EXPECT_TRUE(result) << name;
  return result;
}

TEST(DeviceNames, TakeTheCpuInAnySpelling) {
  for (const char* const name : {"cpu", " CPU   "}) EXPECT_EQ(gpu::open_device(name), nullptr);
}

TEST(DeviceNames, RefuseAllElseAndSayWhatThereIs) {
  for (const char* const name :
       {"", "gpu", "cpu:0", "cuda:", "opencl:-1", "opencl:0x", "opencl:0:0", "opencl:99999999999999999999"})
    is_refused(name, {"there is no device", "a name is cpu, cuda, opencl", "the devices are: cpu"});
}

TEST(Plugins, SayWhenTheyAreMissingOrDamaged) {
  const auto host = [] {
    const TemporaryFolder folder;
    std::ofstream(folder.path / "libneurtran_opencl.so") << "no library";
    setenv("NEURTRAN_PLUGIN_PATH", folder.path.c_str(), 1);
    const bool is_clear = is_refused("cuda", {"libneurtran_cuda.so", "not installed"}) &&
                          is_refused("opencl:0", {"libneurtran_opencl.so", "cannot be loaded"}) &&
                          fails([] { gpu::adopt_opencl_queue(nullptr); }, Status::device_error, {"cannot be loaded"});
    return is_clear && gpu::list_devices().empty() ? 0 : 1;
  };
  EXPECT_EQ(status_in_new_process(host), 0);
}

TEST(Plugins, MustBeOfTheLibrarysVersion) {
  const auto host = [] {
    const TemporaryFolder folder;
    std::filesystem::create_symlink(NEURTRAN_OTHER_PLUGIN, folder.path / "libneurtran_opencl.so");
    setenv("NEURTRAN_PLUGIN_PATH", folder.path.c_str(), 1);
    return is_refused("opencl", {"is no plug-in for neurtran"}) ? 0 : 1;
  };
  if (!std::filesystem::exists(NEURTRAN_OTHER_PLUGIN)) GTEST_SKIP() << "there is no plug-in of another version";
  EXPECT_EQ(status_in_new_process(host), 0);
}

TEST(Plugins, WarnOnceIfOpenClHasOnlyACpu) {
  const auto host = [] {
    const std::vector<gpu::Listed> all = gpu::list_devices();
    if (all.empty() || all[0].traits.is_gpu) return skip_status;
    Messages messages;
    gpu::open_device("opencl:0");
    const bool is_quiet_by_index = messages.warnings.empty();
    for (int call = 0; call < 2; ++call) gpu::open_device("opencl");
    return is_quiet_by_index && messages.warnings.size() == 1 &&
                   messages.warnings[0].find("no GPU") != std::string::npos
               ? 0
               : 1;
  };
  const int status = status_in_new_process(host);
  if (status == skip_status) GTEST_SKIP() << "the first device is no CPU";
  EXPECT_EQ(status, 0);
}

#ifdef __GLIBC__
TEST(Plugins, StartAndCompileInAHostThatTraps) {
  const auto host = [] {
    constexpr int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
    setenv("NEURTRAN_CACHE_DIR", "", 1);
    feenableexcept(traps);
    if (!OnDevice::is_present()) return skip_status;
    const Device::Lock lock(OnDevice::device());
    DeviceMemory memory;
    lock->clear(memory.reserve(OnDevice::device(), 4), 4);
    const gpu::Program program(
        OnDevice::device(),
        {.buffers = {{"y", DataType::float32, true}}, .group_size = 1, .body = "y[0] = 1e38F * 1e38F / y[0] * y[0];"});
    program.launch(1, std::array<void*, 1>{memory.data()});
    float result = 0;
    lock->download(memory.data(), &result, 4);
    return std::isnan(result) && fegetexcept() == traps ? 0 : 1;
  };
  const int status = status_in_new_process(host);
  if (status == skip_status) GTEST_SKIP() << "there is no device " << OnDevice::device_name();
  EXPECT_EQ(status, 0);
}
#endif

// NOLINTEND(concurrency-mt-unsafe)

using DeviceList = OnDevice;

TEST_F(DeviceList, OpensEachDeviceOnceForAllSpellingsAndThreads) {
  std::array<gpu::Context*, 4> opened{};
  {
    std::vector<std::jthread> threads;
    for (gpu::Context*& one : opened) threads.emplace_back([&one] { one = &device(); });
  }
  std::string shouted = device().name();
  for (char& letter : shouted) letter = static_cast<char>(std::toupper(letter));
  EXPECT_EQ(std::ranges::count(opened, gpu::open_device(" " + shouted + "    ")), 4);
}

TEST_F(DeviceList, DescribesItsDevicesWithTheGpusFirst) {
  const std::vector<gpu::Listed> all = gpu::list_devices();
  const auto is_gpu = [](const gpu::Listed& one) { return one.traits.is_gpu; };
  EXPECT_EQ(is_gpu(all.front()), std::ranges::any_of(all, is_gpu));
  for (const auto& [name, traits] : all) {
    EXPECT_FALSE(traits.model.empty() || traits.compiler.empty()) << name;
    EXPECT_GT(std::min({traits.units, traits.max_group_size, traits.shared_bytes, traits.max_allocation}), 0) << name;
    EXPECT_GE(traits.memory_bytes, traits.max_allocation) << name;
  }
}

TEST_F(DeviceList, IsInTheErrorForAnIndexBeyondIt) {
  const std::string name = device().name().substr(0, device().name().find(':')) + ":99";
  is_refused(name, {name, device().name(), device().traits().model});
}

}  // namespace
}  // namespace neurtran::test
