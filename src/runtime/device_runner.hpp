#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "runtime/device.hpp"
#include "runtime/plan.hpp"

namespace neurtran {

/// Runs a plan on a device, and owns the memory that it needs there. The members are `Executable`'s.
class DeviceRunner {
 public:
  DeviceRunner(Device& device, const Plan& plan) : device_(device), plan_(plan) {}
  DeviceRunner(const DeviceRunner&) = delete;
  DeviceRunner& operator=(const DeviceRunner&) = delete;
  ~DeviceRunner();

  void run(std::span<void* const> arguments, const SymbolValues& symbols, std::uint64_t version,
           const RunOptions& options);

  /// Runs some steps of the main stage in the caller's workspace. With `host`, they are calls of the host, which gets
  /// addresses of the device.
  void run_steps(std::span<void* const> arguments, const SymbolValues& symbols, std::uint64_t version, Range steps,
                 std::byte* workspace, const HostCalls* host);

  [[nodiscard]] Device& device() const { return device_; }

  /// For copies of a call's arrays, while the device is locked.
  std::byte* room_for(std::int64_t bytes) { return stand_ins_.reserve(device_, bytes); }

 private:
  /// Steps that have run on these very addresses, and their recording once they come again.
  struct Replay {
    std::vector<std::intptr_t> key;
    std::unique_ptr<Driver::Handle> recording;
  };

  /// The device must be locked. The frame lasts until the next call, and has room for the stages up to `last`.
  Plan::Frame frame_for(std::span<void* const> arguments, const SymbolValues& symbols, Plan::Stage last,
                        KernelFault& fault);
  void compile_kernels(const Plan::Frame& frame);
  void prepare(const Plan::Frame& frame, std::uint64_t version);
  void enqueue(Plan::Stage stage, Range steps, const Plan::Frame& frame);

  Device& device_;
  const Plan& plan_;
  DeviceMemory prepared_;
  std::vector<void*> blocks_;  ///< They lie one after another in `prepared_`.
  DeviceMemory workspace_;
  DeviceMemory stand_ins_;
  std::optional<std::uint64_t> prepared_version_;
  std::set<SymbolValues> rehearsed_;  ///< The symbols decide which kernels a plan needs.
  std::vector<Replay> replays_;       ///< The latest first.
  std::vector<std::intptr_t> key_;
};

}  // namespace neurtran
