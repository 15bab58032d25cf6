#include "runtime/executable.hpp"

#include <algorithm>
#include <chrono>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "base/team.hpp"
#include "cpu/transfer.hpp"

namespace neurtran {
namespace {

/// Enough samples to amortise reading the weights, but so few that their values stay in the second-level cache.
std::int64_t tile_size(std::int64_t bytes_per_sample) {
  constexpr std::int64_t tile_bytes = 512 << 10;
  constexpr std::int64_t multiple = 12;  // Whole register tiles.
  const std::int64_t fitting = std::clamp<std::int64_t>(tile_bytes / (bytes_per_sample + 1), 1, 16 * multiple);
  return fitting < multiple ? fitting : fitting / multiple * multiple;
}

void transfer(Device* device, const ConstView& from, const View& to, std::int64_t lowered_by) {
  if (device != nullptr) return device->transfer(from, to, lowered_by);
  if (from.size() == 0) return;
  cpu::transfer(from, to);
  if (lowered_by != 0) cpu::count_from_zero(to, lowered_by);
}

void copy_column(const Column& from, const Column& to) {
  with_real_type(from.type, [&]<class From>(From) {
    with_real_type(to.type, [&]<class To>(To) {
      const auto* const source = static_cast<const From*>(from.data);
      auto* const target = static_cast<To*>(to.data);
      for (std::int64_t i = 0; i < from.size; ++i) target[i * to.stride] = static_cast<To>(source[i * from.stride]);
    });
  });
}

}  // namespace

Executable::Executable(const Graph& graph, const Ports& ports, const Target& target)
    : plan_(graph, ports, target.device == nullptr ? cpu_backend() : target.device->backend(target.allows_tf32)),
      output_count_(graph.outputs.size()),
      on_device_(target.device == nullptr ? nullptr : std::make_unique<DeviceRunner>(*target.device, plan_)),
      prepared_(on_device_ ? 0 : plan_.prepared_bytes()) {
  const auto note = [&](const std::vector<ValueId>& values, const std::vector<Port>& places) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const TensorType& type = graph.types[values[i]];
      arguments_.resize(std::max(arguments_.size(), places[i].argument + 1));
      arguments_[places[i].argument] = {type.type, product(type.shape) * size_of(type.type)};
    }
  };
  note(graph.inputs, ports.inputs);
  note(graph.outputs, ports.outputs);
  if (ports.weights) arguments_[*ports.weights].bytes = 0;
  counts_samples_ =
      std::ranges::any_of(arguments_, [](const ArrayArgument& argument) { return !argument.bytes.is_fixed(); });
  if (counts_samples_)
    tile_ = tile_size(plan_.workspace_bytes(with_samples(1), 0) - plan_.workspace_bytes(with_samples(0), 0));
  for (ArrayArgument& argument : arguments_) {
    argument.buffer = buffer_bytes_;
    buffer_bytes_ += round_up(argument.bytes.at(with_samples(tile_)), cache_line);
  }
  thread_bytes_ = plan_.workspace_bytes(with_samples(tile_), 1) + buffer_bytes_;
  sample_work_ = plan_.work(Plan::main, with_samples(1));
}

