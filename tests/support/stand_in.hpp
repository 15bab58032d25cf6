// A device that compiles kernels and runs none.
#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "gpu/context.hpp"
#include "gpu/cuda/compiler.hpp"

namespace neurtran::test {

/// Its addresses lead nowhere, and its transfers move nothing.
class StandInDriver : public Driver {
 public:
  using Compile = std::function<std::string(const std::string&)>;

  StandInDriver(Traits traits, Compile compile) : traits_(std::move(traits)), compile_(std::move(compile)) {}

  [[nodiscard]] const Traits& traits() const override { return traits_; }
  void enter(std::optional<void*> /*stream*/) override {}
  void leave() noexcept override {}
  void* allocate(std::int64_t bytes) override {
    return std::bit_cast<void*>(std::exchange(free_, free_ + round_up(bytes, 256)));
  }
  void release(void* /*address*/) noexcept override {}
  void* borrow(void* handle, Range /*bytes*/) override { return handle; }
  void give_back(void* /*address*/) noexcept override {}
  void upload(const void* /*from*/, void* /*to*/, std::int64_t /*bytes*/) override {}
  void download(const void* /*from*/, void* /*to*/, std::int64_t /*bytes*/) override {}
  void copy(const void* /*from*/, void* /*to*/, std::int64_t /*bytes*/) override {}
  void clear(void* /*to*/, std::int64_t /*bytes*/) override {}
  void wait() override {}
  std::string compile(const std::string& source) override { return compile_(source); }
  std::unique_ptr<Handle> load(const std::string& /*binary*/) override { return std::make_unique<Handle>(); }
  void launch(const Handle& /*kernel*/, Grid /*grid*/, std::span<void* const> /*addresses*/,
              std::span<const std::int64_t> /*numbers*/) override {}
  std::unique_ptr<Handle> record(const std::function<void()>& /*enqueue*/) override { return nullptr; }
  void replay(const Handle& /*recording*/) override {}
  Vendor* vendor() override { return nullptr; }

 private:
  Traits traits_;
  Compile compile_;
  std::int64_t free_ = 256;
};

/// A test that passes if NVRTC compiles what it sends to `device()`, which poses as an H100. It needs no GPU, and is
/// skipped where CUDA is not installed.
class UnderNvrtc : public testing::Test {
 protected:
  static Target target() { return {&device()}; }

#ifdef NEURTRAN_HAS_NVRTC
  static gpu::Context& device() {
    constexpr int architecture = 90;
    static gpu::Context context(
        "cuda:0", std::make_unique<StandInDriver>(
                      Driver::Traits{.kind = DeviceKind::cuda,
                                     .model = "stand-in",
                                     .compiler = gpu::cuda::compiler_of(architecture),
                                     .units = 132,
                                     .max_group_size = 1024,
                                     .shared_bytes = 48 << 10,
                                     .memory_bytes = 80L << 30,
                                     .max_allocation = 80L << 30,
                                     .room_bytes = 227 << 10,
                                     .has_bfloat16_cores = true},
                      [](const std::string& source) { return gpu::cuda::compile(source, architecture); }));
    return context;
  }
#else
  static gpu::Context& device() { throw std::logic_error("there is no NVRTC"); }
  void SetUp() override { GTEST_SKIP() << "CUDA is not installed"; }
#endif
};

}  // namespace neurtran::test
