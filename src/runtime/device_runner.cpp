#include "runtime/device_runner.hpp"

#include <algorithm>

#include "base/array.hpp"
#include "base/data_type.hpp"

namespace neurtran {
namespace {

constexpr std::int64_t device_alignment = 256;

}  // namespace

DeviceRunner::~DeviceRunner() {
  if (replays_.empty()) return;
  try {
    const Device::Lock lock(device_);
    replays_.clear();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that cannot be entered has lost them.
  }
}

Plan::Frame DeviceRunner::frame_for(std::span<void* const> arguments, const SymbolValues& symbols, IndexFault& fault) {
  return {arguments, prepared_.reserve(device_, plan_.prepared_bytes()),
          workspace_.reserve(device_, plan_.workspace_bytes(symbols, 0)), symbols, fault};
}

void DeviceRunner::prepare(const Plan::Frame& frame, std::uint64_t version) {
  if (prepared_version_ == version) return;
  prepared_version_.reset();
  enqueue(Plan::prepare, {0, static_cast<std::int64_t>(plan_.step_count(Plan::prepare))}, frame);
  prepared_version_ = version;
}

void DeviceRunner::enqueue(Plan::Stage stage, Range steps, const Plan::Frame& frame) {
  constexpr std::int64_t fewest_recorded = 3;
  constexpr std::int64_t most_recorded = 250'000;  // A recording takes memory for each launch.
  constexpr std::size_t most_kept = 64;
  const auto launch = [&] { plan_.run(stage, steps, frame, {}); };
  const std::int64_t in_loops = plan_.launch_count(stage) - static_cast<std::int64_t>(plan_.step_count(stage));
  if (steps.size() + in_loops < fewest_recorded || in_loops > most_recorded) return launch();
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
  IndexFault fault;
  Plan::Frame frame = frame_for(arguments, symbols, fault);
  frame.host = &relay;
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

void DeviceRunner::run_in_tiles(const void* weights, std::uint64_t version, std::span<const ConstView> arrays,
                                std::span<const ArrayArgument> arguments, std::size_t output_count) {
  const std::size_t inputs = arrays.size() - output_count;
  const auto is_usable = [&](std::size_t i) {
    return arrays[i].device() != DeviceKind::host &&
           arguments[i].can_be(arrays[i], arrays.first(i < inputs ? 0 : inputs));
  };
  const auto stand_in_bytes = [&](std::size_t i, std::int64_t samples) {
    return is_usable(i) ? 0 : round_up(arguments[i].bytes.at(with_samples(samples)), device_alignment);
  };
  const auto bytes_for = [&](std::int64_t samples) {
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < arrays.size(); ++i) bytes += stand_in_bytes(i, samples);
    return bytes;
  };

  // A tile fills the device, but takes a small part of its memory, which the host needs too.
  const bool counts_samples =
      std::ranges::any_of(arguments, [](const ArrayArgument& one) { return !one.bytes.is_fixed(); });
  const std::int64_t budget = std::min(device_.traits().memory_bytes / 32, device_.traits().max_allocation / 2);
  std::int64_t sample_bytes = plan_.workspace_bytes(with_samples(1), 0) - plan_.workspace_bytes(with_samples(0), 0) + 1;
  for (std::size_t i = 0; i < arrays.size(); ++i)
    sample_bytes += is_usable(i) || arguments[i].bytes.is_fixed() ? 0 : arguments[i].bytes.factor;
  const std::int64_t samples = arrays.back().extents()[0];
  const std::int64_t tile = counts_samples ? std::clamp<std::int64_t>(budget / sample_bytes, 1, samples) : 1;

  const Device::Lock lock(device_);
  IndexFault fault;
  std::array<void*, max_arrays + 1> pointers{const_cast<void*>(weights)};
  Plan::Frame frame = frame_for({pointers.data(), arrays.size() + 1}, with_samples(tile), fault);
  std::byte* const room = stand_ins_.reserve(device_, bytes_for(tile));
  for (std::int64_t begin = 0; begin < samples; begin += tile) {
    const Range rows{begin, std::min(samples, begin + tile)};
    const auto part_of = [&](std::size_t i) {
      return rows_of(arrays[i], counts_samples && arguments[i].bytes.is_fixed() ? Range{0, 1} : rows);
    };
    const auto stand_in = [&](std::size_t i) {
      return device_.here(View(pointers[i + 1], arguments[i].type, part_of(i).extents()));
    };
    std::byte* free = room;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      pointers[i + 1] = is_usable(i) ? const_cast<void*>(part_of(i).data()) : free;
      free += stand_in_bytes(i, tile);
      if (i < inputs && !is_usable(i)) device_.transfer(part_of(i), stand_in(i), arrays[i].origin());
    }
    frame.symbols = with_samples(rows.size());
    frame.first_sample = counts_samples ? begin : 0;
    prepare(frame, version);
    enqueue(Plan::main, {0, static_cast<std::int64_t>(plan_.step_count(Plan::main))}, frame);
    if (plan_.may_fault()) device_.collect_fault(fault);
    for (std::size_t i = inputs; i < arrays.size(); ++i) {
      if (!is_usable(i) && arrays[i].data() != nullptr) device_.transfer(stand_in(i), writable(part_of(i)));
    }
  }
  fault.raise_if_reported();
}

}  // namespace neurtran
