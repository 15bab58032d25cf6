#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/memory.hpp"
#include "runtime/binding.hpp"
#include "runtime/device_runner.hpp"
#include "runtime/plan.hpp"
#include "runtime/prepared.hpp"

namespace neurtran {

/// A plan, with what it has prepared from one version of the weights. Any number of threads may run it at once.
///
/// On a device, the weights and the arguments of `run` are addresses there, and the arrays of `run_in_tiles` may be.
class Executable {
 public:
  /// On the CPU, it shares what it prepares with the other plans of `store`.
  Executable(const Graph& graph, const Ports& ports, const Target& target = {},
             std::shared_ptr<PreparedStore> store = nullptr);

  [[nodiscard]] const Plan& plan() const { return plan_; }

  /// Runs a whole batch on dense arguments of the graph's own types. A new `version` says that the weights changed.
  void run(std::span<void* const> arguments, const SymbolValues& symbols, std::uint64_t version, Memory& workspace,
           const RunOptions& options = {}) const;
  void run(std::span<void* const> arguments, std::int64_t samples, std::uint64_t version, Memory& workspace,
           const RunOptions& options = {}) const {
    run(arguments, with_samples(samples), version, workspace, options);
  }

  /// Runs a graph whose arguments are the weights and then `arrays`: its inputs, and then its outputs. Each is a batch
  /// with any strides, and is converted if it has another type than the graph's. It goes in tiles of samples, so its
  /// scratch memory, which belongs to the calling thread, does not grow with the batch.
  ///
  /// The graph must keep its samples apart. An input without them serves all, unless the graph has none, and then runs
  /// once for each. An output with no data is dropped, and one may be the very array of an input. An input with an
  /// origin holds ids. `length` is the value of that symbol.
  void run_in_tiles(const void* weights, std::uint64_t version, std::span<const ConstView> arrays,
                    std::int64_t length = 1) const;

  /// The same in one piece, for a graph that may mix its samples. Its arguments are the weights, then `arrays`, of
  /// which the first `inputs` are read, and then `dense`, which are used where they lie.
  void run_whole(const void* weights, std::uint64_t version, const SymbolValues& symbols,
                 std::span<const ConstView> arrays, std::size_t inputs, std::span<void* const> dense = {},
                 const RunOptions& options = {}) const;

  /// Null on the CPU.
  [[nodiscard]] DeviceRunner* on_device() const { return on_device_.get(); }

  // For a caller that runs the steps of the plan itself, on the CPU. `update` prepares this version of the weights.

  void update(std::span<void* const> arguments, std::uint64_t version, Memory& workspace) const {
    if (!prepared_->are_current(version)) prepare(arguments, version, workspace);
  }
  [[nodiscard]] Plan::Frame frame_for(std::span<void* const> arguments, std::byte* workspace,
                                      const SymbolValues& symbols, KernelFault& fault) const {
    return {arguments, prepared_->addresses(), workspace, symbols, fault};
  }

  /// The addresses of what it has prepared on the CPU, if that is for this version of the weights.
  [[nodiscard]] std::optional<void* const*> blocks_for(std::uint64_t version) const {
    return prepared_ && prepared_->are_current(version) ? std::optional(prepared_->addresses()) : std::nullopt;
  }

 private:
  /// How the CPU takes a batch of sequences of one length.
  struct Tiling {
    std::int64_t tile = 1;          ///< In samples.
    std::int64_t room_bytes = 0;    ///< For a stand-in for each array.
    std::int64_t thread_bytes = 0;  ///< All the scratch memory of a thread that works on its own.
    std::int64_t sample_work = 0;
  };

  [[nodiscard]] Tiling tiling_for(std::int64_t length) const;
  [[nodiscard]] std::int64_t sample_bytes(std::int64_t length) const;
  [[nodiscard]] std::span<const ArrayArgument> array_arguments() const { return std::span(arguments_).subspan(1); }

  /// Takes `rows` through the plan, `tile` at a time. `run(arguments, samples, first)` runs it for one tile.
  template <class Run>
  void for_each_tile(const void* weights, const Binding& binding, Range rows, std::int64_t tile, std::byte* room,
                     const Run& run) const;
  void run_on_device(const void* weights, std::uint64_t version, std::span<const ConstView> arrays,
                     std::int64_t length) const;
  void prepare(std::span<void* const> arguments, std::uint64_t version, Memory& workspace) const;

  /// As `prepare`, but the thread does not keep the room that large temporaries took.
  void prepare_lightly(const void* weights, std::uint64_t version) const;

  Plan plan_;
  std::vector<ArrayArgument> arguments_;
  bool counts_samples_ = false;
  Tiling tiling_;  ///< For the length 1, which a plan without that symbol has.
  std::size_t output_count_;
  std::unique_ptr<DeviceRunner> on_device_;
  std::unique_ptr<PreparedBlocks> prepared_;  ///< On the CPU.
};

}  // namespace neurtran
