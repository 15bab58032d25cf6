#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/range.hpp"
#include "control/composite.hpp"
#include "graph/graph.hpp"
#include "ops/training.hpp"

namespace neurtran {

/// How a kernel, which cannot throw, reports an index that is out of range, or a loop that does not end. The first
/// report counts.
class KernelFault {
 public:
  void report(std::int64_t index, std::int64_t extent) {
    if (reported_.exchange(true)) return;
    index_ = index;
    extent_ = extent;
  }

  void report_endless_loop() { report(0, -1); }

  /// For after the kernels have ended.
  void raise_if_reported() const {
    if (reported_.load(std::memory_order_relaxed)) raise();
  }

 private:
  [[noreturn]] void raise() const;

  std::atomic<bool> reported_{false};
  std::int64_t index_ = 0;
  std::int64_t extent_ = 0;
};

using HostCalls = std::function<void(ops::HostCall::Task, const ConstView& from, const View& to)>;

/// What a kernel gets when it runs.
struct Call {
  void* const* operands;  ///< The buffers that it reads, and then those that it writes.
  const SymbolValues& symbols;
  Share share;
  std::byte* scratch;         ///< This thread's own.
  std::int64_t first_sample;  ///< Where the samples of this call start in the caller's batch.
  KernelFault& fault;
  const HostCalls* host;
};

/// No kernel has more, but those of a loop and of a group of element-wise functions.
inline constexpr std::size_t max_operands = 24;

class Plan;

/// The unit of work is an element moved.
inline constexpr double multiply_adds_per_unit = 6;

struct Kernel {
  std::function<void(const Call&)> run;  ///< On the CPU, it allocates nothing and does not throw.
  Extent items;                          ///< The work is `items` times `cost`.
  double cost = 1;
  std::int64_t scratch_bytes = 0;
  bool in_place = false;    ///< The output may overwrite an input of its own size.
  bool calls_host = false;  ///< It runs on the calling thread, outside any team, and may throw.
  bool may_fault = false;   ///< It may write to its device's `fault_cell`.
  bool waits = false;       ///< It reads a result before it goes on, so a device cannot record it.
  std::string_view name{};  // NOLINT(readability-redundant-member-init): only a choice among several needs one.
  Extent launches = 1;      ///< A loop launches all the kernels of its body in each step.
  std::shared_ptr<const Operator> epilogue{};  // NOLINT(readability-redundant-member-init): what else it does.
  double weights = 0;                          ///< How many it reads in each launch, however few the samples.
  const Plan* body = nullptr;                  ///< The plan that a loop runs, which `run` owns.
  /// Kernels with one key write the same bytes if they read the same, so plans share what those prepare from the
  /// weights. The only kernel of a node needs none, since its operator says that.
  std::string key{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
};

/// The graph with definitions in place of the composites that have no kernel, with short Fourier transforms in place of
/// long ones, without empty sums, and with its loops simplified.
Graph expanded(const Graph& graph, const std::function<bool(const ops::Composite&)>& has_kernel);

/// For each value, whether a plan can compute it once for each version of the weights.
std::vector<bool> steady_values(const Graph& graph, const std::vector<bool>& has_steady_input);

/// The kernels of a graph, and the buffers between them, before the buffers have addresses. A buffer's number is
/// that of a graph value, or one past those for a temporary.
class Lowering {
 public:
  struct Step {
    Kernel kernel;
    std::vector<ValueId> reads;
    std::vector<ValueId> writes;
    const Node* node = nullptr;  ///< Null for the copy of an output.
  };

  Lowering(const Graph& graph, const std::vector<bool>& has_steady_input, bool has_fresh_weights);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] TensorType type_of(ValueId buffer) const { return types_[buffer]; }
  [[nodiscard]] bool is_used(ValueId value) const { return uses_[value] > 0; }

  /// Whether a value of the graph depends only on weights, and whether those are new in nearly every run.
  [[nodiscard]] bool is_steady(ValueId value) const { return is_steady_[value]; }
  [[nodiscard]] bool has_fresh_weights() const { return has_fresh_weights_; }

  /// As in `cpu_backend`.
  [[nodiscard]] bool serves_subdomains() const { return serves_subdomains_; }
  void serve_subdomains() { serves_subdomains_ = true; }

  /// The node that computes a value of the graph, or null for an input.
  [[nodiscard]] const Node* producer_of(ValueId value) const { return producers_[value]; }

  /// The first node that reads a value of the graph, if any does, and how many operands and outputs name it.
  [[nodiscard]] const Node* first_user_of(ValueId value) const { return first_users_[value]; }
  [[nodiscard]] std::size_t use_count(ValueId value) const { return uses_[value]; }

  /// The matrices that a value repeats along its first axes, if it does. A product can read those in its place.
  [[nodiscard]] std::optional<ValueId> repeated_matrices(ValueId value) const;

  ValueId temporary(const TensorType& type);

  /// Says that `value` is the same bytes as `original`.
  void alias(ValueId value, ValueId original) { roots_[value] = roots_[original]; }

  void emit(Kernel kernel, std::vector<ValueId> reads, std::vector<ValueId> writes);

  /// The same, with any number of operands.
  void emit_wide(Kernel kernel, std::vector<ValueId> reads, std::vector<ValueId> writes);

  /// The buffer that holds `value`, behind all aliases. Steps name only these.
  [[nodiscard]] ValueId root_of(ValueId value) const { return roots_[value]; }
  [[nodiscard]] std::size_t buffer_count() const { return types_.size(); }
  [[nodiscard]] std::vector<Step>& steps() { return steps_; }

 private:
  const Graph& graph_;
  std::vector<bool> is_steady_;
  bool has_fresh_weights_;
  bool serves_subdomains_ = false;
  std::vector<const Node*> producers_;
  std::vector<const Node*> first_users_;
  std::vector<TensorType> types_;
  std::vector<std::size_t> uses_;
  std::vector<ValueId> roots_;
  std::vector<Step> steps_;
};

/// What a kind of device must supply to run graphs.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// The graph that `lower` takes: without composites for which there is no kernel, and as `rewrite` leaves it.
  /// `has_steady_input` says which inputs seldom change between calls.
  [[nodiscard]] Graph optimized(const Graph& graph, const std::vector<bool>& has_steady_input) const;

  /// Emits the kernels for one node of such a graph.
  void lower(const Node& node, Lowering& lowering) const;

  void emit_copy(ValueId from, ValueId to, Lowering& lowering) const;

  /// The int64 at an address of the device, once the kernels before have ended.
  [[nodiscard]] virtual std::int64_t read_integer(const void* address) const = 0;

 private:
  [[nodiscard]] virtual bool has_kernel(const ops::Composite& /*op*/) const { return false; }

  /// Joins nodes into those for which this back end has one kernel. By default it is `fuse`.
  [[nodiscard]] virtual Graph rewrite(const Graph& graph, const std::vector<bool>& has_steady_input) const;

  /// As `lower`, for a node whose result is not empty and moves some data, and that does not call the host.
  virtual void lower_work(const Node& node, Lowering& lowering) const = 0;
  virtual void copy_bytes(ValueId from, ValueId to, Lowering& lowering) const = 0;
};

/// For `subdomains`, its windows take their cells in one order, wherever they lie and whatever the array's size.
const Backend& cpu_backend(bool subdomains = false);

}  // namespace neurtran
