#include "runtime/executable.hpp"

#include <algorithm>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "base/team.hpp"

namespace neurtran {
namespace {

/// The arrays of a tiled call. Those that kernels cannot use as they are pass through a buffer.
class Tiles {
 public:
  Tiles(const void* weights, std::span<const ConstView> inputs, const View& output, DataType type)
      : weights_(weights), inputs_(inputs), output_(output), type_(type), element_size_(size_of(type)) {}

  [[nodiscard]] std::int64_t buffer_bytes(std::int64_t samples) const {
    std::int64_t bytes = buffer_bytes(output_, samples);
    for (const ConstView& input : inputs_) bytes += buffer_bytes(input, samples);
    return bytes;
  }

  /// Calls `body(arguments)` for the given samples.
  template <class Body>
  void with_arguments(Range samples, std::byte* buffer, const Body& body) const {
    ShortList<void*, max_operands> arguments{const_cast<void*>(weights_)};
    for (const ConstView& input : inputs_) {
      arguments.push_back(address(input, samples, buffer));
      if (!is_usable(input)) copy(rows_of(input, samples), stand_in(rows_of(input, samples), buffer));
      buffer += buffer_bytes(input, samples.size());
    }
    arguments.push_back(address(output_, samples, buffer));
    body(std::span<void* const>(arguments.data(), arguments.size()));
    if (!is_usable(output_)) copy(stand_in(rows_of(output_, samples), buffer), rows_of(output_, samples));
  }

 private:
  [[nodiscard]] bool is_usable(const ConstView& view) const { return view.type() == type_ && view.is_dense(); }

  [[nodiscard]] std::int64_t buffer_bytes(const ConstView& view, std::int64_t samples) const {
    return is_usable(view) ? 0 : round_up(view.size() / view.extents()[0] * samples * element_size_, cache_line);
  }

  [[nodiscard]] void* address(const ConstView& view, Range samples, std::byte* buffer) const {
    if (!is_usable(view)) return buffer;
    return const_cast<void*>(advance(view.data(), samples.begin * view.strides()[0], element_size_));
  }

  [[nodiscard]] View stand_in(const ConstView& view, std::byte* buffer) const {
    return {buffer, type_, view.extents()};
  }

  const void* weights_;
  std::span<const ConstView> inputs_;
  const View& output_;
  DataType type_;
  std::int64_t element_size_;
};

/// Enough samples to amortise reading the weights, but so few that their values stay in the second-level cache.
std::int64_t tile_size(std::int64_t bytes_per_sample) {
  constexpr std::int64_t tile_bytes = 512 << 10;
  constexpr std::int64_t multiple = 12;  // Whole register tiles.
  const std::int64_t fitting = std::clamp<std::int64_t>(tile_bytes / (bytes_per_sample + 1), 1, 16 * multiple);
  return fitting < multiple ? fitting : fitting / multiple * multiple;
}

}  // namespace

Executable::Executable(const Graph& graph, const Ports& ports)
    : plan_(graph, ports, cpu_backend()),
      type_(graph.types[graph.outputs[0]].type),
      prepared_(plan_.prepared_bytes()) {}

void Executable::run_stage(Plan::Stage stage, std::span<void* const> arguments, std::int64_t samples,
                           Memory& workspace) const {
  const SymbolValues symbols = with_samples(samples);
  const int threads = plan_.team_size(stage, symbols);
  const Plan::Frame frame{arguments, prepared_.data(), workspace.reserve(plan_.workspace_bytes(symbols, threads)),
                          symbols};
  run_team(threads, [&](Share share) { plan_.run(stage, frame, share); });
}

void Executable::prepare(std::span<void* const> arguments, std::uint64_t version, Memory& workspace) const {
  if (prepared_version_.load(std::memory_order_acquire) == version) return;
  const std::scoped_lock lock(preparing_);
  if (prepared_version_.load(std::memory_order_relaxed) == version) return;
  run_stage(Plan::prepare, arguments, 0, workspace);
  prepared_version_.store(version, std::memory_order_release);
}

void Executable::run(std::span<void* const> arguments, std::int64_t samples, std::uint64_t version,
                     Memory& workspace) const {
  prepare(arguments, version, workspace);
  run_stage(Plan::main, arguments, samples, workspace);
}

void Executable::run_in_tiles(const void* weights, std::uint64_t version, std::span<const ConstView> inputs,
                              const View& output) const {
  thread_local Memory workspace;
  const std::int64_t samples = output.extents()[0];
  if (samples == 0) return;
  void* const weights_only = const_cast<void*>(weights);
  prepare({&weights_only, 1}, version, workspace);

  // Threads take whole samples where those share out evenly enough. Otherwise they share each kernel.
  const Tiles tiles(weights, inputs, output, type_);
  const int threads = threads_for(plan_.work(Plan::main, with_samples(samples)));
  const bool by_samples =
      plan_.keeps_samples_apart() && (samples >= 8 * std::int64_t{threads} || samples % threads == 0);
  const int teams = by_samples ? threads : 1;
  const int team_size = by_samples ? 1 : plan_.team_size(Plan::main, with_samples(samples));
  std::int64_t tile = samples;
  if (plan_.keeps_samples_apart() && samples > 1) {
    const std::int64_t growth = plan_.workspace_bytes(with_samples(1), 0) - plan_.workspace_bytes(with_samples(0), 0);
    tile = std::min(samples, tile_size(growth + tiles.buffer_bytes(1)));
  }
  const std::int64_t plan_bytes = plan_.workspace_bytes(with_samples(tile), team_size);
  const std::int64_t team_bytes = plan_bytes + tiles.buffer_bytes(tile);
  std::byte* const memory = workspace.reserve(teams * team_bytes);

  run_team(teams, [&](Share team) {
    std::byte* const own = memory + team.index * team_bytes;
    const Range mine = team.of(samples);
    for (std::int64_t begin = mine.begin; begin < mine.end; begin += tile) {
      const Range rows{begin, std::min(mine.end, begin + tile)};
      tiles.with_arguments(rows, own + plan_bytes, [&](std::span<void* const> arguments) {
        const Plan::Frame frame{arguments, prepared_.data(), own, with_samples(rows.size())};
        run_team(team_size, [&](Share share) { plan_.run(Plan::main, frame, share); });
      });
    }
  });
}

}  // namespace neurtran
