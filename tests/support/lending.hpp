// A device that admits its own memory as the host's arrays, so that one test serves CUDA and OpenCL.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "gpu/context.hpp"

namespace neurtran::test {

/// Hands the work on to a real device.
class LendingDriver final : public Driver {
 public:
  /// `waits` counts the calls that move data to or from the host, or wait for the device.
  LendingDriver(Device& real, Traits traits, int& waits) : real_(real), traits_(std::move(traits)), waits_(waits) {}

  [[nodiscard]] const Traits& traits() const override { return traits_; }
  void enter(std::optional<void*> /*stream*/) override {}
  void leave() noexcept override {}
  void* allocate(std::int64_t bytes) override { return lock()->allocate(bytes); }
  void release(void* address) noexcept override { lock()->release(address); }
  void* borrow(void* handle, Range /*bytes*/) override { return handle; }
  void give_back(void* /*address*/) noexcept override {}
  void upload(const void* from, void* to, std::int64_t bytes) override { waiting()->upload(from, to, bytes); }
  void download(const void* from, void* to, std::int64_t bytes) override {
    downloaded_bytes += bytes;
    waiting()->download(from, to, bytes);
  }
  void copy(const void* from, void* to, std::int64_t bytes) override { lock()->copy(from, to, bytes); }
  void clear(void* to, std::int64_t bytes) override { lock()->clear(to, bytes); }
  void wait() override { waiting()->wait(); }
  std::string compile(const std::string& source) override { return lock()->compile(source); }
  std::unique_ptr<Handle> load(const std::string& binary) override {
    return std::make_unique<Kernel>(real_, lock()->load(binary));
  }
  void launch(const Handle& kernel, Grid grid, std::span<void* const> addresses,
              std::span<const std::int64_t> numbers) override {
    lock()->launch(*dynamic_cast<const Kernel&>(kernel).own, grid, addresses, numbers);
  }
  std::unique_ptr<Handle> record(const std::function<void()>& /*enqueue*/) override { return nullptr; }
  void replay(const Handle& /*recording*/) override {}
  Vendor* vendor() override { return nullptr; }

  std::int64_t downloaded_bytes = 0;

 private:
  struct Kernel final : Handle {
    Kernel(Device& device, std::unique_ptr<Handle> handle) : real(device), own(std::move(handle)) {}
    Kernel(const Kernel&) = delete;
    Kernel& operator=(const Kernel&) = delete;
    ~Kernel() override {
      const Device::Lock lock(real);
      own.reset();
    }

    Device& real;
    std::unique_ptr<Handle> own;
  };

  Device::Lock lock() { return Device::Lock(real_); }
  Device::Lock waiting() {
    ++waits_;
    return lock();
  }

  Device& real_;
  Traits traits_;
  int& waits_;
};

}  // namespace neurtran::test
