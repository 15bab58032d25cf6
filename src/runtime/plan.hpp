#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/printing.hpp"
#include "runtime/backend.hpp"

namespace neurtran {

/// Where an input or output of a graph lies: `offset` bytes into one of the blocks that a call passes.
struct Port {
  std::size_t argument;
  std::int64_t offset = 0;
};

struct Ports {
  std::vector<Port> inputs;
  std::vector<Port> outputs;  ///< Further outputs of the graph only keep its calls of the host from being dropped.
  std::optional<std::size_t> weights;  ///< The argument that seldom changes between calls.
  bool has_fresh_weights = false;      ///< It changes in nearly every call, as in training.

  [[nodiscard]] std::vector<bool> steady_inputs() const {
    std::vector<bool> is_steady;
    for (const Port& port : inputs) is_steady.push_back(port.argument == weights);
    return is_steady;
  }
};

/// What a run may need besides its arguments.
struct RunOptions {
  const HostCalls* host = nullptr;
  bool ignores_faults = false;  ///< Its samples are only stand-ins.
  bool flushes_subnormals = false;
  std::vector<double>* layer_seconds = nullptr;  ///< On the CPU, each kernel adds its time to that of its layer.
  std::int64_t first_sample = 0;                 ///< Where the samples of this run start in the caller's batch.
};

/// Room for the addresses of a kernel's operands. Only the loops of high derivatives have so many that it allocates.
class AddressList {
 public:
  explicit AddressList(std::size_t count) : many_(count > few_.size() ? count : 0) {}

  void** data() { return many_.empty() ? few_.data() : many_.data(); }
  void*& operator[](std::size_t index) { return data()[index]; }

 private:
  std::array<void*, 128> few_;
  std::vector<void*> many_;
};

/// A graph compiled to a flat list of kernel calls, with a place for every buffer. It is immutable, holds no
/// weights, and serves any number of samples and of threads.
class Plan {
 public:
  enum Stage : std::uint8_t {
    prepare,  ///< The kernels that depend only on weights, such as packing.
    main,
  };

  /// A step of the preparing stage. What the main stage needs of it outlives a call, in a block of memory of its own.
  /// The results of the steps without a block are temporaries in the workspace.
  struct Preparation {
    std::int64_t bytes = 0;            ///< Of the block.
    std::string key;                   ///< How the block follows from the weights. It is empty if that is not known.
    std::vector<std::size_t> sources;  ///< The earlier steps whose results it reads.
  };

  /// The memory of one call.
  struct Frame {
    std::span<void* const> arguments;
    void* const* blocks;  ///< For each preparing step.
    std::byte* workspace;
    SymbolValues symbols;
    KernelFault& fault;
    std::int64_t first_sample = 0;
    const HostCalls* host = nullptr;
    std::byte* scratch = nullptr;  ///< That of the team, if it does not lie in the workspace.
  };

  /// The memory of a plan that runs within a kernel of another.
  struct Nested {
    void* const* arguments;
    std::array<std::byte*, symbol_count> arenas;
    void* const* blocks = nullptr;
    bool was_shared = false;  ///< Whether the team shared the last step.
  };

  Plan(const Graph& graph, const Ports& ports, const Backend& backend);

  /// The plan of a loop's body, whose first inputs are the buffers `constants` of `outer`. It has no preparing stage,
  /// since those steps go to `outer`. Its arguments are its inputs, its outputs, and then `hoisted()`.
  Plan(const Graph& body, std::span<const ValueId> constants, const Backend& backend, Lowering& outer);
  [[nodiscard]] const std::vector<ValueId>& hoisted() const { return hoisted_; }

  /// Every thread of a team calls this with the same frame. It takes no lock and allocates nothing.
  void run(Stage stage, const Frame& frame, Share share) const {
    run(stage, {0, std::ssize(steps_[stage])}, frame, share);
  }
  void run(Stage stage, Range steps, const Frame& frame, Share share) const;

