#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "runtime/backend.hpp"

namespace neurtran {

/// Where an input or output of a graph lies: `offset` bytes into one of the blocks that a call passes.
struct Port {
  std::size_t argument;
  std::int64_t offset = 0;
};

struct Ports {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::optional<std::size_t> weights;  ///< The argument that seldom changes between calls.
};

/// Of one tiled call.
inline constexpr std::size_t max_arrays = 128;

/// An argument that is one input or output.
struct ArrayArgument {
  /// Whether kernels can use `array` as it is. An input has no `inputs` to keep clear of, but may count from an origin.
  [[nodiscard]] bool can_be(const ConstView& array, std::span<const ConstView> inputs) const {
    return array.type() == type && array.is_dense() && array.data() != nullptr &&
           (inputs.empty() ? array.origin() == 0 : std::ranges::count(inputs, array.data(), &ConstView::data) == 0);
  }

  DataType type = DataType::float32;
  Extent bytes = 0;
  std::int64_t buffer = 0;  ///< Where a tile of it lies, if the CPU's kernels cannot use the caller's array.
};

/// What a run in training may need besides its arguments.
struct RunOptions {
  const HostCalls* host = nullptr;
  bool ignores_faults = false;  ///< Its samples are only stand-ins.
  bool flushes_subnormals = false;
  std::vector<double>* layer_seconds = nullptr;  ///< On the CPU, each kernel adds its time to that of its layer.
};

/// A graph compiled to a flat list of kernel calls, with a place for every buffer. It is immutable, holds no
/// weights, and serves any number of samples and of threads.
class Plan {
 public:
  enum Stage : std::uint8_t {
    prepare,  ///< The kernels that depend only on weights, such as packing. Their results outlive a call.
    main,
  };

  /// The memory of one call.
  struct Frame {
    std::span<void* const> arguments;
    std::byte* prepared;
    std::byte* workspace;
    SymbolValues symbols;
    IndexFault& fault;
    std::int64_t first_sample = 0;
    const HostCalls* host = nullptr;
  };

  Plan(const Graph& graph, const Ports& ports, const Backend& backend);

  /// Every thread of a team calls this with the same frame. It takes no lock and allocates nothing.
  void run(Stage stage, const Frame& frame, Share share) const {
    run(stage, {0, std::ssize(steps_[stage])}, frame, share);
  }
  void run(Stage stage, Range steps, const Frame& frame, Share share) const;

  /// The main stage for one sample on this thread, with the least set-up. The arguments are weights, input and output.
  void run_column(const std::array<void*, 3>& arguments, std::byte* prepared_memory, std::byte* memory) const;

  /// The steps of the main stage that call the host. A team cannot run them.
  [[nodiscard]] const std::vector<std::int64_t>& host_steps() const { return host_steps_; }

  /// For each step of the main stage.
  [[nodiscard]] const std::vector<std::size_t>& layers() const { return layers_; }

  [[nodiscard]] bool may_fault() const { return may_fault_; }

  [[nodiscard]] std::int64_t work(Stage stage, const SymbolValues& symbols) const;

  /// How many threads should share each kernel. They meet after every step, so it is the work of a step that counts.
  [[nodiscard]] int team_size(Stage stage, const SymbolValues& symbols) const;
  [[nodiscard]] std::int64_t workspace_bytes(const SymbolValues& symbols, std::int64_t threads) const;
  [[nodiscard]] std::int64_t prepared_bytes() const { return prepared_bytes_; }
  [[nodiscard]] std::size_t step_count(Stage stage) const { return steps_[stage].size(); }

 private:
  class Compiler;

  static constexpr std::size_t prepared_index = symbol_count;  ///< The `index` of a prepared location.

  struct Location {
    enum Space : std::uint8_t { argument, prepared, workspace };

    Space space;
    /// The argument; or in the workspace the symbol, whose arena and offsets are scaled by its value.
    std::size_t index;
    std::int64_t offset;
  };

  struct Step {
    Kernel kernel;
    std::vector<Location> operands;
  };

  /// An operand of `run_column`: bytes into an argument, or after those, into the prepared memory or the workspace.
  struct ColumnOperand {
    std::size_t base;
    std::int64_t offset;
  };

  std::array<std::vector<Step>, 2> steps_;
  std::vector<ColumnOperand> column_operands_;  ///< Of all the steps of the main stage, in order.
  std::int64_t column_scratch_ = 0;
  std::vector<std::int64_t> host_steps_;
  std::vector<std::size_t> layers_;
  std::array<std::array<double, symbol_count>, 2> work_{};
  std::array<std::int64_t, symbol_count> arena_bytes_{};
  std::int64_t prepared_bytes_ = 0;
  std::int64_t scratch_bytes_ = 0;
  bool may_fault_ = false;
};

}  // namespace neurtran