void Executable::run_stage(Plan::Stage stage, std::span<void* const> arguments, const SymbolValues& symbols,
                           Memory& workspace, const RunOptions& options) const {
  const int threads = plan_.team_size(stage, symbols);
  IndexFault fault;
  const Plan::Frame frame{
      arguments, prepared_.data(), workspace.reserve(plan_.workspace_bytes(symbols, threads)), symbols, fault,
      0,         options.host};
  std::int64_t done = 0;
  const auto run_until = [&](std::int64_t end) {
    const auto run_steps = [&](Share share) {
      const NoSubnormals mode(options.flushes_subnormals);
      plan_.run(stage, {done, end}, frame, share);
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
  for (const std::int64_t step : stage == Plan::main ? plan_.host_steps() : std::span<const std::int64_t>()) {
    run_until(step);
    done = step + 1;
    plan_.run(stage, {step, done}, frame, {});
  }
  run_until(static_cast<std::int64_t>(plan_.step_count(stage)));
}

void Executable::prepare(std::span<void* const> arguments, std::uint64_t version, Memory& workspace) const {
  const std::scoped_lock lock(preparing_);
  if (prepared_version_.load(std::memory_order_relaxed) == version) return;
  run_stage(Plan::prepare, arguments, with_samples(0), workspace, {});
  prepared_version_.store(version, std::memory_order_release);
}

void Executable::run(std::span<void* const> arguments, const SymbolValues& symbols, std::uint64_t version,
                     Memory& workspace, const RunOptions& options) const {
  if (on_device_) return on_device_->run(arguments, symbols, version, options);
  if (prepared_version_.load(std::memory_order_acquire) != version) prepare(arguments, version, workspace);
  run_stage(Plan::main, arguments, symbols, workspace, options);
}

void Executable::run_whole(const void* weights, std::uint64_t version, const SymbolValues& symbols,
                           std::span<const ConstView> arrays, std::size_t inputs, std::span<void* const> dense,
                           const RunOptions& options) const {
  constexpr std::int64_t alignment = 256;
  thread_local Memory own_room;
  thread_local std::vector<void*> pointers;
  Device* const device = on_device_ ? &on_device_->device() : nullptr;
  std::optional<Device::Lock> lock;
  if (device != nullptr) lock.emplace(*device);
  const auto is_usable = [&](std::size_t i) {
    const ConstView& array = arrays[i];
    return (array.device() == DeviceKind::host) == (device == nullptr) &&
           arguments_[i + 1].can_be(array, i < inputs ? std::span<const ConstView>() : arrays.first(inputs));
  };
  const auto room_of = [&](std::size_t i) {
    return is_usable(i) ? 0 : round_up(arguments_[i + 1].bytes.at(symbols), alignment);
  };
  const auto stand_in = [&](std::size_t i) {
    const View view(pointers[i + 1], arguments_[i + 1].type, arrays[i].extents());
    return device != nullptr ? device->here(view) : view;
  };
  std::int64_t bytes = alignment;
  for (std::size_t i = 0; i < arrays.size(); ++i) bytes += room_of(i);
  std::byte* room = device != nullptr ? on_device_->room_for(bytes) : own_room.reserve(bytes);
  pointers.assign(1, const_cast<void*>(weights));
  for (std::size_t i = 0; i < arrays.size(); room += room_of(i++)) {
    pointers.push_back(is_usable(i) ? const_cast<void*>(arrays[i].data()) : room);
    if (i < inputs && !is_usable(i)) transfer(device, arrays[i], stand_in(i), arrays[i].origin());
  }
  pointers.insert(pointers.end(), dense.begin(), dense.end());
  run(pointers, symbols, version, thread_workspace(), options);
  for (std::size_t i = inputs; i < arrays.size(); ++i) {
    if (!is_usable(i) && arrays[i].data() != nullptr) transfer(device, stand_in(i), writable(arrays[i]), 0);
  }
}

void Executable::run_tile(const Job& job, Range rows, std::byte* memory) const {
  std::array<void*, max_arrays + 1> pointers;
  pointers[0] = const_cast<void*>(job.weights);
  const std::size_t inputs = job.arrays.size() - output_count_;
  const auto rows_in = [&](std::size_t i) {
    return counts_samples_ && arguments_[i + 1].bytes.is_fixed() ? Range{0, 1} : rows;
  };
  const auto stand_in = [&](std::size_t i, const ConstView& part) {
    return View(pointers[i + 1], arguments_[i + 1].type, part.extents());
  };
  bool has_stand_ins = false;
  for (std::size_t i = 0; i < job.arrays.size(); ++i) {
    const ConstView& array = job.arrays[i];
    const ArrayArgument& argument = arguments_[i + 1];
    if (argument.can_be(array, job.arrays.first(i < inputs ? 0 : inputs))) {
      pointers[i + 1] = advance(const_cast<void*>(array.data()), rows_in(i).begin, argument.bytes.factor);
      continue;
    }
    has_stand_ins = true;
    pointers[i + 1] = memory + argument.buffer;
    if (i >= inputs) continue;
    const ConstView part = rows_of(array, rows_in(i));
    transfer(nullptr, part, stand_in(i, part), array.origin());
  }
  const Plan::Frame frame{{pointers.data(), job.arrays.size() + 1},
                          prepared_.data(),
                          memory + buffer_bytes_,
                          with_samples(rows.size()),
                          job.fault,
                          counts_samples_ ? rows.begin : 0};
  run_team(job.team_size, [&](Share share) { plan_.run(Plan::main, frame, share); });
  for (std::size_t i = inputs; has_stand_ins && i < job.arrays.size(); ++i) {
    if (pointers[i + 1] != memory + arguments_[i + 1].buffer || job.arrays[i].data() == nullptr) continue;
    const ConstView part = rows_of(job.arrays[i], rows);
    cpu::transfer(stand_in(i, part), writable(part));
  }
}

bool Executable::run_column(const void* weights, std::uint64_t version, const Column& x, const Column& y) const {
  Memory& workspace = thread_workspace();
  if (workspace.size() < thread_bytes_ || prepared_version_.load(std::memory_order_acquire) != version ||
      (sample_work_ >= 2 * work_per_thread && threads_for(sample_work_) > 1)) {
    return false;
  }
  const auto usable = [&](const Column& given, const ArrayArgument& argument) {
    return given.type == argument.type && given.stride == 1
               ? given
               : Column{workspace.data() + argument.buffer, argument.type, given.size, 1};
  };
  const Column input = usable(x, arguments_[1]);
  const Column output = usable(y, arguments_[2]);
  if (input.data != x.data) copy_column(x, input);
  plan_.run_column({const_cast<void*>(weights), input.data, output.data}, prepared_.data(),
                   workspace.data() + buffer_bytes_);
  if (output.data != y.data) copy_column(output, y);
  return true;
}

void Executable::run_in_tiles(const void* weights, std::uint64_t version, std::span<const ConstView> arrays) const {
  Memory& workspace = thread_workspace();
  const std::int64_t samples = arrays.back().extents()[0];
  if (samples == 0) return;
  if (on_device_)
    return on_device_->run_in_tiles(weights, version, arrays, std::span(arguments_).subspan(1), output_count_);
  void* const weights_only = const_cast<void*>(weights);
  if (prepared_version_.load(std::memory_order_acquire) != version) prepare({&weights_only, 1}, version, workspace);
  IndexFault fault;
  Job job{weights, arrays, fault};

  // Threads take whole samples where those share out evenly enough. Otherwise they share each kernel.
  std::int64_t work = 0;
  const int threads = threads_for(__builtin_mul_overflow(sample_work_, samples, &work) ? max_elements : work);
  const bool by_samples = threads == 1 || samples >= 8 * std::int64_t{threads} || samples % threads == 0;
  const int teams = by_samples ? threads : 1;
  if (!by_samples) job.team_size = plan_.team_size(Plan::main, with_samples(std::min(samples, tile_)));
  const std::int64_t team_bytes =
      job.team_size == 1 ? thread_bytes_ : plan_.workspace_bytes(with_samples(tile_), job.team_size) + buffer_bytes_;

  // Room for a full tile on every thread, which costs nothing until it is touched, so that no later batch allocates.
  constexpr std::int64_t most_spare_bytes = std::int64_t{1} << 30;
  workspace.reserve(
      std::max(teams * team_bytes, std::min(most_spare_bytes, threads_for(max_elements) * thread_bytes_)));
  run_team(teams, [&, memory = workspace.data()](Share team) {
    const Range mine = team.of(samples);
    for (std::int64_t begin = mine.begin; begin < mine.end; begin += tile_)
      run_tile(job, {begin, std::min(mine.end, begin + tile_)}, memory + team.index * team_bytes);
  });
  fault.raise_if_reported();
}

}  // namespace neurtran