  /// Runs the main stage with the team, the symbols and the scratch memory of `outer`.
  void run_nested(Nested& nested, const Call& outer) const { run_steps(steps_[main], nested, outer); }

  /// The steps of the main stage that call the host. A team cannot run them.
  [[nodiscard]] const std::vector<std::int64_t>& host_steps() const { return host_steps_; }

  /// How many steps of the main stage it takes until none touches this output any more.
  [[nodiscard]] std::int64_t steps_until_done(const Port& output) const;

  /// The layer for which a step of the main stage works.
  [[nodiscard]] std::size_t layer_of(std::size_t step) const { return steps_[main][step].layer; }

  [[nodiscard]] const TensorType& result_of(std::int64_t step) const {
    return steps_[main][static_cast<std::size_t>(step)].result;
  }

  /// A line for each step, with its operator, its kernel and its result, and one for the memory.
  [[nodiscard]] std::string listing(const LayerLabels& labels) const;

  [[nodiscard]] bool may_fault() const { return may_fault_; }
  [[nodiscard]] bool waits() const { return waits_; }

  [[nodiscard]] std::int64_t work(Stage stage, const SymbolValues& symbols) const;

  /// How many threads should share each kernel. They meet after every step, so it is the work of a step that counts.
  [[nodiscard]] int team_size(Stage stage, const SymbolValues& symbols) const;
  [[nodiscard]] std::int64_t workspace_bytes(const SymbolValues& symbols, std::int64_t threads,
                                             Stage stage = main) const;
  [[nodiscard]] const std::vector<Preparation>& preparations() const { return preparations_; }
  [[nodiscard]] std::int64_t prepared_bytes() const { return prepared_bytes_; }
  [[nodiscard]] std::size_t step_count(Stage stage) const { return steps_[stage].size(); }
  [[nodiscard]] std::int64_t scratch_bytes() const { return scratch_bytes_; }
  [[nodiscard]] std::array<Extent, symbol_count> arena_sizes() const;

  /// How many kernels a stage launches, with those in its loops.
  [[nodiscard]] std::int64_t launch_count(Stage stage, const SymbolValues& symbols) const {
    return launches_[stage][0] + launches_[stage][1] * symbols[index_of(Symbol::length)];
  }

  /// How many weights a stage reads, however few the samples. A loop reads its own again in each step.
  [[nodiscard]] double weights_read(Stage stage, const SymbolValues& symbols) const {
    return weights_[stage][0] + weights_[stage][1] * static_cast<double>(symbols[index_of(Symbol::length)]);
  }

 private:
  class Compiler;
  friend class ColumnRunner;

  struct Location {
    enum Space : std::uint8_t { argument, block, workspace };

    Space space;
    /// The argument; the preparing step; or in the workspace the symbol, whose arena and offsets are scaled by its
    /// value.
    std::size_t index;
    std::int64_t offset;
  };

  struct Step {
    Kernel kernel;
    std::vector<Location> operands;
    std::shared_ptr<const Operator> op;  ///< Null for the copy of an output.
    std::size_t layer;
    TensorType result;
  };

  void run_steps(std::span<const Step> steps, Nested& memory, const Call& outer) const;

  std::array<std::vector<Step>, 2> steps_;
  std::array<std::array<std::int64_t, 2>, 2> launches_{};  ///< For each stage, in all and for each step of the length.
  std::array<std::array<double, 2>, 2> weights_{};         ///< The same.
  std::size_t most_operands_ = 0;
  std::vector<Preparation> preparations_;
  std::vector<ValueId> hoisted_;
  std::vector<std::int64_t> host_steps_;
  std::array<std::array<double, symbol_count>, 2> work_{};
  std::array<std::array<std::int64_t, symbol_count>, 2> arena_bytes_{};
  std::int64_t prepared_bytes_ = 0;
  std::int64_t scratch_bytes_ = 0;
  bool may_fault_ = false;
  bool waits_ = false;
};

}  // namespace neurtran
