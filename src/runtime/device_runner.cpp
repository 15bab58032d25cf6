#include "runtime/device_runner.hpp"

#include <algorithm>
#include <utility>

#include "base/array.hpp"
#include "base/data_type.hpp"

namespace neurtran {

DeviceRunner::~DeviceRunner() {
  if (replays_.empty()) return;
  try {
    const Device::Lock lock(device_);
    replays_.clear();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that cannot be entered has lost them.
  }
}

Plan::Frame DeviceRunner::frame_for(std::span<void* const> arguments, const SymbolValues& symbols, Plan::Stage last,
                                    KernelFault& fault) {
  if (blocks_.size() != plan_.preparations().size()) {
    std::byte* next = prepared_.reserve(device_, plan_.prepared_bytes());
    blocks_.reserve(plan_.preparations().size());
    for (const Plan::Preparation& step : plan_.preparations())
      blocks_.push_back(std::exchange(next, next + step.bytes));
  }
  const std::int64_t bytes =
      std::max(plan_.workspace_bytes(symbols, 0, last), plan_.workspace_bytes(symbols, 0, Plan::prepare));
  return {arguments, blocks_.data(), workspace_.reserve(device_, bytes), symbols, fault};
}

void DeviceRunner::compile_kernels(const Plan::Frame& frame) {
  constexpr std::size_t most_kept = 1024;
  if (rehearsed_.contains(frame.symbols)) return;
  device_.rehearse([&] {
    plan_.run(Plan::prepare, frame, {});
    std::int64_t done = 0;
    for (const std::int64_t step : plan_.host_steps())
      plan_.run(Plan::main, {std::exchange(done, step + 1), step}, frame, {});
    plan_.run(Plan::main, {done, static_cast<std::int64_t>(plan_.step_count(Plan::main))}, frame, {});
  });
  if (rehearsed_.size() == most_kept) rehearsed_.clear();
  rehearsed_.insert(frame.symbols);
}

void DeviceRunner::prepare(const Plan::Frame& frame, std::uint64_t version) {
  if (prepared_version_ == version) return;
  prepared_version_.reset();
  enqueue(Plan::prepare, {0, static_cast<std::int64_t>(plan_.step_count(Plan::prepare))}, frame);
  prepared_version_ = version;
}

void DeviceRunner::enqueue(Plan::Stage stage, Range steps, const Plan::Frame& frame) {
  constexpr std::int64_t fewest_recorded = 3;
  constexpr std::int64_t most_recorded = 250'000;                      // A recording takes memory for each launch.
  const std::size_t most_kept = 128 + 16 * plan_.host_steps().size();  // Each call of the host ends a recording.
  const auto launch = [&] { plan_.run(stage, steps, frame, {}); };
  const std::int64_t in_loops =
      plan_.launch_count(stage, frame.symbols) - static_cast<std::int64_t>(plan_.step_count(stage));
  if (steps.size() + in_loops < fewest_recorded || in_loops > most_recorded || plan_.waits()) return launch();
  key_ = {stage, steps.begin, frame.first_sample, reinterpret_cast<std::intptr_t>(frame.workspace)};
  key_.insert(key_.end(), frame.symbols.begin(), frame.symbols.end());
  for (void* const argument : frame.arguments) key_.push_back(reinterpret_cast<std::intptr_t>(argument));
  const auto found = std::ranges::find(replays_, key_, &Replay::key);
  if (found == replays_.end()) {
    launch();
    if (replays_.size() == most_kept) replays_.pop_back();
    replays_.insert(replays_.begin(), {key_, nullptr});
    return;
  }
  std::rotate(replays_.begin(), found, found + 1);
  const Device::Lock lock(device_);
  std::unique_ptr<Driver::Handle>& recording = replays_.front().recording;
  if (!recording) recording = lock->record(launch);
  recording ? lock->replay(*recording) : launch();
}

void DeviceRunner::run(std::span<void* const> arguments, const SymbolValues& symbols, std::uint64_t version,
                       const RunOptions& options) {
  // Other threads, which may be other ranks, get the device while the host is called.
  std::optional<Device::Lock> lock(std::in_place, device_);
  const HostCalls relay = [&](ops::HostCall::Task task, const ConstView& from, const View& to) {
    Array given(from.type(), from.extents());
    Array answer(to.type(), to.extents());
    device_.transfer(device_.here(from), given.view());
    lock.reset();
    (*options.host)(task, given.view(), answer.view());
    lock.emplace(device_);
    device_.transfer(answer.view(), device_.here(to));
  };
  KernelFault fault;
  Plan::Frame frame = frame_for(arguments, symbols, Plan::main, fault);
  frame.host = &relay;
  frame.first_sample = options.first_sample;
  compile_kernels(frame);
  prepare(frame, version);
  std::int64_t done = 0;
  const auto run_until = [&](std::int64_t end) {
    enqueue(Plan::main, {done, end}, frame);
    if (plan_.may_fault()) device_.collect_fault(fault);
    if (!options.ignores_faults) fault.raise_if_reported();
  };
  for (const std::int64_t step : plan_.host_steps()) {
    run_until(step);
    done = step + 1;
    plan_.run(Plan::main, {step, done}, frame, {});
  }
  run_until(static_cast<std::int64_t>(plan_.step_count(Plan::main)));
}

void DeviceRunner::run_steps(std::span<void* const> arguments, const SymbolValues& symbols, std::uint64_t version,
                             Range steps, std::byte* workspace, const HostCalls* host) {
  const Device::Lock lock(device_);
  KernelFault fault;
  const Plan::Frame preparing = frame_for(arguments, symbols, Plan::prepare, fault);
  const Plan::Frame frame{arguments, blocks_.data(), workspace, symbols, fault, 0, host};
  compile_kernels(frame);
  prepare(preparing, version);
  if (host != nullptr) return plan_.run(Plan::main, steps, frame, {});
  enqueue(Plan::main, steps, frame);
  if (plan_.may_fault()) device_.collect_fault(fault);
  fault.raise_if_reported();
}

}  // namespace neurtran
