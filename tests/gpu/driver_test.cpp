// The contract of runtime/driver.hpp.
#include <cmath>
#include <numeric>
#include <thread>

#include "support/devices.hpp"
#include "support/harness.hpp"
#include "support/kernels.hpp"

namespace neurtran::test {
namespace {

using Numbers = std::vector<std::int32_t>;

std::int64_t bytes_of(const auto& values) { return std::ssize(values) * std::int64_t{sizeof values[0]}; }

class AnyDriver : public OnDevice {
 protected:
  static DeviceMemory put(const auto& values) {
    DeviceMemory memory;
    Device::Lock(device())->upload(values.data(), memory.reserve(device(), bytes_of(values)), bytes_of(values));
    return memory;
  }

  template <class T = std::int32_t>
  static std::vector<T> take(const DeviceMemory& memory) {
    std::vector<T> values(static_cast<std::size_t>(memory.size()) / sizeof(T));
    Device::Lock(device())->download(memory.data(), values.data(), memory.size());
    return values;
  }
};

TEST_F(AnyDriver, MovesArraysOfEverySize) {
  for (const std::size_t count : {1U, 262143U, 262144U, 262145U, 9000001U}) {
    Numbers given(count);
    std::iota(given.begin(), given.end(), static_cast<std::int32_t>(count));
    EXPECT_TRUE(take(put(given)) == given) << count;
  }
}

TEST_F(AnyDriver, LetsTheHostReuseItsMemoryAfterAnUpload) {
  constexpr std::int64_t length = 25000;
  constexpr std::int32_t rows = 400;
  DeviceMemory memory;
  memory.reserve(device(), 4 * length * rows);
  Numbers row;
  Numbers expected;
  for (std::int32_t i = 0; i < rows; ++i) {
    row.assign(length, i);
    Device::Lock(device())->upload(row.data(), memory.data() + 4 * length * i, bytes_of(row));
    expected.insert(expected.end(), row.begin(), row.end());
  }
  EXPECT_TRUE(take(memory) == expected);
}

TEST_F(AnyDriver, CopiesAndClearsAnyBytes) {
  std::vector<std::uint8_t> expected(200);
  std::iota(expected.begin(), expected.end(), 1);
  const DeviceMemory memory = put(expected);
  const Device::Lock lock(device());
  for (const Range bytes : {Range{0, 0}, Range{3, 10}, Range{20, 28}, Range{32, 64}}) {
    lock->copy(memory.data() + bytes.begin, memory.data() + bytes.begin + 101, bytes.size());
    lock->clear(memory.data() + bytes.begin, bytes.size());
    std::copy_n(expected.begin() + bytes.begin, bytes.size(), expected.begin() + bytes.begin + 101);
    std::fill_n(expected.begin() + bytes.begin, bytes.size(), 0);
  }
  EXPECT_EQ(take<std::uint8_t>(memory), expected);
}

TEST_F(AnyDriver, PassesAddressesWithOffsetsAndNumbers) {
  const DeviceMemory memory = put(Numbers{1, 2, 3, 4});
  Appender(device()).append(7, memory.data() + 4, 2);
  EXPECT_EQ(take(memory), (Numbers{1, 27, 37, 4}));
}

TEST_F(AnyDriver, RoundsAsIeeeSays) {
  constexpr std::size_t count = 4096;
  const Tensor drawn = Random(1).tensor({2 * count}, 0.5, 2);
  std::vector<float> x(drawn.values.begin(), drawn.values.end());
  x[0] = 0x1.8p-130F;
  std::vector<float> expected;
  for (std::size_t i = 0; i < 2 * count; i += 2)
    expected.insert(expected.end(), {x[i] / x[i + 1], std::sqrt(x[i]), x[i] * x[i + 1] - x[i]});
  const DeviceMemory given = put(x);
  DeviceMemory results;
  const gpu::Program program(device(), {.buffers = {{"x", DataType::float32}, {"y", DataType::float32, true}},
                                        .group_size = 64,
                                        .body = R"(const i64 i = GROUP * GROUP_SIZE + THREAD;
                                                   const f32 a = x[2 * i], b = x[2 * i + 1];
                                                   y[3 * i] = a / b; y[3 * i + 1] = sqrt(a); y[3 * i + 2] = a * b - a;)"});
  program.launch(count / 64, std::array<void*, 2>{given.data(), results.reserve(device(), bytes_of(expected))});
  EXPECT_TRUE(take<float>(results) == expected);
}

TEST_F(AnyDriver, GivesTheLogOfAFailedCompile) {
  const gpu::Source source{.buffers = {{"y", DataType::int32, true}}, .body = "y[0] = never_declared;"};
  const auto launch = [&] { gpu::Program(device(), source).launch(1, std::array<void*, 1>{}); };
  EXPECT_TRUE(fails(launch, Status::device_error, {"cannot compile", "never_declared"}));
}

TEST_F(AnyDriver, IsUsableAfterItsMemoryHasRunOut) {
  DeviceMemory memory;
  const std::int64_t bytes = 2 * device().traits().memory_bytes;
  EXPECT_TRUE(
      fails([&] { memory.reserve(device(), bytes); }, Status::out_of_memory, {device().name(), std::to_string(bytes)}));
  memory = put(Numbers{5});
  Appender(device()).append(1, memory.data(), 1);
  EXPECT_EQ(take(memory), Numbers{51});
}

TEST_F(AnyDriver, DoesRecordedWorkOnlyWhenItIsReplayed) {
  const DeviceMemory memory = put(Numbers{0, 0, 9});
  const Appender appender(device());
  const Device::Lock lock(device());
  const auto work = [&] {
    appender.append(1, memory.data(), 1);
    lock->copy(memory.data(), memory.data() + 4, 4);
    lock->clear(memory.data() + 8, 4);
    appender.append(2, memory.data(), 3);
  };
  work();
  const std::unique_ptr<Driver::Handle> recording = lock->record(work);
  EXPECT_EQ(take(memory), (Numbers{12, 12, 2}));
  if (!recording) GTEST_SKIP() << device().name() << " cannot record";
  const auto broken = [&] {
    work();
    invalid("broken off");
  };
  EXPECT_TRUE(fails([&] { lock->record(broken); }, Status::invalid_argument, {"broken off"}));
  lock->replay(*recording);
  lock->replay(*recording);
  EXPECT_EQ(take(memory), (Numbers{121212, 121212, 2}));
}

TEST_F(AnyDriver, ServesManyThreads) {
  const Appender appender(device());
  std::vector<std::jthread> threads;
  for (std::int32_t digit = 1; digit <= 4; ++digit) {
    threads.emplace_back([&appender, digit] {
      for (std::int32_t i = 0; i < 20; ++i) {
        const DeviceMemory memory = put(Numbers{i});
        appender.append(digit, memory.data(), 1);
        EXPECT_EQ(take(memory), Numbers{10 * i + digit});
      }
    });
  }
}

}  // namespace
}  // namespace neurtran::test
