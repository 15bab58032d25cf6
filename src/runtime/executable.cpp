#include "runtime/executable.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "base/pages.hpp"
#include "base/team.hpp"

namespace neurtran {
namespace {

/// So few samples that their values stay in the second-level cache, unless that leaves the products too few rows to pay
/// for reading the weights. In one sample, each weight serves `rows_per_sample` rows on average.
std::int64_t tile_size(std::int64_t bytes_per_sample, double rows_per_sample, std::int64_t weight_bytes) {
  constexpr std::int64_t cached_bytes = 512 << 10;
  const std::int64_t most_bytes = std::clamp<std::int64_t>(weight_bytes, 16 << 20, 32 << 20);
  constexpr std::int64_t multiple = 12;  // Whole register tiles.
  const std::int64_t wanted_rows = weight_bytes > 8 * cached_bytes   ? 22 * multiple
                                   : weight_bytes > 2 * cached_bytes ? 8 * multiple
                                                                     : 2 * multiple;
  const auto paying =
      static_cast<std::int64_t>(std::ceil(static_cast<double>(wanted_rows) / std::max(rows_per_sample, 1.0)));
  const std::int64_t fitting = std::clamp(paying < multiple ? paying : round_up(paying, multiple),
                                          cached_bytes / (bytes_per_sample + 1), most_bytes / (bytes_per_sample + 1));
  const std::int64_t tile = std::clamp<std::int64_t>(fitting, 1, std::max(16 * multiple, paying));
  return tile < multiple ? tile : tile / multiple * multiple;
}

/// The least tile that takes `samples` in as few turns as `tile` does, so that the last is no small one.
std::int64_t evened(std::int64_t tile, std::int64_t samples) {
  if (samples <= tile) return tile;
  const std::int64_t least = ceil_divide(samples, ceil_divide(samples, tile));
  return tile < 12 ? least : std::min(tile, round_up(least, 6));
}

}  // namespace

Executable::Executable(const Graph& graph, const Ports& ports, const Target& target,
                       std::shared_ptr<PreparedStore> store)
    : plan_(graph, ports,
            target.device == nullptr ? cpu_backend(target.subdomains) : target.device->backend(target.precision)),
      output_count_(ports.outputs.size()),
      on_device_(target.device == nullptr ? nullptr : std::make_unique<DeviceRunner>(*target.device, plan_)),
      prepared_(on_device_ ? nullptr : std::make_unique<PreparedBlocks>(plan_, std::move(store))) {
  const auto note = [&](const std::vector<ValueId>& values, const std::vector<Port>& places) {
    for (std::size_t i = 0; i < std::min(values.size(), places.size()); ++i) {
      const TensorType& type = graph.types[values[i]];
      arguments_.resize(std::max(arguments_.size(), places[i].argument + 1));
      arguments_[places[i].argument] = {type.type, product(type.shape) * size_of(type.type)};
    }
  };
  note(graph.inputs, ports.inputs);
  note(graph.outputs, ports.outputs);
  if (ports.weights) arguments_[*ports.weights].bytes = 0;
  counts_samples_ = std::ranges::any_of(arguments_, [](const ArrayArgument& one) { return one.bytes.has_rows(); });
  tiling_ = tiling_for(1);
}

std::int64_t Executable::sample_bytes(std::int64_t length) const {
  return plan_.workspace_bytes(with_samples(1, length), 0) - plan_.workspace_bytes(with_samples(0, length), 0);
}

Executable::Tiling Executable::tiling_for(std::int64_t length) const {
  Tiling tiling{.sample_work = plan_.work(Plan::main, with_samples(1, length))};
  const double rows = (1 + static_cast<double>(tiling.sample_work)) * multiply_adds_per_unit /
                      (1 + plan_.weights_read(Plan::main, with_samples(1, length)));
  if (counts_samples_) tiling.tile = tile_size(sample_bytes(length), rows, plan_.prepared_bytes());
  const SymbolValues most = with_samples(tiling.tile, length);
  for (const ArrayArgument& argument : arguments_) tiling.room_bytes += Binding::room_for(argument, most);
  tiling.thread_bytes = plan_.workspace_bytes(most, 1) + tiling.room_bytes;

  return tiling;
}

void Executable::prepare(std::span<void* const> arguments, std::uint64_t version, Memory& workspace) const {
  static constexpr SymbolValues symbols = with_samples(0);
  const int threads = plan_.team_size(Plan::prepare, symbols);
  prepared_->update(version, [&](Range steps) {
    KernelFault fault;
    const Plan::Frame frame{arguments, prepared_->addresses(),
                            workspace.reserve(plan_.workspace_bytes(symbols, threads, Plan::prepare)), symbols, fault};
    run_team(threads, [&](Share share) { plan_.run(Plan::prepare, steps, frame, share); });
    fault.raise_if_reported();
  });
}

void Executable::prepare_lightly(const void* weights, std::uint64_t version) const {
  if (on_device_ || prepared_->are_current(version)) return;
  void* const argument = const_cast<void*>(weights);
  const std::int64_t bytes = plan_.workspace_bytes(with_samples(0), 0, Plan::prepare);
  Memory own;
  prepare({&argument, 1}, version,
          bytes <= std::max(large_block, thread_workspace().size()) ? thread_workspace() : own);
  discard_pages(own);
}

void Executable::run(std::span<void* const> arguments, const SymbolValues& symbols, std::uint64_t version,
                     Memory& workspace, const RunOptions& options) const {
  if (on_device_) return on_device_->run(arguments, symbols, version, options);
  update(arguments, version, workspace);
  const int threads = plan_.team_size(Plan::main, symbols);
  KernelFault fault;
  const Plan::Frame frame{arguments,
                          prepared_->addresses(),
                          workspace.reserve(plan_.workspace_bytes(symbols, threads)),
                          symbols,
                          fault,
                          options.first_sample,
                          options.host};
  std::int64_t done = 0;
  const auto run_until = [&](std::int64_t end) {
    const auto run_steps = [&](Share share) {
      const NoSubnormals mode(options.flushes_subnormals);
      plan_.run(Plan::main, {done, end}, frame, share);
    };
    if (end > done) run_team(threads, run_steps);
    if (!options.ignores_faults) fault.raise_if_reported();
  };
  for (std::size_t step = 0; options.layer_seconds != nullptr && step < plan_.step_count(Plan::main); ++step, ++done) {
    const auto start = std::chrono::steady_clock::now();
    run_until(done + 1);
    (*options.layer_seconds)[plan_.layer_of(step)] +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  for (const std::int64_t step : plan_.host_steps()) {
    run_until(step);
    done = step + 1;
    plan_.run(Plan::main, {step, done}, frame, {});
  }
  run_until(static_cast<std::int64_t>(plan_.step_count(Plan::main)));
}

void Executable::run_whole(const void* weights, std::uint64_t version, const SymbolValues& symbols,
                           std::span<const ConstView> arrays, std::size_t inputs, std::span<void* const> dense,
                           const RunOptions& options) const {
  thread_local Memory own_room;
  thread_local std::vector<void*> arguments;
  Device* const device = on_device_ ? &on_device_->device() : nullptr;
  std::optional<Device::Lock> lock;
  if (device != nullptr) lock.emplace(*device);
  const Binding binding(array_arguments(), arrays, inputs, device, symbols);
  std::byte* const room =
      device != nullptr ? on_device_->room_for(binding.room_bytes()) : own_room.reserve(binding.room_bytes());
  arguments.assign(1 + arrays.size(), const_cast<void*>(weights));
  arguments.insert(arguments.end(), dense.begin(), dense.end());
  binding.bind(std::nullopt, room, &arguments[1]);
  prepare_lightly(weights, version);
  run(arguments, symbols, version, thread_workspace(), options);
  binding.deliver(std::nullopt, room);
}

template <class Run>
void Executable::for_each_tile(const void* weights, const Binding& binding, Range rows, std::int64_t tile,
                               std::byte* room, const Run& run) const {
  std::array<void*, max_arrays + 1> arguments;
  arguments[0] = const_cast<void*>(weights);
  for (std::int64_t begin = rows.begin; begin < rows.end; begin += tile) {
    const Range part{begin, std::min(rows.end, begin + tile)};
    binding.bind(part, room, &arguments[1]);
    run(std::span(arguments).first(arguments_.size()), part.size(), counts_samples_ ? begin : 0);
    binding.deliver(part, room);
  }
}

// A tile fills the device, but takes a small part of its memory, which the host needs too.
void Executable::run_on_device(const void* weights, std::uint64_t version, std::span<const ConstView> arrays,
                               std::int64_t length) const {
  Device& device = on_device_->device();
  const auto bound = [&](std::int64_t samples) {
    return Binding(array_arguments(), arrays, arrays.size() - output_count_, &device, with_samples(samples, length));
  };
  constexpr std::int64_t many = 256;  // Enough to hide the rounding of each stand-in.
  const std::int64_t bytes = sample_bytes(length) + (bound(many).room_bytes() - bound(0).room_bytes()) / many + 1;
  const std::int64_t budget = std::min(device.traits().memory_bytes / 32, device.traits().max_allocation / 2);
  const std::int64_t samples = arrays.back().extents()[0];
  const std::int64_t tile = counts_samples_ ? std::clamp<std::int64_t>(budget / bytes, 1, samples) : 1;
  const Device::Lock lock(device);
  const Binding binding = bound(tile);
  for_each_tile(weights, binding, {0, samples}, tile, on_device_->room_for(binding.room_bytes()),
                [&](std::span<void* const> arguments, std::int64_t count, std::int64_t first) {
                  on_device_->run(arguments, with_samples(count, length), version, {.first_sample = first});
                });
}

void Executable::run_in_tiles(const void* weights, std::uint64_t version, std::span<const ConstView> arrays,
                              std::int64_t length) const {
  Memory& workspace = thread_workspace();
  const std::int64_t samples = arrays.back().extents()[0];
  if (samples == 0) return;
  if (on_device_) return run_on_device(weights, version, arrays, length);
  prepare_lightly(weights, version);
  const Tiling tiling = length == 1 ? tiling_ : tiling_for(length);

  // Threads take whole samples where those share out evenly enough. Otherwise they share each kernel, of a tile that
  // fills the caches of them all.
  std::int64_t work = 0;
  const int threads = threads_for(__builtin_mul_overflow(tiling.sample_work, samples, &work) ? max_elements : work);
  const std::int64_t shared_tile = std::min(samples, tiling.tile * threads);
  const bool by_samples = round_up(samples, threads) - samples <= samples / 8;
  const int teams = by_samples ? threads : 1;
  const int team_size = by_samples ? 1 : plan_.team_size(Plan::main, with_samples(shared_tile, length));
  const std::int64_t tile = team_size == 1 ? tiling.tile : shared_tile;
  const SymbolValues most = with_samples(tile, length);
  const std::int64_t room_bytes = ceil_divide(tile, tiling.tile) * tiling.room_bytes;
  const std::int64_t team_bytes =
      team_size == 1 ? tiling.thread_bytes : plan_.workspace_bytes(most, team_size) + room_bytes;

  // Room for a full tile on every thread, which costs nothing until it is touched, so that no later batch allocates.
  constexpr std::int64_t most_spare_bytes = std::int64_t{1} << 30;
  workspace.reserve(
      std::max(teams * team_bytes, std::min(most_spare_bytes, threads_for(max_elements) * tiling.thread_bytes)));
  const Binding binding(array_arguments(), arrays, arrays.size() - output_count_, nullptr, most);
  KernelFault fault;
  run_team(teams, [&, memory = workspace.data()](Share team) {
    std::byte* const room = memory + team.index * team_bytes;
    for_each_tile(weights, binding, team.of(samples), evened(tile, team.of(samples).size()), room,
                  [&](std::span<void* const> arguments, std::int64_t count, std::int64_t first) {
                    const Plan::Frame frame{
                        arguments, prepared_->addresses(), room + room_bytes, with_samples(count, length), fault,
                        first};
                    run_team(team_size, [&](Share share) { plan_.run(Plan::main, frame, share); });
                  });
  });
  fault.raise_if_reported();
}

}  // namespace neurtran
